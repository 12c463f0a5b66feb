//! Holds the copies of a deleted template, hands them to its successor, or lets them go.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::answer::Reason;
use crate::answer::{Confirm, Decision, Edit, Report, State, Step};
use crate::deletion::claim;
use crate::deletion::removal::awaits_detach;
use crate::holding::Wishes;
use crate::moves::application;
use crate::objects::records::{Pause, PauseReason};
use crate::objects::{Binding, Guard, Key, Prune, Template};
use crate::overrides::pause;
use crate::prune::{by_others, held, is_deleted, is_guarded};
use crate::settings::later;
use crate::staging;
use crate::text::list;
use crate::world::World;

/// What runs nothing waits this long, since a workload that needs it may be deleted in the same sweep.
const FOR_THE_SWEEP: SignedDuration = SignedDuration::from_secs(5);
/// No event tells it that a workload which only refers to it has gone.
const BETWEEN_LOOKS: SignedDuration = SignedDuration::from_secs(10);

/// `None` unless its template is deleted under a guard. No other rule applies then, since Karmada renders nothing.
pub fn decide(world: &World, binding: &Binding, now: Timestamp) -> Option<Decision> {
    let Some(prune) = binding.records.prune.as_deref() else {
        let policy = binding.records.stamp.as_ref().and_then(|stamp| world.rules.policy(&stamp.policy));
        let is_replaced = world.template(&binding.workload).is_some_and(|it| is_newer(it, binding));
        let is_due =
            is_guarded(binding) && (is_deleted(world, binding) || is_replaced) && !awaits_detach(binding, policy);
        return (is_due && world.rules.guards(&binding.meta.key.namespace)).then(|| hold(world, binding, now).into());
    };
    let template = world.template(&binding.workload).filter(|it| it.meta.deleted.is_none());
    Some(match (prune.removed, template) {
        (Some(_), _) => Report::new(State::Leaving, "its template is deleted, and Karmada has yet to follow").into(),
        (None, Some(template)) => take_over(world, binding, prune, template, now).into(),
        (None, None) => wait_or_go(world, binding, prune, now),
    })
}

/// Whether the template was deleted and applied again before the controller came to it.
fn is_newer(template: &Template, binding: &Binding) -> bool {
    *template.meta.uid != *binding.template_uid && template.meta.created >= binding.meta.created
}

/// Keeps true the note by which the API server calls the webhook.
pub(crate) fn note(world: &World, binding: &Binding) -> Option<Decision> {
    let guard = by_others(world, binding).filter(|it| !(it.is_off() && binding.notes().on_prune.is_off()))?;
    let noting = |guard: Guard| Step::noting(binding, |notes| notes.on_prune = guard);
    Some(Decision::from(noting(guard)).or_if_observing(noting(Guard::default())))
}

fn owned_by(edit: Edit, binding: &Binding, uid: Option<&str>) -> Edit {
    let (kind, name) = (&binding.workload.kind, &binding.workload.key.name);
    let owner = |uid| json!([{"apiVersion": kind.api_version, "kind": kind.name, "name": name, "uid": uid, "controller": true, "blockOwnerDeletion": true}]);
    edit.set(&["metadata", "ownerReferences"], uid.map_or(Value::Null, owner))
}

/// The pause reaches the Works only with the first render of a template that has come back, so repairs go on until then.
fn hold(world: &World, binding: &Binding, now: Timestamp) -> Step {
    let namespace = &binding.workload.key.namespace;
    let works = world.works(&binding.meta.key).iter();
    let overrides = works.flat_map(|it| {
        it.overrides
            .iter()
            .map(|name| Key::new(namespace, name))
            .chain(it.cluster_overrides.iter().map(|name| Key::new("", name)))
    });
    let prune = Prune {
        since: now,
        guard: binding.guard(),
        overrides: overrides.collect(),
        over_budget: false,
        released: false,
        removed: None,
    };
    let pause =
        Pause { why: PauseReason::DeletedTemplate, ..pause::extended(binding, PauseReason::DeletedTemplate, now, now) };
    // Karmada 1.13 may have blanked this, and the owner reference was the last to have it.
    let edit = Wishes { pause: Some(&pause), ..Wishes::of(binding) }
        .edit()
        .record(&prune)
        .set(&["spec", "resource", "uid"], &binding.template_uid);
    let gone = Confirm::Deleted(binding.workload.clone(), binding.template_uid.clone());
    Step::on(binding, owned_by(edit, binding, None)).confirming([gone])
}

fn take_over(world: &World, binding: &Binding, prune: &Prune, template: &Template, now: Timestamp) -> Step {
    let config = &world.rules.config;
    let settle = claim::successor(world, binding).map_or(config.global(), |it| config.of(it)).settle();
    let pause = pause::extended(binding, PauseReason::DeletedTemplate, later(now, settle), now);
    let pause = Pause { since: now, awaits: prune.overrides.clone(), ..pause };
    let edit = Wishes { pause: Some(&pause), ..Wishes::of(binding) }
        .edit()
        .forget::<Prune>()
        .set(&["spec", "resource", "uid"], &template.meta.uid);
    Step::on(binding, owned_by(edit, binding, Some(&template.meta.uid)))
        .confirming([Confirm::template(&binding.workload, template)])
        .saying(Reason::Restored, "its template was applied again, and takes over the copies that were held")
}

fn wait_or_go(world: &World, binding: &Binding, prune: &Prune, now: Timestamp) -> Decision {
    let clusters = list(binding.targets());
    let report = |state, why: &str| {
        Report::new(state, format!("its template is deleted, and it stays in {clusters} {why}")).since(prune.since)
    };
    let go = || {
        let edit = owned_by(
            Edit::default().record(&Prune { removed: Some(now), ..prune.clone() }),
            binding,
            Some(&binding.template_uid),
        );
        let step = Step::on(binding, edit).exclusively(true);
        let message = format!("its template was deleted; withdrawn from {clusters}");
        Decision::from(if binding.clusters.is_empty() { step } else { step.saying(Reason::Pruned, message) })
    };
    let is_needed_by =
        |it: &&Binding| held(it).is_some() || (is_guarded(it) && is_deleted(world, it) && it.records.prune.is_none());
    let mut users = world.parents(binding).chain(application::users(world, binding)).filter(is_needed_by);
    let wait = if binding.workload.kind.may_be_inert() {
        prune.guard.undo_window.max(FOR_THE_SWEEP)
    } else {
        prune.guard.undo_window
    };
    let has_left = |parent: &Binding| parent.records.prune.as_ref().is_some_and(|it| it.removed.is_some());
    let goes_with_parents = !binding.is_placed() && world.parents(binding).all(has_left);
    if prune.released || binding.targets().is_empty() || world.rules.is_closing(&binding.meta.key.namespace) {
        go()
    } else if prune.guard.keep {
        report(State::Kept, "because it was marked moorline.dev/keep; apply it again, or `moorline release` it").into()
    } else if let Some(user) = users.next() {
        Decision::from(report(State::Kept, &format!("for as long as {} does", user.workload)))
            .then(Decision::at(later(now, BETWEEN_LOOKS)))
    } else if let Some(user) = staging::users(world, binding).first() {
        Decision::from(report(State::Kept, &format!("for as long as a revision of {} needs it", user.workload)))
            .then(Decision::at(later(now, BETWEEN_LOOKS)))
    } else if now < later(prune.since, wait) {
        report(State::Waiting, "for now, in case it is applied again").until(later(prune.since, wait)).into()
    } else if goes_with_parents {
        go()
    } else if prune.over_budget {
        report(
            State::OverBudget,
            "because withdraw-budget or max-withdraw is used up; apply it again, or `moorline release budget`",
        )
        .into()
    } else if is_used_up(world, binding, prune, now) {
        Step::on(binding, Edit::default().record(&Prune { over_budget: true, ..prune.clone() })).into()
    } else {
        go()
    }
}

fn is_used_up(world: &World, binding: &Binding, prune: &Prune, now: Timestamp) -> bool {
    let policy = binding.records.stamp.as_ref().map(|stamp| &*stamp.policy_uid);
    let by_policy = || world.withdrawals(now).filter(|uid| Some(*uid) == policy).count();
    world.rules.config.global().withdraw_budget().is_some_and(|most| world.withdrawals(now).count() >= most)
        || prune.guard.max_withdraw.is_some_and(|most| by_policy() >= most)
}
