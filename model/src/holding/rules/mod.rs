pub mod gate;
pub mod holds;
