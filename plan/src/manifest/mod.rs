//! What kubectl, the API server and Karmada's overrides do to a whole object.

pub(crate) mod apply;
pub(crate) mod defaults;
pub mod diff;
mod image;
pub(crate) mod overriders;
