//! What a write says in a Kubernetes Event.

use super::report::State;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub reason: Reason,
    pub message: String,
    pub warning: bool,
}

macro_rules! reasons {
    ($($reason:ident)+) => {
        /// Users filter Events and metrics by these names.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Reason {
            /// An object has come to be in this state.
            State(State),
            $($reason),+
        }

        impl Reason {
            pub fn name(self) -> &'static str {
                match self {
                    Self::State(state) => state.name(),
                    $(Self::$reason => stringify!($reason)),+
                }
            }
        }
    };
}

reasons! {
    Claimed PolicyLost Withdrawn Detached Kept DataKept Retrying Pruned Released Unblocked Restored Paused Resumed
    MoveStarted Moved MoveDeclined MoveRolledBack NotHeld NotMoved FailingBack Rescheduling
    RolledOut RolloutUndone RolloutHalted Approved Aborted Retried Promoted
    Distributing Imported WebhookHung WriteFailed
}
