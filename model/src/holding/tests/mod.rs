mod gate;
mod holds;
