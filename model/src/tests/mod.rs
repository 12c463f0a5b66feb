//! Table tests of the rules, on small scenes and with no cluster. `fixtures` says how to read and write a case.
//!
//! The tables are left unformatted, so that each case stays on one line.

mod fixtures;

#[rustfmt::skip]
mod application;
#[rustfmt::skip]
mod checks;
#[rustfmt::skip]
mod confine;
#[rustfmt::skip]
mod confirm;
#[rustfmt::skip]
mod copies;
#[rustfmt::skip]
mod data;
#[rustfmt::skip]
mod distribute;
#[rustfmt::skip]
mod drain;
#[rustfmt::skip]
mod edits;
#[rustfmt::skip]
mod eligibility;
#[rustfmt::skip]
mod explain;
#[rustfmt::skip]
mod exposure;
#[rustfmt::skip]
mod forecast;
#[rustfmt::skip]
mod gate;
#[rustfmt::skip]
mod guarded;
#[rustfmt::skip]
mod history;
#[rustfmt::skip]
mod holds;
#[rustfmt::skip]
mod installation;
mod last_copy;
#[rustfmt::skip]
mod last_will;
#[rustfmt::skip]
mod loss;
#[rustfmt::skip]
mod manifest;
#[rustfmt::skip]
mod migration;
#[rustfmt::skip]
mod move_start;
#[rustfmt::skip]
mod moves;
#[rustfmt::skip]
mod mutation;
#[rustfmt::skip]
mod overrides;
#[rustfmt::skip]
mod pause;
#[rustfmt::skip]
mod plan;
#[rustfmt::skip]
mod policy;
#[rustfmt::skip]
mod preview;
#[rustfmt::skip]
mod readiness;
#[rustfmt::skip]
mod recovery;
#[rustfmt::skip]
mod release;
#[rustfmt::skip]
mod removal;
#[rustfmt::skip]
mod review;
#[rustfmt::skip]
mod spare;
#[rustfmt::skip]
mod stale;
#[rustfmt::skip]
mod stamp;
#[rustfmt::skip]
mod standing;
#[rustfmt::skip]
mod status;
#[rustfmt::skip]
mod stuck_works;
#[rustfmt::skip]
mod unclaim;
#[rustfmt::skip]
mod uninstall;
#[rustfmt::skip]
mod world;
