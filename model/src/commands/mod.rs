//! What the command line decides. None of it needs a running server.

pub mod cleanup;
pub mod delivery;
pub mod installation;
pub mod release;
pub mod status;
pub mod uninstall;
