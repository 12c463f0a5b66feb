pub mod asked;
pub mod companion;
pub mod notes;
pub mod progress;
pub mod rebalance;
pub mod recovery;
