//! A workload loses its policy, which is deleted or stops selecting it: `on-delete` and `on-unmatch`.

pub mod admission;
pub mod claim;
pub mod gate;
pub mod loss;
pub mod removal;
pub(crate) mod rules;
pub mod standing;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;
