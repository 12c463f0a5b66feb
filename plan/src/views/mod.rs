//! What the commands that only read make of the fleet.

pub mod currency;
pub mod doctor;
pub mod explain;
pub mod fleet;
pub mod member;
pub mod selection;
