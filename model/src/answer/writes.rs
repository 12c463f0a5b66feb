//! Single writes that several rules make.

use jiff::{SignedDuration, Timestamp};

use super::decision::Decision;
use super::edit::Edit;
use super::report::{Report, State};
use super::step::{Change, Step};
use crate::names::{FINALIZER, LAST_APPLIED, RETRIED};
use crate::objects::staging::{Mark, UNDO_OFFERED, UNDO_TRIAL};
use crate::objects::{Binding, Meta, Scheduling, Target, Work};
use crate::settings::later;
use crate::world::World;

const RETRY_DELETION: SignedDuration = SignedDuration::from_secs(10);

/// Adds or removes Moorline's finalizer.
pub fn set_finalizer(target: Target, meta: &Meta, finalizers: &[String], present: bool) -> Step {
    let others = finalizers.iter().map(String::as_str).filter(|finalizer| *finalizer != FINALIZER);
    let finalizers: Vec<&str> = others.chain(present.then_some(FINALIZER)).collect();
    Step::new(target, &meta.version, Change::Patch(Edit::default().set(&["metadata", "finalizers"], finalizers)))
}

/// Tells the scheduler where in `clusterAffinities` to start its search.
pub(crate) fn set_group(binding: &Binding, group: &str) -> Step {
    let edit =
        Edit::default().set(&["status", "schedulerObservingAffinityName"], Some(group).filter(|it| !it.is_empty()));
    Step { change: Change::PatchStatus(edit), ..Step::on(binding, Edit::default()) }
}

/// Changes `rescheduleTriggeredAt` so that Karmada looks at the binding again, but not whether a trigger is pending.
/// On a pending trigger, Karmada 1.19 leaves the current group.
pub(crate) fn nudge(binding: &Binding, now: Timestamp) -> Edit {
    let Scheduling { last, triggered, .. } = binding.scheduling;
    let second = match (last.map(Timestamp::as_second), triggered.map(Timestamp::as_second)) {
        (Some(last), Some(triggered)) if triggered > last => triggered + 1,
        (Some(last), Some(triggered)) if triggered == last => last - 1,
        (Some(last), _) => last,
        (None, Some(triggered)) => triggered - 1,
        (None, None) => now.as_second(),
    };
    Edit::default().spec("rescheduleTriggeredAt", Timestamp::from_second(second).ok())
}

/// Lets a terminating, preserved Work go without Karmada's last write to the member.
pub(crate) fn abandon(work: &Work) -> Option<Step> {
    (work.terminating() && work.preserves && work.is_executed).then(|| leave_copy(work))
}

/// Takes Karmada's finalizer off a Work, which can then go without any request to its member.
pub fn leave_copy(work: &Work) -> Step {
    let others = Some(&work.other_finalizers).filter(|all| !all.is_empty());
    let edit = Edit::default().set(&["metadata", "finalizers"], others);
    // Karmada acts on any terminating Work that it sees, with or without its finalizer.
    Step::on_work(work, if others.is_some() && !work.preserves { edit.preserve(true) } else { edit })
}

/// Makes the next client-side `kubectl apply` of a deleted object send a request. It sends none while the file is the one
/// that it last applied, so that copy of the file gets a trailing space, which changes nothing that kubectl reads from it.
pub(crate) fn outdate_last_applied(target: Target, meta: &Meta, last_applied: Option<&str>) -> Option<Step> {
    let text = format!("{} ", last_applied.filter(|text| !text.ends_with(' '))?);
    Some(Step::new(target, &meta.version, Change::Patch(Edit::default().annotate(LAST_APPLIED, Some(&text)))))
}

/// Waits for a Work that an outage left terminating, and makes Karmada try its deletion again. Karmada cannot write a
/// new Work of that name meanwhile, and after an outage it retries only every few minutes.
pub(crate) fn hurry(world: &World, work: &Work, now: Timestamp) -> Decision {
    let waiting = Report::new(State::Waiting, format!("an old Work in {} is still terminating", work.cluster()));
    let next = match work.retried.as_deref().map(|at| later(*at, RETRY_DELETION)).filter(|next| now < *next) {
        _ if !world.is_ready(work.cluster()) => Decision::default(),
        Some(next) => Decision::at(next),
        None => {
            // Any change of the spec requeues the Work, and this field has no effect on a deletion.
            let edit =
                Edit::default().spec("suspendDispatching", !work.suspended).annotate(RETRIED, Some(&now.to_string()));
            Step::on_work(work, edit).into()
        }
    };
    next.or_if_observing(Decision::default()).then(waiting)
}

/// Takes what a staged roll-out keeps on a Work off it.
pub(crate) fn unmark(edit: Edit) -> Edit {
    edit.forget::<Mark>().annotate(UNDO_TRIAL, None).annotate(UNDO_OFFERED, None)
}
