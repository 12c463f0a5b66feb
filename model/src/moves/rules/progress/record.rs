//! The writes that take a move from one state to the next.

use crate::answer::Step;
use crate::holding::Wishes;
use crate::objects::records::{Move, Notes, Phase, Why};
use crate::objects::{Binding, Share};

pub(super) fn entering(binding: &Binding, moving: &Move, phase: Phase) -> Step {
    Wishes { moving: Some(&Move { phase, ..moving.clone() }), ..Wishes::of(binding) }.write()
}

/// Other rules then open the gates and drop the dependencies' holds.
pub(crate) fn end(wishes: Wishes) -> Step {
    let binding = wishes.binding;
    // While it is paused no new copy starts, so the old ones stay until the pause ends.
    let paused = binding.records.moving.iter().filter(|_| binding.is_paused() && !binding.clusters.is_empty());
    let old = paused
        .flat_map(|it| binding.held_by(it))
        .filter(|it| !binding.is_in(&it.name) && !binding.is_evicted_from(&it.name));
    let holds = binding.holds().clone().with_shares(Why::Suspended, old);
    Wishes { moving: None, holds: &holds, ..wishes }.write()
}

/// Notes the clusters that the end of a move lets go of.
pub(super) fn leaving(binding: &Binding, moving: &Move, notes: Notes) -> Notes {
    Notes { left: Share::names(&moving.from).into_iter().filter(|name| !binding.is_in(name)).collect(), ..notes }
}
