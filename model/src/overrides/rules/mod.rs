pub(crate) mod deleted;
pub(crate) mod pause;
pub(crate) mod spare;
