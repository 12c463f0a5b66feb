//! The record of a move.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::{Record, is_default};
use super::share::Share;
use crate::text::list;

/// A move under way, with all that is needed to undo it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    pub goal: Goal,
    pub started: Timestamp,
    pub deadline: Timestamp,
    pub from: Vec<Share>,
    pub from_group: String,
    pub from_placement: Option<Box<str>>,
    /// Ready replicas at the start.
    pub ready: i32,
    /// Its replicas are Divided, so a cluster that stays may be given fewer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub divided: bool,
    pub phase: Phase,
    #[serde(default, skip_serializing_if = "is_default")]
    pub by: Mover,
    /// The workload's replica count that `from` goes with, where that need not be its sum.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scale: Option<i32>,
    #[serde(flatten)]
    pub pinned: Pinned,
}

/// How release 0.1.0 kept the counts of a move up. Only `migration` acts on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pinned {
    /// The name of a temporary override.
    #[serde(skip_serializing_if = "is_default")]
    pub pin: Option<String>,
    /// The clusters that it put into `dispatchingOnClusters`.
    #[serde(skip_serializing_if = "is_default")]
    pub braked: BTreeSet<String>,
}

/// What started a move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mover {
    /// `rebalance` or `failback`.
    #[default]
    Setting,
    Drain,
    /// Anything but Moorline, under `make-before-break`.
    Other,
}

impl Move {
    pub(crate) fn is_divided(&self) -> bool {
        self.divided || self.pinned.pin.is_some()
    }

    pub fn started_in(&self, cluster: &str) -> bool {
        Share::of(&self.from, cluster).is_some()
    }

    pub(crate) fn state(&self) -> MoveState {
        match self.phase {
            Phase::Undoing => MoveState::RollingBack,
            Phase::Restored(at) => MoveState::RolledBack(at),
            Phase::Holding | Phase::Triggered(_) if self.by == Mover::Other => MoveState::Guarded,
            Phase::Holding => MoveState::Preparing,
            Phase::Triggered(at) => MoveState::Triggered(at),
        }
    }

    pub(crate) fn is_guarded(&self) -> bool {
        self.state() == MoveState::Guarded
    }

    pub(crate) fn is_undone(&self) -> bool {
        matches!(self.phase, Phase::Undoing | Phase::Restored(_))
    }

    /// The same move, with no hold on the old clusters that fail `stays`.
    pub(crate) fn retaining(&self, stays: impl Fn(&str) -> bool) -> Self {
        let mut moving = Self { scale: self.scale.or(Some(Share::sum(&self.from))), ..self.clone() };
        moving.from.retain(|share| stays(&share.name));
        if moving.from.len() == self.from.len() { self.clone() } else { moving }
    }
}

/// Where a move leads: a group of `clusterAffinities`, and the clusters that are eligible in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    pub group: String,
    pub clusters: BTreeSet<String>,
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clusters = list(&self.clusters);
        if self.group.is_empty() { f.write_str(&clusters) } else { write!(f, "the group {} ({clusters})", self.group) }
    }
}

/// How far a move has come. One of Moorline's own starts as `Preparing`, and any other as `Guarded`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum MoveState {
    /// The old clusters are held, and the scheduler has yet to be asked.
    Preparing,
    Triggered(Timestamp),
    /// Someone else started it, and it goes on for as long as it takes.
    Guarded,
    RollingBack,
    /// The binding has had its old clusters again since then, and the holds end shortly.
    RolledBack(Timestamp),
}

/// How the state is stored, together with the [`Mover`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    Holding,
    Triggered(Timestamp),
    Undoing,
    Restored(Timestamp),
}

impl Record for Move {
    const ANNOTATION: &'static str = "moorline.dev/move";
}
