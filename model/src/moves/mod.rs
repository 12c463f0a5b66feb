//! A change of clusters with no dip, whoever starts it: `make-before-break` and `rebalance`.

pub mod admission;
pub mod afresh;
pub mod application;
pub mod case;
pub mod command;
pub mod gate;
pub mod hazards;
pub mod readiness;
pub mod rules;
pub mod start;
pub mod timing;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;
