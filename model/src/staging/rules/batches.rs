//! Gathers the edits of one policy's objects into batches, and takes each through its stages.
//!
//! Only this rule writes how far a batch has come, and it is asked for one policy at a time. It writes that on one binding,
//! and then tells the others whatever concerns their Works.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::answer::Reason;
use crate::answer::{Decision, Edit, Look, Question, Step};
use crate::moves::application;
use crate::objects::staging::{Blocked, End, Progress, Request, Run, Staged, Verb};
use crate::objects::{Binding, Policy};
use crate::prune;
use crate::settings::later;
use crate::staging::facts::{self, marked, revisions};
use crate::staging::progress::{Batch, Next};
use crate::text::list;
use crate::world::World;

pub fn decide(world: &World, policy: &Policy, now: Timestamp) -> Decision {
    let settings = world.rules.config.of(policy);
    if !policy.is_staged(&world.rules.config) {
        return Decision::default();
    }
    let family = world.bindings_naming(&policy.meta.key).flat_map(|it| world.dependencies(it).chain([it]));
    let is_its = |it: &&Binding| {
        let is_live = it.records.prune.is_none() && it.records.unreadable.is_empty() && it.meta.deleted.is_none();
        is_live
            && it.records.staged.is_some()
            && facts::policy(world, it).is_some_and(|it| it.meta.key == policy.meta.key)
    };
    let bindings: BTreeMap<_, _> = family.filter(is_its).map(|it| (&it.meta.key, it)).collect();
    let batches = facts::batches(bindings.values().copied()).into_iter();
    let batches: Vec<Batch> = batches.map(|members| Batch { world, settings, members, now }).collect();
    if let Some(step) = bindings.values().find_map(|it| noted(world, it, &batches, now)).or_else(|| merged(&batches)) {
        return step.into();
    }
    let mut decisions: Vec<Decision> = batches.iter().map(carried_on).collect();
    // A decision has one look, so they take turns.
    let turn = usize::try_from(now.as_second() / 2).unwrap_or(0).checked_rem(decisions.len()).unwrap_or(0);
    decisions.rotate_left(turn);
    decisions.into_iter().fold(Decision::default(), Decision::then)
}

fn head<'a>(batch: &Batch<'a>) -> (&'a Binding, &'a Run) {
    facts::head(&batch.members).expect("a batch is made of bindings that have a run")
}

/// Whether it has yet to begin, and may still be joined.
fn is_gathering(batch: &Batch) -> bool {
    let progress = &head(batch).1.progress;
    progress.end.is_none() && batch.now < later(progress.edited, batch.settings.settle())
}

fn write(binding: &Binding, run: Option<Run>) -> Step {
    Step::on(binding, Edit::default().record(&Staged { run }))
}

/// A new edit starts its batch afresh. A cluster that comes or goes does not.
fn noted(world: &World, binding: &Binding, batches: &[Batch], now: Timestamp) -> Option<Step> {
    let (revisions, before) = (revisions(world, binding), binding.run());
    let is_edited = match before {
        None => revisions.values().any(|it| !it.is_empty()),
        Some(run) if run.progress.end == Some(End::Done) => return None,
        Some(run) => revisions.iter().any(|(name, it)| run.revisions.get(name).is_some_and(|was| was != it)),
    };
    if before.is_none() && !is_edited {
        return None;
    }
    let is_used = |it: &&Binding| world.works(&binding.meta.key).iter().any(|work| work.refers_to(&it.workload));
    let lacks_dependency = world
        .pruned()
        .filter(|it| it.meta.key.namespace == binding.meta.key.namespace && prune::held(it).is_some())
        .any(|it| is_used(&it));
    let run = Run { revisions, lacks_dependency, ..before.cloned().unwrap_or_default() };
    if !is_edited {
        return (Some(&run) != before).then(|| write(binding, Some(run)));
    }
    let uses = |one: &Binding, other: &Binding| {
        world.parents(other).any(|it| it.meta.key == one.meta.key)
            || one.targets().into_iter().any(|name| application::uses_in(world, one, other, name))
    };
    let near = || {
        let here = batches.iter().filter(|it| it.members[0].meta.key.namespace == binding.meta.key.namespace);
        here.filter(|it| head(it).1.progress.end != Some(End::Done))
    };
    let joined = near()
        .find(|it| before.is_some_and(|run| run.batch == head(it).1.batch))
        .or_else(|| near().find(|it| it.members.iter().any(|it| uses(it, binding) || uses(binding, it))))
        .or_else(|| near().find(|it| is_gathering(it)));
    let (batch, step) = joined.map(head).map_or((now, 0), |(_, it)| (it.batch, it.step));
    Some(write(
        binding,
        Some(Run { batch, step: step + 1, progress: Progress { edited: now, ..Progress::default() }, ..run }),
    ))
}

/// Two batches that are edited at the same time become one.
fn merged(batches: &[Batch]) -> Option<Step> {
    let gathering: Vec<&Batch> = batches.iter().filter(|it| is_gathering(it)).collect();
    let pair =
        gathering.windows(2).find(|it| it[0].members[0].meta.key.namespace == it[1].members[0].meta.key.namespace)?;
    let ((_, into), (last, from)) = (head(pair[0]), head(pair[1]));
    // The head goes last, since it alone may say that its batch is gathering.
    let binding = pair[1].members.iter().copied().find(|it| it.meta.key != last.meta.key).unwrap_or(last);
    let progress = Progress { edited: into.progress.edited.max(from.progress.edited), ..Progress::default() };
    Some(write(binding, Some(Run { batch: into.batch, step: into.step + 1, progress, ..binding.run()?.clone() })))
}

/// What each binding must know, for its Works and its report.
fn essentials(progress: &Progress) -> impl PartialEq + '_ {
    (&progress.passed, progress.trial.as_ref().map(|it| &it.clusters), &progress.blocked, &progress.end)
}

fn carried_on(batch: &Batch) -> Decision {
    let ((first, run), runs) = (head(batch), || batch.members.iter().filter_map(|it| Some((*it, it.run()?))));
    let tell = |binding: &Binding, progress: Progress, step: u64| {
        let own = binding.run().cloned().unwrap_or_default();
        let ended =
            progress.end.clone().filter(|it| own.progress.end.as_ref() != Some(it) && own.due().next().is_some());
        let step = write(binding, Some(Run { step, progress, request: None, ..own.clone() }));
        match ended {
            Some(End::Done) => step.saying(Reason::RolledOut, format!("its edit is let into {}", list(own.due()))),
            Some(End::RolledBack(why)) => step.saying(Reason::RolloutUndone, why),
            Some(End::Halted(why)) => step.saying(Reason::RolloutHalted, why),
            None => step,
        }
    };
    if let Some((binding, request)) = runs().find_map(|(binding, run)| Some((binding, run.request.as_ref()?))) {
        return match granted(&run.progress, request) {
            Some((progress, reason)) => {
                tell(binding, progress, run.step + 1).saying(reason, format!("by {}", request.by))
            }
            None => tell(binding, run.progress.clone(), run.step),
        }
        .into();
    }
    if let Some((binding, _)) = runs().find(|(_, it)| essentials(&it.progress) != essentials(&run.progress)) {
        return tell(binding, run.progress.clone(), run.step).into();
    }
    if run.progress.end == Some(End::Done) {
        let is_over = |it: &&&Binding| {
            marked(batch.world, it).all(|(work, has)| has.admits.is_none() && facts::wanted(it, work, has) == *has)
        };
        return batch.members.iter().find(is_over).map(|it| write(it, None)).into();
    }
    let Next { progress, wake, suspects } = batch.advance(&run.progress);
    if progress != run.progress {
        return tell(first, progress, run.step + 1).into();
    }
    let turn = usize::try_from(batch.now.as_millisecond()).unwrap_or(0).checked_rem(suspects.len());
    let look = turn.map(|turn| {
        let (workload, cluster) = (suspects[turn].binding.workload.clone(), suspects[turn].work.cluster());
        let failed = batch.failed(progress, format!("{workload} in {cluster} has failed: ProgressDeadlineExceeded"));
        let question = Question::Rollout { if_failed: tell(first, failed, run.step + 1).into() };
        Box::new(Look { cluster: cluster.into(), workload, question, if_unreadable: Decision::default() })
    });
    Decision { wake, look, ..Decision::default() }
}

/// The progress after a request, and the reason of its Event. `None` if an edit or a verdict has overtaken it.
fn granted(before: &Progress, request: &Request) -> Option<(Progress, Reason)> {
    let progress = Progress { blocked: None, ..before.clone() };
    if request.edited != before.edited || facts::objection(before, request.verb).is_some() {
        return None;
    }
    Some(match (request.verb, &before.blocked) {
        (Verb::Approve, Some(Blocked::Approval(clusters))) => {
            (Progress { approved: &before.approved | clusters, ..progress }, Reason::Approved)
        }
        (Verb::Approve, _) => return None,
        (Verb::Abort, _) => {
            (Progress { end: Some(End::RolledBack(format!("{} aborted it", request.by))), ..progress }, Reason::Aborted)
        }
        (Verb::Retry, _) => {
            (Progress { edited: before.edited, approved: progress.approved, ..Progress::default() }, Reason::Retried)
        }
        (Verb::Promote, _) => (Progress { end: Some(End::Done), ..progress }, Reason::Promoted),
    })
}
