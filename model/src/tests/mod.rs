//! Table tests of what spans several subjects, on small scenes and with no cluster. `fixtures` says how to read and write a case.

pub(crate) mod fixtures;

mod checks;
mod confirm;
mod distribute;
mod explain;
mod forecast;
mod history;
mod installation;
mod manifest;
mod migration;
mod mutation;
mod plan;
mod preview;
mod release;
mod review;
mod rollout;
mod status;
mod teams;
mod uninstall;
mod world;
