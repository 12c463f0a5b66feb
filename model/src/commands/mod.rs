//! What the command line decides. None of it needs a running server.

pub mod cleanup;
pub mod currency;
pub mod delivery;
pub mod doctor;
pub mod explain;
pub mod fleet;
pub mod installation;
pub mod member;
pub mod release;
pub mod selection;
pub mod status;
pub mod uninstall;
