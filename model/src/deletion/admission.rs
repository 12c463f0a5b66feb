//! Keeps the garbage collector from deleting the binding of a workload that is to be detached, until the controller has
//! preserved its Works. Karmada deletes them as soon as the binding has a deletion timestamp, so no finalizer would do.

use jiff::Timestamp;

use crate::admission::cel;
use crate::deletion::removal::awaits_detach;
use crate::objects::records::{Loss, Record, Stamp};
use crate::objects::{Binding, Policy};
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

/// Whether the delete has to wait, if the binding's template is gone and a controller is up. `sources` are the binding
/// and its parents, each with the policy that its stamp names.
pub fn is_early(rules: &Rules, binding: &Binding, sources: &[(Binding, Option<Policy>)], now: Timestamp) -> bool {
    !rules.config.observing()
        && !rules.is_closing(&binding.meta.key.namespace)
        && binding.meta.deleted.is_none()
        && binding.records.unreadable.is_empty()
        && binding.course().may_go.is_none_or(|at| now < at)
        && sources.iter().any(|(it, policy)| awaits_detach(it, policy.as_ref()))
}
