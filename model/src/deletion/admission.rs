//! Stamps a binding as it gains or loses a claim, and defers the deletion of one that is to be detached.

use jiff::Timestamp;

use crate::admission::cel;
use crate::admission::review::{Context, Write};
use crate::answer::Edit;
use crate::deletion::loss;
use crate::deletion::removal::awaits_detach;
use crate::objects::records::{Cause, Loss, Record, Stamp};
use crate::objects::{Binding, Match, Policy, Selector, Share};
use crate::world::Rules;

pub const DEFERRED: &str = "it is to be detached, so it goes once Moorline has made its copies stay, in a moment";

/// The `matchCondition` of the hook: the binding's records speak of `Detach`, or it is a dependency.
pub fn condition() -> String {
    format!(
        "!has(oldObject.metadata.deletionTimestamp) && ({} || {} || {} != [])",
        cel::record_has("oldObject", Stamp::ANNOTATION, r#""onDelete":"Detach""#),
        cel::record_has("oldObject", Loss::ANNOTATION, r#""action":"Detach""#),
        cel::parents("oldObject"),
    )
}

/// Whether the garbage collector has to wait until the controller has preserved the Works, if the template is gone and a
/// controller is up. Karmada deletes them as soon as the binding has a deletion timestamp, so no finalizer would do.
/// `sources` are the binding and its parents, each with the policy that its stamp names.
pub fn is_early(rules: &Rules, binding: &Binding, sources: &[(Binding, Option<Policy>)], now: Timestamp) -> bool {
    rules.guards(&binding.meta.key.namespace)
        && binding.meta.deleted.is_none()
        && binding.records.unreadable.is_empty()
        && binding.notes().may_go.is_none_or(|at| now < at)
        && sources.iter().any(|(it, policy)| awaits_detach(it, policy.as_ref()))
}

pub(crate) fn stamped(write: Write, context: &Context, edit: Edit) -> Edit {
    let Some(policy) = context.policy else { return edit };
    let (stamp, records) = (loss::stamp(&context.rules.config, policy, write.new), &write.new.records);
    let labels = context.template.map(|it| &it.labels);
    let is_outdated = |it: &Loss| {
        // Another policy's is left over from a claim that came while no webhook was up.
        (it.policy_uid != policy.meta.uid && it.cause != Cause::Cleanup)
            || (!it.preserving && it.removed.is_none() && loss::is_outdated(it, policy, write.new, labels))
    };
    if write.claims() {
        edit.record(&stamp).forget::<Loss>()
    } else if write.unclaims() && records.loss.as_deref().is_none_or(is_outdated) {
        let (now, stamp) = (stamp, loss::refreshed(&context.rules.config, policy, write.new, records.stamp.as_deref()));
        // A live policy is being narrowed at this moment, so the present mode is the one that counts.
        let observed = if policy.live() { now.observed } else { stamp.observed };
        // The labels count as they are now, however they are edited before the controller looks.
        let selectors = match context.template {
            Some(template) => {
                let matching = stamp
                    .selectors
                    .iter()
                    .filter(|it| it.matches(&write.new.workload, Some(&template.labels)) == Match::Yes);
                matching.map(|it| Selector { label_selector: None, ..it.clone() }).collect()
            }
            None => stamp.selectors.clone(),
        };
        let before = records.stamp.iter().flat_map(|stamp| &stamp.selectors);
        let dropped = before.filter(|it| policy.live() && !policy.selectors.contains(it)).cloned().collect();
        edit.record(&Stamp { sealed: true, observed, selectors, dropped, ..stamp }).forget::<Loss>()
    } else {
        edit
    }
}

/// The clusters that this write takes a dependency from, although the copy of its parent there still needs it. Karmada
/// follows an edit of a template that has no policy to its dependencies, and the copies get no such edit.
pub(crate) fn still_needed(Write { old, new }: Write, context: &Context) -> Vec<String> {
    let is_kept = |it: &&Binding| it.claim.is_none() && it.meta.deleted.is_none() && !it.managed_elsewhere;
    let dropped = |parent: &Binding| {
        let mut names = old.map(|old| Share::names(old.required_for(&parent.meta.key))).unwrap_or_default();
        names.retain(|name| parent.is_in(name) && Share::of(new.required_for(&parent.meta.key), name).is_none());
        names
    };
    context.parents.iter().filter(is_kept).flat_map(dropped).collect()
}
