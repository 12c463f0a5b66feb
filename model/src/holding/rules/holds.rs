//! Drops the holds that have done their job.

use crate::answer::{Decision, Report, State, holds};
use crate::deletion::claim::owner;
use crate::last_copy;
use crate::objects::{Binding, Key, Share};
use crate::text::list;
use crate::world::World;

pub(crate) fn decide(world: &World, binding: &Binding) -> Decision {
    if binding.records.holds.is_none() {
        return Decision::default();
    }
    let parent = |name: &str| world.binding(&Key::new(&binding.meta.key.namespace, name));
    let requires = |parent: &Binding, cluster: &str| {
        parent.is_in(cluster) && Share::of(binding.required_for(&parent.meta.key), cluster).is_some()
    };
    let mut holds = binding.holds();
    holds.passing.retain(|name, clusters| {
        clusters.retain(|cluster| {
            parent(name).is_some_and(|parent| {
                // A parent that stays there has no entry at all once it has stopped using this.
                let is_dropped = parent.is_in(cluster) && !binding.required_by.iter().any(|it| it.is(&parent.meta.key));
                let is_there = world.work(parent, cluster).is_some() && world.is_member(cluster);
                parent.records.moving.is_some() || (is_there && !requires(parent, cluster) && !is_dropped)
            })
        });
        !clusters.is_empty()
    });
    holds.lasting.retain(|name, clusters| {
        let returned = parent(name).filter(|parent| owner(world, parent).is_some());
        let placed = |cluster: &str| binding.is_in(cluster) && owner(world, binding).is_some();
        clusters.retain(|it| {
            !world.has_departed(binding, it) && !placed(it) && !returned.is_some_and(|parent| requires(parent, it))
        });
        !clusters.is_empty()
    });
    holds.unscheduled.retain(|Share { name, .. }| {
        let is_last_copy = binding.course().suppressed.contains(name) && binding.is_evicted_from(name);
        // Without a placement, the hold is there to get a Work that Karmada can delete.
        let awaits_work = || {
            world.work(binding, name).is_none()
                && binding.records.loss.as_ref().is_some_and(|loss| loss.unconfirmed.contains_key(name))
        };
        let is_for_pause = binding.is_paused() && (binding.is_placed() || awaits_work());
        let is_suspended = binding.is_placed() && binding.is_suspended_in(name);
        (is_last_copy || is_for_pause || is_suspended) && !binding.is_in(name) && !world.has_departed(binding, name)
    });
    let is_brought = |name: &str| binding.parents().any(|entry| Share::of(&entry.clusters, name).is_some());
    // An uninstall adds those just before the webhook stops.
    let is_last = |name: &str| Share::of(&last_copy::put_back(world, binding), name).is_some();
    holds.inherited.retain(|Share { name, .. }| {
        (is_last(name) || !(binding.is_in(name) || is_brought(name))) && world.is_member(name)
    });
    let suspended: Vec<_> =
        holds.unscheduled.iter().map(|it| &it.name).filter(|it| binding.is_suspended_in(it)).collect();
    let others = [
        (list(suspended), "for as long as its dispatching is suspended there"),
        (
            list(Share::names(&holds.inherited)),
            "as an earlier installation left it; `moorline release` removes it there",
        ),
    ];
    let others = others.into_iter().filter(|(clusters, _)| !clusters.is_empty());
    let others = others.map(|(clusters, why)| Report::new(State::Kept, format!("it stays in {clusters} {why}")));
    let kept = holds.lasting.iter().map(|(parent, clusters)| {
        let reason = format!(
            "it stays in {} without {parent}, which brought it; `moorline release` removes it there",
            list(clusters)
        );
        Report::new(State::Kept, reason)
    });
    Decision { reports: kept.chain(others).collect(), step: holds::change(binding, &holds), ..Decision::default() }
}
