//! What can be read from the world, with one function for each fact. Nothing here proposes a write.

pub mod application;
pub mod claim;
pub mod data;
pub mod drain;
pub mod eligibility;
pub mod exposure;
pub mod gate;
pub mod hazards;
pub mod last_copy;
pub mod loss;
pub mod moving;
pub mod namespaces;
pub mod pause;
pub mod readiness;
pub mod removal;
pub mod render;
pub mod standing;
pub mod works;
