//! Judges a move: where a Deployment's replicas end up, and how few were ready on the way.
//!
//! The members share one etcd, so their events merge into one exact order by revision.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::Case;
use crate::bed::journal::Event;
use crate::bed::object::Object;
use crate::bed::pods::ready_replicas;
use crate::wait;

/// The lowest total of ready replicas at any moment from `since` on, by the events of each member.
pub fn lowest_ready(mut events: Vec<(&'static str, Arc<Event>)>, since: u64) -> u64 {
    events.sort_by_key(|(_, event)| event.object.revision());
    let (mut ready, mut lowest) = (BTreeMap::new(), u64::MAX);
    for (member, event) in events {
        if event.object.revision() > since {
            lowest = lowest.min(ready.values().sum());
        }
        ready.insert(member, if event.is_deletion() { 0 } else { ready_replicas(&event.object) });
    }
    lowest.min(ready.values().sum())
}

impl Case {
    /// Succeeds if these members have exactly these replicas, all ready, and no other that is up has the Deployment.
    pub fn is_running(&self, deployment: &Object, spread: &[(&str, u64)]) -> Result<()> {
        let mut found = BTreeMap::new();
        for member in self.bed.fleet.members.iter().filter(|member| self.bed.fleet.is_up(member.name)) {
            let counts = |held: Object| (member.name, (ready_replicas(&held), held.count("/spec/replicas")));
            found.extend(member.holds(deployment)?.map(counts));
        }
        let wanted: BTreeMap<_, _> = spread.iter().map(|(member, count)| (*member, (*count, *count))).collect();
        ensure!(found == wanted, "{deployment} has (ready, wanted) replicas {found:?}");
        Ok(())
    }

    /// Waits for [`Case::is_running`], and returns a revision from which to judge what follows.
    pub async fn runs(&self, deployment: &Object, spread: &[(&str, u64)]) -> Result<u64> {
        let what = format!("{deployment} to run as {spread:?}");
        wait::until(&what, || async { self.is_running(deployment, spread) }).await?;
        self.bed.fleet.revision().await
    }

    /// The lowest total of ready replicas at any moment from `since` on.
    pub async fn lowest_ready(&self, deployment: &Object, since: u64) -> Result<u64> {
        Ok(lowest_ready(self.merged_events(deployment).await?, since))
    }

    /// Succeeds if at least `count` replicas were ready at every moment from `since` on.
    pub async fn never_dipped(&self, deployment: &Object, since: u64, count: u64) -> Result<()> {
        let lowest = self.lowest_ready(deployment, since).await?;
        ensure!(lowest >= count, "the ready replicas of {deployment} fell from {count} to {lowest}");
        Ok(())
    }

    /// Waits for a move to end as `spread`, with no dip since `since` and no hold left. Returns a new revision.
    pub async fn moves(&self, deployment: &Object, since: u64, spread: &[(&str, u64)]) -> Result<u64> {
        self.runs(deployment, spread).await?;
        self.unheld(deployment).await?;
        let now = self.runs(deployment, spread).await?;
        self.never_dipped(deployment, since, spread.iter().map(|(_, count)| count).sum()).await?;
        Ok(now)
    }

    /// Waits until no hold is left on a workload, and no gate but that of one without a policy.
    pub async fn unheld(&self, workload: &Object) -> Result<()> {
        let binding = self.becomes(&workload.binding(), "free of holds", |binding| !binding.holds_itself()).await?;
        let is_kept = binding.claimant().is_empty();
        wait::until(&format!("the gates of {workload} to open"), || async {
            let works = self.works(workload).await?;
            let gate =
                works.iter().filter(|work| !work.is_terminating()).find_map(|it| it.marks("moorline.dev/gate").pop());
            ensure!(
                gate.as_ref().is_none_or(|(_, it)| is_kept && it.to_string().contains("withholds")),
                "it has {gate:?}"
            );
            Ok(())
        })
        .await
    }

    /// Succeeds if, from `since` on, a dependency never left a member while the workload had ready replicas there,
    /// until the replicas elsewhere were ready. Karmada removes the two in either order, so that much is allowed.
    pub async fn dependency_stayed(
        &self,
        member: &str,
        workload: &Object,
        dependency: &Object,
        since: u64,
    ) -> Result<()> {
        let wanted = self.api.get(workload).await?.count("/spec/replicas");
        let departures = self.events(member, dependency).await?.into_iter().filter(|event| event.is_deletion());
        let history = self.merged_events(workload).await?;
        for left in departures.map(|event| event.object.revision()).filter(|left| *left > since) {
            let before = history.iter().filter(|(_, event)| event.object.revision() < left);
            let count = |event: &Event| if event.is_deletion() { 0 } else { ready_replicas(&event.object) };
            let mut ready: BTreeMap<_, _> = before.map(|(name, event)| (*name, count(event))).collect();
            let (here, elsewhere) = (ready.remove(member).unwrap_or_default(), ready.values().sum::<u64>());
            ensure!(here == 0 || elsewhere >= wanted, "{dependency} left {member} while {workload} needed it there");
        }
        Ok(())
    }

    /// Succeeds if a companion was in `to` before the workload left `from`, and left `from` only after the workload had.
    pub async fn accompanied(&self, workload: &Object, companion: &Object, [from, to]: [&str; 2]) -> Result<()> {
        let first = async |member: &str, object: &Object, is_deletion: bool| {
            let events = self.events(member, object).await?;
            let event = events.iter().find(|event| event.is_deletion() == is_deletion);
            event.map(|it| it.object.revision()).with_context(|| format!("{member} saw too little of {object}"))
        };
        self.sees(from, companion, "there gone").await?;
        self.sees(to, companion, "there").await?;
        let left = first(from, workload, true).await?;
        ensure!(first(to, companion, false).await? < left, "{workload} left {from} before {companion} was in {to}");
        ensure!(first(from, companion, true).await? > left, "{companion} left {from} before {workload} did");
        Ok(())
    }

    /// Succeeds if no version of the workload's binding has had a hold.
    pub fn was_never_held(&self, workload: &Object) -> Result<()> {
        let versions = self.bed.fleet.bindings.of(&workload.binding())?;
        ensure!(!versions.is_empty() && !versions.iter().any(|it| it.object.holds_itself()), "{workload} was held");
        Ok(())
    }

    async fn merged_events(&self, object: &Object) -> Result<Vec<(&'static str, Arc<Event>)>> {
        let mut merged = Vec::new();
        for member in &self.bed.fleet.members {
            merged.extend(self.events(member.name, object).await?.into_iter().map(|event| (member.name, event)));
        }
        merged.sort_by_key(|(_, event)| event.object.revision());
        Ok(merged)
    }
}
