//! An eviction with nowhere to go, under `keep-last-copy` or `Keep`. The webhook handles a binding that the
//! scheduler empties.

use crate::answer::Reason;
use crate::answer::{Decision, Edit, Report, State, Step};
use crate::deletion::{removal, standing};
use crate::holding::{Wishes, for_parent, works};
use crate::last_copy::{LastCopy, has_recovered, is_unreplaced, suppressing, taken_back};
use crate::moves::case::Case;
use crate::moves::{dead_end, readiness};
use crate::objects::records::Why;
use crate::objects::{Binding, Eviction, Scheduled, Share};
use crate::scheduling::eligibility;
use crate::settings::Action;
use crate::text::list;
use crate::world::World;

pub fn decide(case: Case) -> Decision {
    let Case { world, binding, now, .. } = case;
    let answer = |last_copy: LastCopy| match last_copy {
        LastCopy::Undisturbed => Decision::default(),
        LastCopy::Evicted => suppress(world, binding, "no other cluster fits, so keep-last-copy keeps it in"),
        LastCopy::Unreplaced => {
            let kept = format!(
                "no other cluster replaces it, so keep-last-copy keeps it in {}",
                list(&binding.notes().evictions.suppressed)
            );
            let stays = || Decision::from(follow_edits(world, binding)).then(Report::new(State::Kept, kept));
            restore(world, binding, true).map_or_else(stays, Decision::from)
        }
        LastCopy::Serving => {
            let unready = binding.clusters.iter().filter(|it| !readiness::is_fully_ready(world, binding, it));
            let why =
                format!("it is not ready in {} yet, so keep-last-copy keeps it in", list(unready.map(|it| &it.name)));
            suppress(world, binding, &why).then(dead_end::way_out(world, binding, now))
        }
        LastCopy::Unschedulable => kept_by_webhook(case),
        LastCopy::Spare => let_go(binding).into(),
    };
    let answer = answer(LastCopy::under(case)).or_if_observing(answer(LastCopy::of(world, binding, false)));
    Decision::from(without_departed(world, binding).or_else(|| adopt(binding))).then(answer)
}

/// Takes over the evictions that an earlier installation held back, which nobody else would ever end.
fn adopt(binding: &Binding) -> Option<Step> {
    let is_inherited = |it: &Eviction| binding.holds().of(Why::Inherited).any(|name| *name == it.from_cluster);
    let name =
        &binding.evictions.iter().find(|it| it.suppress_deletion == Some(true) && is_inherited(it))?.from_cluster;
    let (holds, mut notes) =
        (binding.holds().retaining(|it| it.why != Why::Inherited || it.cluster != *name), binding.notes().clone());
    notes.evictions.suppressed.insert(name.clone());
    Wishes { holds: &holds, notes: &notes, ..Wishes::of(binding) }.step()
}

/// The scheduler does not look at a binding again for a cluster that its placement rules out, and an unjoin waits until no
/// binding names the cluster.
fn without_departed(world: &World, binding: &Binding) -> Option<Step> {
    let staying: Vec<&Share> = binding.clusters.iter().filter(|it| !world.has_departed(binding, &it.name)).collect();
    (binding.scheduled() == Scheduled::Stuck && staying.len() < binding.clusters.len())
        .then(|| Step::on(binding, Edit::default().list("clusters", &staying)))
}

/// Karmada evicts a kept workload too, which may go nowhere else and so would be lost.
pub(crate) fn without_policy(world: &World, binding: &Binding) -> Decision {
    if binding.evictions.is_empty() && binding.notes().evictions.suppressed.is_empty() {
        return Decision::default();
    }
    let is_kept = match &binding.records.loss {
        Some(loss) => !loss.observed && removal::expected_fate(world, binding) == Some(Action::Keep),
        None => standing::is_orphan(world, binding) && removal::expected_fate(world, binding).is_none(),
    };
    Decision::from(undo_endless(world, binding))
        .then(evicted(world, binding, is_kept))
        .or_if_observing(evicted(world, binding, false))
}

/// Takes back an eviction that nothing else would end, as soon as Karmada would not begin it again, whatever else bars
/// that cluster. A detachment waits for it, and a copy that gets no edit may be too small ever to replace it.
fn undo_endless(world: &World, binding: &Binding) -> Option<Step> {
    let placement = binding.placement.as_deref().filter(|_| binding.claim.is_none())?;
    let is_detached = removal::is_being_detached(world, binding);
    let is_short = binding.clusters.iter().any(|share| works::is_kept_short(world, binding, share));
    // With its old share back, a Divided workload has too many replicas, and the scheduler may drop a cluster. So only
    // one that is about to be detached gets that share back.
    let is_endless =
        if is_short { is_detached || !binding.is_divided() } else { is_detached && binding.clusters.is_empty() };
    let task = binding.evictions.iter().filter(|it| is_endless && it.is_for_taint()).find(|it| {
        binding.is_suppressed_in(&it.from_cluster) && eligibility::is_lasting(world, placement, &it.from_cluster)
    })?;
    let names = Share::names(&binding.clusters).into_iter().chain([task.from_cluster.clone()]).collect::<Vec<_>>();
    Some(restoring(binding, task).editing(|edit| edit.confine(&names)))
}

fn evicted(world: &World, binding: &Binding, is_kept: bool) -> Decision {
    let is_stranded = is_kept && binding.clusters.is_empty();
    // Karmada 1.13 evicts from a cluster that is being unjoined, and the task can outlast that cluster by minutes. It
    // goes, or the workload would be restored there if the cluster joined again.
    let is_over = |Eviction { from_cluster: name, .. }: &&Eviction| {
        world.has_departed(binding, name)
            && (binding.is_suppressed_in(name) || (is_stranded && world.cluster(name).is_none()))
    };
    if let Some(task) = binding.evictions.iter().find(is_over) {
        let (_, evictions, notes) = taken_back(binding, task);
        return Wishes { evictions: &evictions, notes: &notes, ..Wishes::of(binding) }.step().into();
    } else if is_stranded && binding.evictions.iter().any(|it| !world.has_departed(binding, &it.from_cluster)) {
        return suppress(world, binding, "it has no policy to take it elsewhere, so it stays in");
    }
    let last_copy = LastCopy::of(world, binding, true);
    if is_kept && matches!(last_copy, LastCopy::Serving) {
        return suppress(world, binding, "it is ready nowhere else, so it stays in");
    }
    let is_replaced = !binding.clusters.is_empty() && matches!(last_copy, LastCopy::Spare);
    restore(world, binding, is_unreplaced(world, binding)).or_else(|| is_replaced.then(|| let_go(binding))).into()
}

/// Lets the evictions end that Moorline has suppressed.
fn let_go(binding: &Binding) -> Step {
    Wishes { notes: &suppressing(binding, |_| false), ..Wishes::of(binding) }.write()
}

fn suppress(world: &World, binding: &Binding, why: &str) -> Decision {
    if let Some(step) = restore(world, binding, false) {
        return step.into();
    }
    let mut notes = binding.notes().clone();
    let open = binding.evictions.iter().filter(|it| it.suppress_deletion.is_none()).map(|it| it.from_cluster.clone());
    notes.evictions.suppressed.extend(open.filter(|name| !world.has_departed(binding, name)));
    let step = Wishes { notes: &notes, ..Wishes::of(binding) }.step().or_else(|| {
        let evicted = binding.evictions.iter().map(|task| task.from_cluster.clone());
        let running = evicted.filter(|name| works::was_sent(world, binding, name) && world.is_member(name));
        world.dependencies(binding).find_map(|it| for_parent(it, binding, Why::Parent, running.clone()))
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
    let is_serving = |task: &&Eviction| {
        let name = &task.from_cluster;
        binding.claim.is_some()
            && binding.is_suppressed_in(name)
            && !task.purges_directly()
            && world.is_ready(name)
            && world.work(binding, name).is_some()
    };
    let has_all = !binding.is_divided() || binding.evictions.len() == 1;
    let share = |it: &Eviction| Share {
        name: it.from_cluster.clone(),
        replicas: it.replicas.filter(|_| !has_all).unwrap_or(binding.replicas),
    };
    let shares: Vec<Share> = binding.evictions.iter().filter(is_serving).map(share).collect();
    let others = binding.holds().retaining(|it| !it.why.is_own() || Share::of(&shares, &it.cluster).is_none());
    Wishes { holds: &others.with_shares(Why::Evicted, shares), ..Wishes::of(binding) }.step()
}

/// The scheduler never chooses a cluster that an eviction task names, and a suppressed task never ends. So once that
/// cluster or the copy in it has recovered, the task is turned back into a place in `spec.clusters`, with or without a policy.
/// `beside_others` says that it is wanted there although it has other clusters.
fn restore(world: &World, binding: &Binding, beside_others: bool) -> Option<Step> {
    let recovered = binding.evictions.iter().find(|task| has_recovered(world, binding, task));
    recovered.filter(|_| beside_others || binding.clusters.is_empty()).map(|task| restoring(binding, task))
}

fn restoring(binding: &Binding, task: &Eviction) -> Step {
    let (share, evictions, notes) = taken_back(binding, task);
    let message = format!("{} has recovered, and the copy that was kept there is in use again", share.name);
    let step = Wishes { evictions: &evictions, notes: &notes, ..Wishes::of(binding) }.write();
    step.editing(|edit| edit.list("clusters", &[&binding.clusters[..], &[share]].concat()))
        .saying(Reason::Restored, message)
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
