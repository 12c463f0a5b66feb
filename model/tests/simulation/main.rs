//! A seeded simulation of the decisions against a model of Karmada, with the promises as invariants.
//!
//! `HISTORIES` and `SEED` in the environment choose a longer or a different run. A failure is shrunk to a short history.

mod api;
mod controller;
mod endings;
mod happenings;
mod history;
mod judge;
mod karmada;
mod members;
mod races;

use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

use crate::controller::Sabotage;
use crate::happenings::{Actor, Happening, histories, run};
use crate::history::{play, play_on};

fn number(variable: &str, default: u32) -> u32 {
    std::env::var(variable).map_or(default, |text| text.parse().expect("a number"))
}

/// A broken promise that starts with `promise`, and the shortest history found for it.
fn search(cases: u32, seed: u32, sabotage: Option<Sabotage>, promise: &str) -> Option<(String, Vec<Happening>)> {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(seed.into()),
        failure_persistence: None,
        max_shrink_iters: 400,
        ..Config::default()
    };
    let judged = |history: Vec<Happening>| match play(&history, sabotage) {
        Err(why) if why.starts_with(promise) => Err(TestCaseError::fail(why)),
        _ => Ok(()),
    };
    match TestRunner::new(config).run(&histories(), judged) {
        Ok(()) => None,
        Err(TestError::Fail(why, history)) => Some((why.to_string(), history)),
        Err(TestError::Abort(why)) => panic!("{why}"),
    }
}

#[test]
fn the_promises_hold() {
    if let Some((why, history)) = search(number("HISTORIES", 150), number("SEED", 1), None, "") {
        let mut api = api::Api::new();
        api.prints_writes = true;
        _ = play_on(api, &history, None);
        panic!("promise {why}, after\n{}", history.iter().map(|it| format!("  {it:?}\n")).collect::<String>());
    }
}

fn is_caught(sabotage: Sabotage, promise: &str) {
    let (_, history) = search(3000, 1, Some(sabotage), promise).expect("the broken rule went unnoticed");
    assert!(history.len() <= 12 + happenings::stalled_move().len(), "not shrunk: {history:?}");
}

#[test]
fn an_override_that_goes_unpaused_is_caught() {
    is_caught(Sabotage::SkipPause, "1, no reversion");
}

#[test]
fn a_kept_workload_that_is_not_confined_is_caught() {
    is_caught(Sabotage::ForgetToConfine, "4, no resurrection");
}

#[test]
fn a_move_without_a_hold_is_caught() {
    use Happening::*;
    // With the others in it, some other promise would break first.
    let policy = Policy { name: "p", on_delete: "Keep", on_unmatch: "Keep", by_label: true, divided: false };
    let moved = [policy, ComeToRest, Stall("m2"), Place("p", &["m2"]), run(6, &[])];
    let history = [&["a", "s", "v"].map(|it| Relabel(it, false))[..], &moved].concat();
    assert_eq!(play(&history, None), Ok(()));
    assert_eq!(play(&history, Some(Sabotage::IgnoreHolds)), Err("5, no dip: b".into()));
}

#[test]
fn a_pause_that_holds_no_old_cluster_is_caught() {
    is_caught(Sabotage::IgnoreHolds, "6, a pause causes no outage");
}

#[test]
fn a_floor_that_is_not_kept_is_caught() {
    is_caught(Sabotage::IgnoreGates, "5, no dip");
}

#[test]
fn an_edit_that_reaches_a_kept_workload_is_caught() {
    is_caught(Sabotage::IgnoreGates, "4, kept means unchanged");
}

#[test]
fn a_copy_that_loses_its_override_on_its_way_out_is_caught() {
    use Happening::*;
    let policy = Policy { name: "w", on_delete: "Keep", on_unmatch: "Keep", by_label: false, divided: false };
    let moved = [Stall("m2"), LabelCluster("m0", false), LabelCluster("m2", true), run(6, &[])];
    let history = [&[CreateLabelledOverride, policy, ComeToRest][..], &moved].concat();
    assert_eq!(play(&history, None), Ok(()));
    assert_eq!(play(&history, Some(Sabotage::IgnoreGates)), Err("1, no reversion: a".into()));
}

#[test]
fn data_that_is_not_held_is_caught() {
    is_caught(Sabotage::IgnoreHolds, "3, data stays");
}

#[test]
fn an_only_copy_that_is_not_held_is_caught() {
    is_caught(Sabotage::IgnoreHolds, "5, the only copy stays");
}

#[test]
fn a_withdrawal_on_a_stale_cache_is_caught() {
    let policy =
        |name| Happening::Policy { name, on_delete: "Withdraw", on_unmatch: "Keep", by_label: false, divided: false };
    // The watch on policies and Karmada's detector both lag as the successor appears.
    let history = [
        policy("p"),
        Happening::ComeToRest,
        Happening::DeletePolicy("p"),
        run(7, &[]),
        Happening::Wait(16_000),
        policy("q"),
        run(7, &[Actor::Watch(api::Table::Policies), Actor::Detector]),
    ];
    assert_eq!(play(&history, None), Ok(()));
    assert_eq!(play(&history, Some(Sabotage::TrustCache)), Err("3, nothing unasked: a".into()));
}

#[test]
fn a_prune_that_is_not_held_is_caught() {
    use Happening::*;
    let policy = Policy { name: "q", on_delete: "Keep", on_unmatch: "Keep", by_label: false, divided: false };
    let history = [policy, Prune(vec![DeleteTemplate("a"), run(4, &[])])];
    assert_eq!(play(&history, None), Ok(()));
    assert_eq!(play(&history, Some(Sabotage::IgnoreGates)), Err("3, a held copy stays: a".into()));
}
