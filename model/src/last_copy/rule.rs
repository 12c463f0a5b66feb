//! An eviction with nowhere to go, under `keep-last-copy` or `Keep`. The webhook handles a binding that the
//! scheduler empties.

use std::collections::BTreeSet;

use crate::answer::{Decision, Edit, Report, State, Step, holds};
use crate::deletion::{removal, standing};
use crate::holding::works;
use crate::last_copy::{LastCopy, is_unreplaced};
use crate::moves::moving::Case;
use crate::moves::{eligibility, readiness};
use crate::objects::records::{Course, Goal, Move, Phase};
use crate::objects::{Binding, Eviction, Scheduled, Share};
use crate::settings::catalog::KEEP_LAST_COPY;
use crate::settings::{Action, Failback};
use crate::text::list;
use crate::world::World;

pub(crate) fn decide(case: Case) -> Decision {
    let Case { world, binding, settings, .. } = case;
    let answer = |keeps: bool| match LastCopy::of(world, binding, keeps) {
        LastCopy::Undisturbed => Decision::default(),
        LastCopy::Evicted => suppress(world, binding, "no other cluster fits, so keep-last-copy keeps it in"),
        LastCopy::Unreplaced => {
            let kept = format!(
                "no other cluster replaces it, so keep-last-copy keeps it in {}",
                list(binding.course().suppressed)
            );
            let stays = || Decision::from(follow_edits(world, binding)).then(Report::new(State::Kept, kept));
            restore(world, binding, true).map_or_else(stays, Decision::from)
        }
        LastCopy::Serving => {
            let unready = binding.clusters.iter().filter(|it| !readiness::is_fully_ready(world, binding, it));
            let why =
                format!("it is not ready in {} yet, so keep-last-copy keeps it in", list(unready.map(|it| &it.name)));
            Decision::from(call_off(case)).then(suppress(world, binding, &why))
        }
        LastCopy::Unschedulable => kept_by_webhook(case),
        LastCopy::Spare => let_go(binding).into(),
    };
    let answer =
        if settings.is_on(&KEEP_LAST_COPY) { answer(true).or_if_observing(answer(false)) } else { answer(false) };
    Decision::from(without_departed(world, binding).or_else(|| adopt(binding))).then(answer)
}

/// Takes over the evictions that an earlier installation held back, which nobody else would ever end.
fn adopt(binding: &Binding) -> Option<Step> {
    let (mut course, mut held) = (binding.course(), binding.holds());
    let is_held_back =
        |it: &&Eviction| it.suppress_deletion == Some(true) && Share::of(&held.inherited, &it.from_cluster).is_some();
    let name = &binding.evictions.iter().find(is_held_back)?.from_cluster;
    course.suppressed.insert(name.clone());
    held.inherited.retain(|it| it.name != *name);
    Some(Step::on(binding, holds::edit(binding, &held, binding.records.moving.as_deref()).record(&course)))
}

/// The scheduler does not look at a binding again for a cluster that its placement rules out, and an unjoin waits until no
/// binding names the cluster.
fn without_departed(world: &World, binding: &Binding) -> Option<Step> {
    let staying: Vec<&Share> = binding.clusters.iter().filter(|it| !world.has_departed(binding, &it.name)).collect();
    (binding.scheduled() == Scheduled::Stuck && staying.len() < binding.clusters.len())
        .then(|| Step::on(binding, Edit::default().list("clusters", &staying)))
}

/// Under `failback: Auto`, ends a failover that has not worked once its cluster has recovered. A rollback takes it there.
fn call_off(Case { world, binding, placement, settings, now }: Case) -> Option<Step> {
    let is_free = settings.failback() == Failback::Auto && binding.records.moving.is_none();
    let (mut course, mut tasks) = (binding.course(), binding.evictions.clone());
    let task = tasks.remove(
        binding.evictions.iter().position(|it| is_free && it.is_for_taint() && has_recovered(world, binding, it))?,
    );
    let share = Share { name: task.from_cluster, replicas: task.replicas.unwrap_or(binding.replicas) };
    let home =
        placement.groups().iter().find(|group| world.cluster(&share.name).is_some_and(|it| group.matches(it)))?;
    if readiness::ready(world, binding, &share)
        <= readiness::within(world, binding, &binding.clusters).try_into().ok()?
    {
        return None;
    }
    course.suppressed.remove(&share.name);
    let message = format!("{} has recovered before the failover was ready, so it stays there", share.name);
    let goal = Goal {
        group: binding.scheduling.group.clone(),
        clusters: Share::names(&binding.clusters).into_iter().collect(),
    };
    let moving = Move {
        goal,
        from: vec![share],
        from_group: home.affinity_name.clone(),
        phase: Phase::Undoing,
        ..Move::starting(binding, now, now)
    };
    let edit = holds::for_move(binding, &moving).list("gracefulEvictionTasks", &tasks).update(&tidy(&course));
    Some(Step::on(binding, edit).saying("FailingBack", message))
}

/// Whether the cluster of an eviction that Moorline holds back, or the copy in it, is fit for use again.
fn has_recovered(world: &World, binding: &Binding, task: &Eviction) -> bool {
    let placement = binding.placement.clone().unwrap_or_default();
    let cluster = world.cluster(&task.from_cluster).filter(|it| eligibility::is_lasting(world, &placement, it.name()));
    let is_healthy = || world.work(binding, &task.from_cluster).is_some_and(|work| work.healthy && !work.terminating());
    binding.course().suppressed.contains(&task.from_cluster)
        && (task.is_for_taint() || is_healthy())
        && cluster.is_some_and(|cluster| eligibility::flaw(binding, &placement, cluster).is_none())
}

/// Karmada evicts a kept workload too, which may go nowhere else and so would be lost.
pub(crate) fn without_policy(world: &World, binding: &Binding) -> Decision {
    let mut course = binding.course();
    let is_kept = || match &binding.records.loss {
        Some(loss) => !loss.observed && removal::prospect(world, binding) == Some(Action::Keep),
        None => standing::is_orphan(world, binding) && removal::prospect(world, binding).is_none(),
    };
    // Karmada 1.13 evicts from a cluster that is being unjoined, and the task can outlast that cluster by minutes.
    let would_be_suppressed = || binding.clusters.is_empty() && is_kept() && !world.rules.config.observing();
    let (left, tasks): (Vec<Eviction>, Vec<Eviction>) = binding.evictions.iter().cloned().partition(|task| {
        world.has_departed(binding, &task.from_cluster)
            && (course.suppressed.contains(&task.from_cluster)
                || (world.cluster(&task.from_cluster).is_none() && would_be_suppressed()))
    });
    if !left.is_empty() {
        // The task for an unjoined cluster goes, or the workload would be restored there if the cluster joined again.
        left.iter().for_each(|task| _ = course.suppressed.remove(&task.from_cluster));
        return Step::on(binding, write(&tasks, &course)).into();
    }
    let evicted = binding.clusters.is_empty() && tasks.iter().any(|it| !world.has_departed(binding, &it.from_cluster));
    if evicted && is_kept() {
        let kept = suppress(world, binding, "it has no policy to take it elsewhere, so it stays in");
        return kept.or_if_observing(restore(world, binding, false));
    }
    if matches!(LastCopy::of(world, binding, true), LastCopy::Serving) && is_kept() {
        return suppress(world, binding, "it is ready nowhere else, so it stays in")
            .or_if_observing(Decision::default());
    }
    let is_replaced = !binding.clusters.is_empty() && matches!(LastCopy::of(world, binding, true), LastCopy::Spare);
    restore(world, binding, is_unreplaced(world, binding)).or_else(|| is_replaced.then(|| let_go(binding))).into()
}

/// Lets the evictions end that Moorline has held back.
fn let_go(binding: &Binding) -> Step {
    let (mut course, mut tasks) = (binding.course(), binding.evictions.clone());
    let ours = std::mem::take(&mut course.suppressed);
    tasks.iter_mut().filter(|it| ours.contains(&it.from_cluster)).for_each(|it| it.suppress_deletion = None);
    Step::on(binding, write(&tasks, &course))
}

fn suppress(world: &World, binding: &Binding, why: &str) -> Decision {
    if let Some(step) = restore(world, binding, false) {
        return step.into();
    }
    let (mut course, mut tasks) = (binding.course(), binding.evictions.clone());
    let evicted = || binding.evictions.iter().map(|task| task.from_cluster.clone());
    for task in
        tasks.iter_mut().filter(|it| it.suppress_deletion.is_none() && !world.has_departed(binding, &it.from_cluster))
    {
        task.suppress_deletion = Some(true);
        course.suppressed.insert(task.from_cluster.clone());
    }
    let step = (tasks != binding.evictions).then(|| Step::on(binding, write(&tasks, &course))).or_else(|| {
        let running =
            || evicted().filter(|name| works::was_sent(world, binding, name) && world.is_member(name)).collect();
        world.dependencies(binding).find_map(|dependency| holds::passing(dependency, binding, running()))
    });
    let (purged, kept): (Vec<_>, Vec<_>) = binding.evictions.iter().partition(|task| task.purges_directly());
    let names =
        |tasks: &[&Eviction]| Some(list(tasks.iter().map(|task| &task.from_cluster))).filter(|it| !it.is_empty());
    let kept = names(&kept).map(|names| Report::new(State::Kept, format!("{why} {names}")));
    let purged = names(&purged).map(|names| {
        Report::new(
            State::NotMoving,
            format!("nothing has replaced it, and by its purgeMode Karmada deletes the copy in {names}"),
        )
    });
    Decision::from(step.or_else(|| follow_edits(world, binding))).then(kept).then(purged)
}

/// Karmada does not render a Work that only an eviction keeps. Under a hold it does, so a corrected image ships.
fn follow_edits(world: &World, binding: &Binding) -> Option<Step> {
    let (mut held, suppressed) = (binding.holds(), binding.course().suppressed);
    let is_serving = |task: &&Eviction| {
        let name = &task.from_cluster;
        suppressed.contains(name)
            && !task.purges_directly()
            && world.is_ready(name)
            && world.work(binding, name).is_some()
    };
    for task in binding.evictions.iter().filter(is_serving).filter(|_| binding.claim.is_some()) {
        let has_all = !binding.is_divided() || binding.evictions.len() == 1;
        let replicas = task.replicas.filter(|_| !has_all).unwrap_or(binding.replicas);
        match held.unscheduled.iter_mut().find(|share| share.name == task.from_cluster) {
            Some(share) => share.replicas = replicas,
            None => held.unscheduled.push(Share { name: task.from_cluster.clone(), replicas }),
        }
    }
    holds::change(binding, &held)
}

fn write(tasks: &[Eviction], course: &Course) -> Edit {
    Edit::default().list("gracefulEvictionTasks", tasks).update(&tidy(course))
}

fn tidy(course: &Course) -> Course {
    let evicted_among = if course.suppressed.is_empty() { BTreeSet::new() } else { course.evicted_among.clone() };
    Course { evicted_among, ..course.clone() }
}

/// The scheduler never chooses a cluster that an eviction task names, and a suppressed task never ends. So once that
/// cluster or the copy in it has recovered, the task is turned back into a place in `spec.clusters`, with or without a policy.
/// `beside_others` says that it is wanted there although it has other clusters.
fn restore(world: &World, binding: &Binding, beside_others: bool) -> Option<Step> {
    let (mut course, mut tasks) = (binding.course(), binding.evictions.clone());
    let recovered = tasks.iter().position(|task| has_recovered(world, binding, task));
    let task = tasks.remove(recovered.filter(|_| beside_others || binding.clusters.is_empty())?);
    course.suppressed.remove(&task.from_cluster);
    let message = format!("{} has recovered, and the copy that was kept there is in use again", task.from_cluster);
    let share = Share { name: task.from_cluster, replicas: task.replicas.unwrap_or(binding.replicas) };
    Some(
        Step::on(binding, write(&tasks, &course).list("clusters", &[&binding.clusters[..], &[share]].concat()))
            .saying("Restored", message),
    )
}

fn kept_by_webhook(case: Case) -> Decision {
    let (Case { world, binding, placement, .. }, (_, groups)) = (case, case.groups());
    if eligibility::first_fit(world, binding, placement, groups).is_some() {
        return Decision::default();
    }
    let (why, clusters) =
        (eligibility::why_none(world, binding, placement, groups), list(Share::names(&binding.clusters)));
    Report::new(State::Kept, format!("no cluster fits ({why}), so keep-last-copy keeps it in {clusters}")).into()
}
