//! What `moorline status` and `moorline doctor` say.

use super::fixtures::*;
use commands::{doctor, status};

fn reported(scene: &Scene, id: &str) -> Vec<String> {
    let reports = status::reports(&scene.world(), &scene.task(id), Default::default(), now());
    reports.iter().map(|it| format!("{}: {}", it.state.name(), it.reason)).collect()
}

#[test]
fn a_step_that_is_due_and_a_new_policy_are_pending() {
    check(|scene| reported(scene, "binding web"), &[
        ("at rest", ordinary(), &[]),
        ("a step with an Event", ordinary().paused("NewPolicy"), &["Waiting: the controller has yet to take its next step (Resumed)"]),
        ("a step that a report covers", ordinary().override_deleted(), &["Paused: *"]),
    ]);
    let created = |seconds| ordinary().policy("metadata.creationTimestamp", at(seconds));
    check(|scene| reported(scene, "policy place"), &[
        ("within settle", created(-5), &["Waiting: it is new, *"]),
        ("just past it", created(-6), &[]),
    ]);
}

#[test]
fn a_step_that_nobody_will_take_says_why() {
    let scene = ordinary().no_record("stamp");
    let reason = |presence| status::reports(&scene.world(), &scene.task("binding web"), presence, now()).remove(0).reason;
    assert_eq!(reason(status::Presence::NotInstalled), "Moorline is not installed in this control plane");
    assert_eq!(reason(status::Presence::Leaderless), "no Moorline controller is running");
}

#[test]
fn the_controller_reports_what_is_down_refused_or_unscheduled() {
    let refused = ordinary().binding("status.aggregatedStatus", json!([{"clusterName": "m1", "appliedMessage": "no"}]));
    check(|scene| status::troubles(&scene.world(), &scene.in_focus()).iter().map(|it| it.state.name().into()).collect(), &[
        ("it is only on its way", ordinary(), &[]),
        ("refused", refused.clone(), &["Refused"]),
        ("by a cluster that is down since", refused.down("m1"), &["Down"]),
        ("unscheduled", ordinary().unschedulable(), &["Unscheduled"]),
    ]);
}

#[test]
fn works_are_read_only_where_they_can_matter() {
    let needing = |scene: &Scene| status::needing_works(&scene.world(), now()).map(|it| it.workload.key.name.to_string()).collect();
    check(needing, &[
        ("at rest", ordinary().dependency("Secret", "token"), &[]),
        ("a pause, with the dependency", ordinary().paused("NewPolicy").dependency("Secret", "token"), &["token", "web"]),
        ("a hold, with the parent", ordinary().dependency("Secret", "token").held("passing", "m2"), &["web", "token"]),
        ("no policy", ordinary().without("policy place").scheduled(&[]), &["web"]),
        ("a deleted override", ordinary().override_deleted().relabelled().policy("spec.resourceSelectors", json!([{"apiVersion": "apps/v1", "kind": "Deployment"}])), &["web"]),
        ("its cluster is down", ordinary().down("m1"), &["web"]),
        ("a report", ordinary().annotated("template web", "keep", "yes"), &["web"]),
    ]);
}

#[test]
fn doctor_names_what_has_waited_too_long() {
    let since = |state, seconds| Report::new(state, "").since(time(seconds));
    let cases = [
        ("11 minutes", since(State::Held, -660), false),
        ("longer", since(State::Held, -661), true),
        ("with an end ahead", since(State::Moving, -661).until(time(1)), false),
        ("with an end that has come", since(State::Moving, -661).until(now()), true),
        ("at rest", since(State::Kept, -661), false),
        ("frozen", Report::new(State::Frozen, ""), true),
    ];
    for (name, report, stuck) in cases {
        assert_eq!(doctor::is_stuck(&report, now()), stuck, "{name}");
    }
}

#[test]
fn doctor_notices_a_failover_that_does_not_come() {
    check(|scene| vec![doctor::has_not_failed_over(&scene.world(), &scene.in_focus()).to_string()], &[
        ("its cluster is down", in_backup().down("m2"), &["true"]),
        ("it is up", in_backup(), &["false"]),
        ("it is being evicted", in_backup().down("m2").evicting("m2"), &["false"]),
        ("one group", ordinary().down("m1"), &["false"]),
        ("failback is off", in_backup().down("m2").setting("failback", "Off"), &["false"]),
    ]);
}

#[test]
fn states_are_pending_or_call_for_attention() {
    let named = |test: fn(State) -> bool| State::reported().filter(|it| test(*it)).map(State::name).collect::<Vec<_>>().join(" ");
    assert_eq!(named(State::is_pending), "Held Paused Waiting Leaving OverBudget Queued Moving Stalled Failed RolledBack Refused Unscheduled");
    assert_eq!(named(State::needs_attention), "OverBudget Frozen NotMoving Invalid NotCopied Stalled Failed RolledBack Down Refused Unscheduled");
}
