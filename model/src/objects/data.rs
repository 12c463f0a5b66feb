//! The record of where a workload holds data, or may.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::{Record, is_default};
use super::share::Share;

/// By cluster. It is written as soon as a copy is sent, so the data is held before anything can take it away.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Data {
    pub copies: BTreeMap<String, DataCopy>,
}

impl Record for Data {
    const ANNOTATION: &'static str = "moorline.dev/data";
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DataCopy {
    pub storage: Storage,
    /// The count that it keeps when the scheduler takes it from the cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replicas: i32,
    /// A move has left the cluster a smaller share than that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shrunk: bool,
    /// It lost the cluster because its user scaled it down, so it runs no replica there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scaled_away: bool,
}

/// How data hangs on one copy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Storage {
    /// It is a volume or a claim, or contains other objects, as a CRD and a Namespace do.
    Itself,
    /// A StatefulSet with `whenDeleted: Delete`.
    ClaimsWhenDeleted,
    /// One with `whenScaled: Delete`.
    ClaimsWhenScaled,
    /// One with both.
    ClaimsAlways,
    /// A custom resource. Only its member can tell, and is asked when the copy is about to leave.
    Unchecked,
    /// The member has shown data that it owns.
    Owned,
    /// The member could not be read at this time.
    Unreadable(Timestamp),
}

impl Storage {
    pub(crate) fn goes_with_the_copy(self) -> bool {
        self != Self::ClaimsWhenScaled
    }

    pub(crate) fn goes_with_replicas(self) -> bool {
        matches!(self, Self::ClaimsWhenScaled | Self::ClaimsAlways)
    }
}

impl DataCopy {
    pub(crate) fn new(storage: Storage, replicas: i32) -> Self {
        Self { storage, replicas, shrunk: false, scaled_away: false }
    }
}

impl Data {
    /// The copies that must not be deleted, with the counts that they run when nothing else wants them.
    pub(crate) fn held(&self) -> impl Iterator<Item = Share> {
        let held = self.copies.iter().filter(|(_, copy)| copy.storage.goes_with_the_copy());
        held.map(|(name, copy)| Share {
            name: name.clone(),
            replicas: if copy.scaled_away { 0 } else { copy.replicas },
        })
    }
}
