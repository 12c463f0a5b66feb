//! Reads whole objects as JSON.

mod fingerprint;
pub mod references;
mod shape;

pub use fingerprint::{fingerprint, without_karmadas, words};
pub(crate) use shape::images;
pub use shape::{child, items, pod_spec, text, texts};
