//! A plan as it is printed. Its JSON is an interface: fields and actions may be added, and never changed.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use crate::inventory::Unread;
use crate::manifest::diff::Difference;
use moorline_model::manifest::texts;
use moorline_model::objects::Workload;
use moorline_model::preview::{Effect, Outcome};

const HIDDEN: &str = "(hidden)";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Down,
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

impl Action {
    /// The gravest first.
    pub const ALL: [Self; 11] = {
        use Action::*;
        [Down, Withdraw, Detach, Leave, Revert, Freeze, Rescale, Change, Arrive, HandOver, Keep]
    };

    pub fn verb(self) -> &'static str {
        match self {
            Self::Down => "down",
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
        matches!(self, Self::Down | Self::Withdraw | Self::Detach | Self::Leave)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub workload: Workload,
    pub action: Action,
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
    /// It happens in only so many of the clusters, and the scheduler chooses which.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub among: Option<usize>,
}

impl Change {
    /// Whether replicas go with nothing to wait for new ones.
    pub fn is_unguarded(&self) -> bool {
        self.guarded.map_or(self.action.removes(), |guarded| !guarded && self.action != Action::Keep)
    }

    pub(crate) fn new(workload: &Workload, action: Action, cluster: &str, reason: impl Into<String>) -> Self {
        let (workload, clusters, reason) = (workload.clone(), vec![cluster.into()], reason.into());
        Self { workload, action, clusters, reason, fields: Vec::new(), replicas: None, guarded: None, among: None }
    }
}

impl From<&Outcome> for Change {
    fn from(outcome: &Outcome) -> Self {
        let action = match outcome.action {
            Effect::Withdraw => Action::Withdraw,
            Effect::Detach => Action::Detach,
            Effect::Revert => Action::Revert,
            Effect::Freeze => Action::Freeze,
            Effect::HandOver => Action::HandOver,
            Effect::Keep => Action::Keep,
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
        let shown = |value: Value| if workload.kind.is_secret() && !value.is_null() { HIDDEN.into() } else { value };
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
    /// Hides each text that is not in `known`, for a plan that others will read. A pipeline may have substituted or
    /// decrypted a value on its way to the control plane.
    pub fn hide_all_but(&mut self, known: &BTreeSet<&str>) {
        for field in self.changes.iter_mut().flat_map(|it| &mut it.fields) {
            for value in [&mut field.before, &mut field.after] {
                if !texts(value).iter().all(|text| known.contains(text)) {
                    *value = HIDDEN.into();
                }
            }
        }
    }

    /// Joins the change to an earlier one of the same workload that differs only in its cluster.
    pub(crate) fn add(&mut self, change: Change) {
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

    pub(crate) fn doubt(&mut self, workload: &Workload, reason: impl Into<String>) {
        let doubt = Unjudged { workload: workload.clone(), reason: reason.into() };
        if !self.unjudged.iter().rev().take_while(|it| it.workload == *workload).any(|it| *it == doubt) {
            self.unjudged.push(doubt);
        }
    }
}
