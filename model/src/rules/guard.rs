//! Tells the webhook beforehand which workloads under `make-before-break` it must not hold. It sees no Works.

use crate::answer::{Edit, Step};
use crate::facts::hazards;
use crate::objects::Binding;
use crate::objects::records::Course;
use crate::world::World;

pub fn decide(world: &World, binding: &Binding) -> Option<Step> {
    let is_guarded = binding.claim.is_some() && binding.records.stamp.as_ref().is_some_and(|stamp| stamp.guarded);
    // The webhook reads the template only of a kind that has to be marked `movable`.
    let template = world.template(&binding.workload).filter(|_| !binding.workload.kind.is_movable());
    let is_plain = || hazards::on_its_face(&world.rules.config, binding, template).is_some();
    let unguarded = is_guarded && hazards::against_two_copies(world, binding).is_some() && !is_plain();
    let is_marked = binding.records.course.as_ref().is_some_and(|course| course.unguarded);
    (unguarded != is_marked)
        .then(|| Step::on(binding, Edit::default().update(&Course { unguarded, ..binding.course() })))
}
