//! One conditional write, and what to say once it is done.

use serde_json::Value;

use super::confirm::Confirm;
use super::edit::Edit;
use super::event::{Event, Reason};
use crate::objects::records::Notes;
use crate::objects::{Binding, Policy, Target, Work};

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Patch(Edit),
    PatchStatus(Edit),
    Create(Value),
    Delete,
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
    /// It begins to hold a workload back, which `Observe` mode never does.
    pub begins: bool,
    pub events: Vec<Event>,
}

impl Step {
    pub(crate) fn new(target: Target, version: &str, change: Change) -> Self {
        let (confirm, events) = Default::default();
        Self { target, version: version.into(), change, confirm, exclusive: false, begins: false, events }
    }

    pub(crate) fn on(binding: &Binding, edit: Edit) -> Self {
        Self::new(Target::Binding(binding.meta.key.clone()), &binding.meta.version, Change::Patch(edit))
    }

    /// The write that changes the binding's notes, unless they are so already.
    pub(crate) fn noting(binding: &Binding, change: impl FnOnce(&mut Notes)) -> Option<Self> {
        Some(Edit::default().noting(binding, change)).filter(|it| !it.is_empty()).map(|it| Self::on(binding, it))
    }

    /// Adds to its patch.
    pub(crate) fn editing(mut self, more: impl FnOnce(Edit) -> Edit) -> Self {
        if let Change::Patch(edit) = &mut self.change {
            *edit = more(std::mem::take(edit));
        }
        self
    }

    pub(crate) fn on_work(work: &Work, edit: Edit) -> Self {
        Self::new(Target::Work(work.key.clone()), &work.version, Change::Patch(edit))
    }

    pub(crate) fn is_empty(&self) -> bool {
        matches!(&self.change, Change::Patch(edit) if edit.is_empty())
    }

    pub(crate) fn changes_spec(&self) -> bool {
        matches!(&self.change, Change::Patch(edit) if edit.0.get("spec").is_some())
    }

    pub(crate) fn saying(mut self, reason: Reason, message: impl Into<String>) -> Self {
        self.events.push(Event { reason, message: message.into(), warning: false });
        self
    }

    pub(crate) fn warning(mut self, reason: Reason, message: impl Into<String>) -> Self {
        self.events.push(Event { reason, message: message.into(), warning: true });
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

    /// Sends both in one patch, which saves Karmada a render. The other waits if it is for another object, or writes a
    /// field that this one does.
    pub(super) fn joined(mut self, other: Self) -> Self {
        fn join(into: &mut Value, from: Value) -> bool {
            let (Value::Object(into), Value::Object(from)) = (into, from) else { return false };
            from.into_iter().all(|(name, value)| match into.get_mut(&name) {
                Some(known) => join(known, value),
                None => into.insert(name, value).is_none(),
            })
        }
        if let (Change::Patch(edit), Change::Patch(more)) = (&mut self.change, other.change)
            && let mut both = edit.0.clone()
            && self.target == other.target
            && join(&mut both, more.0)
        {
            edit.0 = both;
            self.confirm.extend(other.confirm);
            self.events.extend(other.events);
            self.exclusive |= other.exclusive;
        }
        self
    }
}
