//! `moorline status`: what the controller's decisions are waiting for.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::answer::{Decision, Report, State};
use crate::decide::decide;
use crate::deletion::standing::is_unsettled;
use crate::moves::application;
use crate::objects::{Binding, Task};
use crate::world::World;

pub fn reports(world: &World, task: &Task, now: Timestamp) -> Vec<Report> {
    let mut decision = decide(world, task, now);
    if let Some(step) = decision.step.filter(|_| !decision.reports.iter().any(|report| report.state.is_pending())) {
        let next = step.notes.first().map(|note| format!(" ({})", note.reason)).unwrap_or_default();
        decision
            .reports
            .push(Report::new(State::Waiting, format!("the controller has yet to take its next step{next}")));
    }
    // Its bindings may not exist yet, and a pipeline that has just applied it should wait for them.
    if let Task::Policy(key) = task
        && let Some(policy) = world.rules.policy(key).filter(|policy| policy.live())
        && let until = world.rules.config.with(&policy.settings).settled_after(policy.meta.created)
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
        is_unsettled(world, &task) || has_a_say(decide(world, &task, now))
    });
    let mut namespaces = BTreeSet::new();
    reported.flat_map(move |binding| {
        let application = [application::workloads(world, binding), application::companions(world, binding)].concat();
        // Only their Works say which workloads of the namespace refer to it.
        let (namespace, may_be_used) = (&binding.meta.key.namespace, !binding.holds().accompanying.is_empty());
        let users = (may_be_used && namespaces.insert(namespace)).then(|| world.bindings_in(namespace));
        let family = world.dependencies(binding).chain(world.parents(binding)).chain(application);
        family.chain(users.into_iter().flatten()).chain([binding])
    })
}
