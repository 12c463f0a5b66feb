//! A plan as it is printed. Its JSON is an interface: fields and actions may be added, and never changed.

use serde::Serialize;
use serde_json::Value;

use super::estate::Unread;
use crate::manifest::diff::Difference;
use crate::objects::Workload;
use crate::preview::{Effect, Outcome};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Deed {
    Withdraw,
    Detach,
    Leave,
    Revert,
    Freeze,
    Rescale,
    Change,
    Arrive,
    HandOver,
    Keep,
}

impl Deed {
    /// The gravest first.
    pub const ALL: [Self; 10] = {
        use Deed::*;
        [Withdraw, Detach, Leave, Revert, Freeze, Rescale, Change, Arrive, HandOver, Keep]
    };

    pub fn verb(self) -> &'static str {
        match self {
            Self::Withdraw => "withdraw",
            Self::Detach => "detach",
            Self::Leave => "leave",
            Self::Revert => "revert",
            Self::Freeze => "freeze",
            Self::Rescale => "rescale",
            Self::Change => "change",
            Self::Arrive => "arrive",
            Self::HandOver => "hand over",
            Self::Keep => "keep",
        }
    }

    /// Whether a copy goes from a member, or from Karmada's care.
    pub fn removes(self) -> bool {
        matches!(self, Self::Withdraw | Self::Detach | Self::Leave)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub workload: Workload,
    pub action: Deed,
    pub clusters: Vec<String>,
    pub reason: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Field>,
    /// In each of the clusters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<Counts>,
    /// For a move: whether `make-before-break` keeps the old replicas until the new ones are ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guarded: Option<bool>,
}

impl Change {
    pub(super) fn new(workload: &Workload, action: Deed, cluster: &str, reason: impl Into<String>) -> Self {
        let (workload, clusters, reason) = (workload.clone(), vec![cluster.into()], reason.into());
        Self { workload, action, clusters, reason, fields: Vec::new(), replicas: None, guarded: None }
    }
}

impl From<&Outcome> for Change {
    fn from(outcome: &Outcome) -> Self {
        let action = match outcome.action {
            Effect::Withdraw => Deed::Withdraw,
            Effect::Detach => Deed::Detach,
            Effect::Revert => Deed::Revert,
            Effect::Freeze => Deed::Freeze,
            Effect::HandOver => Deed::HandOver,
            Effect::Keep => Deed::Keep,
        };
        Self { clusters: outcome.clusters.clone(), ..Self::new(&outcome.workload, action, "", &outcome.reason) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Counts {
    pub before: i64,
    pub after: i64,
}

/// A value that is absent is null.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Field {
    pub path: String,
    pub before: Value,
    pub after: Value,
}

impl Field {
    /// The only way for a value to get into a plan, which is why a Secret's cannot.
    pub(super) fn new(workload: &Workload, Difference { path, before, after }: Difference) -> Self {
        let shown =
            |value: Value| if workload.kind.is_secret() && !value.is_null() { "(hidden)".into() } else { value };
        Self { path, before: shown(before), after: shown(after) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Unjudged {
    pub workload: Workload,
    pub reason: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Plan {
    pub changes: Vec<Change>,
    pub unjudged: Vec<Unjudged>,
    pub unread: Vec<Unread>,
    pub refusals: Vec<String>,
    pub warnings: Vec<String>,
}

impl Plan {
    /// Joins the change to an earlier one of the same workload that differs only in its cluster.
    pub(super) fn add(&mut self, change: Change) {
        let mut of_workload = self.changes.iter_mut().rev().take_while(|it| it.workload == change.workload);
        let is_alike = |it: &&mut Change| {
            (it.action, &it.reason, &it.fields, it.replicas, it.guarded)
                == (change.action, &change.reason, &change.fields, change.replicas, change.guarded)
        };
        match of_workload.find(is_alike) {
            Some(alike) => alike.clusters.extend(change.clusters),
            None => self.changes.push(change),
        }
    }

    pub(super) fn doubt(&mut self, workload: &Workload, reason: impl Into<String>) {
        let doubt = Unjudged { workload: workload.clone(), reason: reason.into() };
        if !self.unjudged.iter().rev().take_while(|it| it.workload == *workload).any(|it| *it == doubt) {
            self.unjudged.push(doubt);
        }
    }
}
