//! What Moorline stores on a binding: one annotation for each record, as JSON with a format version in `v`.
//!
//! Every later release must read these. Add fields with defaults; anything else needs a new version.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::data::Data;
use super::meta::{Key, RawMeta};
use super::prune::{Guard, Prune};
pub use super::record::Record;
use super::record::is_default;
use super::selector::Selector;
use super::share::Share;
use super::staging::Staged;
use super::target::Target;
use crate::settings::{Action, MakeBeforeBreak};
use crate::text::list;

pub const ANNOTATIONS: [&str; 9] = [
    Stamp::ANNOTATION,
    Loss::ANNOTATION,
    Pause::ANNOTATION,
    Holds::ANNOTATION,
    Move::ANNOTATION,
    Course::ANNOTATION,
    Data::ANNOTATION,
    Prune::ANNOTATION,
    Staged::ANNOTATION,
];

#[derive(Clone, Debug, Default)]
pub struct Records {
    pub stamp: Option<Box<Stamp>>,
    pub loss: Option<Box<Loss>>,
    pub pause: Option<Box<Pause>>,
    pub holds: Option<Box<Holds>>,
    pub moving: Option<Box<Move>>,
    pub course: Option<Box<Course>>,
    pub data: Option<Box<Data>>,
    pub prune: Option<Box<Prune>>,
    pub staged: Option<Box<Staged>>,
    /// Records that are damaged, or from a later release. Moorline then leaves the binding alone.
    pub unreadable: Vec<&'static str>,
    /// `holds` is not stored, and only says what an earlier installation left.
    is_inherited: bool,
}

impl Records {
    pub fn is_empty(&self) -> bool {
        (!self.is_busy() || (self.is_inherited && self.loss.is_none() && self.pause.is_none()))
            && self.stamp.is_none()
            && self.course.is_none()
            && self.data.is_none()
            && self.prune.is_none()
            && self.staged.is_none()
            && self.unreadable.is_empty()
    }

    /// Whether Moorline has a loss, a pause, a hold or a move in hand, any of which may be waiting for other objects.
    pub fn is_busy(&self) -> bool {
        self.loss.is_some() || self.pause.is_some() || self.holds.is_some() || self.moving.is_some()
    }

    /// Whether there is a pause record, readable or not.
    pub(crate) fn has_pause(&self) -> bool {
        self.pause.is_some() || self.unreadable.contains(&Pause::ANNOTATION)
    }

    pub fn read(meta: &RawMeta) -> Self {
        fn read<R: Record>(meta: &RawMeta, unreadable: &mut Vec<&'static str>) -> Option<Box<R>> {
            let record = R::decode(meta.annotation(R::ANNOTATION)?).map(Box::new);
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
            data: read(meta, &mut unreadable),
            prune: read(meta, &mut unreadable),
            staged: read(meta, &mut unreadable),
            unreadable,
            is_inherited: false,
        }
    }

    /// Takes over the clusters that the binding requires itself in, if no record explains them.
    pub(super) fn inheriting(self, held: &[Share]) -> Self {
        if held.is_empty()
            || self.holds.is_some()
            || self.moving.is_some()
            || self.data.is_some()
            || !self.unreadable.is_empty()
        {
            return self;
        }
        Self {
            holds: Some(Box::new(Holds { inherited: held.to_vec(), ..Holds::default() })),
            is_inherited: true,
            ..self
        }
    }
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
    /// Left out where nothing would be withdrawn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_withdraw: Option<usize>,
    /// Written in `Observe` mode.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed: bool,
    /// Written as the claim was removed. Later edits of the policy no longer count for this workload.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sealed: bool,
    /// `make-before-break` is not off. The API server goes by this to call the webhook.
    #[serde(default, skip_serializing_if = "is_default")]
    pub guarded: bool,
    /// It is on only by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub if_it_surges: bool,
    /// What the policy and the fleet ask for if the template is deleted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_prune: Guard,
    /// In a sealed stamp: the selectors that an edit has just taken out of the policy. The history finds that edit by them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dropped: Box<[Selector]>,
}

impl Stamp {
    pub(crate) fn make_before_break(&self) -> MakeBeforeBreak {
        match (self.guarded, self.if_it_surges) {
            (false, _) => MakeBeforeBreak::Off,
            (true, true) => MakeBeforeBreak::IfItSurges,
            (true, false) => MakeBeforeBreak::On,
        }
    }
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
    /// It was found to be marked `keep`. Taking that mark off later removes nothing.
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
    /// When its binding was emptied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub removed: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub limit: Option<Limit>,
    /// The clusters that it was withdrawn from, until each has been seen to have no copy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unconfirmed: BTreeMap<String, LastLook>,
    /// The clusters where it was left running.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detached_in: BTreeSet<String>,
}

/// `max-withdraw`, for all the workloads that one deletion or one edit took from a policy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    pub most: usize,
    /// The policy's generation after the edit, or 0 for its deletion.
    pub edit: i64,
}

/// The last look into a member that did not settle whether the copy is gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LastLook {
    #[serde(skip_serializing_if = "is_default")]
    pub at: Option<Timestamp>,
    /// The member could not be read.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Budget {
    #[default]
    Unchecked,
    Exceeded,
    Released,
}

impl Loss {
    /// Says how the workload lost its policy.
    pub fn origin(&self) -> String {
        let policy = Target::Policy(self.policy.clone());
        match self.cause {
            Cause::Deleted => format!("{policy} was deleted"),
            Cause::Unmatched => format!("{policy} no longer selects it"),
            Cause::Cleanup => "it was picked in `moorline cleanup`".into(),
        }
    }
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
    /// The UID of the new override for whose sake Karmada was made to render the Works again, and when.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rechecked: Option<(Box<str>, Timestamp)>,
    /// The overrides that it had before its template was deleted, and that may yet be applied again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub awaits: BTreeSet<Key>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PauseReason {
    NewPolicy,
    NewWorkload,
    DeletedOverride,
    /// One relabelling took the template away from both its policy and an override.
    UnmatchedOverride,
    /// Its template was deleted, and may come back ahead of its overrides.
    DeletedTemplate,
}

impl Record for Pause {
    const ANNOTATION: &'static str = "moorline.dev/pause";
}

/// Clusters that a binding stays in although it is no longer asked to. The maps are by the parent binding's name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Holds {
    /// Until the parent's Work has left.
    #[serde(skip_serializing_if = "is_default")]
    pub passing: BTreeMap<String, BTreeSet<String>>,
    /// Until the parent returns or the user lets go: it is marked `keep`, or another policy selects it.
    #[serde(skip_serializing_if = "is_default")]
    pub lasting: BTreeMap<String, BTreeSet<String>>,
    /// For its own sake: the scheduler took it from there while it was paused, it is the last copy, or Karmada has to
    /// delete that copy again.
    #[serde(skip_serializing_if = "is_default")]
    pub unscheduled: Vec<Share>,
    /// For as long as a workload of the same policy is there.
    #[serde(skip_serializing_if = "is_default")]
    pub accompanying: BTreeSet<String>,
    /// Until the user lets go: an uninstall left it held there.
    #[serde(skip_serializing_if = "is_default")]
    pub inherited: Vec<Share>,
}

impl Holds {
    pub fn clusters(&self) -> BTreeSet<&str> {
        let for_parents = self.passing.values().chain(self.lasting.values()).flatten();
        let own = self.unscheduled.iter().chain(&self.inherited).map(|share| &share.name);
        for_parents.chain(own).chain(&self.accompanying).map(String::as_str).collect()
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
    pub fn is_divided(&self) -> bool {
        self.divided || self.pinned.pin.is_some()
    }

    pub(crate) fn started_in(&self, cluster: &str) -> bool {
        Share::of(&self.from, cluster).is_some()
    }

    /// Whether it is someone else's, and goes on for as long as it takes.
    pub fn is_guarded(&self) -> bool {
        self.by == Mover::Other && !self.is_undone()
    }

    pub(crate) fn is_undone(&self) -> bool {
        matches!(self.phase, Phase::Undoing | Phase::Restored(_))
    }

    /// The same move, with no hold on the old clusters that fail `stays`.
    pub fn retaining(&self, stays: impl Fn(&str) -> bool) -> Self {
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
    /// The latest time at which one of those had become ready, by the clock that reports readiness.
    #[serde(skip_serializing_if = "is_default")]
    pub offered_until: Option<Timestamp>,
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
    /// The clusters that it had before those evictions. Only some other can replace an evicted copy.
    #[serde(skip_serializing_if = "is_default")]
    pub evicted_among: BTreeSet<String>,
    /// The backoff is that of a drain, and ends with the drain.
    #[serde(skip_serializing_if = "is_default")]
    pub drain_failed: bool,
    /// It must not run twice, which the webhook cannot always see for itself.
    #[serde(skip_serializing_if = "is_default")]
    pub unguarded: bool,
    /// It never runs two Pods for one in its own updates, which only its Works show.
    #[serde(skip_serializing_if = "is_default")]
    pub never_surges: bool,
    /// It does not surge, but is marked `movable`.
    #[serde(skip_serializing_if = "is_default")]
    pub vouched_for: bool,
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
    /// When someone ran `moorline rebalance` for it, until that move has ended.
    #[serde(skip_serializing_if = "is_default")]
    pub asked: Option<Timestamp>,
}

impl Course {
    /// Without the wish for a move, and without the failures of earlier ones.
    pub(crate) fn fulfilled(self) -> Self {
        Self { wanted: None, asked: None, failures: 0, not_before: None, nudged: None, drain_failed: false, ..self }
    }
}

impl Record for Course {
    const ANNOTATION: &'static str = "moorline.dev/course";
}
