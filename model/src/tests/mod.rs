//! Table tests of what spans several subjects, on small scenes and with no cluster. `fixtures` says how to read and write a case.

pub(crate) mod fixtures;

mod checks;
mod confirm;
mod distribute;
mod history;
mod installation;
mod migration;
mod mutation;
mod objects;
mod preview;
mod release;
mod review;
mod status;
mod teams;
mod uninstall;
mod upgrade;
mod world;
