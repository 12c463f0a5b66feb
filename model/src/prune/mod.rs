//! A deleted template: `keep`, `undo-window` and the budgets hold its copies, and applying it again takes them over.
//!
//! The garbage collector deletes a binding whose template is gone, and Karmada then deletes the copies. For a guarded
//! binding the webhook refuses that, until the controller has taken the owner reference off. With no owner the binding
//! stays, a foreground deletion ends, and Karmada accepts a new template of that name. To let the copies go, the controller
//! puts the reference back.

pub mod admission;
mod facts;
pub(crate) mod rule;

pub use facts::*;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;
