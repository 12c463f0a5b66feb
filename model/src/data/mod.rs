//! Data leaves a member only when its template is deleted, or on `moorline release`.

pub mod admission;
pub mod deletes;
mod facts;
pub mod gate;
pub(crate) mod rule;

pub use facts::*;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;
