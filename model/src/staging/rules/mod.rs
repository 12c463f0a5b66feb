pub mod batches;
pub mod works;
