//! Entries for what Moorline does.

use jiff::Timestamp;

use super::causes::deleted;
use super::entry::{Entry, What, cleanup_link, deletion_link, drain_link, edit_link};
use crate::answer::{Event, Reason, Step};
use crate::deletion::claim::{effective_policy, owner};
use crate::names::{MOORLINE, binding_name};
use crate::objects::records::{Cause, Loss, Mover};
use crate::objects::{Binding, Key, Placement, Share, Target, Workload};
use crate::settings::Action;
use crate::text::list;
use crate::world::{Departure, World};

/// What to record once the step is done. `world` is the one that it was decided in.
pub fn of_step(world: &World, step: &Step, now: Timestamp) -> Vec<Entry> {
    let entry = |event: &Event| match &step.target {
        Target::Binding(key) => of_binding(world, world.binding(key)?, event, now),
        // The webhook has recorded this too, unless it was down.
        target @ (Target::Policy(_) | Target::Override(_)) if event.reason == Reason::Released => {
            Some(deleted(target, world.meta(target)?, now))
        }
        Target::Policy(_) | Target::Override(_) | Target::Work(_) | Target::Template(_) => None,
    };
    step.events.iter().filter_map(entry).collect()
}

#[expect(clippy::wildcard_enum_match_arm, reason = "most Events are no history")]
fn of_binding(world: &World, binding: &Binding, event: &Event, now: Timestamp) -> Option<Entry> {
    let (target, records) = (Target::Template(binding.workload.clone()), &binding.records);
    let action = match event.reason {
        Reason::Withdrawn => What::Withdrawn,
        Reason::Detached => What::Detached,
        Reason::MoveStarted => What::Moving,
        Reason::Moved | Reason::MoveDeclined | Reason::NotHeld => What::Moved,
        Reason::MoveRolledBack => What::RolledBack,
        Reason::Pruned => return Some(pruned(binding, event, now)),
        _ => return of_rollout(world, binding, event, now),
    };
    let id = format!("{}/{}/{}", event.reason.name(), binding.meta.uid, now.as_millisecond());
    if matches!(action, What::Withdrawn | What::Detached) {
        let attached = list(world.dependencies(binding).map(|it| &it.workload));
        let reason = if attached.is_empty() {
            event.message.clone()
        } else {
            format!("{}; it had brought {attached}", event.message)
        };
        if let Some(loss) = &records.loss {
            return Some(lost(world, binding, loss, action, &reason, now));
        }
        let (policy, links) = records
            .stamp
            .as_ref()
            .map(|it| (Target::Policy(it.policy.clone()).to_string(), vec![deletion_link(&it.policy_uid)]))
            .unzip();
        return Some(Entry {
            policy,
            links: links.unwrap_or_default(),
            ..Entry::new(id, now, action, &target, &reason)
        });
    }
    let (policy, moving) = (owner(world, binding), records.moving.as_deref());
    let from = list(Share::names(moving.map_or(&binding.clusters, |it| &it.from)));
    let is_drained = moving
        .map_or_else(|| binding.clusters.iter().any(|it| world.is_draining(&it.name)), |it| it.by == Mover::Drain);
    let is_ours = !is_drained && moving.is_none_or(|it| it.by == Mover::Setting);
    let reason = format!("from {from}{}: {}", if is_drained { ", for a drain" } else { "" }, event.message);
    let before =
        moving.filter(|it| it.by == Mover::Other).and_then(|it| Placement::applied(it.from_placement.as_deref()));
    let edit =
        policy.zip(before.map(|it| it.canonical())).filter(|(policy, before)| policy.placement.canonical() != *before);
    let left = moving.map_or(&binding.clusters, |it| &it.from).iter().filter_map(|it| world.cluster(&it.name));
    let drains = left.filter(|it| is_drained && it.drain_taint().is_some()).map(drain_link);
    Some(Entry {
        policy: policy.map(ToString::to_string),
        links: edit
            .map(|(policy, before)| edit_link(&policy.meta.uid, policy.generation, &before))
            .into_iter()
            .chain(drains)
            .collect(),
        ..Entry::new(id, now, action, &target, &reason).by(is_ours.then_some(MOORLINE))
    })
}

fn pruned(binding: &Binding, event: &Event, now: Timestamp) -> Entry {
    let (id, target) = (format!("prune/{}", binding.meta.uid), Target::Template(binding.workload.clone()));
    let stamp = binding.records.stamp.as_deref();
    Entry {
        policy: stamp.map(|it| Target::Policy(it.policy.clone()).to_string()),
        counts_for: Some(stamp.map(|it| it.policy_uid.to_string()).unwrap_or_default()),
        ..Entry::new(id, now, What::Removed, &target, &event.message)
    }
}

/// Gives a new leader the removals that count against the budgets, and that no binding records any more.
pub fn recall(world: &mut World, entries: &[Entry]) {
    for (entry, policy) in entries.iter().filter_map(|it| Some((it, it.counts_for.as_deref()?))) {
        let Workload { kind, key } = &entry.object;
        world.recall_withdrawal(entry.time, Key::new(&key.namespace, &binding_name(&kind.name, &key.name)), policy);
    }
}

#[expect(clippy::wildcard_enum_match_arm, reason = "most Events are no history")]
fn of_rollout(world: &World, binding: &Binding, event: &Event, now: Timestamp) -> Option<Entry> {
    let asker = || binding.run()?.request.as_ref().map(|it| &*it.by);
    let (action, actor) = match event.reason {
        Reason::RolledOut => (What::RolledOut, asker().or(Some(MOORLINE))),
        Reason::RolloutUndone => (What::RolledBack, asker().or(Some(MOORLINE))),
        Reason::RolloutHalted => (What::Halted, Some(MOORLINE)),
        Reason::Approved => (What::Approved, asker()),
        Reason::Aborted => (What::Aborted, asker()),
        Reason::Retried => (What::Retried, asker()),
        Reason::Promoted => (What::Promoted, asker()),
        _ => return None,
    };
    let id = format!("{}/{}/{}", event.reason.name(), binding.meta.uid, now.as_millisecond());
    let entry = Entry::new(id, now, action, &Target::Template(binding.workload.clone()), &event.message);
    Some(Entry { policy: effective_policy(world, binding).map(ToString::to_string), ..entry.by(actor) })
}

/// The entry of a removal, from its record alone: for one that a controller made and did not live to write down.
pub fn removal(world: &World, binding: &Binding) -> Option<Entry> {
    let is_kept = |loss: &&Loss| loss.action == Action::Withdraw && binding.workload.kind.stores_data();
    let loss = binding.records.loss.as_deref().filter(|loss| !is_kept(loss))?;
    let action = if loss.action == Action::Detach { What::Detached } else { What::Withdrawn };
    Some(lost(world, binding, loss, action, &loss.origin(), loss.removed?))
}

fn lost(world: &World, binding: &Binding, loss: &Loss, action: What, reason: &str, time: Timestamp) -> Entry {
    let links = match (loss.cause, world.rules.recorded(&loss.policy, &loss.policy_uid)) {
        (Cause::Deleted, _) => vec![deletion_link(&loss.policy_uid)],
        (Cause::Cleanup, _) => vec![cleanup_link(&binding.meta.uid, loss.due)],
        // No webhook sees who relabels a template. Its selector is then still in the policy, and no edit has this link.
        (Cause::Unmatched, Some(policy)) => {
            let selectors = binding.records.stamp.iter().flat_map(|stamp| stamp.selectors.iter().chain(&stamp.dropped));
            selectors.map(|it| edit_link(&loss.policy_uid, policy.generation, it)).collect()
        }
        (Cause::Unmatched, None) => Vec::new(),
    };
    let id =
        format!("remove/{}/{}/{}", binding.meta.uid, loss.policy_uid, loss.due.unwrap_or_default().as_millisecond());
    let policy = (!loss.policy.name.is_empty()).then(|| Target::Policy(loss.policy.clone()).to_string());
    let counts_for =
        (action == What::Withdrawn && !binding.workload.kind.stores_data()).then(|| loss.policy_uid.to_string());
    Entry {
        policy,
        links,
        counts_for,
        ..Entry::new(id, time, action, &Target::Template(binding.workload.clone()), reason)
    }
}

/// The entry of a copy's deletion, unless Moorline has recorded the withdrawal, the prune or the move behind it.
pub fn departed(Departure { binding, cluster, at, is_member }: &Departure) -> Option<Entry> {
    let records = &binding.records;
    let is_withdrawn = records.loss.as_ref().is_some_and(|loss| loss.removed.is_some());
    let cause = if records.prune.is_some() && binding.is_in(cluster) {
        return None;
    } else if binding.meta.deleted.is_some() || records.prune.is_some() {
        "its template or its binding was deleted"
    } else if !is_member {
        "that cluster was unjoined"
    } else if is_withdrawn || binding.notes().left.contains(cluster) {
        return None;
    } else if binding.is_placed() {
        "Karmada took it from there, in a failover, a scaling or a move that was not held"
    } else {
        "no workload brings it there any more"
    };
    let (id, target) =
        (format!("left/{}/{cluster}/{}", binding.meta.uid, at.as_second()), Target::Template(binding.workload.clone()));
    let policy = binding.policies_named().next().map(|key| Target::Policy(key.clone()).to_string());
    Some(Entry { policy, ..Entry::new(id, *at, What::Removed, &target, &format!("from {cluster}: {cause}")) })
}
