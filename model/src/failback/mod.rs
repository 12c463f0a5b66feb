//! `failback`: the return to an earlier group of `clusterAffinities`, which the scheduler never makes by itself.

mod facts;
pub(crate) mod rule;

pub(crate) use facts::*;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;
