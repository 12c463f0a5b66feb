pub mod edits;
pub mod guard;
