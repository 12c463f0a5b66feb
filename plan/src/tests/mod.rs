//! Table tests, on the model's fixtures.

#[expect(dead_code, unused_imports, reason = "the model's own tests use the rest")]
#[path = "../../../model/src/tests/fixtures/mod.rs"]
mod fixtures;

mod currency;
mod defaults;
mod doctor;
mod explain;
mod files;
mod fleet;
mod forecast;
mod lose;
mod manifest;
mod notices;
mod plan;
mod request;
mod rollout;
mod teams;
