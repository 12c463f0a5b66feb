//! The records of a staged roll-out: a mark on each Work, and on each binding how far its edit has come.
//!
//! A revision is what a member would get, less the replica count and Karmada's own marks. It is named by a digest.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::record::{Record, is_default};
use super::rollout::Rollout;

/// While a Work has this, the webhook lets no other revision into it than the one that it `admits`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Mark {
    /// What Karmada last rendered, if the Work has another revision.
    #[serde(skip_serializing_if = "is_default")]
    pub offered: Option<String>,
    /// The Work's revision, until that is proven.
    #[serde(skip_serializing_if = "is_default")]
    pub trial: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub admits: Option<String>,
    /// Asks the webhook to put the proven revision back. The controller keeps no manifests.
    #[serde(skip_serializing_if = "is_default")]
    pub restores: bool,
    /// It has the proven revision again, and its replicas are not back yet.
    #[serde(skip_serializing_if = "is_default")]
    pub restored: bool,
    /// The generation of the member's object before the trial. A status of that generation says nothing about the trial.
    #[serde(skip_serializing_if = "is_default")]
    pub after: Option<i64>,
    /// The kinds and names of what the proven revision refers to, which a rollback needs.
    #[serde(skip_serializing_if = "is_default")]
    pub needs: Vec<(String, String)>,
    /// What the trial has replaced was too large to keep.
    #[serde(skip_serializing_if = "is_default")]
    pub irreversible: bool,
    /// It has no manifest yet, and the first one is to be taken back to the proven revision.
    #[serde(skip_serializing_if = "is_default")]
    pub awaited: bool,
    /// It came during a roll-out, and could not be given the proven revision.
    #[serde(skip_serializing_if = "is_default")]
    pub late: bool,
    /// When the webhook made the Work, for as long as that is empty.
    #[serde(skip_serializing_if = "is_default")]
    pub made: Option<Timestamp>,
}

impl Record for Mark {
    const ANNOTATION: &'static str = "moorline.dev/staging";
}

impl Mark {
    /// The newest revision, unless the Work has that and it is proven.
    pub(crate) fn wanted(&self) -> Option<&str> {
        self.offered.as_deref().or(self.trial.as_deref())
    }
}

/// Work annotations that lead to the proven revision: from the one on trial, and from the one that is offered. They may
/// hold a Secret's old values, so they are nowhere but on the Work.
pub(crate) const UNDO_TRIAL: &str = "moorline.dev/undo-trial";
pub(crate) const UNDO_OFFERED: &str = "moorline.dev/undo-offered";

/// What is read of a Work that has a mark.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Marked {
    pub mark: Mark,
    pub rollout: Option<Rollout>,
    /// That of the member's object, for the kinds that reflect it.
    pub generation: Option<i64>,
}

impl Marked {
    /// A mark that cannot be read still holds every edit.
    pub(super) fn read(mark: &str, rollout: &Option<Rollout>, status: &Value) -> Self {
        let mark = Mark::decode(mark).unwrap_or_default();
        Self { mark, rollout: rollout.clone(), generation: status["generation"].as_i64() }
    }
}

/// Every binding under `rollout: Staged` has this, so that the API server calls the webhook when it gains a cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Staged {
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: Option<Run>,
}

impl Record for Staged {
    const ANNOTATION: &'static str = "moorline.dev/rollout";
}

/// One object's part in a roll-out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Run {
    /// The objects that changed together have the same.
    pub batch: Timestamp,
    /// Of those objects, the one with the highest has the current `progress`. The others follow it.
    pub step: u64,
    pub progress: Progress,
    /// By cluster, the revision that it is to get. That is empty where the edit changes nothing.
    pub revisions: BTreeMap<String, String>,
    /// The proven revision refers to a deleted template, which Karmada cannot send to a further cluster.
    #[serde(skip_serializing_if = "is_default")]
    pub lacks_dependency: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub request: Option<Request>,
}

impl Run {
    pub(crate) fn due(&self) -> impl Iterator<Item = &String> {
        self.revisions.iter().filter(|(_, revision)| !revision.is_empty()).map(|(cluster, _)| cluster)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Progress {
    /// When the last edit was seen.
    pub edited: Timestamp,
    #[serde(skip_serializing_if = "is_default")]
    pub stages: Vec<BTreeSet<String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub passed: BTreeSet<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub approved: BTreeSet<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub trial: Option<Trial>,
    #[serde(skip_serializing_if = "is_default")]
    pub blocked: Option<Blocked>,
    #[serde(skip_serializing_if = "is_default")]
    pub end: Option<End>,
}

impl Progress {
    /// Whether the cluster may have the edit.
    pub(crate) fn admits(&self, cluster: &str) -> bool {
        match self.end {
            Some(End::Done) => true,
            Some(End::RolledBack(_) | End::Halted(_)) => false,
            None => self.passed.contains(cluster) || self.trial.iter().any(|it| it.clusters.contains(cluster)),
        }
    }
}

/// The stage that has the edit, and has yet to pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Trial {
    pub clusters: BTreeSet<String>,
    /// Digests of the copies that did not serve beforehand, and have not since.
    #[serde(skip_serializing_if = "is_default")]
    pub broken: BTreeSet<u32>,
    /// From when `stage-timeout` counts.
    #[serde(skip_serializing_if = "is_default")]
    pub sent: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub ready: Option<Timestamp>,
    /// A digest of the copies' counts and generations when they were last ready, which tells a scaling from a failure.
    pub shape: u32,
    /// What it waits for.
    pub note: String,
}

/// Why the roll-out cannot go on by itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Blocked {
    Approval(BTreeSet<String>),
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum End {
    Done,
    RolledBack(String),
    Halted(String),
}

/// What someone asks of the controller. Writing it takes only a right in the workload's namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub verb: Verb,
    pub by: String,
    /// The edit that it is about.
    pub edited: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Verb {
    Approve,
    Abort,
    Retry,
    Promote,
}
