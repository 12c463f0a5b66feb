//! The small things that rules remember about a binding. They share one annotation, and each part has one owner.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::moves::Goal;
use super::prune::Guard;
use super::record::{Record, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Notes {
    #[serde(flatten)]
    pub division: Division,
    #[serde(flatten)]
    pub next: NextMove,
    #[serde(flatten)]
    pub backoff: Backoff,
    #[serde(flatten)]
    pub evictions: Suppression,
    #[serde(flatten)]
    pub traits: NotedTraits,
    /// The clusters that the last move let go of, while their Works are still there.
    #[serde(skip_serializing_if = "is_default")]
    pub left: BTreeSet<String>,
    /// What the template's own mark and the workloads that bring it along ask for if it is deleted.
    #[serde(skip_serializing_if = "is_default")]
    pub on_prune: Guard,
    /// A gate is being changed, after which Karmada has to render the Works again.
    #[serde(skip_serializing_if = "is_default")]
    pub needs_render: bool,
    /// Its template went while it was to be detached. Its Works are preserved, and the binding may go at this time.
    #[serde(skip_serializing_if = "is_default")]
    pub may_go: Option<Timestamp>,
    /// When it lost its last ready replica, for as long as it has none.
    #[serde(skip_serializing_if = "is_default")]
    pub down: Option<Timestamp>,
}

/// What the scheduler had to choose from when it last divided the replicas.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Division {
    #[serde(skip_serializing_if = "is_default")]
    pub divided_over: Option<BTreeSet<String>>,
    /// The latest time at which one of those had become ready, by the clock that reports readiness.
    #[serde(skip_serializing_if = "is_default")]
    pub offered_until: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NextMove {
    /// The move that is called for, and since when.
    #[serde(skip_serializing_if = "is_default")]
    pub wanted: Option<(Goal, Timestamp)>,
    /// When someone ran `moorline rebalance` for it, until that move has ended.
    #[serde(skip_serializing_if = "is_default")]
    pub asked: Option<Timestamp>,
    /// What the scheduler was last asked to look at again.
    #[serde(skip_serializing_if = "is_default")]
    pub nudged: Option<Goal>,
}

/// The moves that were rolled back in a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Backoff {
    #[serde(skip_serializing_if = "is_default")]
    pub failures: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub not_before: Option<Timestamp>,
    /// The last was for a drain, so the backoff ends with the drain.
    #[serde(skip_serializing_if = "is_default")]
    pub drain_failed: bool,
}

/// The evictions on which Moorline sets `suppressDeletion`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Suppression {
    #[serde(skip_serializing_if = "is_default")]
    pub suppressed: BTreeSet<String>,
    /// The clusters that it had before those evictions. Only some other can replace an evicted copy.
    #[serde(skip_serializing_if = "is_default")]
    pub evicted_among: BTreeSet<String>,
}

/// What only its Works show, for the webhook, which watches none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NotedTraits {
    /// It must not run twice.
    #[serde(skip_serializing_if = "is_default")]
    pub unguarded: bool,
    /// It never runs two Pods for one in its own updates.
    #[serde(skip_serializing_if = "is_default")]
    pub never_surges: bool,
    /// It does not surge, but is marked `movable`.
    #[serde(skip_serializing_if = "is_default")]
    pub vouched_for: bool,
}

impl Notes {
    /// Without the wish for a move, and without the failures of earlier ones.
    pub(crate) fn fulfilled(&self) -> Self {
        Self { next: NextMove::default(), backoff: Backoff::default(), ..self.clone() }
    }
}

impl Backoff {
    /// When it ends, if that is still to come.
    pub(crate) fn until(self, now: Timestamp) -> Option<Timestamp> {
        self.not_before.filter(|until| now < *until)
    }
}

impl Record for Notes {
    const ANNOTATION: &'static str = "moorline.dev/course";
}
