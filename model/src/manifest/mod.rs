//! Whole objects as JSON, and what kubectl, the API server and Karmada do to them.

pub mod apply;
mod defaults;
pub mod diff;
mod fingerprint;
mod image;
pub mod overriders;
pub mod references;
mod shape;

pub(crate) use fingerprint::{fingerprint, without_karmadas, words};
pub(crate) use shape::images;
pub use shape::{items, text, texts};
