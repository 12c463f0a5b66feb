//! Histories that take a search of some 100,000 to come upon, so that the short one would miss them.

use crate::api::Table;
use crate::controller::Loses;
use crate::history::Happening::{self, *};
use crate::history::play;

fn policy(on_delete: &'static str, on_unmatch: &'static str, by_label: bool) -> Happening {
    Policy { name: "p", on_delete, on_unmatch, by_label, divided: false }
}

fn run(turns: u8, lagging: Option<Table>) -> Happening {
    Run { turns, idle: lagging.map_or(0, |table| 1 << table as u16), loses: Loses::Nothing }
}

#[test]
fn a_policy_that_the_cache_has_yet_to_see_is_not_taken_for_deleted() {
    for [first, last] in [["Keep", "Withdraw"], ["Withdraw", "Keep"]] {
        let history = [
            policy(first, "Keep", false),
            Wait(7000),
            run(2, Some(Table::Policies)),
            policy(last, "Keep", false),
            DeletePolicy("p"),
        ];
        assert_eq!(play(&history, None), Ok(()), "{first}, and then {last}");
    }
}

#[test]
fn a_pause_outlasts_a_relabelling_that_the_cache_has_yet_to_see() {
    let history = [
        policy("Keep", "Keep", true),
        CreateOverride,
        ComeToRest,
        DeleteOverride,
        run(3, None),
        Relabel("a", false),
        Wait(7000),
        run(3, Some(Table::Templates)),
    ];
    assert_eq!(play(&history, None), Ok(()));
}

#[test]
fn a_stale_claim_on_a_cached_template_does_not_unseal_a_stamp() {
    let history = [
        policy("Keep", "Keep", false),
        ComeToRest,
        Relabel("a", false),
        policy("Keep", "Keep", true),
        run(1, Some(Table::Templates)),
        policy("Keep", "Withdraw", true),
    ];
    assert_eq!(play(&history, None), Ok(()));
}

#[test]
fn a_policy_that_selects_again_and_is_then_deleted_goes_by_on_delete() {
    let history = [
        policy("Keep", "Withdraw", true),
        ComeToRest,
        Relabel("a", false),
        run(1, None),
        policy("Keep", "Keep", false),
        DeletePolicy("p"),
        Run { turns: 1, idle: 0, loses: Loses::Request },
    ];
    assert_eq!(play(&history, None), Ok(()));
}
