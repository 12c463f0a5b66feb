//! `moorline fleet`: what runs where. Its JSON is an interface: fields may be added, and never changed.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use moorline_model::objects::rollout::Rollout;
use moorline_model::objects::{Cluster, Work, Workload};
use moorline_model::summary::Line;
use moorline_model::world::World;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Member {
    pub name: String,
    pub ready: bool,
    /// When it last became ready, or stopped being so.
    pub since: Option<Timestamp>,
    pub drained: bool,
    pub stage: Option<i64>,
}

impl Member {
    pub fn of(world: &World, cluster: &Cluster) -> Self {
        Self {
            name: cluster.name().into(),
            ready: cluster.ready.is_some(),
            since: cluster.ready.or(cluster.down),
            drained: cluster.drain_taint().is_some(),
            stage: cluster.labels.get(&world.rules.config.global().stage_label().0).and_then(|it| it.parse().ok()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Condition {
    /// It has rolled out.
    Ready,
    /// Of a kind that Moorline does not know to have a roll-out.
    Applied,
    NotReady,
    NotApplied,
    Refused,
    Failed,
    Suspended,
    Leaving,
    Leftover,
    /// Its cluster is not ready, so nothing is known of it.
    Unreachable,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Copy {
    pub cluster: String,
    /// Null for a kind without replicas, like `ready`.
    pub wanted: Option<i32>,
    /// 0 in a cluster that is down.
    pub ready: Option<i32>,
    pub images: Vec<Box<str>>,
    pub condition: Condition,
}

impl Copy {
    pub(crate) fn of(world: &World, work: &Work) -> Self {
        let is_counted = work.kind.group() == "apps" || work.ready_replicas.is_some();
        let is_reachable = world.cluster(work.cluster()).is_some_and(|it| it.ready.is_some());
        let condition = match work.unfinished.as_deref() {
            _ if !is_reachable => Condition::Unreachable,
            _ if work.terminating() => Condition::Leaving,
            _ if work.refused => Condition::Refused,
            _ if work.suspended => Condition::Suspended,
            _ if !work.applied => Condition::NotApplied,
            Some(Rollout::Failed(_)) => Condition::Failed,
            _ if is_counted && work.ready_replicas.unwrap_or(0) < work.wanted().unwrap_or(0) => Condition::NotReady,
            Some(Rollout::Waiting(_)) => Condition::NotReady,
            Some(Rollout::Done) | None if is_counted => Condition::Ready,
            Some(Rollout::Done) | None => Condition::Applied,
        };
        Self {
            cluster: work.cluster().into(),
            wanted: work.wanted(),
            ready: is_counted.then(|| work.ready_replicas.filter(|_| is_reachable).unwrap_or(0)),
            images: work.images.to_vec(),
            condition,
        }
    }

    pub fn is_well(&self) -> bool {
        matches!(self.condition, Condition::Ready | Condition::Applied)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Row {
    pub workload: Workload,
    /// It had ready replicas, and has none in any reachable cluster.
    pub down: bool,
    pub copies: Vec<Copy>,
}

impl Row {
    /// `None` for an object that is in no member and is not missed there. `world` needs only the clusters.
    pub fn of(world: &World, line: &Line) -> Option<Self> {
        let copy = |work: Work| match Copy::of(world, &work) {
            it if line.leftovers.contains(&it.cluster) => Copy { condition: Condition::Leftover, ..it },
            it => it,
        };
        let mut copies: Vec<Copy> = line.works().map(copy).collect();
        copies.sort_by(|a, b| a.cluster.cmp(&b.cluster));
        let serves = |it: &Copy| it.ready > Some(0) && it.condition != Condition::Leaving;
        let is_cut_off = copies.iter().any(|it| it.condition == Condition::Unreachable);
        let down = (line.stopped || (line.served && is_cut_off)) && !copies.iter().any(serves);
        (down || !copies.is_empty()).then(|| Self { workload: line.workload.clone(), down, copies })
    }

    /// The images of most copies. `None` if no set of images has more copies than any other.
    pub fn usual_images(&self) -> Option<&[Box<str>]> {
        let mut counts = BTreeMap::<&[Box<str>], usize>::new();
        self.copies.iter().for_each(|it| *counts.entry(&it.images).or_default() += 1);
        let most = counts.values().max()?;
        let mut usual = counts.iter().filter(|(_, count)| *count == most).map(|(images, _)| *images);
        usual.next().filter(|_| usual.next().is_none())
    }

    /// Whether it is worth a line among the workloads: it runs something, or a copy of it is in trouble of its own.
    pub fn is_notable(&self) -> bool {
        !self.workload.kind.is_inert()
            || self.copies.iter().any(|it| !it.is_well() && it.condition != Condition::Unreachable)
    }
}
