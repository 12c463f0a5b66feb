//! Clusters that are down, and workloads that have no ready replica left.

mod facts;
pub(crate) mod rule;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;

pub(crate) use facts::down;
pub(crate) use facts::may_be_down;
pub use facts::runs_something;
pub use facts::{Outage, outages};
