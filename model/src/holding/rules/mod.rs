pub mod gate;
pub(crate) mod holds;
