//! The two ways to keep a copy as it is: a hold keeps its Work in a cluster, and a gate limits what that Work may become.

pub mod admission;
pub mod gate;
pub(crate) mod rules;
pub mod works;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;
