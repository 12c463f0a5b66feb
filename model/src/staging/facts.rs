//! What is staged, in which order, and what each object has yet to get.

use std::collections::{BTreeMap, BTreeSet};

use crate::deletion::claim::{effective_policy, owner};
use crate::manifest::references;
use crate::moves::application;
use crate::objects::records::Why;
use crate::objects::staging::{Blocked, End, Mark, Progress, Run, Verb};
use crate::objects::{Binding, Policy, Share, Work};
use crate::settings::Settings;
use crate::settings::catalog::STAGE_LABEL;
use crate::text::{list, quoted};
use crate::world::World;

/// The policy that stages its edits. `Observe` starts nothing, and lets what has begun come to its end.
pub fn policy<'a>(world: &'a World, binding: &'a Binding) -> Option<&'a Policy> {
    let config = &world.rules.config;
    let stages = |it: &&Policy| it.is_staged(config);
    let by_parent = || world.parents(binding).filter_map(|it| owner(world, it)).find(stages);
    owner(world, binding).or_else(by_parent).filter(stages).filter(|_| !config.observing() || binding.run().is_some())
}

/// Whether a live policy has it, and does not stage it. What has no policy stays as it is.
pub(super) fn is_turned_off(world: &World, binding: &Binding) -> bool {
    policy(world, binding).is_none() && effective_policy(world, binding).is_some()
}

/// Whether Karmada means to keep this copy current. One that is on its way out, or that the user suspended beforehand, proves
/// nothing and gets no edit. A last copy does.
pub(super) fn takes_part(binding: &Binding, work: &Work) -> bool {
    let mut meant = binding.clusters.iter().chain(binding.parents().flat_map(|it| &it.clusters)).peekable();
    let is_meant = meant.peek().is_none() || meant.any(|it: &Share| it.name == work.cluster());
    let is_on_trial = work.mark().is_some_and(|it| it.trial.is_some());
    is_meant && !work.terminating() && (is_on_trial || !binding.is_suspended_in(work.cluster()))
}

pub(super) fn marked<'a>(world: &'a World, binding: &Binding) -> impl Iterator<Item = (&'a Work, &'a Mark)> + use<'a> {
    world.works(&binding.meta.key).iter().filter(|it| !it.terminating()).filter_map(|it| Some((it, it.mark()?)))
}

/// By cluster, the revision that is not proven there yet, or else an empty name.
pub(super) fn revisions(world: &World, binding: &Binding) -> BTreeMap<String, String> {
    let parts = marked(world, binding).filter(|(work, _)| takes_part(binding, work));
    parts.map(|(work, mark)| (work.cluster().into(), mark.wanted().unwrap_or_default().into())).collect()
}

/// The mark that a Work should have, given how far its binding's roll-out has come.
pub(super) fn wanted(binding: &Binding, work: &Work, has: &Mark) -> Mark {
    let has = &Mark { restored: has.restored && work.ready_replicas < work.replicas, ..has.clone() };
    let Some(run) = binding.run() else { return Mark { admits: None, restores: false, late: false, ..has.clone() } };
    let revision = run.revisions.get(work.cluster()).filter(|it| !it.is_empty());
    let admits = revision.filter(|it| has.offered.as_ref() == Some(it) && run.progress.admits(work.cluster())).cloned();
    let restores = matches!(run.progress.end, Some(End::RolledBack(_))) && has.trial.is_some() && !has.irreversible;
    if run.progress.end == Some(End::Done) && revision.is_some_and(|it| has.trial.as_ref() == Some(it)) {
        Mark { offered: has.offered.clone(), ..Mark::default() }
    } else {
        Mark { admits, restores, ..has.clone() }
    }
}

/// The clusters in the order of their stages, or why that cannot be told.
pub fn stages<'a>(
    world: &World,
    settings: Settings,
    clusters: impl IntoIterator<Item = &'a String>,
) -> Result<Vec<BTreeSet<String>>, String> {
    if settings.is_bad(&STAGE_LABEL) {
        return Err("moorline.dev/stage-label is no label key".into());
    }
    let (key, mut numbered, mut rest) =
        (settings.stage_label().0, BTreeMap::<i64, BTreeSet<_>>::new(), BTreeSet::new());
    for name in clusters {
        match world.cluster(name).and_then(|it| it.labels.get(&key)) {
            Some(value) => {
                let bad = |_| format!("the label {key} of {name} is {}, but must be a number", quoted(value));
                numbered.entry(value.parse().map_err(bad)?).or_default().insert(name.clone());
            }
            None => _ = rest.insert(name.clone()),
        }
    }
    Ok(numbered.into_values().chain(rest.into_iter().map(|name| [name].into())).collect())
}

/// Whether a Pod template can name it, and it holds no data, which has rules of its own.
pub(crate) fn can_be_mounted(binding: &Binding) -> bool {
    let kind = &binding.workload.kind;
    kind.group().is_empty() && references::KINDS.contains(&&*kind.name) && !kind.is_volume()
}

/// The staged workloads whose copies refer to this object, or would after a rollback.
pub(crate) fn users<'a>(world: &'a World, of: &'a Binding) -> Vec<&'a Binding> {
    let config = &world.rules.config;
    let mut policies = world.rules.policies_reaching(&of.meta.key.namespace);
    let may_have_some = can_be_mounted(of) && (of.records.staged.is_some() || policies.any(|it| it.is_staged(config)));
    let mut users = if may_have_some { application::users(world, of) } else { Vec::new() };
    users.retain(|it| it.records.staged.is_some());
    users
}

/// Where a dependency has to stay for such workloads. Karmada goes by their newest template, which may name another.
pub(crate) fn relied_on(world: &World, dependency: &Binding) -> BTreeSet<String> {
    let is_held = dependency.holds().has(Why::Application);
    if dependency.is_placed() || !(is_held || world.parents(dependency).any(|it| it.records.staged.is_some())) {
        return BTreeSet::new();
    }
    let works = users(world, dependency).into_iter().flat_map(|user| marked(world, user));
    works.filter(|(work, _)| work.refers_to(&dependency.workload)).map(|(work, _)| work.cluster().into()).collect()
}

/// Why this cannot be asked of the roll-out now.
pub(crate) fn objection(progress: &Progress, verb: Verb) -> Option<&'static str> {
    match (verb, &progress.end) {
        (_, Some(End::Done)) => Some("its edit is already going to every cluster"),
        (Verb::Approve, _) if !matches!(progress.blocked, Some(Blocked::Approval(_))) => {
            Some("no stage is waiting for approval")
        }
        (Verb::Abort, Some(End::RolledBack(_))) => Some("it is already rolled back"),
        (Verb::Retry, None) => Some("it has not failed"),
        (Verb::Approve | Verb::Abort | Verb::Retry | Verb::Promote, _) => None,
    }
}

pub(super) fn describe(blocked: &Blocked) -> String {
    match blocked {
        Blocked::Approval(clusters) => format!("{} needs `moorline rollout approve`", list(clusters)),
        Blocked::Other(why) => why.clone(),
    }
}

/// The bindings that have a run, by the batch that they changed in.
pub(super) fn batches<'a>(bindings: impl Iterator<Item = &'a Binding>) -> Vec<Vec<&'a Binding>> {
    let mut batches = BTreeMap::<_, Vec<&Binding>>::new();
    for (binding, run) in bindings.filter_map(|it| Some((it, it.run()?))) {
        batches.entry((&binding.meta.key.namespace, run.batch)).or_default().push(binding);
    }
    batches.into_values().collect()
}

/// The member of a batch that has its current progress.
pub(super) fn head<'a>(members: &[&'a Binding]) -> Option<(&'a Binding, &'a Run)> {
    members.iter().filter_map(|it| Some((*it, it.run()?))).max_by_key(|(_, run)| run.step)
}
