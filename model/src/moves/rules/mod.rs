pub(crate) mod asked;
pub(crate) mod companion;
pub(crate) mod notes;
pub(crate) mod progress;
pub(crate) mod rebalance;
pub(crate) mod recovery;
