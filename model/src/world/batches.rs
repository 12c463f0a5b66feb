//! When policies and overrides last came and went, so that a batch which is still arriving counts as one.
//!
//! This is not stored. A new process knows it only of the objects that are still there.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::objects::{Key, Selector, Workload};
use crate::settings::later;

/// However many more objects come or go, they prolong no wait past this.
pub(crate) const LONGEST_BATCH: SignedDuration = SignedDuration::from_mins(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Batch {
    /// When an override was last created.
    pub created: Timestamp,
    /// When the `settle` of the last object that came or went ends.
    pub open_until: Timestamp,
}

impl Batch {
    const NONE: Self = Self { created: Timestamp::MIN, open_until: Timestamp::MIN };

    fn is_long_over(self, now: Timestamp) -> bool {
        later(self.created.max(self.open_until), LONGEST_BATCH) < now
    }

    fn joined(self, other: Self) -> Self {
        Self { created: self.created.max(other.created), open_until: self.open_until.max(other.open_until) }
    }
}

/// By namespace and kind, either of which is empty for all.
#[derive(Clone, Debug, Default)]
pub(super) struct Batches(BTreeMap<Key, Batch>);

impl Batches {
    /// A namespaced object concerns its whole namespace, and a cluster-wide one only what it selects.
    pub(crate) fn note(&mut self, by: &Key, selectors: &[Selector], batch: Batch, now: Timestamp) {
        if batch.is_long_over(now) {
            return;
        } else if self.0.len().is_power_of_two() {
            self.0.retain(|_, known| !known.is_long_over(now));
        }
        let selected = selectors.iter().filter(|_| by.cluster_wide()).map(|it| Key::new(&it.namespace, &it.kind));
        let whole = (selectors.is_empty() || !by.cluster_wide()).then(|| Key::new(&by.namespace, ""));
        for key in selected.chain(whole) {
            let known = self.0.entry(key).or_insert(batch);
            *known = known.joined(batch);
        }
    }

    pub(crate) fn around(&self, workload: &Workload) -> Batch {
        let keys = ["", &*workload.key.namespace]
            .map(|namespace| ["", &*workload.kind.name].map(|kind| Key::new(namespace, kind)));
        keys.iter().flatten().filter_map(|key| self.0.get(key).copied()).fold(Batch::NONE, Batch::joined)
    }
}
