//! A workload without a policy: record why, clear away the old claim, wait out `handover`, then act.

use jiff::Timestamp;

use super::standing::{self, History};
use super::{exposure, keep, pause, removal};
use crate::decision::{Change, Confirm, Decision, Edit, Report, State, Step, Target};
use crate::objects::{Binding, Policy, Template};
use crate::records::{Cause, Loss, PauseReason};
use crate::settings::{Action, later};
use crate::world::World;

pub fn decide(world: &World, binding: &Binding, now: Timestamp) -> Decision {
    if world.template_is_gone(&binding.workload) || world.rules.is_closing(&binding.meta.key.namespace) {
        return Decision::default();
    }
    let (history, successor) = (standing::history(world, binding), standing::successor(world, binding));
    let Some(loss) = history.loss() else { return unknown(binding, successor) };
    let policy = world.rules.recorded(&loss.policy, &loss.policy_uid);
    let releasing = policy.is_some_and(Policy::releasing_claims);
    let recorded = matches!(history, History::Recorded(_));
    if releasing && binding.claim.is_some() {
        return waiting(loss, "Karmada has yet to take its claim off").into();
    }
    let Some(template) = world.template(&binding.workload) else { return unseen(binding, &history) };

    let observing = world.rules.config.observing();
    let mut next = loss.clone();
    if next.removed.is_none() && next.action != Action::Keep {
        next.observed |= observing;
        next.spared |= standing::protection(world, binding, next.action).is_some();
        let proceeds = standing::fate(world, binding, &next) != Action::Keep && successor.is_none();
        next.due = (proceeds && !releasing).then(|| next.due.unwrap_or(later(now, next.handover)));
        next.preserving &= proceeds;
    }

    // The scheduler acts on a claimed binding at once, and a move has its own way back.
    let pinnable = binding.claim.is_none() && binding.records.moving.is_none();
    let pins = pinnable && successor.is_none() && next.removed.is_none() && !next.observed && !observing;
    let mut edit = if pins { keep::pin(world, binding) } else { Edit::default() };
    if !recorded || next != *loss {
        edit = edit.record(&next);
    }
    // Karmada leaves a relabelled template alone, but any of the writes to come would have it rendered again.
    if !recorded && !next.observed && !binding.is_paused() && exposure::is_outgrown(world, binding) {
        edit = edit.suspend(true).record(&pause::extended(binding, PauseReason::UnmatchedOverride, now, now));
    }
    if loss.preserving && !next.preserving {
        edit = edit.preserve(false);
    }
    let outlook = outlook(world, binding, &next, successor, now);
    if edit.is_empty() {
        let stale = (!releasing && !observing).then(|| unclaim(world, binding, template, &next)).flatten();
        return stale.unwrap_or(outlook);
    }
    let mut step = Step::on(binding, edit);
    if !recorded {
        step =
            step.saying("PolicyLost", format!("{}; {}", origin(&next), consequence(world, binding, &next, successor)));
        if policy.is_none() && matches!(&history, History::Derived(_, intent) if !intent.sealed) {
            // Only the cache says that the policy has gone, and it may just not have seen it yet.
            step = step.confirming(removal::evidence(world, binding, template));
        } else if next.action != Action::Keep {
            step = step.confirming([Confirm::Template(binding.workload.clone(), Box::new(template.clone()))]);
        }
        step = step.while_unchanged(policy.filter(|policy| policy.live()));
    }
    Decision::from(step).then(outlook)
}

fn outlook(world: &World, binding: &Binding, loss: &Loss, successor: Option<&Policy>, now: Timestamp) -> Decision {
    let fate = standing::fate(world, binding, loss);
    match (successor, loss.due) {
        (Some(policy), _) => waiting(loss, &format!("{policy} selects it and has yet to claim it")).into(),
        _ if loss.removed.is_some() => removal::finish(world, binding, loss, now),
        _ if fate == Action::Keep && (binding.clusters.is_empty() || binding.is_paused()) => Decision::default(),
        _ if fate == Action::Keep => {
            Report::new(State::Kept, format!("{}; {}", origin(loss), consequence(world, binding, loss, None))).into()
        }
        (None, None) => waiting(loss, "handover starts once Karmada has finished with that policy").into(),
        (None, Some(due)) if now < due => waiting(loss, &consequence(world, binding, loss, None)).until(due).into(),
        _ if binding.records.moving.is_some() => Decision::default(),
        _ => removal::start(world, binding, loss, now),
    }
}

/// Karmada leaves its claim on a relabelled template, and misses a binding whose template lacks the claim.
fn unclaim(world: &World, binding: &Binding, template: &Template, loss: &Loss) -> Option<Decision> {
    let policy = world.rules.recorded(&loss.policy, &loss.policy_uid);
    let on_template = template.claim.as_ref().filter(|claim| {
        world.rules.claimant(claim).is_some_and(|claimant| claimant.live() && claimant.meta.uid == loss.policy_uid)
    });
    let step = if let Some(claim) = on_template {
        let edit = Edit::default().unclaim(&claim.policy);
        Step::new(Target::Template(binding.workload.clone()), &template.meta.version, Change::Patch(edit))
    } else {
        let claim = binding.claim.as_ref().filter(|claim| claim.policy == loss.policy)?;
        // A claim that the cache cannot explain may be that of a new policy of the same name.
        let seen = removal::evidence(world, binding, template);
        Step::on(binding, Edit::default().unclaim(&claim.policy)).confirming(seen)
    };
    let reason = "its claim must go first. If this lasts, let Moorline patch this kind (chart value rbac.templates)";
    Some(Decision::from(step.while_unchanged(policy)).then(waiting(loss, reason)))
}

/// Without the template nothing can be decided, but the policy's wishes must outlive the policy.
fn unseen(binding: &Binding, history: &History) -> Decision {
    let report = Report::new(State::NoPolicy, "it has lost its policy, and stays because its template cannot be read");
    match history {
        History::Derived(_, intent)
            if binding.records.stamp.as_deref() != Some(intent) || binding.records.loss.is_some() =>
        {
            Decision::from(Step::on(binding, Edit::default().record(intent).forget::<Loss>())).then(report)
        }
        _ => report.into(),
    }
}

fn unknown(binding: &Binding, successor: Option<&Policy>) -> Decision {
    let reason = match successor {
        _ if binding.clusters.is_empty() => return Decision::default(),
        Some(policy) => {
            return Report::new(State::Waiting, format!("{policy} selects it and has yet to claim it")).into();
        }
        None if binding.records.stamp.is_some() => "its stamp is void: the template was restored or claimed since",
        None => "it lost its policy without a stamp from Moorline",
    };
    Report::new(State::NoPolicy, format!("{reason}; `moorline cleanup` can withdraw or detach it")).into()
}

pub(super) fn waiting(loss: &Loss, what: &str) -> Report {
    Report::new(State::Waiting, format!("{}; {what}", origin(loss)))
}

pub(super) fn origin(loss: &Loss) -> String {
    let policy = Target::Policy(loss.policy.clone());
    match loss.cause {
        Cause::Deleted => format!("{policy} was deleted"),
        Cause::Unmatched => format!("{policy} no longer selects it"),
        Cause::Cleanup => "it was picked in `moorline cleanup`".into(),
    }
}

fn consequence(world: &World, binding: &Binding, loss: &Loss, successor: Option<&Policy>) -> String {
    match (successor, standing::obstacle(world, binding, loss), loss.action) {
        (Some(policy), ..) => format!("{policy} selects it"),
        (_, Some(obstacle), action) => format!("it stays where it is in spite of {action:?}, because {obstacle}"),
        (.., Action::Keep) => "it stays where it is".into(),
        (.., Action::Withdraw) => "it is withdrawn unless another policy selects it within handover".into(),
        (.., Action::Detach) => "it is detached unless another policy selects it within handover".into(),
    }
}
