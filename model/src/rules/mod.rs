//! Each rule answers one question about one object. No rule calls another: `decide` puts their answers in order.

pub mod adopt;
pub mod companion;
pub mod confine;
pub mod copies;
pub mod data;
pub mod gate;
pub mod guard;
pub mod holds;
pub mod last_copy;
pub mod last_will;
pub mod loss;
pub mod move_start;
pub mod moves;
pub mod overrides;
pub mod pause;
pub mod policy;
pub mod recovery;
pub mod removal;
pub mod spare;
pub mod stamp;
pub mod stuck_works;
pub mod unclaim;
