//! Keeps the notes that the next move goes by: whether the webhook, which watches no Works, may hold the workload, and
//! which copies are about to be deleted.

use crate::answer::{Edit, Step};
use crate::moves::application::is_marked_movable;
use crate::moves::hazards;
use crate::objects::records::Course;
use crate::objects::{Binding, Scheduled};
use crate::world::World;

pub(crate) fn decide(world: &World, binding: &Binding) -> Option<Step> {
    let kind = &binding.workload.kind;
    let is_guarded = binding.claim.is_some() && binding.records.stamp.as_ref().is_some_and(|stamp| stamp.guarded);
    // The webhook reads the template only of a kind that has to be marked `movable`.
    let template = world.template(&binding.workload).filter(|_| !kind.is_movable());
    let needs_telling = is_guarded && hazards::by_binding(&world.rules.config, binding, template).is_none();
    let unguarded = needs_telling && hazards::against_two_copies(world, binding).is_some();
    let never_surges =
        needs_telling && hazards::surges_by_default(kind).is_some() && hazards::never_surges(world, binding);
    let vouched_for = needs_telling && hazards::never_surges(world, binding) && is_marked_movable(world, binding);
    let mut course = Course { unguarded, never_surges, vouched_for, ..binding.course() };
    // A copy that something else keeps is not about to be deleted. A companion is, once its workloads have gone.
    let is_kept = |name: &String| {
        binding.is_in(name)
            || (binding.targets().contains(name.as_str()) && !binding.holds().accompanying.contains(name))
    };
    let is_going = |name: &String| world.work(binding, name).is_some() && !is_kept(name);
    let is_in_doubt = binding.records.moving.is_some() || binding.scheduled() == Scheduled::Pending;
    course.left.retain(|name| is_going(name) || (is_in_doubt && binding.is_in(name)));
    (course != binding.course()).then(|| Step::on(binding, Edit::default().update(&course)))
}
