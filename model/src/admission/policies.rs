//! Checks on policies and overrides that need nothing but the objects in the request.

use super::cel;
use super::verdict::Verdict;
use crate::last_copy;
use crate::names::{FINALIZER, PIN_LABEL, REAPPLIED};
use crate::objects::{Kind, Meta, Policy, RawMeta, Selector, has_finalizer};
use crate::settings::catalog::{ON_DELETE, ON_UNMATCH};
use crate::settings::{Action, Config, Declared};
use crate::text::{list, quoted};
use crate::world::Rules;

/// The `matchCondition` of the mutating hook: a live object needs the finalizer, and a deleted override that has it is
/// being applied again.
pub fn mutating_condition() -> String {
    let has_finalizer = format!("has(object.metadata.finalizers) && '{FINALIZER}' in object.metadata.finalizers");
    let is_applied_again =
        format!("object.kind.endsWith('OverridePolicy') && {has_finalizer} && {}", validating_condition());
    format!("has(object.metadata.deletionTimestamp) ? ({is_applied_again}) : !({has_finalizer})")
}

/// The `matchCondition` of the validating hook.
pub fn validating_condition() -> String {
    format!("!{}", cel::outdates_last_applied())
}

/// A DELETE cannot be patched, so the finalizer has to be there beforehand.
pub fn needs_finalizer(rules: &Rules, meta: &RawMeta) -> bool {
    meta.deletion_timestamp.is_none()
        && !has_finalizer(&meta.finalizers)
        && !meta.labels.contains_key(PIN_LABEL)
        && rules.guards(&meta.namespace)
}

/// Whether an update of a terminating object helps it along, as the garbage collector's and every finalizer's do.
pub fn lets_go(old: &RawMeta, new: &RawMeta) -> bool {
    old.finalizers.iter().any(|finalizer| !new.finalizers.contains(finalizer))
        || new.owner_references.len() < old.owner_references.len()
}

/// Whether an update of this deleted override takes the deletion back. `new` is to be marked with [`REAPPLIED`].
pub fn is_applied_again(rules: &Rules, old: &RawMeta, new: &RawMeta) -> bool {
    old.deletion_timestamp.is_some()
        && has_finalizer(&new.finalizers)
        && !lets_go(old, new)
        && rules.guards(&old.namespace)
}

/// As [`while_terminating`], for an override, which may be applied again. `new` is `None` for a delete.
pub fn while_override_terminates(rules: &Rules, old: &RawMeta, new: Option<&RawMeta>) -> Option<Verdict> {
    let is_marked = |meta: &RawMeta| meta.annotations.contains_key(REAPPLIED);
    match new {
        Some(new) if is_marked(new) && is_applied_again(rules, old, new) => None,
        // A second delete changes nothing in the API server, so it would be lost.
        None if is_marked(old) && is_applied_again(rules, old, old) => Some(Verdict::refusing(
            "it was applied again after its deletion, and is being made anew; try again in a moment",
        )),
        Some(_) | None => while_terminating(rules, &Meta::from(old), new.is_some_and(|new| !lets_go(old, new))),
    }
}

/// Warnings for settings that the rest of the policy defeats.
pub fn cautions(config: &Config, policy: &Policy) -> Vec<String> {
    let settings = config.of(policy);
    let moves = settings.asks_for_moves();
    let cautions = [
        (settings.stages() && policy.has_rollout_strategy, "rollout: Staged does nothing beside a rolloutStrategy"),
        (moves && policy.has_other_scheduler, "rebalance and failback do nothing under another schedulerName"),
        (
            moves && policy.placement.has_workload_affinity(),
            "rebalance and failback move no running workload that has workloadAffinity",
        ),
    ];
    let cautions = cautions.into_iter().filter_map(|(applies, caution)| applies.then_some(caution));
    last_copy::admission::caution(settings, policy)
        .into_iter()
        .chain(cautions)
        .map(|it| format!("{policy}: {it}"))
        .collect()
}

/// Helm does not wait for deletions. It would adopt the object, report success, and then lose it.
const TERMINATING: &str = "it is being deleted, and this change would be lost with it; try again once it is gone \
    (`moorline status` says what it waits for)";

/// The verdict on a write to an existing object, if it or its namespace is on its way out. No other check is made then.
/// `is_edit` is false for a delete, and for an update that [`lets_go`].
pub fn while_terminating(rules: &Rules, old: &Meta, is_edit: bool) -> Option<Verdict> {
    if rules.is_closing(&old.key.namespace) {
        return Some(Verdict::default());
    }
    old.deleted.map(|_| if is_edit { Verdict::refusing(TERMINATING) } else { Verdict::default() })
}

/// What is wrong with the new settings and was not wrong before, so that an old mistake blocks no other change.
pub fn new_problems(old: Option<&Declared>, new: &Declared) -> Vec<String> {
    new.problems.iter().filter(|problem| old.is_none_or(|old| !old.problems.contains(problem))).cloned().collect()
}

pub fn policy_problems(old: Option<&Policy>, new: &Policy) -> Vec<String> {
    let no_defaults = Config::default();
    let contradicting = |policy: &Policy| {
        let settings = no_defaults.of(policy);
        let actions = [(ON_DELETE.key, settings.on_delete()), (ON_UNMATCH.key, settings.on_unmatch())];
        actions.map(|(key, action)| (policy.preserves && action == Action::Withdraw).then_some(key))
    };
    let known = old.map(contradicting).unwrap_or_default();
    let contradictions = contradicting(new).into_iter().filter(|it| !known.contains(it)).flatten().map(|key| {
        format!("moorline.dev/{key} is Withdraw, which contradicts preserveResourcesOnDeletion; use Detach, or drop one of them")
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

/// The warning for selected kinds that are not known to be served, when discovery fails or is slow.
pub fn unconfirmed<'a>(kinds: impl Iterator<Item = &'a Kind>) -> Option<String> {
    let kinds = list(kinds.map(|it| format!("{} {}", quoted(&it.api_version), quoted(&it.name))));
    (!kinds.is_empty()).then(|| format!("whether the API server serves {kinds} could not be checked now"))
}

/// The warning for a selector of a kind that is served in a better version too.
pub fn superseded(kind: &Kind, preferred: &Kind) -> String {
    let selector = format!("the selector for {} {} matches nothing", kind.api_version, kind.name);
    format!("{selector}: Karmada goes by the version that the API server prefers, which is {}", preferred.api_version)
}
