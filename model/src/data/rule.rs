//! Holds each copy that has data in its cluster from the start, and says which of them stay for that reason alone.

use jiff::{SignedDuration, Timestamp};

use crate::answer::{Decision, Edit, Look, Question, Report, State, Step, holds};
use crate::data;
use crate::moves::application;
use crate::objects::{Binding, DataCopy, Storage};
use crate::settings::later;
use crate::text::count;
use crate::world::World;

/// The wait before a member that could not be read is tried again is as long as that has lasted, within these bounds.
const BETWEEN_LOOKS: [SignedDuration; 2] = [SignedDuration::from_secs(5), SignedDuration::from_mins(5)];

pub(crate) fn decide(world: &World, binding: &Binding, now: Timestamp) -> Decision {
    let (before, mut current) = (binding.data(), data::current(world, binding));
    if world.rules.config.observing() {
        current.copies.retain(|name, _| before.copies.contains_key(name) && !binding.is_wanted_in(name));
    }
    if current != before {
        return Step::on(binding, holds::with_data(binding, &binding.holds(), &current)).into();
    } else if binding.records.data.is_none() {
        return Decision::default();
    }
    let shrunk = before.copies.iter().filter(|(_, copy)| copy.shrunk).map(|(name, copy)| {
        let replicas = count(copy.replicas.try_into().unwrap_or(0), "replica");
        let reason = format!(
            "it keeps {replicas} in {name}, since fewer would take volume claims along; `moorline release` scales it down"
        );
        Decision::from(Report::new(State::Kept, reason))
    });
    let left = data::left_behind(binding).filter(|(name, _)| world.is_member(name));
    let answers = left.map(|(name, copy)| stays(world, binding, name, copy, now)).chain(shrunk);
    answers.fold(holds::mend(binding).into(), Decision::then)
}

fn stays(world: &World, binding: &Binding, cluster: &str, copy: &DataCopy, now: Timestamp) -> Decision {
    let Some(why) = data::reason(copy.storage) else {
        let report = Report::new(State::Leaving, format!("it leaves {cluster} if it owns no data there"));
        return look(world, binding, cluster, now).then(report);
    };
    let runs = world.work(binding, cluster).is_some_and(|work| work.replicas != Some(0) || work.suspended);
    let how = match copy.storage {
        Storage::Itself => "",
        _ if !runs && copy.replicas > 0 => " at zero replicas",
        _ if binding.clusters.is_empty() => " as it is",
        Storage::ClaimsWhenDeleted | Storage::ClaimsWhenScaled | Storage::ClaimsAlways => {
            " as it is, and so runs twice"
        }
        Storage::Unchecked | Storage::Owned | Storage::Unreadable(_) => " as it is, and so runs twice",
    };
    let vouch = if let Storage::Unreadable(_) = copy.storage { ", as does moorline.dev/movable" } else { "" };
    let reason = format!("it stays in {cluster}{how}, because {why}; `moorline release` deletes it there{vouch}");
    let again = if let Storage::Unreadable(since) = copy.storage {
        let wait = now.duration_since(since).clamp(BETWEEN_LOOKS[0], BETWEEN_LOOKS[1]);
        look(world, binding, cluster, now).then(Decision::at(later(now, wait)))
    } else {
        Decision::default()
    };
    let mut dependencies = world.dependencies(binding).filter(|it| it.meta.deleted.is_none());
    let needs = dependencies.find_map(|it| {
        let is_there = world.work(it, cluster).is_some_and(|work| !work.terminating());
        holds::passing(it, binding, is_there.then(|| cluster.to_owned()).into_iter().collect())
    });
    Decision::from(needs.or_else(|| stop_purge(world, binding, cluster)))
        .then(again)
        .then(Report::new(State::Kept, reason))
}

/// Karmada renders nothing while a cluster that it purges directly has a Work, so the failover would never happen.
/// Where the cluster is down it waits on stock Karmada too, which is what that `purgeMode` is for.
fn stop_purge(world: &World, binding: &Binding, cluster: &str) -> Option<Step> {
    let mut tasks = binding.evictions.clone();
    let task = tasks.iter_mut().find(|task| task.from_cluster == cluster && task.purges_directly())?;
    *task = task.unpurged();
    world.is_ready(cluster).then(|| Step::on(binding, Edit::default().list("gracefulEvictionTasks", &tasks)))
}

fn look(world: &World, binding: &Binding, cluster: &str, now: Timestamp) -> Decision {
    let found = |storage: Option<Storage>| {
        let mut data = binding.data();
        match storage {
            Some(storage) => data.copies.get_mut(cluster).into_iter().for_each(|copy| copy.storage = storage),
            None => _ = data.copies.remove(cluster),
        }
        Step::on(binding, holds::with_data(binding, &binding.holds(), &data))
    };
    let kept = |storage: Storage| {
        let why = data::reason(storage).unwrap_or_default();
        Decision::from(found(Some(storage)).warning("DataKept", format!("it stays in {cluster}, because {why}")))
    };
    let if_unreadable = match binding.data().copies.get(cluster).map(|copy| copy.storage) {
        _ if application::is_marked_movable(world, binding) => found(None).into(),
        Some(Storage::Unreadable(_)) => Decision::default(),
        Some(_) | None => kept(Storage::Unreadable(now)),
    };
    if !world.is_ready(cluster) {
        return if_unreadable;
    }
    let question = Question::Data { if_owned: kept(Storage::Owned), if_none: found(None).into() };
    let look = Look { cluster: cluster.into(), workload: binding.workload.clone(), question, if_unreadable };
    Decision { look: Some(Box::new(look)), ..Decision::default() }
}
