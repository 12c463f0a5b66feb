//! A seeded simulation of the decisions against a model of Karmada, with the promises as invariants.
//!
//! `HISTORIES` and `SEED` in the environment choose a longer or a different run. A failure is shrunk to a short history.

mod api;
#[path = "../../src/tests/cel.rs"]
mod cel;
mod conditions;
mod controller;
mod endings;
mod happenings;
mod history;
mod judge;
mod karmada;
mod members;
mod observe;
mod races;
mod search;

use std::collections::BTreeMap;

use crate::api::Api;
use crate::controller::Sabotage;
use crate::happenings::{Actor, Happening, run};
use crate::history::{Fleet, play};
use crate::search::{histories, shrunk};

/// A third of a history's time would go to the system's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn number(variable: &str, default: u32) -> u32 {
    std::env::var(variable).map_or(default, |text| text.parse().expect("a number"))
}

#[test]
fn the_promises_hold() {
    let mut broken = BTreeMap::<String, Vec<Vec<Happening>>>::new();
    for (history, verdict) in histories(number("SEED", 1), None).take(number("HISTORIES", 1000) as usize) {
        if let Err(why) = verdict {
            broken.entry(why.split(':').next().unwrap().into()).or_default().push(history);
        }
    }
    for (promise, histories) in &broken {
        for history in histories.iter().take(3).map(|it| shrunk(it.clone(), None, promise)) {
            let mut api = Api::new();
            api.prints_writes = true;
            let verdict = Fleet::new(api, None).play(&history);
            println!("{verdict:?}, after {history:?}\n");
        }
    }
    assert!(broken.is_empty(), "{:?}", Vec::from_iter(broken.iter().map(|(promise, all)| (promise, all.len()))));
}

fn is_caught(sabotage: Sabotage, promise: &str) {
    let mut histories = histories(1, Some(sabotage)).take(20_000);
    let found = histories.find(|(_, verdict)| verdict.as_ref().is_err_and(|why| why.starts_with(promise)));
    let history = shrunk(found.expect("the broken rule went unnoticed").0, Some(sabotage), promise);
    assert!(history.len() <= 12, "not shrunk: {history:?}");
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
