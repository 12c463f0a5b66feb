//! Overrides that come and go, and the pause that keeps a member from seeing a workload without one.

pub mod admission;
pub mod exposure;
pub mod gate;
pub mod namespaces;
pub(crate) mod pause;
pub(crate) mod render;
pub(crate) mod rules;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;
