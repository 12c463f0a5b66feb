//! The shape of every answer: at most one write, what is being waited for, and when to ask again.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::objects::{Binding, Key, Kind, Match, Meta, Override, Policy, RawMeta, Template, Workload};
use crate::records::Record;
use crate::world::World;
use crate::{lifecycle, names};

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

/// What to do next about `task`. Asking again after the write has been seen gives the step after it.
pub fn decide(world: &World, task: &Task, now: Timestamp) -> Decision {
    let decision = match task {
        Task::Policy(key) => world.rules.policy(key).map(|policy| lifecycle::policy::decide(world, policy, now)),
        Task::Override(key) => world.rules.overriding(key).map(|it| lifecycle::overrides::decide(world, it, now)),
        Task::Binding(key) => {
            let own = world.binding(key).map(|binding| lifecycle::decide(world, binding, now));
            Some(own.unwrap_or_default().then(lifecycle::unshipped(world, key)))
        }
    };
    decision.unwrap_or_default()
}

/// An object that can be written to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Policy(Key),
    Override(Key),
    Binding(Key),
    Work(Key),
    Template(Workload),
}

impl Target {
    pub fn key(&self) -> &Key {
        match self {
            Self::Policy(key) | Self::Override(key) | Self::Binding(key) | Self::Work(key) => key,
            Self::Template(workload) => &workload.key,
        }
    }

    pub fn kind(&self) -> Kind {
        let twin = |api_version: &str, name: &str| {
            Kind::new(api_version, &format!("{}{name}", if self.key().cluster_wide() { "Cluster" } else { "" }))
        };
        match self {
            Self::Policy(_) => twin("policy.karmada.io/v1alpha1", "PropagationPolicy"),
            Self::Override(_) => twin("policy.karmada.io/v1alpha1", "OverridePolicy"),
            Self::Binding(_) => twin("work.karmada.io/v1alpha2", "ResourceBinding"),
            Self::Work(_) => Kind::new("work.karmada.io/v1alpha1", "Work"),
            Self::Template(workload) => workload.kind.clone(),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind().name, self.key())
    }
}

/// A JSON merge patch.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit(pub Value);

impl Default for Edit {
    fn default() -> Self {
        Self(json!({}))
    }
}

impl Edit {
    /// `None` removes the field.
    pub fn set(mut self, path: &[&str], value: impl Serialize) -> Self {
        *path.iter().fold(&mut self.0, |at, name| &mut at[name]) = json!(value);
        self
    }

    pub fn spec(self, field: &str, value: impl Serialize) -> Self {
        self.set(&["spec", field], value)
    }

    /// A list in the spec, which is removed when empty.
    pub fn list<T: Serialize>(self, field: &str, items: &[T]) -> Self {
        self.spec(field, Some(items).filter(|items| !items.is_empty()))
    }

    pub fn annotate(self, key: &str, value: Option<&str>) -> Self {
        self.set(&["metadata", "annotations", key], value)
    }

    pub fn record<R: Record>(self, record: &R) -> Self {
        self.annotate(R::ANNOTATION, Some(&record.encode()))
    }

    pub fn forget<R: Record>(self) -> Self {
        self.annotate(R::ANNOTATION, None)
    }

    /// Writes a record, or removes it once it says nothing.
    pub fn update<R: Record + Default + PartialEq>(self, record: &R) -> Self {
        if *record == R::default() { self.forget::<R>() } else { self.record(record) }
    }

    pub fn suspend(self, suspended: bool) -> Self {
        self.set(&["spec", "suspension", "dispatching"], suspended.then_some(true))
    }

    pub fn preserve(self, preserved: bool) -> Self {
        self.spec("preserveResourcesOnDeletion", preserved.then_some(true))
    }

    /// Removes the claim of the policy with this key.
    pub fn unclaim(self, policy: &Key) -> Self {
        let unlabel = |edit: Self, label: &str| edit.set(&["metadata", "labels", label], Value::Null);
        if policy.cluster_wide() {
            unlabel(self, names::CLUSTER_POLICY_ID).annotate(names::CLUSTER_POLICY_NAME, None)
        } else {
            unlabel(self, names::POLICY_ID).annotate(names::POLICY_NAME, None).annotate(names::POLICY_NAMESPACE, None)
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Patch(Edit),
    PatchStatus(Edit),
    Create(Value),
    Delete,
}

/// A fact from a cache that must be read again from the API server just before a write that is hard to take back.
#[derive(Clone, Debug)]
pub enum Confirm {
    /// This policy has not changed.
    Policy(Meta),
    /// This template has not changed in anything that matters.
    Template(Workload, Box<Template>),
    /// These are all the policies that reach this namespace, and none has changed.
    Policies(String, Vec<Meta>),
    /// These are all the bindings that this override may select, each with its generation.
    Reach(Box<Override>, BTreeMap<Key, i64>),
}

impl Confirm {
    /// Whether `live`, the metadata of what the fact is about as it is now, bears it out.
    pub fn holds(&self, live: &[RawMeta]) -> bool {
        let mut present = live.iter().filter(|it| it.deletion_timestamp.is_none());
        match self {
            Self::Policy(cached) => {
                live.iter().any(|it| it.key() == cached.key && *it.resource_version == *cached.version)
            }
            Self::Template(workload, cached) => live
                .iter()
                .any(|it| it.key() == workload.key && Template::new(&workload.kind, it.clone()).same_as(cached)),
            // One that has gone since, or is going, cannot be a successor.
            Self::Policies(_, cached) => {
                let cached: BTreeMap<_, _> = cached.iter().map(|meta| (&meta.key, &*meta.version)).collect();
                present.all(|it| cached.get(&it.key()) == Some(&&*it.resource_version))
            }
            Self::Reach(overriding, cached) => present.all(|it| {
                // A binding is owned by its template.
                let mut templates = it.owner_references.iter().map(|owner| Workload {
                    kind: Kind::new(&owner.api_version, &owner.kind),
                    key: Key::new(&it.namespace, &owner.name),
                });
                cached.get(&it.key()) == Some(&it.generation)
                    || templates.all(|it| overriding.selects(&it, None) == Match::No)
            }),
        }
    }
}

/// What an Event says.
#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub reason: &'static str,
    pub message: String,
    pub warning: bool,
}

/// One write. It fails if the target is no longer at `version`.
#[derive(Clone, Debug)]
pub struct Step {
    pub target: Target,
    pub version: Box<str>,
    pub change: Change,
    pub confirm: Vec<Confirm>,
    /// It draws on a limit that all workloads share, so no other such step may be decided until it is seen.
    pub exclusive: bool,
    pub notes: Vec<Note>,
}

impl Step {
    pub fn new(target: Target, version: &str, change: Change) -> Self {
        Self { target, version: version.into(), change, confirm: Vec::new(), exclusive: false, notes: Vec::new() }
    }

    pub fn on(binding: &Binding, edit: Edit) -> Self {
        Self::new(Target::Binding(binding.meta.key.clone()), &binding.meta.version, Change::Patch(edit))
    }

    pub fn saying(mut self, reason: &'static str, message: impl Into<String>) -> Self {
        self.notes.push(Note { reason, message: message.into(), warning: false });
        self
    }

    pub fn warning(mut self, reason: &'static str, message: impl Into<String>) -> Self {
        self.notes.push(Note { reason, message: message.into(), warning: true });
        self
    }

    pub fn confirming(mut self, facts: impl IntoIterator<Item = Confirm>) -> Self {
        self.confirm.extend(facts);
        self
    }

    pub fn while_unchanged(self, policy: Option<&Policy>) -> Self {
        self.confirming(policy.map(|policy| Confirm::Policy(policy.meta.clone())))
    }

    pub fn exclusively(mut self, exclusive: bool) -> Self {
        self.exclusive = exclusive;
        self
    }

    /// Sends both in one patch where they are for the same object, which saves Karmada a render.
    /// The two must not write the same field.
    fn joined(mut self, other: Self) -> Self {
        fn join(into: &mut Value, from: Value) {
            match (into, from) {
                (Value::Object(into), Value::Object(from)) => {
                    from.into_iter().for_each(|(name, value)| join(into.entry(name).or_insert(Value::Null), value));
                }
                (into, from) => *into = from,
            }
        }
        if let (true, Change::Patch(edit), Change::Patch(more)) =
            (self.target == other.target, &mut self.change, other.change)
        {
            join(&mut edit.0, more.0);
            self.confirm.extend(other.confirm);
            self.notes.extend(other.notes);
            self.exclusive |= other.exclusive;
        }
        self
    }
}

/// The word by which `moorline status`, Events and metrics name a situation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum State {
    /// A deleted policy or override that Moorline's finalizer keeps.
    Held,
    Paused,
    Waiting,
    /// Withdrawn or detached, with Works left.
    Leaving,
    OverBudget,
    /// Ready to move, and past `max-moves`.
    Queued,
    Moving,
    /// Paused with no policy to lift the pause.
    Frozen,
    Kept,
    /// It has no policy, and Moorline does not know what the last one wanted.
    NoPolicy,
    NotMoving,
    Invalid,
    /// A CRD that cannot be copied.
    NotCopied,
}

impl State {
    pub const ALL: [Self; 13] = {
        use State::*;
        [
            Held, Paused, Waiting, Leaving, OverBudget, Queued, Moving, Frozen, Kept, NoPolicy, NotMoving, Invalid,
            NotCopied,
        ]
    };

    /// Whether a change is still under way, as opposed to having ended in a state worth knowing about.
    pub fn is_pending(self) -> bool {
        self <= Self::Moving
    }

    pub fn needs_attention(self) -> bool {
        matches!(self, Self::OverBudget | Self::Frozen | Self::NotMoving | Self::Invalid | Self::NotCopied)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Held => "Held",
            Self::Paused => "Paused",
            Self::Waiting => "Waiting",
            Self::Leaving => "Leaving",
            Self::OverBudget => "OverBudget",
            Self::Queued => "Queued",
            Self::Moving => "Moving",
            Self::Frozen => "Frozen",
            Self::Kept => "Kept",
            Self::NoPolicy => "NoPolicy",
            Self::NotMoving => "NotMoving",
            Self::Invalid => "Invalid",
            Self::NotCopied => "NotCopied",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub state: State,
    pub reason: String,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Report {
    pub fn new(state: State, reason: impl Into<String>) -> Self {
        Self { state, reason: reason.into(), since: None, until: None }
    }

    pub fn since(self, since: Timestamp) -> Self {
        Self { since: Some(since), ..self }
    }

    pub fn until(self, until: Timestamp) -> Self {
        Self { until: Some(until), ..self }
    }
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
