pub mod arrival;
pub mod edits;
pub(crate) mod guard;
