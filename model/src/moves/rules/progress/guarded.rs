//! A move that someone else started, and that the webhook has caught under `make-before-break`. It is never rolled back
//! for taking long: the old replicas serve until the new ones are ready.

use jiff::Timestamp;

use super::record::{end, entering, leaving};
use super::upkeep;
use crate::answer::Reason;
use crate::answer::{Decision, Report, State, writes};
use crate::deletion::claim;
use crate::deletion::removal::Removal;
use crate::failback;
use crate::holding::{Wishes, works};
use crate::moves::{hazards, readiness};
use crate::objects::records::{Loss, Move, Phase};
use crate::objects::{Binding, Policy, Share};
use crate::settings::MakeBeforeBreak;
use crate::text::list;
use crate::world::World;

pub fn decide(world: &World, binding: &Binding, moving: &Move, owner: Option<&Policy>, now: Timestamp) -> Decision {
    let (from, to) = (list(Share::names(&moving.from)), list(Share::names(&binding.clusters)));
    let present = moving.retaining(|name| {
        !world.has_departed(binding, name)
            && !works::is_undispatched(world, binding, name)
            && !is_idle(world, binding, moving, name)
    });
    let is_covered = |old: &Share| Share::of(&binding.clusters, &old.name) >= Some(old.replicas);
    let can_judge = owner.is_some() && world.template(&binding.workload).is_some();
    // A move that has been caught goes on although the setting is turned off meanwhile.
    let setting = owner.map(|policy| world.rules.config.of(policy).make_before_break());
    let hazard = hazards::against_holding(
        world,
        binding,
        setting.filter(|it| *it != MakeBeforeBreak::Off).unwrap_or(MakeBeforeBreak::On),
    );
    // A Job may hang for good, and the CronJob is live nowhere else meanwhile.
    let is_overdue = binding.workload.kind.is("CronJob")
        && setting == Some(MakeBeforeBreak::IfItSurges)
        && !binding.clusters.is_empty()
        && now >= moving.deadline;
    let hazard = hazard.or(is_overdue.then_some("it was not between two runs within move-timeout"));
    if let Some(why) = hazard.filter(|_| can_judge) {
        return end(Wishes::of(binding)).warning(Reason::NotHeld, format!("it is not held in {from}: {why}")).into();
    } else if binding.held_by(&present).iter().all(is_covered) {
        return end(Wishes::of(binding)).saying(Reason::Moved, "nothing is taken from it any more").into();
    } else if present != *moving {
        return Wishes { moving: Some(&present), ..Wishes::of(binding) }.write().into();
    }
    let unplaced = binding.clusters.is_empty().then(|| "no cluster fits".into());
    let Some(waits_for) = unplaced.or_else(|| readiness::shortfall(world, binding, moving)) else {
        if let Some((why, until)) = readiness::doubt(binding, moving, now) {
            return Report::new(State::Moving, format!("from {from} to {to}; {why}")).until(until).into();
        }
        let message = format!("it is ready in {to}, and the old replicas may go");
        let notes = &leaving(binding, moving, binding.notes().clone());
        return end(Wishes { notes, ..Wishes::of(binding) }).saying(Reason::Moved, message).into();
    };
    if owner.is_none() && must_return(world, binding, moving, now) {
        let message = format!("it goes back to {from}, since it has no policy and {waits_for}");
        return entering(binding, moving, Phase::Undoing).warning(Reason::MoveRolledBack, message).into();
    }
    let next = upkeep::decide(world, binding, moving, now).map(|(_, next)| next.without_reports());
    let home = owner.and_then(|policy| failback::way_home(world, binding, moving, policy));
    let home =
        home.map(|it| writes::set_group(binding, &it.group).saying(Reason::FailingBack, format!("it returns to {it}")));
    let next = Decision::from(next).then(home);
    let reason = format!("from {from}{}{to}; {waits_for}", if to.is_empty() { "" } else { " to " });
    let report = if now < moving.deadline {
        Report::new(State::Moving, reason).until(moving.deadline)
    } else {
        Report::new(State::Stalled, format!("{reason}; the old replicas serve on until then, or `moorline release`"))
    };
    next.then(report.since(moving.started))
}

/// Whether a cluster that is only held has no ready replica, while another that is held has.
fn is_idle(world: &World, binding: &Binding, moving: &Move, cluster: &str) -> bool {
    let serves = |share: &Share| readiness::ready(world, binding, share) > 0;
    !binding.is_in(cluster)
        && world.is_ready(cluster)
        && moving.from.iter().any(serves)
        && !moving.from.iter().any(|share| share.name == cluster && serves(share))
}

/// Whether a workload without a policy is due for removal, which concerns the copy that serves, or can never arrive.
fn must_return(world: &World, binding: &Binding, moving: &Move, now: Timestamp) -> bool {
    let is_due = |loss: &Loss| matches!(Removal::of(world, binding, loss, None, now), Removal::AwaitingRollback);
    let cannot_arrive = binding.clusters.is_empty() || (now >= moving.deadline && is_left_short(world, binding));
    let is_stranded = cannot_arrive && moving.from.iter().all(|old| world.is_ready(&old.name));
    binding.claim.is_none()
        && claim::successor(world, binding).is_none()
        && (is_stranded || binding.records.loss.as_deref().is_some_and(is_due))
}

/// Whether it lost its policy before its last scaling had reached the scheduler or a Work. Neither hears of that now.
fn is_left_short(world: &World, binding: &Binding) -> bool {
    Share::sum(&binding.clusters) < binding.replicas
        || binding.clusters.iter().any(|share| works::is_kept_short(world, binding, share))
}
