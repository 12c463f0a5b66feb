//! What the webhook answers. Each subject's own part of that is in its folder.

pub mod bindings;
pub(crate) mod cel;
pub mod hung;
pub mod policies;
pub mod review;
pub mod tally;
pub mod verdict;
