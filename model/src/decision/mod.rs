//! The shape of every answer: at most one write, what is being waited for, and when to ask again.

mod confirm;
mod edit;
mod report;
mod step;
mod target;

use jiff::Timestamp;

pub use confirm::Confirm;
pub use edit::Edit;
pub use report::{Report, State};
pub use step::{Change, Note, Step};
pub use target::Target;

use crate::lifecycle;
use crate::objects::{Binding, Key};
use crate::world::World;

/// An object that has a decision of its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Task {
    Policy(Key),
    Override(Key),
    Binding(Key),
}

impl Task {
    pub fn target(&self) -> Target {
        match self {
            Self::Policy(key) => Target::Policy(key.clone()),
            Self::Override(key) => Target::Override(key.clone()),
            Self::Binding(key) => Target::Binding(key.clone()),
        }
    }
}

/// The bindings whose Works can change what is reported, in a world that has none yet.
pub fn needing_works(world: &World, now: Timestamp) -> impl Iterator<Item = &Binding> {
    let busy = world.bindings().filter(move |binding| {
        let (task, records) = (Task::Binding(binding.meta.key.clone()), &binding.records);
        records.loss.is_some()
            || records.holds.is_some()
            || world.is_unsettled(&task)
            || !decide(world, &task, now).reports.is_empty()
    });
    busy.flat_map(|binding| world.dependencies(binding).chain(world.parents(binding)).chain([binding]))
}

/// What to do next about `task`. Asking again after the write has been seen gives the step after it.
pub fn decide(world: &World, task: &Task, now: Timestamp) -> Decision {
    let decision = match task {
        Task::Policy(key) => world.rules.policy(key).map(|policy| lifecycle::policy::decide(world, policy, now)),
        Task::Override(key) => world.rules.overriding(key).map(|it| lifecycle::overrides::decide(world, it, now)),
        Task::Binding(key) => {
            let own = world.binding(key).map(|binding| lifecycle::decide(world, binding, now));
            Some(
                own.unwrap_or_default()
                    .then(lifecycle::unshipped(world, key))
                    .then(lifecycle::overdue::decide(world, key, now)),
            )
        }
    };
    decision.unwrap_or_default()
}

#[derive(Clone, Debug, Default)]
pub struct Decision {
    pub step: Option<Step>,
    pub reports: Vec<Report>,
    /// When time alone changes the answer.
    pub wake: Option<Timestamp>,
    /// Others whose answer has changed for a reason that no event tells them.
    pub rouse: Vec<Task>,
}

impl From<Step> for Decision {
    fn from(step: Step) -> Self {
        Self { step: Some(step), ..Self::default() }
    }
}

impl From<Report> for Decision {
    fn from(report: Report) -> Self {
        Self { wake: report.until, reports: vec![report], ..Self::default() }
    }
}

impl Decision {
    pub fn at(wake: Timestamp) -> Self {
        Self { wake: Some(wake), ..Self::default() }
    }

    /// Both answers. Of two steps, this one's goes first.
    pub fn then(mut self, other: impl Into<Self>) -> Self {
        let other = other.into();
        self.step = self.step.or(other.step);
        self.reports.extend(other.reports);
        self.rouse.extend(other.rouse);
        self.wake = self.wake.into_iter().chain(other.wake).min();
        self
    }

    /// As [`Self::then`], for steps that touch different fields and so can share a patch.
    pub fn with(mut self, mut other: Self) -> Self {
        self.step = match (self.step, other.step.take()) {
            (Some(first), Some(second)) => Some(first.joined(second)),
            (first, second) => first.or(second),
        };
        self.then(other)
    }
}
