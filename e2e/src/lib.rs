//! Moorline's test bed and everything that runs on it: the demo and the black-box scenarios.
//!
//! Nothing here links against the product. It is driven as a user drives it, through its programs and Karmada's API.

pub mod bed;
pub mod chart;
pub mod demo;
pub mod harness;
pub mod scenarios;
pub mod tools;
pub mod wait;
pub mod workspace;
