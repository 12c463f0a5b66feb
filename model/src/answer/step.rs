//! One conditional write, and what to say once it is done.

use serde_json::Value;

use super::confirm::Confirm;
use super::edit::Edit;
use crate::objects::{Binding, Policy, Target, Work};

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Patch(Edit),
    PatchStatus(Edit),
    Create(Value),
    Delete,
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

    pub(crate) fn on_work(work: &Work, edit: Edit) -> Self {
        Self::new(Target::Work(work.key.clone()), &work.version, Change::Patch(edit))
    }

    pub(crate) fn changes_spec(&self) -> bool {
        matches!(&self.change, Change::Patch(edit) if edit.0.get("spec").is_some())
    }

    pub(crate) fn saying(mut self, reason: &'static str, message: impl Into<String>) -> Self {
        self.notes.push(Note { reason, message: message.into(), warning: false });
        self
    }

    pub fn warning(mut self, reason: &'static str, message: impl Into<String>) -> Self {
        self.notes.push(Note { reason, message: message.into(), warning: true });
        self
    }

    pub(crate) fn confirming(mut self, facts: impl IntoIterator<Item = Confirm>) -> Self {
        self.confirm.extend(facts);
        self
    }

    pub(crate) fn while_unchanged(self, policy: Option<&Policy>) -> Self {
        self.confirming(policy.map(|policy| Confirm::Policy(policy.meta.clone())))
    }

    pub(crate) fn exclusively(mut self, exclusive: bool) -> Self {
        self.exclusive = exclusive;
        self
    }

    /// Sends both in one patch where they are for the same object, which saves Karmada a render.
    /// The two must not write the same field.
    pub(super) fn joined(mut self, other: Self) -> Self {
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
