//! A copy on its way out keeps its overrides. Karmada would render it with today's overrides and labels, which may all be
//! meant for its successor.

use crate::deletion::claim::{effective_policy, owner};
use crate::objects::{Binding, Sameness, Terms, Work};
use crate::world::World;

/// Whether only Moorline keeps it in this cluster.
fn is_only_held(binding: &Binding, cluster: &str) -> bool {
    !binding.is_in(cluster)
        && !binding.is_brought_to(cluster)
        && (binding.is_rendered_for(cluster) || binding.is_suppressed_in(cluster))
}

/// A copy that waits for its successor stays just as it is. One that may have none can still be mended by an edit.
fn keeping_overrides(binding: &Binding, cluster: &str) -> Terms {
    let is_replaced =
        binding.records.moving.as_ref().is_some_and(|it| it.started_in(cluster) && !binding.is_in(cluster));
    Terms::keeping(if is_replaced { Sameness::Overriders } else { Sameness::Name })
}

pub(crate) fn by_records(binding: &Binding, cluster: &str) -> Terms {
    if is_only_held(binding, cluster) { keeping_overrides(binding, cluster) } else { Terms::default() }
}

pub(crate) fn terms(world: &World, binding: &Binding, work: &Work) -> Terms {
    let (cluster, has) = (work.cluster(), work.terms());
    // A gate that has begun outlasts the claim, or the copy would lose its overrides between two policies.
    let counts = binding.claim.is_some() || has.suspends || has.keeps_overrides.is_some();
    let placement = binding.placement.as_deref().filter(|_| counts && binding.is_in(cluster));
    // Karmada may be slow to bring an edit of the policy to the binding.
    let edited = owner(world, binding)
        .filter(|it| !it.lazy && binding.is_in(cluster) && binding.placement.as_ref() != Some(&it.placement));
    let mut placements = placement.into_iter().chain(edited.map(|it| &*it.placement));
    let is_ruled_out = world.cluster(cluster).is_some_and(|it| placements.any(|placement| !placement.allows(it)));
    // A companion may get a hold where it is evicted, and Karmada renders it there again at once.
    let may_be_held = binding.is_evicted_from(cluster) && !binding.is_in(cluster) && binding.workload.kind.is_inert();
    if !(is_ruled_out || may_be_held || is_only_held(binding, cluster)) {
        return Terms::default();
    }
    // What has no policy gets no edit at all, and stays paused.
    let has_policy = effective_policy(world, binding).is_some() || has.may_withhold();
    let terms = Terms { suspends: has.suspends, ..keeping_overrides(binding, cluster) };
    // The write that the webhook has prepared for may come yet, and a render now would get in its way.
    let terms = if is_ruled_out {
        terms.and(Terms { keeps_overrides: has.keeps_overrides, ..Terms::default() })
    } else {
        terms
    };
    if has_policy { terms } else { Terms::default() }
}

/// The scheduler leaves Divided replicas for good in a cluster that has lost its label.
pub fn is_stranded(world: &World, binding: &Binding, cluster: &str) -> bool {
    binding.is_divided()
        && world.cluster(cluster).zip(binding.placement.as_ref()).is_some_and(|(it, placement)| !placement.allows(it))
}
