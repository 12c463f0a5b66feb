mod gate;
mod holds;
mod wishes;
