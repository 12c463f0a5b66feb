//! Clusters that are down, and workloads that have no ready replica left.

pub mod command;
mod facts;
pub(crate) mod rule;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;

pub use facts::{Outage, down, outages};
pub(crate) use facts::{may_be_down, runs_something};
