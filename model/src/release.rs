//! Letting go by hand: `moorline release` and `cleanup`. None of it needs a running server.

use jiff::{SignedDuration, Timestamp};

use crate::decision::{Decision, Edit, Step, Target, Task};
use crate::lifecycle::standing::{self, History};
use crate::lifecycle::{self, exposure, holds, is_held, overrides, pause, policy};
use crate::objects::{Binding, Key, Share};
use crate::placement::moves;
use crate::records::{Budget, Cause, Holds, Loss};
use crate::settings::Action;
use crate::text::{count, list};
use crate::world::World;

/// One thing that Moorline holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Release {
    Policy(Key),
    Override(Key),
    Damaged(Key),
    Move(Key),
    Pause(Key),
    Budget(Key),
    Holds(Key),
}

impl Release {
    /// What there is to let go of. Of several things on one binding, each takes a release of its own.
    pub fn of(world: &World, task: &Task) -> Option<Self> {
        match task {
            Task::Policy(key) => world
                .rules
                .policy(key)
                .filter(|it| !it.live() && is_held(&it.finalizers))
                .map(|_| Self::Policy(key.clone())),
            Task::Override(key) => {
                let held =
                    world.rules.overriding(key).filter(|it| it.meta.deleted.is_some() && is_held(&it.finalizers));
                held.map(|_| Self::Override(key.clone()))
            }
            Task::Binding(key) => {
                let (records, key) = (&world.binding(key)?.records, key.clone());
                Some(match records {
                    _ if !records.unreadable.is_empty() => Self::Damaged(key),
                    _ if records.moving.is_some() => Self::Move(key),
                    _ if records.loss.as_ref().is_some_and(|loss| loss.budget == Budget::Exceeded) => Self::Budget(key),
                    _ if records.pause.is_some() => Self::Pause(key),
                    _ if records.holds.as_ref().is_some_and(|holds| !holds.lasting.is_empty()) => Self::Holds(key),
                    _ => return None,
                })
            }
        }
    }

    /// Says what will follow.
    pub fn consequence(&self, world: &World) -> String {
        let (Self::Damaged(key) | Self::Move(key) | Self::Pause(key) | Self::Budget(key) | Self::Holds(key)) = self
        else {
            return self.consequence_of_finalizer(world);
        };
        let Some(binding) = world.binding(key) else { return String::new() };
        let (workload, records) = (&binding.workload, &binding.records);
        match self {
            Self::Damaged(_) => {
                format!("{workload} loses the record {}; its spec stays as it is", list(&records.unreadable))
            }
            Self::Move(_) => {
                let from = list(records.moving.iter().flat_map(|moving| Share::names(&moving.from)));
                format!("the move of {workload} is aborted: it goes back to {from}, and is tried again after a backoff")
            }
            Self::Budget(_) => format!("{workload} is withdrawn from {}", list(Share::names(&binding.clusters))),
            Self::Holds(_) => {
                let clusters = list(holds::of(binding).lasting.into_values().flatten());
                format!(
                    "{workload} is deleted from {clusters}, with any data that it holds, unless something else needs it"
                )
            }
            _ => {
                let detached = records.loss.as_ref().is_some_and(|loss| loss.action == Action::Detach);
                format!(
                    "{workload} is dispatched to {} as it renders now, without any override that is gone{}",
                    list(binding.targets()),
                    if detached { ", and is then detached" } else { "" }
                )
            }
        }
    }

    fn consequence_of_finalizer(&self, world: &World) -> String {
        match self {
            Self::Override(key) => {
                let exposed = world.rules.overriding(key).into_iter().flat_map(|it| {
                    let reached = world.candidates(key, &it.selectors).into_iter();
                    reached.filter(move |binding| {
                        !binding.suspended && !binding.targets().is_empty() && exposure::uses(world, binding, it)
                    })
                });
                let exposed: Vec<_> = exposed.map(|binding| &binding.workload).collect();
                let names = if exposed.is_empty() { String::new() } else { format!(": {}", list(&exposed)) };
                format!(
                    "{} goes, and {} will revert in the members{names}",
                    Target::Override(key.clone()),
                    count(exposed.len(), "workload")
                )
            }
            Self::Policy(key) => {
                let workloads = count(world.bindings_naming(key).count(), "workload");
                format!(
                    "{} goes; a running controller still carries out its on-delete for {workloads}",
                    Target::Policy(key.clone())
                )
            }
            _ => String::new(),
        }
    }

    /// The next write, or a time to ask again. With neither, it is done.
    pub fn next(&self, world: &World, now: Timestamp) -> Decision {
        let on_binding = |key: &Key, edit: &dyn Fn(&Binding) -> Option<Edit>| {
            world.binding(key).and_then(|binding| Some(Step::on(binding, edit(binding)?)))
        };
        let step = match self {
            Self::Policy(key) => world.rules.policy(key).filter(|it| is_held(&it.finalizers)).map(|it| {
                let stamp = |(binding, stamp)| Step::on(binding, Edit::default().record(&stamp).forget::<Loss>());
                let finalizer = || lifecycle::hold(Target::Policy(key.clone()), &it.meta, &it.finalizers, false);
                policy::unrecorded(world, it).next().map_or_else(finalizer, stamp)
            }),
            Self::Override(key) => {
                let held = world.rules.overriding(key).filter(|it| is_held(&it.finalizers));
                held.map(|it| lifecycle::hold(Target::Override(key.clone()), &it.meta, &it.finalizers, false))
            }
            Self::Move(key) => return world.binding(key).map(|binding| abort(world, binding, now)).unwrap_or_default(),
            Self::Damaged(key) => on_binding(key, &|binding| {
                let edit =
                    binding.records.unreadable.iter().fold(Edit::default(), |edit, name| edit.annotate(name, None));
                (!edit.is_empty()).then_some(edit)
            }),
            Self::Pause(key) => on_binding(key, &|binding| binding.is_paused().then(|| pause::lift(world, binding))),
            Self::Budget(key) => on_binding(key, &|binding| {
                let loss = binding.records.loss.as_deref().filter(|loss| loss.budget == Budget::Exceeded)?;
                Some(Edit::default().record(&Loss { budget: Budget::Released, ..loss.clone() }))
            }),
            Self::Holds(key) => world
                .binding(key)
                .and_then(|it| holds::change(it, &Holds { lasting: Default::default(), ..holds::of(it) })),
        };
        step.map(Decision::from).unwrap_or_default()
    }
}

/// Rolls a move back, then clears away its pin and its dependencies' holds.
pub(crate) fn abort(world: &World, binding: &Binding, now: Timestamp) -> Decision {
    if let Some(moving) = &binding.records.moving {
        return moves::undo(world, binding, moving, now)
            .unwrap_or_else(|| moves::abort(binding, moving, "released by hand", now).into());
    }
    let key = &binding.meta.key;
    let pin = world
        .rules
        .pins()
        .filter(|pin| pin.pin_of.as_ref() == Some(key))
        .find_map(|pin| overrides::spent_pin(world, pin, key));
    let step = pin.or_else(|| world.dependencies(binding).find_map(|dependency| holds::decide(world, dependency).step));
    step.map(Decision::from).unwrap_or_default()
}

/// Whether `moorline cleanup` offers this workload: it runs somewhere, and no policy has it or is removing it.
pub fn is_orphan(world: &World, binding: &Binding) -> bool {
    binding.meta.deleted.is_none()
        && !(binding.clusters.is_empty() && binding.evictions.is_empty())
        && binding.records.unreadable.is_empty()
        && world.template(&binding.workload).is_some()
        && standing::owner(world, binding).or_else(|| standing::successor(world, binding)).is_none()
        && standing::prospect(world, binding).is_none_or(|fate| fate == Action::Keep)
}

/// Records the user's choice for an orphan, which the usual decisions then carry out. Fails with what protects it.
pub fn clean_up(world: &World, binding: &Binding, action: Action, now: Timestamp) -> Result<Step, &'static str> {
    let (policy, policy_uid) = match standing::history(world, binding) {
        History::Unknown => {
            (binding.claim.as_ref().map(|claim| claim.policy.clone()).unwrap_or_default(), Box::default())
        }
        history => history.loss().map(|loss| (loss.policy.clone(), loss.policy_uid.clone())).unwrap_or_default(),
    };
    let loss = Loss {
        cause: Cause::Cleanup,
        action,
        policy,
        policy_uid,
        template_uid: world.template(&binding.workload).map(|it| it.meta.uid.clone()).unwrap_or_default(),
        handover: SignedDuration::ZERO,
        observed: world.rules.config.observing(),
        spared: false,
        due: Some(now),
        budget: Budget::Released,
        preserving: false,
        removed: None,
    };
    standing::obstacle(world, binding, &loss).map_or_else(|| Ok(Step::on(binding, Edit::default().record(&loss))), Err)
}
