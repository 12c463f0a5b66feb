//! What guards the copies of a template against its deletion, and the record of a deletion that is being held.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::meta::Key;
use super::record::{Record, is_default};

/// It is written beforehand, since the API server goes by it to call the webhook, and the template is gone by then.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Guard {
    #[serde(skip_serializing_if = "is_default")]
    pub keep: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub undo_window: SignedDuration,
    #[serde(skip_serializing_if = "is_default")]
    pub max_withdraw: Option<usize>,
    /// The controller must have a look: the fleet has a `withdraw-budget`, or a held workload may need this object.
    #[serde(skip_serializing_if = "is_default")]
    pub budgeted: bool,
}

impl Guard {
    /// The guard that is as strict as both.
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            keep: self.keep || other.keep,
            undo_window: self.undo_window.max(other.undo_window),
            max_withdraw: self.max_withdraw.into_iter().chain(other.max_withdraw).min(),
            budgeted: self.budgeted || other.budgeted,
        }
    }

    pub(crate) fn is_off(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prune {
    pub since: Timestamp,
    pub guard: Guard,
    /// The overrides that its copies have, which it waits for if it comes back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overrides: BTreeSet<Key>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub over_budget: bool,
    /// Someone has let it go, whatever its guard.
    #[serde(default, skip_serializing_if = "is_default")]
    pub released: bool,
    /// When its binding was handed back to the garbage collector.
    #[serde(default, skip_serializing_if = "is_default")]
    pub removed: Option<Timestamp>,
}

impl Record for Prune {
    const ANNOTATION: &'static str = "moorline.dev/prune";
}
