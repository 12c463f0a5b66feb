//! What runs on in a member with nothing to answer for it: a Work whose binding is gone, and a copy whose Work is.

pub mod command;
mod facts;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;

pub use facts::{Leftover, all, unmanaged};
pub(crate) use facts::{stray_works, workload_of};
