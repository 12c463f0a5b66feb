//! What happens to workloads as policies and overrides come and go.

pub mod exposure;
pub mod holds;
pub(crate) mod keep;
mod loss;
pub(crate) mod overdue;
pub mod overrides;
pub mod pause;
pub mod policy;
mod removal;
pub mod standing;

use jiff::Timestamp;

use crate::decision::{Change, Confirm, Decision, Edit, Report, State, Step, Target};
use crate::names::FINALIZER;
use crate::objects::{Binding, Key, Meta, Policy, Work};
use crate::placement;
use crate::records::{Loss, Stamp};
use crate::settings::Declared;
use crate::text::list;
use crate::world::World;

pub fn decide(world: &World, binding: &Binding, now: Timestamp) -> Decision {
    if binding.meta.deleted.is_some() {
        return Decision::default();
    }
    if !binding.records.unreadable.is_empty() {
        let records = list(&binding.records.unreadable);
        let reason = format!("left alone: {records} is damaged or from a later release; `moorline release` drops it");
        return Report::new(State::Invalid, reason).into();
    }
    let owner = standing::owner(world, binding);
    let claim = match owner {
        Some(policy) => stamp(world, binding, policy),
        None => loss::decide(world, binding, now),
    };
    let template = world.template(&binding.workload);
    // The right to patch a template may be missing for good, and that must hold up nothing else.
    let may_be_refused = claim.step.as_ref().is_some_and(|step| matches!(step.target, Target::Template(_)));
    let (early, late) = if may_be_refused { (Decision::default(), claim) } else { (claim, Decision::default()) };
    pause::decide(world, binding, now)
        .with(early)
        .then(holds::decide(world, binding))
        .then(placement::decide(world, binding, owner, now))
        .then(late)
        .then(template.map(|template| problems(&template.settings, None)).unwrap_or_default())
}

/// Frees a preserved Work that Karmada would wait on for ever, which blocks an unjoin: one that was deleted while its
/// first dispatch was paused, or one of a detached workload whose last write cannot succeed.
pub fn unshipped(world: &World, key: &Key) -> Decision {
    let is_detached = |it: &Binding| it.records.loss.as_ref().is_some_and(|loss| loss.preserving);
    let detached = |it: &Binding| {
        is_detached(it) || it.required_by.iter().filter_map(|entry| world.binding(&entry.key())).any(is_detached)
    };
    let stuck = |it: &&Work| {
        (it.suspended && !it.applied && !it.refused)
            || (is_hopeless(world, it) && world.binding(key).is_some_and(detached))
    };
    let work = world.works(key).iter().filter(|_| !world.rules.config.observing()).filter(stuck).find_map(abandon);
    work.map(Decision::from).unwrap_or_default()
}

/// Whether the member refuses the Work, or is being unjoined while it is down.
pub fn is_hopeless(world: &World, work: &Work) -> bool {
    work.refused || world.cluster(work.cluster()).is_some_and(|it| it.meta.deleted.is_some() && it.ready.is_none())
}

/// Lets a terminating, preserved Work go without Karmada's last write to the member.
pub fn abandon(work: &Work) -> Option<Step> {
    let edit = Edit::default().set(&["metadata", "finalizers"], serde_json::Value::Null);
    let only_karmadas = work.terminating && work.preserves && work.finalizers == 1;
    only_karmadas.then(|| Step::new(Target::Work(work.key.clone()), &work.version, Change::Patch(edit)))
}

/// Keeps the stamp of a claimed binding true, and calls off whatever its earlier policy had started.
fn stamp(world: &World, binding: &Binding, policy: &Policy) -> Decision {
    let (wanted, records) = (standing::stamp(&world.rules.config, policy, binding), &binding.records);
    // When a cluster-wide policy takes a template over, Karmada leaves a namespaced one's claim on the binding.
    let leftover =
        binding.claim.as_ref().filter(|claim| !claim.policy.cluster_wide() && policy.meta.key.cluster_wide());
    if let Some((claim, template)) = leftover.zip(world.template(&binding.workload)) {
        let seen = removal::evidence(world, binding, template);
        return Step::on(binding, Edit::default().unclaim(&claim.policy)).confirming(seen).into();
    }
    if records.stamp.as_deref() == Some(&wanted) && records.loss.is_none() {
        return Decision::default();
    }
    let mut edit = Edit::default().record(&wanted).forget::<Loss>();
    if records.loss.as_ref().is_some_and(|loss| loss.preserving) {
        edit = edit.preserve(policy.preserves);
    }
    let mut step = Step::on(binding, edit);
    if records.loss.is_some() {
        step = step.saying("Claimed", format!("{policy} has taken over"));
    }
    // The binding says that the claim went. The caches of the policy and the template may just not know yet.
    let doubted = records.loss.is_some() || records.stamp.as_deref().is_some_and(|stamp: &Stamp| stamp.sealed);
    let template = world.template(&binding.workload).filter(|_| doubted);
    let template = template.map(|it| Confirm::Template(binding.workload.clone(), Box::new(it.clone())));
    step.while_unchanged(doubted.then_some(policy)).confirming(template).into()
}

pub fn problems(settings: &Declared, unreadable: Option<&str>) -> Decision {
    let spec =
        unreadable.map(|cause| format!("its spec cannot be read, so nothing within its reach is removed: {cause}"));
    let reports = settings.problems.iter().cloned().chain(spec).map(|reason| Report::new(State::Invalid, reason));
    Decision { reports: reports.collect(), ..Decision::default() }
}

pub fn is_held(finalizers: &[String]) -> bool {
    finalizers.iter().any(|finalizer| finalizer == FINALIZER)
}

/// Adds or removes Moorline's finalizer.
pub fn hold(target: Target, meta: &Meta, finalizers: &[String], held: bool) -> Step {
    let others = finalizers.iter().map(String::as_str).filter(|finalizer| *finalizer != FINALIZER);
    let finalizers: Vec<&str> = others.chain(held.then_some(FINALIZER)).collect();
    Step::new(target, &meta.version, Change::Patch(Edit::default().set(&["metadata", "finalizers"], finalizers)))
}

/// Takes a live policy or override that predates Moorline, or slipped past the webhook, under the finalizer.
fn adopt(world: &World, target: Target, meta: &Meta, finalizers: &[String]) -> Decision {
    if is_held(finalizers) || world.rules.config.observing() || world.rules.is_closing(&meta.key.namespace) {
        return Decision::default();
    }
    hold(target, meta, finalizers, true).into()
}
