//! Carries out a `Detach` whose template is deleted before `handover` is over.
//!
//! Karmada renders nothing without the template, so the Works are given `preserveResourcesOnDeletion` directly. Until
//! then the webhook keeps the garbage collector from deleting the binding.

use jiff::Timestamp;

use crate::answer::Reason;
use crate::answer::{Decision, Edit, Report, State, Step};
use crate::deletion::removal::{AFTER_PRESERVING, awaits_detach};
use crate::objects::{Binding, Work};
use crate::settings::later;
use crate::world::World;

pub fn decide(world: &World, binding: &Binding, now: Timestamp) -> Decision {
    let is_terminating = world.template(&binding.workload).is_some_and(|it| it.meta.deleted.is_some());
    if !(is_terminating || world.template_is_gone(&binding.workload))
        || world.rules.is_closing(&binding.meta.key.namespace)
    {
        return Decision::default();
    }
    let is_detached = |it: &&Binding| {
        awaits_detach(it, it.records.stamp.as_ref().and_then(|stamp| world.rules.policy(&stamp.policy)))
    };
    // Each binding whose copies stay, with the workload in whose clusters they do.
    let mut staying: Vec<(&Binding, &Binding)> =
        world.parents(binding).filter(is_detached).map(|it| (binding, it)).collect();
    if is_detached(&binding) {
        staying.extend([binding].into_iter().chain(world.dependencies(binding)).map(|it| (it, binding)));
    }
    if staying.is_empty() {
        return Decision::default();
    }
    // Karmada writes a preserved Work to the member as it goes, which must not ship what is suspended.
    let is_bare = |work: &&Work| {
        (work.applied || (work.refused && !work.collides)) && !work.suspended && !work.terminating() && !work.preserves
    };
    let mut works = staying.iter().flat_map(|(it, with)| {
        world.works(&it.meta.key).iter().filter(|work| world.work(with, work.cluster()).is_some())
    });
    let step = if is_terminating && !binding.preserves && !binding.is_suspended_anywhere() {
        // Karmada still renders a terminating template, and each render gives the Works the binding's flag.
        Step::on(binding, Edit::default().preserve(true))
    } else if let Some(work) = works.find(is_bare) {
        Step::on_work(work, Edit::default().preserve(true))
    } else if binding.notes().may_go.is_none() {
        Step::on(binding, Edit::default().noting(binding, |notes| notes.may_go = Some(later(now, AFTER_PRESERVING))))
            .saying(Reason::Detached, "its template was deleted while it was to be detached, so its copies stay")
    } else {
        return Decision::default();
    };
    let report = Report::new(State::Leaving, "its template is deleted, and it is being detached");
    Decision::from(step).then(report).or_if_observing(Decision::default())
}
