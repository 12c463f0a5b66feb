//! The types of an answer, and the writes that more than one rule makes.

mod confirm;
mod decision;
mod edit;
mod event;
mod report;
mod step;
pub mod writes;

pub use confirm::Confirm;
pub(crate) use decision::Look;
pub use decision::{Decision, Question, Seen};
pub use edit::Edit;
pub use event::{Event, Reason};
pub use report::{Report, State};
pub use step::{Change, Step};
