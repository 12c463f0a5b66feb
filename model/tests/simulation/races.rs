//! Histories that take a search of some 100,000 to come upon, so that the short one would miss them.

use crate::api::Table;
use crate::controller::Loses;
use crate::happenings::Happening::{self, *};
use crate::happenings::{self, Actor};
use crate::history::play;

fn policy(on_delete: &'static str, on_unmatch: &'static str, by_label: bool) -> Happening {
    Policy { name: "p", on_delete, on_unmatch, by_label, divided: false }
}

fn run(turns: u8, lagging: Option<Table>) -> Happening {
    happenings::run(turns, lagging.map(Actor::Watch).as_slice())
}

fn due_to_rebalance() -> [Happening; 5] {
    [
        Policy { name: "p", on_delete: "Withdraw", on_unmatch: "Keep", by_label: false, divided: true },
        ComeToRest,
        LabelCluster("m2", true),
        run(1, None),
        Wait(3000),
    ]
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

#[test]
fn an_eviction_sends_no_dependency_ahead_of_a_paused_first_dispatch() {
    let history = [
        policy("Keep", "Keep", false),
        run(1, None),
        Relabel("a", false),
        happenings::run(1, &[Actor::Distributor]),
        LabelCluster("m0", false),
        Fail("m1", true),
        policy("Keep", "Keep", true),
        run(3, None),
    ];
    assert_eq!(play(&history, None), Ok(()));
}

#[test]
fn an_edit_after_a_lost_label_does_not_bar_the_rollback() {
    let rest = [ReleaseMove("a"), LabelCluster("m0", false), Tolerate("p", true), run(2, None)];
    assert_eq!(play(&[happenings::stalled_move(), rest.into()].concat(), None), Ok(()));
}

#[test]
fn a_workload_that_is_held_with_nowhere_to_go_is_detached_overridden() {
    let history = [
        policy("Detach", "Keep", false),
        ComeToRest,
        CreateOverride,
        Place("p", &["gone"]),
        DeleteOverride,
        run(2, None),
        DeletePolicy("p"),
        Wait(700_000),
        happenings::run(1, &[Actor::Watch(Table::Policies), Actor::Scheduler]),
    ];
    assert_eq!(play(&history, None), Ok(()));
}

#[test]
fn a_service_that_never_shipped_holds_up_no_move() {
    let policy = Policy { name: "q", on_delete: "Keep", on_unmatch: "Keep", by_label: true, divided: true };
    assert_eq!(play(&[policy, run(2, None), Fail("m0", true), Relabel("s", false), run(1, None)], None), Ok(()));
}

#[test]
fn a_move_ends_once_the_service_that_it_waited_for_is_withdrawn() {
    let divided =
        |name, on_delete, by_label| Policy { name, on_delete, on_unmatch: "Withdraw", by_label, divided: true };
    let history = [
        divided("q", "Detach", false),
        ComeToRest,
        Place("q", &["m2"]),
        run(3, None),
        divided("p", "Withdraw", true),
        DeletePolicy("q"),
        Run { turns: 5, idle: 0, loses: Loses::Reply },
        Relabel("s", false),
    ];
    assert_eq!(play(&history, None), Ok(()));
}

#[test]
fn a_drain_goes_on_after_an_override_that_came_and_went() {
    let history = [run(9, None), Drain("m2", true), LabelCluster("m1", false), CreateLabelledOverride, DeleteOverride];
    assert_eq!(play(&[&due_to_rebalance()[..], &history].concat(), None), Ok(()));
}

#[test]
fn a_last_copy_keeps_its_override_between_two_policies() {
    let divided = |name, by_label| Policy { name, on_delete: "Keep", on_unmatch: "Keep", by_label, divided: true };
    let history = [
        Policy { name: "p", on_delete: "Withdraw", on_unmatch: "Keep", by_label: false, divided: true },
        ComeToRest,
        divided("w", true),
        Place("w", &["m1", "m2"]),
        CreateOverride,
        divided("q", true),
        DeletePolicy("p"),
        Place("q", &["gone"]),
        DeleteOverride,
        ComeToRest,
        DeletePolicy("q"),
    ];
    assert_eq!(play(&history, None), Ok(()));
}

#[test]
fn a_scaling_while_a_rebalance_sets_its_floors_causes_no_dip() {
    let history = [run(2, None), Scale("a", 7), Uninstall];
    assert_eq!(play(&[&due_to_rebalance()[..], &history].concat(), None), Ok(()));
}

#[test]
fn an_uninstall_keeps_data_that_a_pause_holds() {
    let divided = |name| Policy { name, on_delete: "Detach", on_unmatch: "Keep", by_label: false, divided: true };
    let lagging = Run { turns: 4, idle: 41088, loses: Loses::Request };
    let history =
        [divided("q"), ComeToRest, Place("q", &["m1", "m2"]), lagging, divided("w"), DeletePolicy("q"), Uninstall];
    assert_eq!(play(&history, None), Ok(()));
}

#[test]
fn an_evicted_service_keeps_its_override_when_it_is_held() {
    let history = [
        CreateLabelledOverride,
        run(7, None),
        LabelCluster("m1", false),
        Fail("m1", true),
        Run { turns: 1, idle: 64, loses: Loses::Nothing },
    ];
    assert_eq!(play(&[&due_to_rebalance()[..], &history].concat(), None), Ok(()));
}

#[test]
fn data_is_held_where_its_first_dispatch_meets_an_eviction() {
    let lagging = |turns, idle| Run { turns, idle, loses: Loses::Nothing };
    let history = [
        Policy { name: "p", on_delete: "Withdraw", on_unmatch: "Detach", by_label: false, divided: false },
        lagging(4, 32832),
        CreateOverride,
        Wait(16000),
        Prefer("p", ["m1", "m2"]),
        run(2, None),
        Fail("m1", true),
        DeletePolicy("p"),
        lagging(2, 36875),
    ];
    assert_eq!(play(&history, None), Ok(()));
}

#[test]
fn a_move_that_loses_its_policy_before_the_scheduler_has_seen_a_scaling_goes_back() {
    let history = [
        Policy { name: "p", on_delete: "Keep", on_unmatch: "Keep", by_label: false, divided: true },
        ComeToRest,
        Stall("m2"),
        Place("p", &["m0", "m2"]),
        run(2, None),
        Scale("a", 12),
        happenings::run(6, &[Actor::Scheduler]),
        DeletePolicy("p"),
    ];
    assert_eq!(play(&history, None), Ok(()));
}

#[test]
fn a_move_does_not_wait_for_a_cluster_that_loses_its_label_during_a_pause() {
    let policy = || Policy { name: "q", on_delete: "Keep", on_unmatch: "Keep", by_label: false, divided: true };
    for has_another in [false, true] {
        let history = [
            policy(),
            ComeToRest,
            DeletePolicy("q"),
            ComeToRest,
            CreateLabelledOverride,
            DeleteOverride,
            LabelCluster("m1", false),
            policy(),
            run(7, None),
            LabelCluster("m0", false),
            LabelCluster("m2", has_another),
        ];
        assert_eq!(play(&history, None), Ok(()), "{has_another}");
    }
}

#[test]
fn a_copy_that_stays_suspended_for_its_override_is_detached_with_it() {
    let history = [
        policy("Detach", "Keep", false),
        CreateOverride,
        ComeToRest,
        DeleteOverride,
        run(3, None),
        Place("p", &["m2"]),
        ComeToRest,
        DeletePolicy("p"),
    ];
    assert_eq!(play(&history, None), Ok(()));
}

#[test]
fn a_drain_right_after_a_pause_holds_on_to_no_manifest_of_that_pause() {
    let history = [
        policy("Keep", "Keep", false),
        CreateOverride,
        ComeToRest,
        DeleteOverride,
        run(6, None),
        Drain("m0", true),
        Wait(16_000),
        happenings::run(7, &[Actor::Renderer]),
    ];
    assert_eq!(play(&history, None), Ok(()));
}

#[test]
fn an_uninstall_keeps_a_copy_that_a_pause_holds_while_no_other_is_sure_to_serve() {
    let paused = [
        Policy { name: "w", on_delete: "Keep", on_unmatch: "Keep", by_label: false, divided: false },
        ComeToRest,
        DeletePolicy("w"),
        ComeToRest,
        LabelCluster("m0", false),
        policy("Keep", "Keep", false),
        run(7, None),
    ];
    for then in [vec![Drain("m0", true), Place("p", &["m0"])], vec![Fail("m1", true)]] {
        assert_eq!(play(&[&paused[..], &then, &[Uninstall]].concat(), None), Ok(()), "{then:?}");
    }
}

#[test]
fn a_last_copy_outlasts_an_eviction_that_the_controller_does_not_see() {
    let placed = [
        Policy { name: "q", on_delete: "Keep", on_unmatch: "Keep", by_label: false, divided: false },
        Place("q", &["m1"]),
        ComeToRest,
    ];
    let evicted = [Fail("m1", true), happenings::run(6, &[Actor::Controller]), Drain("m1", true), Wait(700_000)];
    for between in [vec![], vec![DeletePolicy("q")], vec![DeletePolicy("q"), ComeToRest]] {
        assert_eq!(play(&[&placed[..], &between, &evicted].concat(), None), Ok(()), "{between:?}");
    }
}

#[test]
fn a_policy_that_claims_while_the_webhook_is_down_is_the_one_whose_wishes_count() {
    let history = [
        policy("Withdraw", "Keep", false),
        ComeToRest,
        DeletePolicy("p"),
        Webhook(false),
        happenings::run(3, &[Actor::Renderer]),
        policy("Keep", "Keep", false),
        run(2, None),
        Webhook(true),
        DeletePolicy("p"),
    ];
    assert_eq!(play(&history, None), Ok(()));
}

#[test]
fn a_detachment_does_not_wait_for_good_for_a_last_copy_in_a_drained_cluster() {
    let history = [
        Policy { name: "q", on_delete: "Detach", on_unmatch: "Keep", by_label: false, divided: false },
        Place("q", &["m1"]),
        CreateOverride,
        ComeToRest,
        Fail("m1", true),
        run(4, None),
        Drain("m1", true),
        DeletePolicy("q"),
        DeleteOverride,
    ];
    assert_eq!(play(&history, None), Ok(()));
}

#[test]
fn a_failover_does_not_wait_for_a_cluster_that_loses_its_label_during_a_pause() {
    let wide = || Policy { name: "w", on_delete: "Keep", on_unmatch: "Keep", by_label: false, divided: true };
    let history = [
        wide(),
        ComeToRest,
        DeletePolicy("w"),
        ComeToRest,
        CreateLabelledOverride,
        policy("Withdraw", "Keep", false),
        Run { turns: 3, idle: 1, loses: Loses::Nothing },
        DeleteOverride,
        DeletePolicy("p"),
        Fail("m0", true),
        wide(),
        run(5, None),
        LabelCluster("m1", false),
    ];
    assert_eq!(play(&history, None), Ok(()));
}

#[test]
fn a_detachment_does_not_wait_for_a_divided_copy_that_its_gate_keeps_short() {
    let wide = |on_delete, on_unmatch, by_label| Policy { name: "w", on_delete, on_unmatch, by_label, divided: true };
    let history = [
        Policy { name: "p", on_delete: "Keep", on_unmatch: "Keep", by_label: false, divided: true },
        ComeToRest,
        DeletePolicy("p"),
        ComeToRest,
        LabelCluster("m0", false),
        Relabel("a", false),
        wide("Detach", "Withdraw", true),
        ComeToRest,
        wide("Withdraw", "Detach", false),
        Run { turns: 3, idle: Actor::Finalizer.bit(), loses: Loses::Reply },
        wide("Withdraw", "Detach", true),
        Fail("m1", true),
        CreateOverride,
        happenings::run(5, &[Actor::Distributor, Actor::Watch(Table::Dependencies)]),
        DeleteOverride,
    ];
    assert_eq!(play(&history, None), Ok(()));
}
