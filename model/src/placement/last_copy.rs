//! An eviction with nowhere to go, under `keep-last-copy` or `Keep`. The webhook handles the scheduler's own emptying of
//! a binding.

use super::{Case, course, eligibility, readiness};
use crate::decision::{Decision, Edit, Report, State, Step};
use crate::lifecycle::{holds, keep, standing};
use crate::objects::{Binding, Eviction, Share};
use crate::records::Course;
use crate::settings::Action;
use crate::settings::catalog::KEEP_LAST_COPY;
use crate::text::list;
use crate::world::World;

pub(super) fn decide(case: Case) -> Decision {
    let Case { world, binding, settings, .. } = case;
    let keeps = settings.is_on(&KEEP_LAST_COPY) && !world.rules.config.observing();
    let (mut course, mut tasks) = (course(binding), binding.evictions.clone());

    if !(keeps && binding.clusters.is_empty() && binding.scheduling.failed && !tasks.is_empty()) {
        let replaced =
            || !binding.clusters.is_empty() && binding.clusters.iter().all(|it| readiness::serves(world, binding, it));
        if course.suppressed.is_empty() || (keeps && !tasks.is_empty() && !replaced()) {
            return kept_by_webhook(case, keeps);
        }
        let ours = std::mem::take(&mut course.suppressed);
        tasks
            .iter_mut()
            .filter(|task| ours.contains(&task.from_cluster))
            .for_each(|task| task.suppress_deletion = None);
        return Step::on(binding, write(&tasks, &course)).into();
    }

    suppress(world, binding, "no other cluster fits, so keep-last-copy keeps it in")
}

/// Karmada evicts a kept workload too, which may go nowhere else and so would be lost.
pub(super) fn without_policy(world: &World, binding: &Binding) -> Decision {
    let mut course = course(binding);
    let (left, tasks): (Vec<Eviction>, Vec<Eviction>) = binding.evictions.iter().cloned().partition(|task| {
        course.suppressed.contains(&task.from_cluster) && keep::departed(world, binding, &task.from_cluster)
    });
    if !left.is_empty() {
        // Or the workload would be restored there if the cluster joined again.
        left.iter().for_each(|task| _ = course.suppressed.remove(&task.from_cluster));
        return Step::on(binding, write(&tasks, &course)).into();
    }
    let evicted =
        binding.clusters.is_empty() && tasks.iter().any(|it| !keep::departed(world, binding, &it.from_cluster));
    let observed = world.rules.config.observing() || binding.records.loss.as_ref().is_none_or(|loss| loss.observed);
    if evicted && !observed && standing::prospect(world, binding) == Some(Action::Keep) {
        return suppress(world, binding, "it has no policy to take it elsewhere, so it stays in");
    }
    restore(world, binding).map(Decision::from).unwrap_or_default()
}

fn suppress(world: &World, binding: &Binding, why: &str) -> Decision {
    if let Some(step) = restore(world, binding) {
        return step.into();
    }
    let (mut course, mut tasks) = (course(binding), binding.evictions.clone());
    let evicted = || binding.evictions.iter().map(|task| task.from_cluster.clone());
    for task in tasks
        .iter_mut()
        .filter(|it| it.suppress_deletion.is_none() && !keep::departed(world, binding, &it.from_cluster))
    {
        task.suppress_deletion = Some(true);
        course.suppressed.insert(task.from_cluster.clone());
    }
    let step = (tasks != binding.evictions).then(|| Step::on(binding, write(&tasks, &course))).or_else(|| {
        let running =
            || evicted().filter(|name| world.work(binding, name).is_some() && world.is_member(name)).collect();
        world.dependencies(binding).find_map(|dependency| holds::passing(dependency, binding, running()))
    });
    Decision {
        step,
        reports: vec![Report::new(State::Kept, format!("{why} {}", list(evicted())))],
        ..Decision::default()
    }
}

fn write(tasks: &[Eviction], course: &Course) -> Edit {
    Edit::default().list("gracefulEvictionTasks", tasks).update(course)
}

/// A task keeps the scheduler from choosing its cluster, so one that is held for ever has to be taken back once that
/// cluster has recovered, whether or not the workload still has a policy.
fn restore(world: &World, binding: &Binding) -> Option<Step> {
    let (mut course, mut tasks) = (course(binding), binding.evictions.clone());
    let placement = binding.placement.clone().unwrap_or_default();
    let recovered = tasks.iter().position(|task| {
        let cluster = world.cluster(&task.from_cluster).filter(|_| world.is_ready(&task.from_cluster));
        course.suppressed.contains(&task.from_cluster)
            && task.rest.get("producer").is_some_and(|producer| producer == "TaintManager")
            && cluster.is_some_and(|cluster| eligibility::flaw(binding, &placement, cluster).is_none())
    });
    let task = tasks.remove(recovered.filter(|_| binding.clusters.is_empty())?);
    course.suppressed.remove(&task.from_cluster);
    let message = format!("{} has recovered, and the copy that was kept there is in use again", task.from_cluster);
    let share = Share { name: task.from_cluster, replicas: task.replicas.unwrap_or(binding.replicas) };
    Some(Step::on(binding, write(&tasks, &course).list("clusters", &[share])).saying("Restored", message))
}

fn kept_by_webhook(Case { world, binding, placement, .. }: Case, keeps: bool) -> Decision {
    let groups = &placement.groups()[placement.group_index(&binding.scheduling.group)..];
    let stuck = keeps && binding.scheduling.failed && !binding.clusters.is_empty();
    if !stuck || eligibility::first_fit(world, binding, placement, groups).is_some() {
        return Decision::default();
    }
    let (why, clusters) =
        (eligibility::why_none(world, binding, placement, groups), list(Share::names(&binding.clusters)));
    Report::new(State::Kept, format!("no cluster fits ({why}), so keep-last-copy keeps it in {clusters}")).into()
}
