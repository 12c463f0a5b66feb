//! A change of clusters with no dip, whoever starts it: `make-before-break` and `rebalance`.

pub mod admission;
pub(crate) mod afresh;
pub mod application;
pub(crate) mod case;
pub mod command;
pub(crate) mod dead_end;
pub mod gate;
pub mod hazards;
pub mod readiness;
pub(crate) mod rules;
pub(crate) mod start;
pub(crate) mod timing;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;
