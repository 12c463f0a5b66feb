//! After a withdrawal, each member is looked into.

use crate::tests::fixtures::*;

const UNSEEN: &str = "Leaving: *; its Work is gone, but its copy in m1 is not seen to be; * (since -10s)";
const UNREAD: &str = "Unconfirmed: *; its Work is gone, but Moorline cannot read m1, so it is unconfirmed that the copy is (since *)";

/// Withdrawn from m1 10 seconds ago, with no Work left.
fn withdrawn(last_look: Value) -> Scene {
    lost("Withdraw").emptied().without("work web m1").loss(json!({"unconfirmed": {"m1": last_look}}))
}

#[test]
fn a_member_is_looked_into_once_the_work_is_gone() {
    let unread = |seconds, removed| withdrawn(json!({"at": at(seconds), "failed": true})).loss(json!({"removed": at(removed)}));
    let retrying = || withdrawn(json!({"at": at(-1)})).paused("NewWorkload").unscheduled("m1");
    let forgotten: &[&str] = &["patch binding web: loss(-unconfirmed)"];
    decides(&[
        ("at once", withdrawn(json!({})), &["look into m1", UNSEEN]),
        ("not while the Work is there", withdrawn(json!({})).running("m1", 2), &["Leaving: *; Karmada has yet to finish in m1 *"]),
        ("after a retry, as long again as it had taken", withdrawn(json!({"at": at(-4)})), &[UNSEEN, "wake +2s"]),
        ("a member that could not be read, after 30 seconds", unread(-5, -10), &[UNREAD, "wake +25s"]),
        ("and then ever less often", unread(-100, -1100), &[UNREAD, "wake +900s"]),
        ("for a day", unread(-5, -86_400), forgotten),
        ("not one that was unjoined", withdrawn(json!({})).without("cluster m1"), forgotten),
        ("nor one where another workload needs it", withdrawn(json!({})).binding("spec.requiredBy", json!([{"name": "api", "clusters": [{"name": "m1"}]}])), forgotten),
        ("a retry waits for its Work", retrying(), &[UNSEEN]),
        ("then lets go of it", retrying().running("m1", 2), &["patch binding web: -holds -requiredBy", UNSEEN]),
    ]);
}

fn seen(scene: &Scene, copy: Result<Option<Value>, ()>) -> Vec<String> {
    let look = decide(&scene.world(), &scene.task("binding web"), now()).look.unwrap();
    scene.lines(&look.answer(copy.map(|it| Seen { object: it.map(|meta| serde_json::from_value(meta).unwrap()), ..Seen::default() })))
}

#[test]
fn what_is_seen_there_decides() {
    let managed = |deleted: Value| Ok(Some(json!({"labels": {names::MANAGED: "true"}, "deletionTimestamp": deleted})));
    let (first, later) = (withdrawn(json!({})), withdrawn(json!({"at": at(-40), "failed": true})));
    let gone: &[&str] = &["patch binding web: loss(-unconfirmed)"];
    let retry = "patch binding web: +holds(unscheduled=[m1:2]) loss(unconfirmed.m1.at=now) +pause(*) requiredBy=* suspension.dispatching=true";
    let cases = [
        ("no copy", &first, Ok(None), gone),
        ("someone else's object", &first, Ok(Some(json!({}))), gone),
        ("a copy with a finalizer", &first, managed(at(-1)), &["wake +10s"]),
        ("in a member that could not be read before", &later, managed(at(-1)), &["patch binding web: loss(unconfirmed.m1.at=now -unconfirmed.m1.failed)"]),
        ("a copy that runs on", &first, managed(Null), &[retry, "warning Retrying: *"]),
        ("in Observe mode", &first.clone().observing(), managed(Null), &["wake +10s"]),
        ("an error", &first, Err(()), &["patch binding web: loss(unconfirmed.m1.at=now unconfirmed.m1.failed=true)"]),
    ];
    for (name, scene, copy, expected) in cases {
        assert_eq!(mismatch(name, &seen(scene, copy), expected), "");
    }
}

#[test]
fn wait_for_members_waits_for_what_can_be_seen() {
    let waiting = |last_look: Value| ordinary().setting("wait-for-members", "true").policy_deleted().lost("Withdraw").emptied().without("work web m1").loss(json!({"unconfirmed": {"m1": last_look}}));
    check(|scene| scene.decide("policy place"), &[
        ("a copy may be left", waiting(json!({})), &["Held: wait-for-members is set, *"]),
        ("the member cannot be read", waiting(json!({"failed": true})), &["patch policy place: finalizers=[]", "event Released: *"]),
    ]);
}
