pub(crate) mod batches;
pub mod works;
