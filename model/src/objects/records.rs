//! What Moorline stores on a binding: one annotation for each record, as JSON with a format version in `v`.
//!
//! Every later release must read these. Add fields with defaults; anything else needs a new version.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::data::Data;
pub(crate) use super::holds::{Hold, Holds, Why};
use super::meta::{Key, RawMeta};
pub(crate) use super::moves::MoveState;
pub(crate) use super::moves::{Goal, Move, Mover, Phase, Pinned};
pub(crate) use super::notes::{Backoff, Division, NotedTraits, Notes, Suppression};
use super::prune::{Guard, Prune};
pub use super::record::Record;
use super::record::is_default;
use super::selector::Selector;
use super::share::Share;
use super::staging::Staged;
use super::target::Target;
use crate::settings::{Action, MakeBeforeBreak};

pub const ANNOTATIONS: [&str; 9] = [
    Stamp::ANNOTATION,
    Loss::ANNOTATION,
    Pause::ANNOTATION,
    Holds::ANNOTATION,
    Move::ANNOTATION,
    Notes::ANNOTATION,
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
    pub notes: Option<Box<Notes>>,
    pub data: Option<Box<Data>>,
    pub prune: Option<Box<Prune>>,
    pub staged: Option<Box<Staged>>,
    /// Records that are damaged, or from a later release. Moorline then leaves the binding alone.
    pub unreadable: Vec<&'static str>,
    /// `holds` is not stored, and only says what an earlier installation left.
    is_inherited: bool,
}

impl Records {
    pub(crate) fn is_empty(&self) -> bool {
        (!self.is_busy() || (self.is_inherited && self.loss.is_none() && self.pause.is_none()))
            && self.stamp.is_none()
            && self.notes.is_none()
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
            notes: read(meta, &mut unreadable),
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
            holds: Some(Box::new(Holds::default().with_shares(Why::Inherited, held.to_vec()))),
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
    pub fn make_before_break(&self) -> MakeBeforeBreak {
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
    pub(crate) fn origin(&self) -> String {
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
