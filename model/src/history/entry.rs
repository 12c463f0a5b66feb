//! One line of the history. Every later release must read these: add fields with defaults, and values of [`What`].

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::objects::{Cluster, Target, Workload};
use crate::text::digest;

const LONGEST_TEXT: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum What {
    Deleted,
    Edited,
    Refused,
    /// In `moorline cleanup`.
    Picked,
    Released,
    Drained,
    Undrained,
    /// Someone ran `moorline rebalance`.
    Rebalanced,
    Withdrawn,
    Detached,
    Moving,
    Moved,
    RolledBack,
    RolledOut,
    Halted,
    Approved,
    Aborted,
    Retried,
    Promoted,
    /// A copy went for some other reason.
    Removed,
    /// Written by a later release.
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Two entries with one ID tell of the same thing, and are kept as one.
    pub id: String,
    pub time: Timestamp,
    pub action: What,
    pub object: Workload,
    pub reason: String,
    /// The policy through which it happened, as `KIND NAMESPACE/NAME`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// Everyone who was seen to do this. More than one is as good as none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actors: Vec<String>,
    /// The writes that an entry with actors tells of, or those that would explain one without.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<String>,
    /// For a removal that counts against the budgets: the UID of its policy.
    #[serde(default, rename = "countsFor", skip_serializing_if = "Option::is_none")]
    pub counts_for: Option<String>,
}

impl Entry {
    pub(crate) fn new(id: String, time: Timestamp, action: What, object: &Target, reason: &str) -> Self {
        let (object, reason) = (Workload { kind: object.kind(), key: object.key().clone() }, cut(reason));
        Self { id, time, action, object, reason, policy: None, actors: Vec::new(), links: Vec::new(), counts_for: None }
    }

    pub fn by(self, actor: Option<&str>) -> Self {
        Self { actors: actor.filter(|it| !it.is_empty()).map(cut).into_iter().collect(), ..self }
    }

    pub fn actor(&self) -> &str {
        if let [only] = &self.actors[..] { only } else { "unknown" }
    }
}

fn cut(text: &str) -> String {
    text.chars().take(LONGEST_TEXT).collect()
}

pub(super) fn deletion_link(uid: &str) -> String {
    format!("delete/{uid}")
}

/// The write that gave a Cluster this generation, and with it the taint.
pub(super) fn drain_link(cluster: &Cluster) -> String {
    format!("drain/{}/{}", cluster.meta.uid, cluster.generation)
}

pub(super) fn cleanup_link(binding_uid: &str, due: Option<Timestamp>) -> String {
    format!("cleanup/{binding_uid}/{}", due.unwrap_or_default().as_millisecond())
}

/// The edit that gave a policy this generation, and took `part` out of it: a selector or the placement. A release
/// that adds a field to either has no actor for what an edit from before the upgrade causes after it.
pub(super) fn edit_link(uid: &str, generation: i64, part: &impl std::fmt::Debug) -> String {
    format!("edit/{uid}/{generation}/{:x}", digest(&format!("{part:?}")))
}
