//! Drops the holds that have done their job.

use std::collections::BTreeSet;

use crate::answer::{Decision, Report, State};
use crate::deletion::claim::owner;
use crate::holding::{Wishes, works};
use crate::objects::records::{Hold, Why};
use crate::objects::{Binding, Key, Share};
use crate::text::list;
use crate::world::World;

pub fn decide(world: &World, binding: &Binding) -> Decision {
    if binding.records.holds.is_none() {
        return Decision::default();
    }
    let holds = binding.holds().retaining(|hold| is_needed(world, binding, hold));
    let reasons: BTreeSet<&Why> = holds.iter().map(|it| &it.why).collect();
    let report = |why: &Why| {
        let mut clusters: Vec<&String> = holds.of(why.clone()).collect();
        let what = match why {
            Why::Kept(parent) => &format!("without {parent}, which brought it; `moorline release` removes it there"),
            Why::Suspended | Why::Evicted => {
                clusters.retain(|name| binding.is_suspended_in(name));
                "for as long as its dispatching is suspended there"
            }
            Why::Inherited => "as an earlier installation left it; `moorline release` removes it there",
            Why::Parent(_) | Why::Retry | Why::Application => return None,
        };
        (!clusters.is_empty()).then(|| Report::new(State::Kept, format!("it stays in {} {what}", list(clusters))))
    };
    let step = Wishes { holds: &holds, ..Wishes::of(binding) }.step();
    reasons.into_iter().map(report).fold(step.into(), Decision::then)
}

fn is_needed(world: &World, binding: &Binding, Hold { cluster, why, .. }: &Hold) -> bool {
    let parent = why.parent().and_then(|name| world.binding(&Key::new(&binding.meta.key.namespace, name)));
    let requires = |parent: &Binding| {
        parent.is_in(cluster) && Share::of(binding.required_for(&parent.meta.key), cluster).is_some()
    };
    let is_away = !binding.is_in(cluster) && !world.has_departed(binding, cluster);
    match why {
        Why::Parent(_) => parent.is_some_and(|parent| {
            // A parent that stays there has no entry at all once it has stopped using this.
            let is_dropped = parent.is_in(cluster) && !binding.required_by.iter().any(|it| it.is(&parent.meta.key));
            let is_there = world.work(parent, cluster).is_some() && world.is_member(cluster);
            parent.records.moving.is_some() || (is_there && !requires(parent) && !is_dropped)
        }),
        Why::Kept(_) => {
            let is_placed = binding.is_in(cluster) && owner(world, binding).is_some();
            let has_returned = parent.is_some_and(|it| owner(world, it).is_some() && requires(it));
            !(world.has_departed(binding, cluster) || is_placed || has_returned)
        }
        Why::Suspended => is_away && (binding.is_paused() || binding.is_suspended_in(cluster)),
        Why::Evicted => is_away,
        Why::Retry => {
            let is_unconfirmed = binding.records.loss.as_ref().is_some_and(|it| it.unconfirmed.contains_key(cluster));
            is_away && binding.is_paused() && is_unconfirmed && world.work(binding, cluster).is_none()
        }
        // The rule for companions ends these.
        Why::Application => true,
        Why::Inherited => {
            // An uninstall adds those just before the webhook stops.
            let is_stuck = Share::of(&works::unschedulable(world, binding), cluster).is_some();
            (is_stuck || !(binding.is_in(cluster) || binding.is_brought_to(cluster))) && world.is_member(cluster)
        }
    }
}
