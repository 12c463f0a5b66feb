//! Emptying a cluster that has the drain taint. The moves themselves are like any other.

pub mod command;
mod facts;
pub(crate) mod rule;

pub(crate) use facts::*;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;
