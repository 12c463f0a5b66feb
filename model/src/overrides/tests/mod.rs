mod deleted;
mod exposure;
mod pause;
mod spare;
