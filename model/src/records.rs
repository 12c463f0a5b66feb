//! What Moorline stores on a binding: one annotation for each record, as JSON with a format version in `v`.
//!
//! Every later release must read these. Add fields with defaults; anything else needs a new version.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::objects::{Key, RawMeta, Selector, Share};
use crate::settings::Action;

const VERSION: u32 = 1;

pub trait Record: Serialize + DeserializeOwned {
    const ANNOTATION: &'static str;

    fn encode(&self) -> String {
        serde_json::to_string(&Versioned { v: VERSION, record: self }).expect("records have string keys only")
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    v: u32,
    #[serde(flatten)]
    record: T,
}

pub const ANNOTATIONS: [&str; 6] =
    [Stamp::ANNOTATION, Loss::ANNOTATION, Pause::ANNOTATION, Holds::ANNOTATION, Move::ANNOTATION, Course::ANNOTATION];

#[derive(Clone, Debug, Default)]
pub struct Records {
    pub stamp: Option<Box<Stamp>>,
    pub loss: Option<Box<Loss>>,
    pub pause: Option<Box<Pause>>,
    pub holds: Option<Box<Holds>>,
    pub moving: Option<Box<Move>>,
    pub course: Option<Box<Course>>,
    /// Records that are damaged, or from a later release. Moorline then leaves the binding alone.
    pub unreadable: Vec<&'static str>,
}

impl Records {
    pub fn is_empty(&self) -> bool {
        let Self { stamp: None, loss: None, pause: None, holds: None, moving: None, course: None, unreadable } = self
        else {
            return false;
        };
        unreadable.is_empty()
    }

    pub fn read(meta: &RawMeta) -> Self {
        fn read<R: Record>(meta: &RawMeta, unreadable: &mut Vec<&'static str>) -> Option<Box<R>> {
            let stored = serde_json::from_str::<Versioned<R>>(meta.annotation(R::ANNOTATION)?).ok();
            let record = stored.filter(|stored| stored.v == VERSION).map(|stored| Box::new(stored.record));
            unreadable.extend(record.is_none().then_some(R::ANNOTATION));
            record
        }
        let mut unreadable = Vec::new();
        Self {
            // A stamp can be made again from the policy, and without one nothing is removed.
            stamp: read(meta, &mut Vec::new()),
            loss: read(meta, &mut unreadable),
            pause: read(meta, &mut unreadable),
            holds: read(meta, &mut unreadable),
            moving: read(meta, &mut unreadable),
            course: read(meta, &mut unreadable),
            unreadable,
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What the claiming policy wants, written beforehand because Karmada strips the claim when the policy is deleted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stamp {
    pub policy: Key,
    pub policy_uid: Box<str>,
    pub template_uid: Box<str>,
    /// Those of the policy's selectors that could match this workload.
    pub selectors: Box<[Selector]>,
    pub on_delete: Action,
    pub on_unmatch: Action,
    pub handover: SignedDuration,
    /// Written in `Observe` mode.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed: bool,
    /// Written as the claim was removed. Later edits of the policy no longer count for this workload.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sealed: bool,
}

impl Record for Stamp {
    const ANNOTATION: &'static str = "moorline.dev/stamp";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    Deleted,
    Unmatched,
    /// Picked by the user in `moorline cleanup`.
    Cleanup,
}

/// Why the workload lost its policy, decided once, and how far the consequence has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Loss {
    pub cause: Cause,
    pub action: Action,
    pub policy: Key,
    pub policy_uid: Box<str>,
    pub template_uid: Box<str>,
    pub handover: SignedDuration,
    /// It happened in `Observe` mode, and is never acted on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed: bool,
    /// It was found to hold data or to be marked `keep`. Taking that mark off later removes nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spared: bool,
    /// The end of `handover`, once that has started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub due: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub budget: Budget,
    /// Moorline has set `preserveResourcesOnDeletion`, and must unset it if the detach is called off.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preserving: bool,
    /// When its clusters were cleared.
    #[serde(default, skip_serializing_if = "is_default")]
    pub removed: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Budget {
    #[default]
    Unchecked,
    Exceeded,
    Released,
}

impl Record for Loss {
    const ANNOTATION: &'static str = "moorline.dev/loss";
}

/// Why `suspension.dispatching` is Moorline's, and until when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pause {
    pub why: PauseReason,
    pub since: Timestamp,
    /// It is lifted no earlier, and then only while a live policy claims the workload.
    pub until: Timestamp,
    /// Deleted overrides that have yet to go, by UID, each with the `settle` that follows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overrides: BTreeMap<String, SignedDuration>,
    /// The user had suspended dispatching too, and that outlasts the pause.
    #[serde(default, skip_serializing_if = "is_default")]
    pub own: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PauseReason {
    NewPolicy,
    NewWorkload,
    DeletedOverride,
    /// One relabelling took the template away from both its policy and an override.
    UnmatchedOverride,
}

impl Record for Pause {
    const ANNOTATION: &'static str = "moorline.dev/pause";
}

/// Clusters that a dependency stays in although its parent no longer asks for them, by the parent binding's name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Holds {
    /// Until the parent's own Work has left.
    #[serde(skip_serializing_if = "is_default")]
    pub passing: BTreeMap<String, BTreeSet<String>>,
    /// Until the parent returns or the user lets go: it holds data, or is marked `keep`.
    #[serde(skip_serializing_if = "is_default")]
    pub lasting: BTreeMap<String, BTreeSet<String>>,
}

impl Holds {
    pub fn clusters(&self) -> BTreeSet<&str> {
        self.passing.values().chain(self.lasting.values()).flatten().map(String::as_str).collect()
    }
}

impl Record for Holds {
    const ANNOTATION: &'static str = "moorline.dev/holds";
}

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
    /// The name of its temporary override, for Divided replicas.
    pub pin: Option<String>,
    pub phase: Phase,
}

/// Where a move leads: a group of `clusterAffinities`, and the clusters that are eligible in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    pub group: String,
    pub clusters: BTreeSet<String>,
}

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

/// What Moorline remembers about a workload's placement between moves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Course {
    /// The clusters that were eligible when the replicas were last divided.
    #[serde(skip_serializing_if = "is_default")]
    pub divided_over: Option<BTreeSet<String>>,
    /// The move that is called for, and since when.
    #[serde(skip_serializing_if = "is_default")]
    pub wanted: Option<(Goal, Timestamp)>,
    /// Moves rolled back in a row.
    #[serde(skip_serializing_if = "is_default")]
    pub failures: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub not_before: Option<Timestamp>,
    /// What the scheduler was last asked to look at again.
    #[serde(skip_serializing_if = "is_default")]
    pub nudged: Option<Goal>,
    /// Evictions on which Moorline set `suppressDeletion`.
    #[serde(skip_serializing_if = "is_default")]
    pub suppressed: BTreeSet<String>,
}

impl Record for Course {
    const ANNOTATION: &'static str = "moorline.dev/course";
}
