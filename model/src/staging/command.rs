//! What `moorline rollout` shows and asks. It goes by the bindings alone, which a team can read in its own namespace.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use super::facts::{self, describe, objection};
use crate::answer::{Edit, Step};
use crate::objects::staging::{End, Progress, Request, Run, Staged, Verb};
use crate::objects::{Binding, Key, Workload};
use crate::text::digest;
use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum State {
    /// A stage that the edit has yet to reach.
    Pending,
    Waiting,
    Progressing,
    Done,
    RolledBack,
    Halted,
}

/// The objects that changed together.
#[derive(Debug, PartialEq, Serialize)]
pub struct Summary {
    pub workloads: Vec<Workload>,
    pub revision: String,
    pub edited: Timestamp,
    pub state: State,
    pub reason: String,
    pub stages: Vec<Stage>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Stage {
    pub clusters: BTreeSet<String>,
    /// That of the summary, or `proven`.
    pub revision: String,
    pub state: State,
    pub reason: String,
}

/// Each batch, with the run that has its current progress.
fn batches(world: &World) -> impl Iterator<Item = (Vec<&Binding>, &Run)> {
    facts::batches(world.bindings()).into_iter().filter_map(|members| {
        let (_, head) = facts::head(&members)?;
        Some((members, head))
    })
}

fn has(members: &[&Binding], key: &Key) -> bool {
    members.iter().any(|it| it.meta.key == *key)
}

/// All roll-outs, or that of one binding.
pub fn summaries(world: &World, only: Option<&Key>) -> Vec<Summary> {
    let wanted = batches(world).filter(|(members, _)| only.is_none_or(|key| has(members, key)));
    wanted.map(|(members, head)| summary(&members, &head.progress)).collect()
}

fn summary(members: &[&Binding], progress: &Progress) -> Summary {
    let revision = format!("{:08x}", digest(&progress.edited.to_string()));
    let (state, reason) = match (&progress.end, &progress.blocked, &progress.trial) {
        (Some(End::Done), ..) => (State::Done, "it is going to every cluster".into()),
        (Some(End::RolledBack(why)), ..) => (State::RolledBack, why.clone()),
        (Some(End::Halted(why)), ..) => (State::Halted, why.clone()),
        (None, Some(blocked), _) => (State::Waiting, describe(blocked)),
        (None, None, Some(trial)) => (State::Progressing, trial.note.clone()),
        (None, None, None) => (State::Waiting, "it waits for what changes with it".into()),
    };
    let current = progress.stages.iter().position(|it| !it.is_subset(&progress.passed));
    let stage = |(index, clusters): (usize, &BTreeSet<String>)| {
        let is_tried = progress.trial.iter().any(|it| !it.clusters.is_disjoint(clusters));
        let has_it =
            state == State::Done || (state != State::RolledBack && (is_tried || clusters.is_subset(&progress.passed)));
        let (state, reason) = match current {
            Some(current) if index == current => (state, reason.clone()),
            Some(current) if index > current && state != State::Done => (State::Pending, String::new()),
            Some(_) | None => (if has_it { State::Done } else { State::RolledBack }, String::new()),
        };
        Stage {
            clusters: clusters.clone(),
            revision: if has_it { revision.clone() } else { "proven".into() },
            state,
            reason,
        }
    };
    let stages = progress.stages.iter().enumerate().map(stage).collect();
    let workloads = members.iter().map(|it| it.workload.clone()).collect();
    Summary { workloads, revision, edited: progress.edited, state, reason, stages }
}

/// The write that asks the controller for this, about the edit that was seen at `edited`.
pub fn ask(world: &World, key: &Key, verb: Verb, by: &str, edited: Timestamp) -> Result<Step, &'static str> {
    let (_, head) = batches(world).find(|(members, _)| has(members, key)).ok_or(NONE)?;
    let (binding, own) = world.binding(key).and_then(|it| Some((it, it.run()?))).ok_or(NONE)?;
    let overtaken = (head.progress.edited != edited).then_some("it has been edited again meanwhile");
    if let Some(why) = overtaken.or_else(|| objection(&head.progress, verb)) {
        return Err(why);
    }
    let run = Run { request: Some(Request { verb, by: by.into(), edited }), ..own.clone() };
    Ok(Step::on(binding, Edit::default().record(&Staged { run: Some(run) })))
}

pub const NONE: &str = "no edit of it is being staged";
