//! Whole objects as JSON, and what kubectl, the API server and Karmada do to them.

pub mod apply;
mod defaults;
pub mod diff;
mod image;
pub mod overriders;
pub mod references;
mod shape;

pub use shape::{items, text, texts};
