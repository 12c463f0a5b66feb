//! What happens to workloads as policies and overrides come and go.

pub mod exposure;
pub mod holds;
mod keep;
mod loss;
pub mod overrides;
pub mod pause;
pub mod policy;
mod removal;
pub mod standing;

use jiff::Timestamp;

use crate::decision::{Change, Decision, Edit, Report, State, Step, Target};
use crate::names::FINALIZER;
use crate::objects::{Binding, Meta, Policy};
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
    pause::decide(world, binding, now)
        .with(claim)
        .then(holds::decide(world, binding))
        .then(placement::decide(world, binding, owner, now))
        .then(template.map(|template| problems(&template.settings, None)).unwrap_or_default())
}

/// Keeps the stamp of a claimed binding true, and calls off whatever its earlier policy had started.
fn stamp(world: &World, binding: &Binding, policy: &Policy) -> Decision {
    let (wanted, records) = (standing::stamp(&world.rules.config, policy, binding), &binding.records);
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
    // The binding says that the claim went. The policy's cache may just not know yet.
    let doubted = records.loss.is_some() || records.stamp.as_deref().is_some_and(|stamp: &Stamp| stamp.sealed);
    step.while_unchanged(doubted.then_some(policy)).into()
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
