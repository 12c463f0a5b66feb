//! `moorline status`: what the controller's decisions are waiting for.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::delivery;
use crate::answer::{Decision, Report, State};
use crate::decide::decide;
use crate::deletion::standing::is_unsettled;
use crate::moves::application;
use crate::objects::records::Why;
use crate::objects::{Binding, Lag, Task};
use crate::outage;
use crate::overrides::gate;
use crate::world::World;

/// Whether a controller is there to take the next step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Presence {
    Leading,
    Leaderless,
    NotInstalled,
    /// The user may not read the Lease.
    #[default]
    Unknown,
}

impl Presence {
    /// What is wrong, if that is known.
    pub fn problem(self) -> Option<&'static str> {
        match self {
            Self::Leaderless => Some("no Moorline controller is running"),
            Self::NotInstalled => Some("Moorline is not installed in this control plane"),
            Self::Leading | Self::Unknown => None,
        }
    }
}

/// What is wrong with a workload through no doing of Moorline's. The controller tells its template.
pub fn troubles(world: &World, binding: &Binding) -> Vec<Report> {
    let is_faulty =
        binding.scheduling.failed || binding.delivery.lagging.iter().any(|it| matches!(it.1, Lag::Refused(_)));
    let faults = if is_faulty { delivery::of_binding(world, binding, false) } else { Vec::new() };
    outage::down(world, binding)
        .into_iter()
        .chain(faults.into_iter().filter(|it| it.state.is_the_templates()))
        .collect()
}

pub fn reports(world: &World, task: &Task, presence: Presence, now: Timestamp) -> Vec<Report> {
    let mut decision = decide(world, task, now);
    if let Some(step) = decision.step.filter(|_| !decision.reports.iter().any(|report| report.state.is_pending())) {
        let next = step.events.first().map(|it| format!(" ({})", it.reason.name())).unwrap_or_default();
        let reason = presence
            .problem()
            .map_or_else(|| format!("the controller has yet to take its next step{next}"), String::from);
        decision.reports.push(Report::new(State::Waiting, reason));
    }
    if let Task::Binding(key) = task {
        decision.reports.splice(0..0, world.binding(key).and_then(|it| outage::down(world, it)));
    }
    // Its bindings may not exist yet, and a pipeline that has just applied it should wait for them.
    if let Task::Policy(key) = task
        && let Some(policy) = world.rules.policy(key).filter(|policy| policy.live())
        && let until = world.rules.config.of(policy).settled_after(policy.meta.created)
        && now < until
    {
        decision.reports.push(Report::new(State::Waiting, "it is new, and its workloads wait for settle").until(until));
    }
    decision.reports
}

/// The bindings whose Works can change what is reported, in a world that has none yet.
pub fn needing_works(world: &World, now: Timestamp) -> impl Iterator<Item = &Binding> {
    let reported = world.bindings().filter(move |binding| {
        let task = Task::Binding(binding.meta.key.clone());
        let has_a_say = |it: Decision| it.step.is_some() || !it.reports.is_empty();
        is_unsettled(world, &task)
            || outage::may_be_down(world, binding)
            || binding.clusters.iter().any(|it| gate::is_stranded(world, binding, &it.name))
            || has_a_say(decide(world, &task, now))
    });
    let mut namespaces = BTreeSet::new();
    reported.flat_map(move |binding| {
        let application = [application::workloads(world, binding), application::companions(world, binding)].concat();
        // Only their Works say which workloads of the namespace refer to it.
        let (namespace, may_be_used) = (&binding.meta.key.namespace, binding.holds().has(Why::Application));
        let users = (may_be_used && namespaces.insert(namespace)).then(|| world.bindings_in(namespace));
        let family = world.dependencies(binding).chain(world.parents(binding)).chain(application);
        family.chain(users.into_iter().flatten()).chain([binding])
    })
}
