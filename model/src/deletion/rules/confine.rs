//! Keeps a workload without a policy out of every cluster that it is not in.
//!
//! Karmada goes on rescheduling an unclaimed binding on cluster events, by the placement that it last had.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::answer::{Decision, Edit, Step};
use crate::deletion::claim::successor;
use crate::deletion::standing::Lost;
use crate::last_copy::is_unreplaced;
use crate::names::APPLIED_PLACEMENT;
use crate::objects::{Affinity, Binding, Share};
use crate::world::World;

/// `lost` is `None` if nothing says how it lost its policy, as when that was before Moorline came.
pub fn decide(world: &World, binding: &Binding, lost: Option<&Lost>) -> Decision {
    // The scheduler would act at once on a binding that still has its claim, and a rollback restores the clusters itself.
    let is_free = binding.claim.is_none()
        && binding.records.moving.as_ref().is_none_or(|it| it.is_guarded() && !binding.clusters.is_empty());
    let stays = is_free
        && match lost {
            Some(Lost { successor, loss, .. }) => successor.is_none() && loss.removed.is_none() && !loss.observed,
            None => binding.placement.is_some() && successor(world, binding).is_none(),
        };
    let edit = stays.then(|| narrowed(world, binding)).filter(|edit| !edit.is_empty());
    edit.map(|edit| Decision::from(Step::on(binding, edit)).or_if_observing(Decision::default())).into()
}

/// Narrows the placement to the clusters that the workload is in. `replicaScheduling` stays, since without it every
/// cluster gets the template's full count. The applied placement stays too, so that a successor with the old placement
/// causes no scheduling pass.
fn narrowed(world: &World, binding: &Binding) -> Edit {
    let staying: Vec<Share> =
        binding.clusters.iter().filter(|share| !world.has_departed(binding, &share.name)).cloned().collect();
    let edit = if staying == binding.clusters { Edit::default() } else { Edit::default().list("clusters", &staying) };
    let Some(placement) = &binding.placement else { return edit };
    let mut names = Share::names(&staying);
    if names.is_empty() || is_unreplaced(world, binding) {
        // An evicted copy that nothing replaces is kept, and comes back into use when its cluster recovers.
        let evicted = binding.evictions.iter().map(|task| task.from_cluster.clone());
        names.extend(evicted.filter(|name| !world.has_departed(binding, name)));
    }
    if names.is_empty() {
        // An empty list of names would mean every cluster.
        return edit.spec("placement", Value::Null).annotate(APPLIED_PLACEMENT, None);
    }
    let named = &placement.cluster_affinity.cluster_names;
    let is_confined = placement.cluster_affinity == Affinity::naming(named.clone())
        && BTreeSet::from_iter(named) == BTreeSet::from_iter(&names)
        && placement.cluster_affinities.is_empty()
        && placement.spread_constraints.is_empty();
    if is_confined {
        return edit;
    }
    edit.confine(&names)
}
