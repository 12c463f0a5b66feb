//! What an object is waiting for, or has come to rest in.

use jiff::Timestamp;
use serde::Serialize;

use crate::objects::records::Loss;

macro_rules! states {
    ($($(#[$doc:meta])* $state:ident,)+) => {
        /// The word by which `moorline status`, Events and metrics name a situation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        pub enum State {
            $($(#[$doc])* $state),+
        }

        impl State {
            const ALL: &[Self] = &[$(Self::$state),+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$state => stringify!($state)),+
                }
            }
        }
    };
}

states! {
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
    /// Withdrawn, with no Work left, from a member that Moorline cannot read.
    Unconfirmed,
    /// A move that is past `move-timeout`, and is not rolled back. The old replicas serve on.
    Stalled,
    /// A member refuses the copy, or an override keeps Karmada from making it.
    Refused,
    /// The scheduler's last pass failed.
    Unscheduled,
    /// The user has told Karmada not to send it.
    Suspended,
    /// A copy has failed for good in its member, or a roll-out has halted.
    Failed,
    /// A stage has failed, and the members are back at the proven revision.
    RolledBack,
    /// It had ready replicas, and has none in any reachable cluster.
    Down,
    /// A Work without its binding, or a copy without its Work.
    Leftover,
}

impl State {
    /// Those that the controller reports. Only the command line names the others.
    pub fn reported() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|it| !matches!(it, Self::Suspended | Self::Leftover))
    }

    /// Whether a change is still under way, as opposed to having ended in a state worth knowing about.
    pub fn is_pending(self) -> bool {
        use State::*;
        matches!(
            self,
            Held | Paused
                | Waiting
                | Leaving
                | OverBudget
                | Queued
                | Moving
                | Stalled
                | Refused
                | Unscheduled
                | Failed
                | RolledBack
        )
    }

    /// Whether it is pending, and no wait will end that.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Failed | Self::RolledBack)
    }

    pub fn needs_attention(self) -> bool {
        use State::*;
        matches!(self, OverBudget | Frozen | NotMoving | Invalid | NotCopied | Stalled | Failed | RolledBack)
            || self.is_the_templates()
    }

    /// Whether its Event goes on the template, where the workload's owner looks first.
    pub fn is_the_templates(self) -> bool {
        matches!(self, Self::Down | Self::Refused | Self::Unscheduled)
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

    /// For a workload that has lost its policy: says how, and then `what`.
    pub(crate) fn after(loss: &Loss, state: State, what: impl std::fmt::Display) -> Self {
        Self::new(state, format!("{}; {what}", loss.origin()))
    }

    pub fn since(self, since: Timestamp) -> Self {
        Self { since: Some(since), ..self }
    }

    pub fn until(self, until: Timestamp) -> Self {
        Self { until: Some(until), ..self }
    }
}
