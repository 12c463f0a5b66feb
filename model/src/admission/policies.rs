//! Checks on policies and overrides that need nothing but the objects in the request.

use crate::lifecycle::is_held;
use crate::objects::{Kind, Policy, RawMeta, Selector};
use crate::settings::catalog::{ON_DELETE, ON_UNMATCH};
use crate::settings::{Action, Config, Declared};
use crate::text::{list, quoted};
use crate::world::Rules;

/// A DELETE cannot be patched, so the finalizer has to be there beforehand.
pub fn needs_finalizer(rules: &Rules, meta: &RawMeta) -> bool {
    meta.deletion_timestamp.is_none()
        && !is_held(&meta.finalizers)
        && !meta.labels.contains_key(crate::names::PIN_LABEL)
        && !rules.config.observing()
        && !rules.is_closing(&meta.namespace)
}

/// Whether an update of a terminating object helps it along, as the garbage collector's and every finalizer's do.
pub fn lets_go(old: &RawMeta, new: &RawMeta) -> bool {
    old.finalizers.iter().any(|finalizer| !new.finalizers.contains(finalizer))
        || new.owner_references.len() < old.owner_references.len()
}

/// Helm does not wait for deletions. It would adopt the object, report success, and then lose it.
pub const TERMINATING: &str = "it is being deleted, and this change would be lost with it; try again once it is gone \
    (`moorline status` says what it waits for)";

/// What is wrong with the new settings and was not wrong before, so that an old mistake blocks no other change.
pub fn new_problems(old: Option<&Declared>, new: &Declared) -> Vec<String> {
    new.problems.iter().filter(|problem| old.is_none_or(|old| !old.problems.contains(problem))).cloned().collect()
}

pub fn policy_problems(old: Option<&Policy>, new: &Policy) -> Vec<String> {
    let no_defaults = Config::default();
    let contradicts = |policy: &Policy, setting| {
        policy.preserves && no_defaults.with(&policy.settings).action(setting) == Action::Withdraw
    };
    let contradictions = [&ON_DELETE, &ON_UNMATCH]
        .into_iter()
        .filter(|setting| contradicts(new, setting) && !old.is_some_and(|old| contradicts(old, setting)));
    let contradictions = contradictions.map(|setting| {
        format!(
            "moorline.dev/{} is Withdraw, which contradicts preserveResourcesOnDeletion; use Detach, or drop one of them",
            setting.key
        )
    });
    new_problems(old.map(|old| &old.settings), &new.settings).into_iter().chain(contradictions).collect()
}

/// The kinds that the new selectors name and the old ones did not.
pub fn new_kinds(old: &[Selector], new: &[Selector]) -> Vec<Kind> {
    let kind = |selector: &Selector| Kind::new(&selector.api_version, &selector.kind);
    let mut kinds: Vec<Kind> = new.iter().map(kind).collect();
    kinds.sort();
    kinds.dedup();
    kinds.retain(|it| !old.iter().any(|old| old.kind == *it.name && old.api_version == *it.api_version));
    kinds
}

/// The warning for a selector whose kind is not among those served. Karmada matches both names exactly.
pub fn unserved<'a>(kind: &Kind, served: impl Iterator<Item = &'a Kind>) -> String {
    let namesakes = served.filter(|other| other.name.eq_ignore_ascii_case(kind.name.trim()));
    let instead = list(namesakes.map(|other| format!("{} {}", other.api_version, other.name)));
    let selector = format!("the selector for {} {} matches nothing", quoted(&kind.api_version), quoted(&kind.name));
    if instead.is_empty() {
        format!("{selector}: that kind is not served under any version")
    } else {
        format!("{selector}: that kind is served only as {instead}")
    }
}
