//! When a write of a binding is reviewed, and what the review reads. The webhook and the simulation both ask here.
//!
//! The API server decides whether to call by a CEL condition, so each trigger is written both in CEL and in Rust. The
//! simulation's `conditions` checks that they agree.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::cel::{self, claim, drops_pause, has_clusters, has_key, parents, vacates};
use crate::data;
use crate::objects::records::{Pause, Record};
use crate::objects::{Binding, Claim, Key, Match, Policy, Share, Template};
use crate::world::Rules;

/// The distributor changes one parent at a time. A restore brings them all at once, and needs no pause.
const MOST_PARENTS: usize = 8;

/// What the webhook has gathered for one write.
pub struct Context<'a> {
    pub rules: &'a Rules,
    /// The policy of [`Write::claim`], if it exists.
    pub policy: Option<&'a Policy>,
    /// Its template, if [`Write::reads_template`].
    pub template: Option<&'a Template>,
    /// The bindings of [`Write::parents_to_read`].
    pub parents: &'a [Binding],
    /// The clusters that are not being unjoined, if [`Write::empties`].
    pub members: &'a BTreeSet<String>,
    pub controller_up: bool,
    pub now: Timestamp,
}

/// A create or an update of a binding.
#[derive(Clone, Copy)]
pub struct Write<'a> {
    pub old: Option<&'a Binding>,
    pub new: &'a Binding,
}

impl<'a> Write<'a> {
    /// The claim that it has, or that this write removes.
    pub fn claim(self) -> Option<&'a Claim> {
        self.new.claim.as_ref().or_else(|| self.old?.claim.as_ref())
    }

    pub(crate) fn unclaims(self) -> bool {
        self.new.claim.is_none() && self.claim().is_some()
    }

    pub(crate) fn claims(self) -> bool {
        self.new.claim.is_some() && self.old.is_none_or(|old| old.claim != self.new.claim)
    }

    /// Whether it has had no cluster so far.
    pub(crate) fn is_new(self) -> bool {
        self.new.clusters.is_empty() && self.old.is_none_or(|old| old.targets().is_empty())
    }

    /// The parents that require it in other clusters than before.
    fn changed_parents(self) -> BTreeSet<Key> {
        let of = |it: &Binding| {
            it.parents().map(|entry| (entry.key(), Share::names(&entry.clusters))).collect::<BTreeSet<_>>()
        };
        of(self.new).symmetric_difference(&self.old.map(of).unwrap_or_default()).map(|(key, _)| key.clone()).collect()
    }

    /// Whether this parent brings it to a cluster where it was not.
    pub(crate) fn brings(self, parent: &Binding) -> bool {
        let before = self.old.map(Binding::targets).unwrap_or_default();
        self.new.required_for(&parent.meta.key).iter().any(|share| !before.contains(&*share.name))
    }

    /// Whether the scheduler takes the last cluster away, other than for an eviction or a scale to zero.
    pub fn empties(self) -> bool {
        let new = self.new;
        // A drain empties it on purpose, and says so in the move's record with the same write.
        let is_ours = |old: &Binding| old.records.moving != new.records.moving;
        self.old.is_some_and(|old| is_emptied(old, new) && !evicts(old, new) && !is_ours(old))
            && new.placement.is_some()
    }

    /// Whether it takes replicas from a cluster, other than for an eviction or for plain scaling.
    pub(crate) fn moves(self) -> bool {
        let (new, Some(old)) = (self.new, self.old) else { return false };
        let Some(placement) = new.placement.as_ref().filter(|_| follows_a_policy(new)) else { return false };
        let mut before = old.clusters.iter().filter(|was| !new.is_evicted_from(&was.name));
        if !placement.divides() {
            return before.any(|was| !new.is_in(&was.name));
        }
        let loses = before.any(|was| Share::of(&new.clusters, &was.name) < Some(was.replicas));
        let gains = new.clusters.iter().any(|it| Share::of(&old.clusters, &it.name) < Some(it.replicas));
        let is_edited = old.applied_placement != new.applied_placement;
        let falls_short = Share::sum(&new.clusters) < new.replicas;
        loses
            && (Share::sum(&old.clusters) == new.replicas || (new.replicas > 0 && (is_edited || gains || falls_short)))
    }

    /// The clusters that the scheduler takes a paused workload from. A pause does not stop Karmada from deleting those
    /// copies, and does stop the new ones. A move holds its old clusters itself.
    pub(crate) fn vacated(self) -> Vec<Share> {
        let (new, targets) = (self.new, self.new.targets());
        let is_exposed = new.records.has_pause() && !new.clusters.is_empty() && new.records.moving.is_none();
        let before = self.old.filter(|_| is_exposed).into_iter().flat_map(|old| &old.clusters);
        before.filter(|share| !targets.contains(&*share.name) && !new.is_evicted_from(&share.name)).cloned().collect()
    }

    /// The clusters whose whole share a scaling takes, although the user has suspended dispatching there. Karmada would
    /// delete those copies all the same.
    pub(crate) fn scaled_out_of_suspension(self) -> Vec<Share> {
        let new = self.new;
        let is_scaling = new.claim.is_some() && new.placement.as_ref().is_some_and(|it| it.divides()) && !self.moves();
        let before = self.old.filter(|_| is_scaling).into_iter().flat_map(|old| &old.clusters);
        let is_dropped = |it: &&Share| !new.is_in(&it.name) && !new.is_evicted_from(&it.name);
        before.filter(|it| new.is_suspended_in(&it.name)).filter(is_dropped).cloned().collect()
    }

    /// The clusters that a staged binding gains.
    pub fn staged_arrivals(self) -> Vec<&'a str> {
        let before = self.old.filter(|_| self.new.records.staged.is_some()).map(Binding::targets);
        before.map(|before| self.new.targets().difference(&before).copied().collect()).unwrap_or_default()
    }

    /// The claim whose policy must be read from the API server, given what the cache has for it. Karmada acts within
    /// milliseconds of an edit, so the cache may be behind. A deleted policy can no longer change.
    pub fn policy_to_read(self, cached: Option<&Policy>) -> Option<&'a Claim> {
        let is_outdated = |it: &Policy| self.moves() && self.new.placement.as_ref() != Some(&it.placement);
        self.claim()
            .filter(|_| cached.is_none_or(|it| it.live() && (self.unclaims() || self.empties() || is_outdated(it))))
    }

    pub fn parents_to_read(self) -> impl Iterator<Item = Key> {
        self.changed_parents().into_iter().take(MOST_PARENTS)
    }

    /// Whether the template must be read: the write claims a new workload, removes the claim of a deleted policy that
    /// selects by label, or moves a kind that is held only if it is marked `movable`.
    pub fn reads_template(self, policy: Option<&Policy>) -> bool {
        let by_label = |it: &Policy| !it.live() && it.selects(&self.new.workload, None) == Match::Maybe;
        let may_move = self.moves() || self.new.records.moving.is_some();
        (self.claims() && self.is_new())
            || (self.unclaims() && policy.is_some_and(by_label))
            || (may_move && !self.new.workload.kind.is_movable())
    }

    /// Whether the API server calls the mutating hook. [`condition`] says the same in CEL.
    pub fn is_reviewed(self) -> bool {
        self.new.meta.deleted.is_none() && self.old.is_none_or(|old| TRIGGERS.iter().any(|it| (it.rust)(old, self.new)))
    }
}

/// A change between the old and the new binding that calls for a review.
pub struct Trigger {
    pub rust: fn(&Binding, &Binding) -> bool,
    pub cel: fn() -> String,
}

/// Whether it has a claim, or still the placement of a policy that has gone. The scheduler acts on that too.
fn follows_a_policy(binding: &Binding) -> bool {
    binding.claim.is_some() || (binding.placement.is_some() && binding.records.stamp.is_some())
}

fn leaves_suspended(old: &Binding, new: &Binding) -> bool {
    old.clusters.iter().any(|was| new.is_suspended_in(&was.name) && !new.is_in(&was.name))
}

fn is_emptied(old: &Binding, new: &Binding) -> bool {
    let is_scaled_to_zero = new.replicas == 0 && old.clusters.iter().any(|share| share.replicas > 0);
    follows_a_policy(new) && !old.clusters.is_empty() && new.clusters.is_empty() && !is_scaled_to_zero
}

fn evicts(old: &Binding, new: &Binding) -> bool {
    new.evictions.iter().any(|task| old.is_in(&task.from_cluster))
}

/// One edit can change both the placement and the setting, and the scheduler is quicker than the controller's new stamp.
fn may_need_guarding(old: &Binding, new: &Binding) -> bool {
    let asks = new.records.stamp.as_ref().is_some_and(|stamp| stamp.guarded);
    (asks || old.applied_placement != new.applied_placement) && Write { old: Some(old), new }.moves()
}

fn disturbs_move(old: &Binding, new: &Binding) -> bool {
    new.records.moving.is_some() && old.clusters != new.clusters
}

/// A scaling counts too, since that takes claims along where a StatefulSet asks for it.
fn may_leave_data(old: &Binding, new: &Binding) -> bool {
    (new.records.data.is_some() || data::by_kind(&new.workload.kind).is_some())
        && old.clusters.iter().any(|was| Share::of(&new.clusters, &was.name) < Some(was.replicas))
}

pub const TRIGGERS: [Trigger; 11] = [
    Trigger { rust: |old, new| !Write { old: Some(old), new }.staged_arrivals().is_empty(), cel: cel::staged_arrivals },
    Trigger { rust: leaves_suspended, cel: cel::leaves_suspended },
    Trigger { rust: may_leave_data, cel: cel::may_leave_data },
    Trigger { rust: may_need_guarding, cel: cel::may_need_guarding },
    Trigger { rust: disturbs_move, cel: cel::disturbs_move },
    Trigger { rust: evicts, cel: cel::evicts },
    Trigger { rust: |old, new| !Write { old: Some(old), new }.vacated().is_empty(), cel: vacates },
    Trigger {
        rust: |old, new| old.claim != new.claim,
        cel: || format!("{} != {}", claim("object"), claim("oldObject")),
    },
    Trigger { rust: |_, new| new.records.has_pause() && !new.suspended, cel: drops_pause },
    Trigger {
        rust: is_emptied,
        cel: || {
            let [before, after] = ["oldObject.spec", "object.spec"].map(has_clusters);
            format!("({} && {before} && !{after} && !{})", cel::follows_a_policy(), cel::is_scaled_to_zero())
        },
    },
    Trigger {
        rust: |old, new| {
            !old.parents().map(|it| Share::names(&it.clusters)).eq(new.parents().map(|it| Share::names(&it.clusters)))
        },
        cel: || format!("{} != {}", parents("object"), parents("oldObject")),
    },
];

const LIVE: &str = "!has(object.metadata.deletionTimestamp)";

/// The `matchCondition` of the mutating hook.
pub fn condition() -> String {
    format!("{LIVE} && (oldObject == null || {})", TRIGGERS.map(|it| (it.cel)()).join(" || "))
}

/// The `matchCondition` of the hook that guards pauses.
pub fn guard_condition() -> String {
    format!(
        "{LIVE} && {} && ({} || {})",
        has_key("oldObject", "annotations", Pause::ANNOTATION),
        drops_pause(),
        vacates()
    )
}
