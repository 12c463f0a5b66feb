//! The clusters that a binding stays in although Karmada no longer asks for them, each with the reason.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::record::{Record, is_default};
use super::share::Share;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Hold {
    pub cluster: String,
    pub why: Why,
    /// `None` follows the workload's count.
    pub replicas: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Why {
    /// The workload that brought it, whose binding has this name, has yet to leave.
    Parent(String),
    /// It was kept when that workload went, until that returns or the user lets go.
    Kept(String),
    /// The scheduler took it from there while dispatching was suspended, so no new copy can take over.
    Suspended,
    /// Its eviction is suppressed. Only under a hold does Karmada go on rendering it.
    Evicted,
    /// It is withdrawn, and Karmada needs a Work to delete the copy again.
    Retry,
    /// A workload of its application is there, or one that refers to it.
    Application,
    /// An uninstall left it there, until the user lets go.
    Inherited,
}

impl Why {
    pub(crate) fn parent(&self) -> Option<&str> {
        if let Self::Parent(name) | Self::Kept(name) = self { Some(name) } else { None }
    }

    /// Whether it is held for its own sake. A cluster has one such hold at most.
    pub(crate) fn is_own(&self) -> bool {
        matches!(self, Self::Suspended | Self::Evicted | Self::Retry)
    }

    /// Whether `moorline release` ends it.
    pub(crate) fn is_releasable(&self) -> bool {
        matches!(self, Self::Kept(_) | Self::Application | Self::Inherited)
    }
}

/// In the order of their clusters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Holds(Vec<Hold>);

impl Holds {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Hold> + Clone {
        self.0.iter()
    }

    pub fn includes(&self, cluster: &str) -> bool {
        self.iter().any(|it| it.cluster == cluster)
    }

    /// The clusters where it is held for this reason.
    pub(crate) fn of(&self, why: Why) -> impl Iterator<Item = &String> {
        self.iter().filter(move |it| it.why == why).map(|it| &it.cluster)
    }

    pub(crate) fn has(&self, why: Why) -> bool {
        self.of(why).next().is_some()
    }

    /// The clusters where it is kept without the workload that brought it.
    pub fn kept(&self) -> impl Iterator<Item = &String> {
        self.iter().filter(|it| matches!(it.why, Why::Kept(_))).map(|it| &it.cluster)
    }

    /// With further clusters, where it runs the workload's count.
    pub(crate) fn with(self, why: Why, clusters: impl IntoIterator<Item = String>) -> Self {
        clusters.into_iter().fold(self, |holds, cluster| holds.and(Hold { cluster, why: why.clone(), replicas: None }))
    }

    /// With further clusters, where it runs these counts. One that is held for this reason already keeps its count.
    pub(crate) fn with_shares(self, why: Why, shares: impl IntoIterator<Item = Share>) -> Self {
        let hold = |it: Share| Hold { cluster: it.name, why: why.clone(), replicas: Some(it.replicas) };
        shares.into_iter().map(hold).fold(self, Self::and)
    }

    fn and(mut self, new: Hold) -> Self {
        let is_same =
            |it: &Hold| it.cluster == new.cluster && (it.why == new.why || (it.why.is_own() && new.why.is_own()));
        if !self.iter().any(is_same) {
            self.0.insert(self.0.partition_point(|it| *it < new), new);
        }
        self
    }

    pub(crate) fn retaining(&self, stays: impl Fn(&Hold) -> bool) -> Self {
        Self(self.iter().filter(|it| stays(it)).cloned().collect())
    }

    /// The stored form does not say why a workload is held for its own sake. Its binding does.
    pub(super) fn name_own(&mut self, why: impl Fn(&str) -> Why) {
        self.0.iter_mut().filter(|it| it.why.is_own()).for_each(|it| it.why = why(&it.cluster));
    }
}

impl Record for Holds {
    const ANNOTATION: &'static str = "moorline.dev/holds";
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    #[serde(skip_serializing_if = "is_default")]
    passing: BTreeMap<String, BTreeSet<String>>,
    #[serde(skip_serializing_if = "is_default")]
    lasting: BTreeMap<String, BTreeSet<String>>,
    #[serde(skip_serializing_if = "is_default")]
    unscheduled: Vec<Share>,
    #[serde(skip_serializing_if = "is_default")]
    accompanying: BTreeSet<String>,
    #[serde(skip_serializing_if = "is_default")]
    inherited: Vec<Share>,
}

impl From<Stored> for Holds {
    fn from(stored: Stored) -> Self {
        let passing = stored.passing.into_iter().map(|(parent, clusters)| (Why::Parent(parent), clusters));
        let lasting = stored.lasting.into_iter().map(|(parent, clusters)| (Why::Kept(parent), clusters));
        (passing.chain(lasting).fold(Self::default(), |holds, (why, clusters)| holds.with(why, clusters)))
            .with(Why::Application, stored.accompanying)
            .with_shares(Why::Suspended, stored.unscheduled)
            .with_shares(Why::Inherited, stored.inherited)
    }
}

impl From<Holds> for Stored {
    fn from(holds: Holds) -> Self {
        let mut stored = Self::default();
        for Hold { cluster, why, replicas } in holds.0 {
            let share = |name| Share { name, replicas: replicas.unwrap_or_default() };
            match why {
                Why::Parent(parent) => _ = stored.passing.entry(parent).or_default().insert(cluster),
                Why::Kept(parent) => _ = stored.lasting.entry(parent).or_default().insert(cluster),
                Why::Suspended | Why::Evicted | Why::Retry => stored.unscheduled.push(share(cluster)),
                Why::Application => _ = stored.accompanying.insert(cluster),
                Why::Inherited => stored.inherited.push(share(cluster)),
            }
        }
        stored
    }
}
