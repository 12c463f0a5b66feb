pub mod arrival;
pub mod edits;
pub mod guard;
