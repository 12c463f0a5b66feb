//! What an object is waiting for, or has come to rest in.

use jiff::Timestamp;
use serde::Serialize;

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
