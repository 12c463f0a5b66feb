//! `keep-last-copy`: the only copy that serves goes neither because no cluster fits, nor by an eviction.

pub mod admission;
mod facts;
pub(crate) mod rule;

pub(crate) use facts::*;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;
