//! The one way to hold a workload back. Rules say what they want as data: [`Wishes`] for its binding, and the terms of a
//! gate for each of its Works. Only this folder turns that into fields.

pub mod admission;
pub mod gate;
pub(crate) mod rules;
mod wishes;
pub mod works;

pub use wishes::Wishes;
pub(crate) use wishes::for_parent;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;
