//! Whether Karmada has rendered a paused workload with the overrides that have only just come.
//!
//! Karmada's watch of overrides can be behind its other watches, as after an outage of its API server. An override that
//! is older than [`WATCH_RETURNS`] needs no evidence, which also bounds the wait.

use jiff::Timestamp;

use crate::holding::works::is_unrendered;
use crate::objects::records::Pause;
use crate::objects::{Binding, Cluster, Match, Override, Scheduled};
use crate::overrides::pause::has_lost_override;
use crate::settings::later;
use crate::world::{WATCH_RETURNS, World};

pub(crate) enum Render<'a> {
    Current,
    /// The scheduler has yet to give it clusters, or the Work of one of them does not name this override.
    Lacks(&'a Override),
    /// If the Works name this override, that may be left from an earlier one of its name: Karmada never takes the last
    /// name off.
    Doubtful(&'a Override),
}

impl<'a> Render<'a> {
    /// Judges by the overrides that were new at the time `at`.
    pub(crate) fn of(world: &'a World, binding: &'a Binding, pause: &Pause, at: Timestamp) -> Self {
        let (workload, labels) = (&binding.workload, world.labels(&binding.workload));
        let selecting = world
            .rules
            .overrides_reaching(&workload.key.namespace)
            .filter(|it| it.selects(workload, labels) == Match::Yes);
        let selecting: Vec<&Override> = selecting.filter(|it| it.unreadable.is_none()).collect();
        let mut new: Vec<&Override> =
            selecting.iter().copied().filter(|it| it.meta.deleted.is_none() && at < overdue(it)).collect();
        new.sort_by_key(|it| std::cmp::Reverse(it.meta.created));
        let Some(newest) = new.first().filter(|_| !is_unrendered(world, binding, pause)) else { return Self::Current };
        let is_being_scheduled =
            binding.claim.is_some() && !binding.scheduling.elsewhere && binding.scheduled() == Scheduled::Pending;
        if is_being_scheduled && binding.clusters.is_empty() {
            return Self::Lacks(newest);
        }
        let (mut render, is_rechecked) =
            (Self::Current, pause.rechecked.as_ref().is_some_and(|(uid, _)| *uid == newest.meta.uid));
        for cluster in
            binding.targets().into_iter().filter(|name| world.is_member(name)).filter_map(|name| world.cluster(name))
        {
            let work = world.work(binding, cluster.name());
            let applying = new.iter().filter(|it| surely_applies(it, binding, cluster, &selecting));
            for it in applying.filter(|_| !work.is_some_and(|it| it.terminating() || it.terms().may_withhold())) {
                if !is_rechecked && work.is_some_and(|work| work.applied || has_lost_override(binding)) {
                    return Self::Doubtful(newest);
                } else if !work.is_some_and(|work| work.names_override(&it.meta.key)) {
                    render = Self::Lacks(it);
                }
            }
        }
        render
    }
}

/// When Moorline stops waiting for Works to show this override.
pub(crate) fn overdue(it: &Override) -> Timestamp {
    later(it.meta.created, WATCH_RETURNS)
}

/// A namespaced override goes by the labels as the cluster-wide ones have left them, which Moorline does not work out.
fn surely_applies(it: &Override, binding: &Binding, cluster: &Cluster, selecting: &[&Override]) -> bool {
    let relabels =
        |other: &&Override| other.meta.key.cluster_wide() && other.rules_for(cluster).any(|rule| rule.sets_labels);
    it.rules_for(cluster).next().is_some()
        && (it.meta.key.cluster_wide()
            || it.selects(&binding.workload, None) == Match::Yes
            || !selecting.iter().any(relabels))
}
