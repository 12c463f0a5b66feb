//! `moorline release`: letting go by hand.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::answer::{Decision, Edit, Step, writes};
use crate::deletion::rules::policy;
use crate::holding::Wishes;
use crate::migration;
use crate::moves::case::is_way_back_closed;
use crate::moves::rules::progress;
use crate::objects::records::{Budget, Loss, MoveState, Why};
use crate::objects::{Binding, Key, Override, Prune, Share, Target, Task, has_finalizer};
use crate::overrides::exposure;
use crate::overrides::rules::{pause, spare};
use crate::prune;
use crate::settings::Action;
use crate::text::{count, list};
use crate::world::World;
use crate::{data, holding};

/// One thing that can be let go of.
#[derive(Clone, Debug, PartialEq)]
pub enum Release {
    Policy(Key),
    Override(Key),
    Damaged(Key),
    Move(Key),
    Pause(Key),
    Budget(Key),
    Holds(Key),
    /// The copies of a deleted template, and whether they wait for the budget.
    Prune(Key, bool),
}

impl Release {
    pub fn task(&self) -> Task {
        match self.clone() {
            Self::Policy(key) => Task::Policy(key),
            Self::Override(key) => Task::Override(key),
            Self::Damaged(key)
            | Self::Move(key)
            | Self::Pause(key)
            | Self::Budget(key)
            | Self::Holds(key)
            | Self::Prune(key, _) => Task::Binding(key),
        }
    }

    /// What there is to let go of. Of several things on one binding, each takes a separate release.
    pub fn of(world: &World, task: &Task) -> Option<Self> {
        match task {
            Task::Policy(key) => world
                .rules
                .policy(key)
                .filter(|it| !it.live() && has_finalizer(&it.finalizers))
                .map(|_| Self::Policy(key.clone())),
            Task::Override(key) => {
                let deleted =
                    world.rules.overriding(key).filter(|it| it.meta.deleted.is_some() && has_finalizer(&it.finalizers));
                deleted.map(|_| Self::Override(key.clone()))
            }
            Task::Binding(key) => {
                let binding = world.binding(key)?;
                let (records, key) = (&binding.records, key.clone());
                Some(match records {
                    _ if !records.unreadable.is_empty() => Self::Damaged(key),
                    _ if records.prune.is_some() => Self::Prune(key, prune::held(binding)?.over_budget),
                    _ if records.moving.is_some() => Self::Move(key),
                    _ if records.loss.as_ref().is_some_and(|loss| loss.budget == Budget::Exceeded) => Self::Budget(key),
                    // Lifting a pause first would send the copy what has changed meanwhile.
                    _ if !data::releasable(binding).is_empty() => Self::Holds(key),
                    _ if records.pause.is_some() => Self::Pause(key),
                    _ if binding.holds().iter().any(|it| it.why.is_releasable()) => Self::Holds(key),
                    _ => return None,
                })
            }
        }
    }

    /// Says what will follow.
    pub fn consequence(&self, world: &World) -> String {
        let of = |key: &Key, say: &dyn Fn(&Binding) -> String| world.binding(key).map(say).unwrap_or_default();
        match self {
            Self::Policy(key) => {
                let (policy, workloads) =
                    (Target::Policy(key.clone()), count(world.bindings_naming(key).count(), "workload"));
                format!("{policy} goes; a running controller still carries out its on-delete for {workloads}")
            }
            Self::Override(key) => {
                let exposed = world.rules.overriding(key).into_iter().flat_map(|it| {
                    world
                        .candidates(key, &it.selectors)
                        .into_iter()
                        .filter(|binding| exposure::is_dispatched_with(world, binding, it))
                });
                let exposed: Vec<_> = exposed.map(|binding| &binding.workload).collect();
                let names = if exposed.is_empty() { String::new() } else { format!(": {}", list(&exposed)) };
                let (it, workloads) = (Target::Override(key.clone()), count(exposed.len(), "workload"));
                format!("{it} goes, and {workloads} will revert in the members{names}")
            }
            Self::Damaged(key) => of(key, &|Binding { workload, records, .. }| {
                format!("{workload} loses the annotation {}; its spec stays as it is", list(&records.unreadable))
            }),
            Self::Move(key) => of(key, &|binding @ Binding { workload, records, .. }| {
                let from = list(records.moving.iter().flat_map(|moving| Share::names(&moving.from)));
                if records.moving.as_ref().is_some_and(|moving| moving.is_guarded()) {
                    return format!(
                        "{workload} is no longer held in {from}, whether or not the new replicas are ready"
                    );
                } else if records.moving.as_ref().is_some_and(|moving| is_way_back_closed(world, binding, moving)) {
                    return format!(
                        "{workload} is no longer held in {from}, which its placement rules out, whether or not the new replicas are ready"
                    );
                }
                format!("the move of {workload} is aborted: it goes back to {from}, and is tried again after a backoff")
            }),
            Self::Prune(key, _) => of(key, &|it| {
                format!(
                    "{}, whose template is deleted, is deleted from {}, with any data that it holds",
                    it.workload,
                    list(it.targets())
                )
            }),
            Self::Budget(key) => {
                of(key, &|it| format!("{} is withdrawn from {}", it.workload, list(Share::names(&it.clusters))))
            }
            Self::Holds(key) => of(key, &|it| {
                let held = it.holds().iter().filter(|it| it.why.is_releasable()).map(|it| &it.cluster);
                let clusters: BTreeSet<String> = held.chain(data::releasable(it)).cloned().collect();
                let (shrunk, left): (Vec<_>, Vec<_>) =
                    clusters.iter().partition(|name| it.data().copies.get(*name).is_some_and(|it| it.shrunk));
                let deleted = (!left.is_empty()).then(|| {
                    format!(
                        "is deleted from {}, with any data that it holds, unless something else needs it",
                        list(left)
                    )
                });
                let scaled = (!shrunk.is_empty())
                    .then(|| format!("is scaled down in {}, which deletes the claims of those replicas", list(shrunk)));
                format!("{} {}", it.workload, deleted.into_iter().chain(scaled).collect::<Vec<_>>().join("; it "))
            }),
            Self::Pause(key) => of(key, &|it| {
                let detached = it.records.loss.as_ref().is_some_and(|loss| loss.action == Action::Detach);
                let (workload, clusters) = (&it.workload, list(it.targets()));
                let then = if detached { ", and is then detached" } else { "" };
                format!(
                    "{workload} is dispatched to {clusters} as it renders now, without any override that is gone{then}"
                )
            }),
        }
    }

    /// The next write, or a time to ask again. With neither, it is done.
    pub fn next(&self, world: &World, now: Timestamp) -> Decision {
        let on_binding = |key: &Key, edit: &dyn Fn(&Binding) -> Option<Edit>| {
            world.binding(key).and_then(|binding| Some(Step::on(binding, edit(binding)?)))
        };
        let step = match self {
            Self::Policy(key) => world.rules.policy(key).filter(|it| has_finalizer(&it.finalizers)).map(|it| {
                let stamp = |(binding, stamp)| Step::on(binding, Edit::default().record(&stamp).forget::<Loss>());
                let finalizer = || writes::set_finalizer(Target::Policy(key.clone()), &it.meta, &it.finalizers, false);
                policy::unrecorded(world, it).next().map_or_else(finalizer, stamp)
            }),
            Self::Override(key) => {
                let deleted = world.rules.overriding(key).filter(|it| has_finalizer(&it.finalizers));
                let let_go = |it: &Override| {
                    writes::set_finalizer(Target::Override(key.clone()), &it.meta, &it.finalizers, false)
                };
                deleted
                    .filter(|it| it.meta.deleted.is_some())
                    .map(|it| spare::keep(world, it).unwrap_or_else(|| let_go(it)))
            }
            Self::Move(key) => return world.binding(key).map(|binding| end_move(world, binding, now)).into(),
            Self::Damaged(key) => on_binding(key, &without_damage),
            Self::Pause(key) => on_binding(key, &|binding| binding.is_paused().then(|| pause::lift(world, binding))),
            Self::Prune(key, _) => on_binding(key, &|binding| {
                let held = prune::held(binding).filter(|it| !it.released)?;
                Some(Edit::default().record(&Prune { released: true, ..held.clone() }))
            }),
            Self::Budget(key) => on_binding(key, &|binding| {
                let loss = binding.records.loss.as_deref().filter(|loss| loss.budget == Budget::Exceeded)?;
                Some(Edit::default().record(&Loss { budget: Budget::Released, ..loss.clone() }))
            }),
            Self::Holds(key) => world
                .binding(key)
                .and_then(|it| unheld(it).or_else(|| holding::rules::gate::decide(world, it, now).step)),
        };
        step.into()
    }
}

/// Drops the records that cannot be read. The clusters that only they can explain stay held, until another release.
fn without_damage(binding: &Binding) -> Option<Edit> {
    let (mut readable, key) = (binding.clone(), &binding.meta.key);
    let damaged = Some(std::mem::take(&mut readable.records.unreadable)).filter(|it| !it.is_empty())?;
    let explained = Wishes::of(&readable).applied();
    let others =
        binding.required_for(key).iter().filter(|it| Share::of(explained.required_for(key), &it.name).is_none());
    let holds = binding.holds().clone().with_shares(Why::Inherited, others.cloned());
    let edit = damaged.iter().fold(Edit::default(), |edit, name| edit.annotate(name, None));
    Some(if holds == *binding.holds() { edit } else { edit.update(&holds) })
}

/// Drops the holds that wait for a person, and the data in each cluster that nothing else keeps it in.
fn unheld(binding: &Binding) -> Option<Step> {
    let (holds, mut data) = (binding.holds().retaining(|it| !it.why.is_releasable()), binding.data().clone());
    let after = Wishes { holds: &holds, ..Wishes::of(binding) }.applied();
    data.copies.retain(|name, copy| after.is_wanted_in(name) && !copy.shrunk);
    Wishes { holds: &holds, data: &data, ..Wishes::of(binding) }.step()
}

/// Rolls a move back, or lets a guarded one go ahead, since someone asked for that. Then it opens the gates and drops the
/// dependencies' holds.
fn end_move(world: &World, binding: &Binding, now: Timestamp) -> Decision {
    if let Some(moving) = &binding.records.moving {
        let suspended_in = &migration::unbraked(world, binding);
        let end = || progress::end(Wishes { suspended_in, ..Wishes::of(binding) }).into();
        return match moving.state() {
            MoveState::Preparing | MoveState::Triggered(_) => {
                progress::abort(binding, moving, "released by hand", now).into()
            }
            MoveState::Guarded => end(),
            MoveState::RolledBack(_) if migration::is_pending(binding) => end(),
            MoveState::RollingBack | MoveState::RolledBack(_) => progress::decide(world, binding, moving, None, now),
        };
    }
    let key = &binding.meta.key;
    let pin = world
        .rules
        .pins()
        .filter(|pin| pin.pin_of.as_ref() == Some(key))
        .find_map(|pin| migration::of_pin(world, pin, key));
    let step = pin.or_else(|| holding::rules::gate::decide(world, binding, now).step).or_else(|| {
        world.dependencies(binding).find_map(|dependency| holding::rules::holds::decide(world, dependency).step)
    });
    step.into()
}
