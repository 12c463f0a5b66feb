//! Karmada's objects as small views, Moorline's settings, and every decision as a pure function.
//!
//! Nothing here touches a client or a clock. A decision takes a [`World`] and the time, and returns the next write
//! with its reason. The webhook, the controller and the command line all ask the same functions.
//!
//! The modules are layers, listed here from the bottom. Each imports only from those before it.

// A new state must be handled in every `match`.
#![warn(clippy::wildcard_enum_match_arm)]

pub mod names;
pub mod text;

pub mod manifest;
pub mod settings;

pub mod objects;

pub mod world;

pub mod answer;

pub mod facts;

mod rules;

mod migration;

mod decide;

pub mod preview;

pub mod admission;

pub mod plan;

pub mod commands;
pub mod crds;
pub mod history;

#[cfg(test)]
mod tests;

pub use answer::Decision;
pub use decide::decide;
pub use objects::{Key, Task};
pub use world::World;
