//! Works that an outage left terminating. Karmada cannot write a new Work of the same name until the old one is gone,
//! and by then retries its deletion only every few minutes.

use jiff::{SignedDuration, Timestamp};

use crate::decision::{Change, Decision, Edit, Report, State, Step, Target};
use crate::names::RETRIED;
use crate::objects::Binding;
use crate::settings::later;
use crate::world::World;

const RETRY: SignedDuration = SignedDuration::from_secs(10);

/// Waits for such Works of the binding and its dependencies in these clusters, and hurries them along.
pub fn clear(world: &World, binding: &Binding, wanted: impl Fn(&str) -> bool, now: Timestamp) -> Option<Decision> {
    let works = [binding].into_iter().chain(world.dependencies(binding)).flat_map(|it| world.works(&it.meta.key));
    let work = works.filter(|work| work.terminating && wanted(work.cluster())).min_by_key(|work| work.retried)?;
    let waiting =
        Decision::from(Report::new(State::Waiting, format!("an old Work in {} is still terminating", work.cluster())));
    Some(match work.retried.map(|at| later(at, RETRY)).filter(|next| now < *next) {
        _ if !world.is_ready(work.cluster()) || world.rules.config.observing() => waiting,
        Some(next) => waiting.then(Decision::at(next)),
        None => {
            // Any change of the spec requeues the Work, and this field has no effect on a deletion.
            let edit =
                Edit::default().spec("suspendDispatching", !work.suspended).annotate(RETRIED, Some(&now.to_string()));
            waiting.then(Step::new(Target::Work(work.key.clone()), &work.version, Change::Patch(edit)))
        }
    })
}
