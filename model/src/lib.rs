//! Karmada's objects as small views, Moorline's settings, and every decision as a pure function.
//!
//! Nothing here touches a client or a clock. A decision takes a [`World`] and the time, and returns the next write
//! with its reason. The webhook, the controller and the command line all ask the same functions.
//!
//! Each subject has a folder, with its facts, rules, admission and tests. Facts only read, a rule proposes one write, and
//! `decide` puts the rules in order.

// A new state must be handled in every `match`.
#![warn(clippy::wildcard_enum_match_arm)]

pub mod names;
pub mod text;

pub mod manifest;
pub mod settings;

pub mod objects;

pub mod world;

pub mod answer;
pub mod scheduling;

pub mod data;
pub mod deletion;
pub mod drain;
pub(crate) mod failback;
pub mod holding;
pub(crate) mod last_copy;
pub mod leftovers;
pub mod moves;
pub mod outage;
pub mod overrides;
pub mod prune;
pub mod staging;

pub mod summary;

mod migration;

mod decide;

pub mod preview;

pub mod admission;

pub mod commands;
pub mod crds;
pub mod history;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;

// The tests of `moorline-plan` share the fixtures, which therefore name this crate.
#[cfg(test)]
extern crate self as moorline_model;

pub use answer::Decision;
pub use decide::decide;
pub use objects::{Key, Task};
pub use world::World;
