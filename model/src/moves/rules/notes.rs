//! Keeps the notes that the next move goes by: whether the webhook may hold the workload, and which copies are about to
//! be deleted.

use crate::answer::Step;
use crate::moves::hazards;
use crate::objects::records::Why;
use crate::objects::{Binding, Scheduled};
use crate::world::World;

pub fn decide(world: &World, binding: &Binding) -> Option<Step> {
    // A copy that something else keeps is not about to be deleted. A companion is, once its workloads have gone.
    let is_kept = |name: &String| {
        binding.is_in(name)
            || (binding.is_rendered_for(name) && !binding.holds().of(Why::Application).any(|it| it == name))
    };
    let is_going = |name: &String| world.work(binding, name).is_some() && !is_kept(name);
    let is_in_doubt = binding.records.moving.is_some() || binding.scheduled() == Scheduled::Pending;
    Step::noting(binding, |notes| {
        notes.traits = hazards::to_note(world, binding);
        notes.left.retain(|name| is_going(name) || (is_in_doubt && binding.is_in(name)));
    })
}
