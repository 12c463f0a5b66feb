//! A live policy gets the finalizer, and a deleted one keeps it until its bindings can do without the policy.

use crate::tests::fixtures::*;

fn answer(scene: &Scene) -> Vec<String> {
    scene.decide("policy place")
}

const GOES: &[&str] = &["patch policy place: finalizers=[]", "event Released: *"];

#[test]
fn a_live_policy_gets_the_finalizer() {
    let bare = || ordinary().policy("metadata.finalizers", json!(["other"]));
    check(answer, &[
        ("it has it", ordinary(), &[]),
        ("it lacks it", bare(), &["patch policy place: finalizers=[other moorline.dev/hold]"]),
        ("not in Observe mode", bare().observing(), &[]),
        ("not while that would lift a suspension", bare().binding("spec.suspension.dispatchingOnClusters.clusterNames", json!(["m1"])), &[]),
        ("not in a namespace that is going", bare().namespace_deleted(), &[]),
        ("not once it is deleted", bare().deleted("policy place", -1), &[]),
        ("a bad setting is reported", ordinary().setting("settle", "soon"), &["Invalid: moorline.dev/settle is \"soon\"*"]),
        ("an unreadable spec is reported", ordinary().policy("spec.priority", "high"), &["Invalid: its spec cannot be read, *: invalid type: string \"high\", expected i32"]),
    ]);
}

#[test]
fn a_deleted_policy_goes_once_its_wishes_are_recorded() {
    let outdated = || ordinary().annotated("policy place", "on-delete", "Withdraw").policy_deleted();
    let unrecorded: &[&str] = &["Held: the binding of Deployment team/web does not record its settings yet (since -1s)"];
    let other_loss = json!({"cause": "Deleted", "action": "Keep", "policyUid": "earlier"});
    check(answer, &[
        ("the stamp is true", ordinary().policy_deleted(), GOES),
        ("Karmada has not finished", ordinary().deleted("policy place", -9), &["Held: Karmada has yet to take its claims off (since -9s)"]),
        ("the stamp is out of date", outdated(), unrecorded),
        ("an earlier policy's loss is in the way", ordinary().policy_deleted().claimed_by("place").loss(other_loss), unrecorded),
        ("the loss is recorded", outdated().lost("Withdraw"), GOES),
        ("the stamp is a namesake's", outdated().stamp(json!({"policyUid": "earlier"})).lost("Keep").loss(json!({"templateUid": "earlier"})), GOES),
        ("the binding is going", outdated().deleted("binding web", -1), GOES),
        ("the binding is damaged", outdated().damaged("pause"), GOES),
        ("the template is gone", outdated().without("template web"), GOES),
        ("another policy has the workload", outdated().another_policy("next").claimed_by("next"), GOES),
        ("in Observe mode", ordinary().deleted("policy place", -1).observing(), &["patch policy place: finalizers=[karmada.io/*]", GOES[1]]),
        ("in a namespace that is going", ordinary().deleted("policy place", -1).namespace_deleted(), &["patch policy place: finalizers=[karmada.io/*]", GOES[1]]),
    ]);
}

#[test]
fn wait_for_members_keeps_it_for_ten_minutes_at_most() {
    let waiting = |action| ordinary().setting("wait-for-members", "true").policy_deleted().lost(action);
    let held: &[&str] = &["Held: wait-for-members is set, * Deployment team/web (since -1s) (until +599s)"];
    check(answer, &[
        ("before the removal", waiting("Withdraw"), held),
        ("a Work is left", waiting("Detach").emptied(), held),
        ("no Work is left", waiting("Withdraw").emptied().without("work web m1"), GOES),
        ("the workload is kept", waiting("Keep"), GOES),
        ("the loss is a namesake's", waiting("Withdraw").loss(json!({"policyUid": "earlier"})), GOES),
        ("after exactly ten minutes", waiting("Withdraw").deleted("policy place", -600), GOES),
    ]);
}

#[test]
fn karmadas_finalizer_is_removed_when_an_unserved_kind_blocks_it() {
    let selectors = json!([{"apiVersion": "apps/v1", "kind": "Deployment"}, {"apiVersion": "a.test/v1", "kind": "Gadget"}]);
    let stuck = |seconds| ordinary().policy("spec.resourceSelectors", selectors.clone()).deleted("policy place", seconds);
    let held = "Held: Karmada has yet *";
    check(answer, &[
        ("after 5 seconds", stuck(-5).unclaimed(), &["patch policy place: finalizers=[moorline.dev/hold]", "confirm unserved [Gadget]", "event Unblocked: *", held]),
        ("not a second earlier", stuck(-4).unclaimed(), &[held, "wake +1s"]),
        ("not while a claim is left", stuck(-5), &[held]),
        ("not when every kind has bindings", ordinary().deleted("policy place", -5).unclaimed(), &[held]),
    ]);
}
