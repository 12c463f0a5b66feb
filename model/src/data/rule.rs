//! Holds each copy that has data in its cluster from the start, and says which of them stay for that reason alone.

use jiff::{SignedDuration, Timestamp};

use crate::answer::Reason;
use crate::answer::{Decision, Look, Question, Report, State, Step};
use crate::data;
use crate::holding::{Wishes, for_parent};
use crate::moves::application;
use crate::objects::records::Why;
use crate::objects::{Binding, Data, DataCopy, Storage};
use crate::settings::later;
use crate::text::count;
use crate::world::World;

/// The wait before a member that could not be read is tried again is as long as that has lasted, within these bounds.
const BETWEEN_LOOKS: [SignedDuration; 2] = [SignedDuration::from_secs(5), SignedDuration::from_mins(5)];

pub fn decide(world: &World, binding: &Binding, now: Timestamp) -> Decision {
    let (before, mut current) = (binding.data(), data::current(world, binding));
    if current.copies.is_empty() && binding.records.data.is_none() {
        return Decision::default();
    }
    let all = recording(world, binding, &current, now);
    // What is left behind already stays so.
    current.copies.retain(|name, _| before.copies.contains_key(name) && !binding.is_wanted_in(name));
    all.or_if_observing(recording(world, binding, &current, now))
}

fn recording(world: &World, binding: &Binding, data: &Data, now: Timestamp) -> Decision {
    let (before, step) = (binding.data(), Wishes { data, ..Wishes::of(binding) }.step());
    if data != before {
        return step.into();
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
    answers.fold(step.into(), Decision::then)
}

fn stays(world: &World, binding: &Binding, cluster: &str, copy: &DataCopy, now: Timestamp) -> Decision {
    let Some(why) = data::reason(copy.storage) else {
        let report = Report::new(State::Leaving, format!("it leaves {cluster} if it owns no data there"));
        return look(world, binding, cluster, now).then(report);
    };
    let runs = world.work(binding, cluster).is_some_and(|work| work.replicas != Some(0) || work.suspended);
    let how = match runs || copy.replicas == 0 {
        _ if copy.storage == Storage::Itself => "",
        false => " at zero replicas",
        true if binding.clusters.is_empty() => " as it is",
        true => " as it is, and so runs twice",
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
        for_parent(it, binding, Why::Parent, is_there.then(|| cluster.to_owned()))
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
    world.is_ready(cluster).then(|| Wishes { evictions: &tasks, ..Wishes::of(binding) }.write())
}

fn look(world: &World, binding: &Binding, cluster: &str, now: Timestamp) -> Decision {
    let found = |storage: Option<Storage>| {
        let mut data = binding.data().clone();
        match storage {
            Some(storage) => data.copies.get_mut(cluster).into_iter().for_each(|copy| copy.storage = storage),
            None => _ = data.copies.remove(cluster),
        }
        Wishes { data: &data, ..Wishes::of(binding) }.write()
    };
    let kept = |storage: Storage| {
        let why = data::reason(storage).unwrap_or_default();
        Decision::from(found(Some(storage)).warning(Reason::DataKept, format!("it stays in {cluster}, because {why}")))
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
