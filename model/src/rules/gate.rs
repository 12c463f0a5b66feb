//! Keeps the gate on each Work as it should be.
//!
//! Karmada does not notice a gate that opens, and renders again only when the binding's spec changes. So the binding
//! first notes that a render is due, and that note goes with the change of its spec, after the last gate.

use jiff::{SignedDuration, Timestamp};

use crate::answer::{Decision, Edit, Step, writes};
use crate::facts::gate::wanted;
use crate::objects::records::Course;
use crate::objects::{Binding, Gate, Terms, Work};
use crate::settings::later;
use crate::world::World;

/// How long a gate of the webhook's waits for its write of the binding, which may have failed. That is far longer than
/// the API server lets a write take.
const FOR_THE_BINDING: SignedDuration = SignedDuration::from_secs(90);

pub fn decide(world: &World, binding: &Binding, now: Timestamp) -> Decision {
    let (course, mut waits) = (binding.course(), Decision::default());
    for work in world.works(&binding.meta.key).iter().filter(|work| !work.terminating()) {
        let terms = wanted(world, binding, work);
        let ahead = work.gate.as_ref().and_then(|gate| gate.ahead);
        // The webhook's own gate acts only on a new manifest, and Karmada writes none that is the same as the last.
        let is_idle = ahead.is_some() && is_out_of_bounds(work, terms);
        if !is_idle && work.gate.as_ref().map(|gate| gate.terms) == Some(terms).filter(|terms| !terms.is_open()) {
            continue;
        }
        let ahead = ahead.filter(|it| it.generation > binding.generation);
        if let Some(until) = ahead.map(|it| later(it.at, FOR_THE_BINDING)).filter(|until| now < *until) {
            waits = waits.then(Decision::at(until));
        } else if may_need_render(work, terms) && !course.needs_render {
            return Step::on(binding, Edit::default().record(&Course { needs_render: true, ..course })).into();
        } else {
            return Step::on_work(work, Edit::default().update(&Gate { terms, ahead: None })).into();
        }
    }
    let nudge = || writes::nudge(binding, now).update(&Course { needs_render: false, ..binding.course() });
    waits.then(course.needs_render.then(|| Step::on(binding, nudge())))
}

/// Whether the present gate may have held back something that these terms let through.
fn may_need_render(work: &Work, terms: Terms) -> bool {
    !work.terms().is_open() && work.terms() != terms
}

fn is_out_of_bounds(work: &Work, terms: Terms) -> bool {
    work.replicas.is_some_and(|replicas| terms.bound(replicas) != replicas)
}
