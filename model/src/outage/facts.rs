//! What is down, and since when.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use crate::answer::{Report, State};
use crate::deletion::claim::is_going;
use crate::moves::readiness::is_counted;
use crate::objects::{Binding, Work};
use crate::text::{count, list};
use crate::world::World;

/// Whether it has replicas that are meant to keep running.
pub fn runs_something(world: &World, binding: &Binding) -> bool {
    is_counted(world, binding) || (binding.replicas > 0 && !binding.workload.kind.is("Job"))
}

/// Whether it was seen to lose its last ready replica, in this process or in an earlier one, and has had none since.
pub(super) fn has_stopped(world: &World, binding: &Binding) -> bool {
    let is_recorded = binding.notes().down.is_some();
    (is_recorded || world.has_stopped(&binding.meta.key)) && world.lacks_replicas(binding) && !is_going(world, binding)
}

/// Whether [`down`] has to be asked, judged without the Works.
pub(crate) fn may_be_down(world: &World, binding: &Binding) -> bool {
    let evicted = binding.evictions.iter().map(|task| &*task.from_cluster);
    binding.notes().down.is_some() || binding.targets().into_iter().chain(evicted).any(|it| !world.is_ready(it))
}

/// The report for a workload that had ready replicas, and has none in any reachable cluster.
pub(crate) fn down(world: &World, binding: &Binding) -> Option<Report> {
    let works = world.works(&binding.meta.key);
    let by_health = !is_counted(world, binding) && runs_something(world, binding);
    let served = || works.iter().filter(|it| it.serves() || (by_health && it.healthy));
    if served().any(|it| world.is_ready(it.cluster()) && !it.terminating()) || !world.wants_replicas(binding) {
        return None;
    }
    // The Work of a cluster that is down keeps its last status.
    let lost: Vec<_> = served().filter_map(|it| Some((it.cluster(), world.cluster(it.cluster())?.down?))).collect();
    let stopped = has_stopped(world, binding).then(|| binding.notes().down);
    let (reason, since) = match (lost.iter().map(|(_, since)| *since).max(), stopped) {
        (Some(since), _) => {
            let verb = if lost.len() == 1 { "is" } else { "are" };
            (format!("it ran in {}, which {verb} down", list(lost.iter().map(|(name, _)| name))), Some(since))
        }
        (None, Some(since)) => match list(works.iter().filter(|it| !it.terminating()).map(Work::cluster)) {
            clusters if clusters.is_empty() => ("it has no cluster".into(), since),
            clusters => (format!("its copy in {clusters} has 0 ready"), since),
        },
        (None, None) => return None,
    };
    Some(Report { since, ..Report::new(State::Down, format!("no replica is ready anywhere: {reason}")) })
}

/// A cluster that is down.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outage {
    pub cluster: String,
    pub since: Timestamp,
    /// How many of the workloads that ran there are down.
    pub workloads_down: usize,
}

impl fmt::Display for Outage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} has been down since {:.0}. ", self.cluster, self.since)?;
        match self.workloads_down {
            0 => f.write_str("No workload is known to have lost its last ready replica there."),
            1 => f.write_str("1 workload has no copy left that serves."),
            more => write!(f, "{} have no copy left that serves.", count(more, "workload")),
        }
    }
}

/// Counts the workloads that pass `in_scope`.
pub fn outages(world: &World, in_scope: impl Fn(&Binding) -> bool) -> Vec<Outage> {
    let mut all: Vec<Outage> = world
        .clusters()
        .filter_map(|it| Some(Outage { cluster: it.name().into(), since: it.down?, workloads_down: 0 }))
        .collect();
    if !all.is_empty() {
        for binding in world.bindings().filter(|it| in_scope(it) && down(world, it).is_some()) {
            let there = all.iter_mut().filter(|it| world.work(binding, &it.cluster).is_some());
            there.for_each(|it| it.workloads_down += 1);
        }
    }
    all
}
