//! Tells the webhook beforehand which workloads under `make-before-break` it must not hold. It watches no Works.

use crate::answer::{Edit, Step};
use crate::facts::hazards;
use crate::objects::Binding;
use crate::objects::records::Course;
use crate::world::World;

pub fn decide(world: &World, binding: &Binding) -> Option<Step> {
    let kind = &binding.workload.kind;
    let is_guarded = binding.claim.is_some() && binding.records.stamp.as_ref().is_some_and(|stamp| stamp.guarded);
    // The webhook reads the template only of a kind that has to be marked `movable`.
    let template = world.template(&binding.workload).filter(|_| !kind.is_movable());
    let needs_telling = is_guarded && hazards::by_binding(&world.rules.config, binding, template).is_none();
    let unguarded = needs_telling && hazards::against_two_copies(world, binding).is_some();
    let never_surges =
        needs_telling && hazards::surges_by_default(kind).is_some() && hazards::never_surges(world, binding);
    let course = Course { unguarded, never_surges, ..binding.course() };
    (course != binding.course()).then(|| Step::on(binding, Edit::default().update(&course)))
}
