//! Data leaves a member only when its template is deleted, or on `moorline release`.

pub mod admission;
mod facts;
pub(crate) mod gate;
pub mod parting;
pub(crate) mod rule;

pub use facts::*;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;
