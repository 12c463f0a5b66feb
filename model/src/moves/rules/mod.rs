pub mod companion;
pub mod notes;
pub mod progress;
pub mod recovery;
pub mod start;
