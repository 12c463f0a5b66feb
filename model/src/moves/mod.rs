//! A change of clusters with no dip: `make-before-break`, `rebalance` and `failback`.

pub mod admission;
pub(crate) mod afresh;
pub mod application;
pub mod command;
pub mod eligibility;
pub mod hazards;
pub mod moving;
pub mod readiness;
pub(crate) mod rules;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;
