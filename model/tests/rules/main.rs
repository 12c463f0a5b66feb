//! Tables and seeded properties for the parts of the model that read people's input or stored state.

mod crds;
mod overdue;
mod pauses;
mod records;
mod selectors;
mod settings;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
