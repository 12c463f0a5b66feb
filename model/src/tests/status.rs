//! What `moorline status` says.

use super::fixtures::*;
use commands::status;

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
fn states_are_pending_or_call_for_attention() {
    let named = |test: fn(State) -> bool| State::reported().filter(|it| test(*it)).map(State::name).collect::<Vec<_>>().join(" ");
    assert_eq!(named(State::is_pending), "Held Paused Waiting Leaving OverBudget Queued Moving Stalled Refused Unscheduled Failed RolledBack");
    assert_eq!(named(State::needs_attention), "OverBudget Frozen NotMoving Invalid NotCopied Stalled Refused Unscheduled Failed RolledBack Down");
}

#[test]
fn only_a_failure_ends_a_wait_at_once() {
    assert_eq!(Vec::from_iter(State::reported().filter(|it| it.is_final())), [State::Failed, State::RolledBack]);
}

#[test]
fn a_workload_is_unsettled_while_anything_may_concern_it() {
    let of_secrets = json!([{"apiVersion": "v1", "kind": "Secret"}]);
    check(|scene| vec![standing::is_unsettled(&scene.world(), &scene.task("binding web")).to_string()], &[
        ("at rest", ordinary(), &["false"]),
        ("paused", ordinary().paused("NewPolicy"), &["true"]),
        ("staged", ordinary().record("rollout", json!({})), &["true"]),
        ("its policy has gone", ordinary().without("policy place"), &["true"]),
        ("its override is deleted", ordinary().override_deleted(), &["true"]),
        ("someone else's is", ordinary().override_deleted().set("override tweak", "spec.resourceSelectors", of_secrets), &["false"]),
    ]);
}
