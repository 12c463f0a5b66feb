//! `make-before-break`: catches the write that takes replicas from a cluster, whoever caused it, and makes it a move.

use jiff::Timestamp;

use crate::admission::review::{Context, Write};
use crate::moves::hazards::Traits;
use crate::objects::records::{Goal, Move, Mover, Phase};
use crate::objects::{Binding, Placement, Share};
use crate::settings::{MakeBeforeBreak, later};

/// The scheduler has answered already, at a time that no rule needs.
const ANSWERED: Phase = Phase::Triggered(Timestamp::UNIX_EPOCH);

/// The guarded move that this write begins.
pub(crate) fn caught(write: Write, context: &Context) -> Option<Move> {
    let (old, new) = (write.old?, write.new);
    match new.records.moving.as_deref() {
        // One of Moorline's own moves is taken over, so that no rollback undoes an edit or ends in an outage.
        Some(ours) if !ours.is_guarded() && is_overruled(old, new, ours) && is_guarded(new, context) => {
            let scale = ours.scale.or(Some(Share::sum(&ours.from)).filter(|_| ours.is_divided()));
            Some(widened(old, new, &Move { by: Mover::Other, phase: ANSWERED, scale, ..ours.clone() }))
        }
        Some(_) => None,
        None => (write.moves() && is_guarded(new, context)).then(|| starting(old, new, context)),
    }
}

/// The move as it is after this write.
pub(crate) fn carried_on(write: Write, moving: &Move) -> Move {
    let new = write.new;
    let was_guarded = |old: &&Binding| {
        old.records.moving == new.records.moving && new.records.moving.as_ref().is_some_and(|it| it.is_guarded())
    };
    let mut moving = write
        .old
        .filter(was_guarded)
        .filter(|_| write.moves())
        .map_or_else(|| moving.clone(), |old| widened(old, new, moving));
    if moving.is_guarded() {
        // Karmada keeps an evicted copy by itself, or else must be free to delete it.
        moving = moving.retaining(|name| !new.is_evicted_from(name));
        if new.is_divided() && !moving.is_divided() {
            moving.divided = true;
            moving.scale = Some(new.replicas);
            moving.from.iter_mut().for_each(|share| share.replicas = share.replicas.min(new.replicas));
        }
    }
    moving
}

/// A further change may take replicas from a cluster that serves by now. The controller lets go of those that do not.
fn widened(old: &Binding, new: &Binding, moving: &Move) -> Move {
    let mut from = new.held_by(moving);
    let loses = |was: &&Share| match Share::of(&new.clusters, &was.name) {
        Some(now) => new.is_divided() && now < was.replicas,
        None => true,
    };
    for was in old.clusters.iter().filter(loses) {
        match from.iter_mut().find(|held| held.name == was.name) {
            Some(held) if new.is_divided() => held.replicas = held.replicas.max(was.replicas),
            Some(_) => {}
            None => from.push(was.clone()),
        }
    }
    if from == new.held_by(moving) {
        moving.clone()
    } else {
        Move { from, scale: Some(new.replicas), ..moving.clone() }
    }
}

/// Whether an edit has changed its clusters, or the scheduler does not accept those that a rollback gave it.
fn is_overruled(old: &Binding, new: &Binding, moving: &Move) -> bool {
    let is_edited = new.applied_placement.is_some()
        && ![&old.applied_placement, &moving.from_placement].contains(&&new.applied_placement)
        && (old.clusters.len() != new.clusters.len() || old.clusters.iter().any(|it| !new.clusters.contains(it)));
    let is_dropped = |it: &Share| old.is_in(&it.name) && !new.is_in(&it.name) && !new.is_evicted_from(&it.name);
    let is_refused =
        old.records.moving.as_deref().is_some_and(|before| before.is_undone() && before.phase == moving.phase)
            && !new.is_divided()
            && new.claim.is_some()
            && moving.from.iter().any(is_dropped);
    is_edited || is_refused
}

fn is_guarded(new: &Binding, context: &Context) -> bool {
    let config = &context.rules.config;
    let by_stamp = || new.records.stamp.as_ref().map_or(MakeBeforeBreak::Off, |stamp| stamp.make_before_break());
    let setting = context.policy.map_or_else(by_stamp, |it| config.of(it).make_before_break());
    // Only the controller lets a CronJob's new copy start.
    (context.controller_up || !new.workload.kind.is("CronJob"))
        && !context.rules.is_closing(&new.meta.key.namespace)
        && Traits::noted(new).against_holding(config, new, context.template, setting).is_none()
}

fn starting(old: &Binding, new: &Binding, Context { rules, policy, now, .. }: &Context) -> Move {
    let settings = policy.map_or(rules.config.global(), |policy| rules.config.of(policy));
    let was_divided = Placement::applied(old.applied_placement.as_deref()).is_none_or(|it| it.divides());
    let is_scaled_down = was_divided && new.is_divided() && Share::sum(&old.clusters) > new.replicas;
    let mut from = if is_scaled_down { Share::scaled(&old.clusters, new.replicas) } else { old.clusters.clone() };
    from.retain(|share| share.replicas > 0 || !new.is_divided());
    Move {
        goal: Goal { group: new.scheduling.group.clone(), clusters: Share::names(&new.clusters).into_iter().collect() },
        from,
        divided: false,
        phase: ANSWERED,
        by: Mover::Other,
        ..Move::starting(old, *now, later(*now, settings.move_timeout()))
    }
}
