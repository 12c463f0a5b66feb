//! A workload loses its policy: the cause is recorded, and `handover` is waited out.

use crate::tests::fixtures::*;

fn deleted(action: &str) -> Scene {
    ordinary().setting("on-delete", action).policy_deleted()
}

const LOST: &str = "event PolicyLost: *";
const TEMPLATE: &str = "confirm template web";
const KEPT: &str = "Kept: PropagationPolicy team/place was deleted; it stays where it is";
const KEEP: &str = "patch binding web: +loss(action=Keep cause=Deleted)";
const WITHDRAW: &str = "patch binding web: +loss(action=Withdraw cause=Deleted due=+15s)";
const HANDOVER: &str = "Waiting: * was deleted; it is withdrawn unless another policy selects it within handover (until +15s)";

#[test]
fn the_loss_is_recorded_once() {
    let releasing = || ordinary().setting("on-delete", "Withdraw").deleted("policy place", -1);
    decides(&[
        ("Keep", deleted("Keep"), &[KEEP, "event PolicyLost: PropagationPolicy team/place was deleted; it stays where it is", KEPT]),
        ("Withdraw", deleted("Withdraw"), &[WITHDRAW, TEMPLATE, LOST, HANDOVER]),
        ("Detach", deleted("Detach").setting("handover", "1m"), &["patch binding web: +loss(action=Detach cause=Deleted due=+60s handover=PT1M)", TEMPLATE, LOST, "Waiting: * it is detached unless * (until +60s)"]),
        ("only the cache says that the policy is gone", deleted("Withdraw").without("policy place"), &[WITHDRAW, "confirm 0 policies, template web", LOST, HANDOVER]),
        ("a sealed stamp proves that it is gone", deleted("Keep").without("policy place").stamp(json!({"sealed": true})), &[KEEP, LOST, KEPT]),
        ("a relabelled template is unmatched", ordinary().relabelled(), &["patch binding web: +loss(action=Keep cause=Unmatched)", "confirm policy place", LOST, "Kept: * no longer selects it; it stays where it is"]),
        ("Karmada's claim is waited for", releasing(), &["Waiting: * was deleted; Karmada has yet to take its claim off"]),
        ("handover waits for Karmada's finalizer", releasing().unclaimed(), &["patch binding web: +loss(action=Withdraw cause=Deleted)", TEMPLATE, LOST, "Waiting: *; handover starts once Karmada has finished*"]),
        ("a recorded loss is not written again", lost("Keep"), &[KEPT]),
        ("a pick in cleanup is named", lost("Keep").loss(json!({"cause": "Cleanup"})), &["Kept: it was picked in `moorline cleanup`; *"]),
        ("a kept workload in no cluster is not reported", lost("Keep").placed(&[]).binding("spec.placement", Null), &[]),
        ("the template is gone", deleted("Withdraw").without("template web"), &[]),
        ("the namespace is going", deleted("Withdraw").namespace_deleted(), &[]),
    ]);
}

#[test]
fn handover_gives_another_policy_its_chance() {
    let next = "Waiting: *; PropagationPolicy team/next selects it and has yet to claim it";
    let detaching = || lost("Detach").preserved().loss(json!({"preserving": true}));
    decides(&[
        ("a second before its end", lost("Withdraw").loss(json!({"due": at(1)})), &["Waiting: * within handover (until +1s)"]),
        ("it starts when the loss has no end yet", lost("Withdraw").loss(json!({"due": null})), &["patch binding web: loss(due=+15s)", HANDOVER]),
        ("a successor from the start", deleted("Withdraw").another_policy("next"), &["patch binding web: +loss(action=Withdraw cause=Deleted)", TEMPLATE, "event PolicyLost: *; PropagationPolicy team/next selects it", next]),
        ("a successor stops the clock", lost("Withdraw").another_policy("next"), &["patch binding web: loss(-due)", next]),
        ("a successor calls a detach off", detaching().another_policy("next"), &["patch binding web: loss(-due -preserving) -preserveResourcesOnDeletion", next]),
        ("a successor after the removal changes no record", lost("Withdraw").emptied().another_policy("next"), &[next]),
    ]);
}

#[test]
fn an_obstacle_keeps_the_workload() {
    let (spared, stopped) = ("patch binding web: loss(-due spared=true)", "patch binding web: loss(-due)");
    decides(&[
        ("marked keep", lost("Detach").marked_keep(), &[spared, "Kept: * in spite of Detach, because its template is marked*"]),
        ("the mark came off later", lost("Withdraw").loss(json!({"spared": true, "due": null})), &["Kept: * because it had to be kept when it lost its policy; *"]),
        ("a mark changes nothing under Keep", lost("Keep").marked_keep(), &["patch binding web: +course(onPrune.keep=true)", "Kept: PropagationPolicy team/place was deleted; it stays where it is"]),
        ("Observe mode came during handover", lost("Withdraw").observing(), &["patch binding web: loss(-due observed=true)", "Kept: * because that happened in Observe mode"]),
        ("Observe mode has ended since", lost("Withdraw").loss(json!({"observed": true, "due": null})), &["Kept: * happened in Observe mode"]),
        ("withdrawing a preserved workload", lost("Withdraw").preserved(), &[stopped, "Kept: * because preserveResourcesOnDeletion is set"]),
        ("detaching a suspended workload", lost("Detach").suspended(), &[stopped, "Kept: * would write its suspended manifest*"]),
    ]);
}

#[test]
fn without_evidence_nothing_is_removed() {
    let unstamped = || deleted("Withdraw").without("policy place").no_record("stamp");
    let unread = "NoPolicy: it has lost its policy, and stays because its template cannot be read";
    let other_loss = json!({"cause": "Deleted", "action": "Keep", "policyUid": "earlier"});
    decides(&[
        ("no stamp", unstamped(), &["NoPolicy: it lost its policy before Moorline had saved that policy's settings; `moorline cleanup` *"]),
        ("no stamp and no clusters", unstamped().placed(&[]), &["patch binding web: -applied-placement -placement"]),
        ("no stamp and a successor", unstamped().another_policy("next"), &["Waiting: PropagationPolicy team/next selects it*"]),
        ("a restored template", deleted("Withdraw").template("metadata.uid", "new"), &["NoPolicy: * its old policy's settings no longer apply*"]),
        ("an unread template", deleted("Withdraw").template_unread(), &[unread]),
        ("an unread template after the loss", lost("Withdraw").template_unread(), &[unread]),
        ("the policy's last wishes are still stamped", deleted("Withdraw").stamp(json!({"onDelete": "Keep"})).template_unread(), &["patch binding web: stamp(onDelete=Withdraw)", unread]),
        ("an earlier policy's loss is dropped", deleted("Keep").claimed_by("place").loss(other_loss).template_unread(), &["patch binding web: -loss", unread]),
    ]);
}

#[test]
fn a_relabelling_that_also_loses_an_override_pauses() {
    let relabelled_away = || ordinary().overriding("tweak").rendered_with("m1", "tweak").relabelled();
    let unpaused: &[&str] = &["patch binding web: +loss(action=Keep cause=Unmatched*)", "confirm policy place", LOST, "Kept: *"];
    decides(&[
        ("the Works still show it", relabelled_away(), &["patch binding web: +loss(action=Keep cause=Unmatched) +pause(since=now until=now why=UnmatchedOverride) suspension.dispatching=true", "confirm policy place", LOST, "Kept: *"]),
        ("the Works never showed it", relabelled_away().rendered_with("m1", "other"), unpaused),
        ("it still selects the workload", relabelled_away().set("override tweak", "spec.resourceSelectors", Null), unpaused),
        ("Karmada has taken the claim off", relabelled_away().unclaimed(), unpaused),
        ("in Observe mode", relabelled_away().observing(), unpaused),
        ("paused already", relabelled_away().paused("NewPolicy"), &["patch binding web: +loss(action=Keep cause=Unmatched)", "confirm policy place", LOST, "Frozen: *"]),
    ]);
}
