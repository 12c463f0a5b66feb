//! What Karmada's scheduler would answer. The controller, the webhook and `plan` all ask here.

pub(crate) mod division;
pub mod eligibility;
pub mod scheduler;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;
