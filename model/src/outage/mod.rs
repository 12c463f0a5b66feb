//! Clusters that are down, and workloads that have no ready replica left.

mod facts;
pub mod rule;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;

pub use facts::{Outage, down, outages};
pub use facts::{may_be_down, runs_something};
