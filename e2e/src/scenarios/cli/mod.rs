//! The `moorline` command, as people and pipelines use it.

pub mod diff;
pub mod files;
pub mod fleet;
pub mod gates;
pub mod incident;
pub mod inspect;
pub mod plan;
pub mod repair;
pub mod teams;

/// The documented exit codes, other than 0.
pub const ERROR: i32 = 1;
pub const USAGE: i32 = 2;
pub const WOULD_REMOVE: i32 = 3;
pub const STILL_PENDING: i32 = 4;
pub const UNWELL: i32 = 5;
