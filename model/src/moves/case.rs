//! What the rules for placement are asked about.

use jiff::Timestamp;

use crate::deletion::claim;
use crate::objects::records::Move;
use crate::objects::{Affinity, Binding, Placement, Policy};
use crate::settings::Settings;
use crate::world::World;

/// A claimed binding with all that the rules for placement read.
#[derive(Clone, Copy)]
pub(crate) struct Case<'a> {
    pub world: &'a World,
    pub binding: &'a Binding,
    pub placement: &'a Placement,
    pub settings: Settings<'a>,
    pub now: Timestamp,
}

impl<'a> Case<'a> {
    /// `None` if Karmada's scheduler would not act on the binding.
    pub(crate) fn of(world: &'a World, binding: &'a Binding, policy: &'a Policy, now: Timestamp) -> Option<Self> {
        // The scheduler does not queue a binding that lacks the claim, as under a Lazy policy.
        let is_scheduled = binding.claim.is_some() && !binding.scheduling.elsewhere && !claim::is_going(world, binding);
        let placement = binding.placement.as_deref().filter(|_| is_scheduled)?;
        Some(Self { world, binding, placement, settings: world.rules.config.of(policy), now })
    }

    /// The groups before the one that the scheduler last used, and the rest.
    pub(crate) fn groups(self) -> (&'a [Affinity], &'a [Affinity]) {
        self.placement.groups().split_at(self.placement.group_index(&self.binding.scheduling.group))
    }
}

/// Whether an edit of the placement, made during the move, has ruled out a cluster that it started from.
pub(crate) fn is_way_back_closed(world: &World, binding: &Binding, moving: &Move) -> bool {
    let is_edited = binding.claim.is_some()
        && binding.applied_placement.is_some()
        && binding.applied_placement != moving.from_placement;
    let Some(placement) = binding.placement.as_ref().filter(|_| is_edited) else { return false };
    // A cluster that has lost its label is ruled out by no edit, and Karmada would have left the replicas there.
    let before = Placement::applied(moving.from_placement.as_deref());
    let mut old = moving.from.iter().filter_map(|share| world.cluster(&share.name));
    old.any(|cluster| !placement.allows(cluster) && before.as_ref().is_none_or(|before| before.allows(cluster)))
}
