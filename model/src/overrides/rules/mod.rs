pub mod deleted;
pub mod pause;
pub mod spare;
