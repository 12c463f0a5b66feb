//! Table tests of what spans several subjects, on small scenes and with no cluster. `fixtures` says how to read and write a case.

pub(crate) mod fixtures;

mod cel;
mod checks;
mod conditions;
mod confirm;
mod delivery;
mod history;
mod installation;
mod migration;
mod mutation;
mod objects;
mod preview;
mod records;
mod release;
mod review;
mod selectors;
mod status;
mod teams;
mod uninstall;
mod upgrade;
mod world;

use proptest::test_runner::{Config, RngSeed};

pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
