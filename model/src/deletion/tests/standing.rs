//! Whose a workload is, who would take it, and what its last policy wanted.

use crate::tests::fixtures::*;

#[test]
fn the_owner_claims_it_and_still_selects_it() {
    let owner = |scene: &Scene| {
        let world = scene.world();
        claim::owner(&world, world.bindings().next().unwrap()).map(|it| it.meta.key.to_string()).into_iter().collect()
    };
    check(owner, &[
        ("the ordinary claim", ordinary(), &["team/place"]),
        ("a Lazy policy claims only the template", ordinary().claim("binding web", None), &["team/place"]),
        ("labels that cannot be read still match", ordinary().template_unread(), &["team/place"]),
        ("no claim", ordinary().unclaimed(), &[]),
        ("a relabelled template", ordinary().relabelled(), &[]),
        ("a deleted policy", ordinary().deleted("policy place", -1), &[]),
        ("a later policy of the same name", ordinary().policy("metadata.labels", json!({names::POLICY_ID: "new"})), &[]),
    ]);
}

#[test]
fn the_successor_is_the_policy_that_karmada_would_pick() {
    let successor = |scene: &Scene| {
        let world = scene.world();
        claim::successor(&world, world.bindings().next().unwrap()).map(|it| it.meta.key.name.to_string()).into_iter().collect()
    };
    let two = |id, path, value: Value| lost("Keep").another_policy("a").another_policy("b").set(id, path, value);
    let named = |name| json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
    check(successor, &[
        ("the first name", two("policy a", "", json!({})), &["a"]),
        ("the higher priority", two("policy b", "spec.priority", json!(1)), &["b"]),
        ("a namespaced one, whatever the priority", two("policy a", "spec.priority", json!(1)).set("policy a", "metadata.namespace", ""), &["b"]),
        ("a name beats labels", two("policy b", "spec.resourceSelectors", json!([named("web")])), &["b"]),
        ("labels beat a whole kind, and another's name", two("policy a", "spec.resourceSelectors", json!([named(""), named("api")])), &["b"]),
        ("not one in another namespace", two("policy a", "metadata.namespace", json!("other")), &["b"]),
        ("not a deleted one", two("policy a", "metadata.deletionTimestamp", at(-1)), &["b"]),
    ]);
}

#[test]
fn the_history_says_why_the_policy_was_lost() {
    let history = |scene: &Scene| {
        let world = scene.world();
        let history = known_loss(&world, world.bindings().next().unwrap());
        let source = if matches!(history, KnownLoss::Recorded(_)) { "recorded" } else { "derived" };
        let line = |it: &Loss| format!("{source} {:?} {:?}{}", it.cause, it.action, if it.observed { " observed" } else { "" });
        history.loss().map(line).into_iter().collect()
    };
    let wishes = || ordinary().setting("on-delete", "Withdraw").setting("on-unmatch", "Detach");
    let gone = || wishes().policy_deleted().without("policy place");
    let unmatched = || wishes().policy_deleted().lost("Detach").loss(json!({"cause": "Unmatched"}));
    let defaults = |written| {
        let scene = ordinary().config("on-delete", "Withdraw").config("on-unmatch", "Detach").policy_deleted();
        scene.set("config", "metadata.managedFields", json!([{"time": at(-99)}, {"time": at(written)}]))
    };
    let (observed, placed_again) = (json!({"observed": true}), json!({"removed": at(-10)}));
    check(history, &[
        ("deleted", gone(), &["derived Deleted Withdraw"]),
        ("relabelled, then deleted", gone().relabelled(), &["derived Unmatched Detach"]),
        ("relabelled", wishes().relabelled(), &["derived Unmatched Detach"]),
        ("narrowed after a sealed stamp", wishes().stamp(json!({"sealed": true})).policy("spec.resourceSelectors", Null), &["derived Unmatched Detach"]),
        ("the policy has merely not claimed it again", wishes().unclaimed(), &[]),
        ("the policy outranks an open stamp", wishes().policy_deleted().stamp(json!({"onDelete": "Keep"})), &["derived Deleted Withdraw"]),
        ("a sealed stamp outranks the policy", wishes().policy_deleted().stamp(json!({"onDelete": "Keep", "sealed": true})), &["derived Deleted Keep"]),
        ("a later claimant outranks a sealed stamp", wishes().deleted("policy place", -1).stamp(json!({"policyUid": "earlier", "onDelete": "Keep", "sealed": true})), &["derived Deleted Withdraw"]),
        ("a default as old as the deletion counts", defaults(-1), &["derived Deleted Withdraw"]),
        ("a later default does not", defaults(0), &["derived Deleted Keep"]),
        ("nor for on-unmatch", defaults(0).relabelled(), &["derived Unmatched Keep"]),
        ("unless the stamp has it", defaults(0).stamp(json!({"onDelete": "Withdraw"})), &["derived Deleted Withdraw"]),
        ("unless the stamp has it for on-unmatch", defaults(0).stamp(json!({"onUnmatch": "Detach"})).relabelled(), &["derived Unmatched Detach"]),
        ("or the policy states it", defaults(0).annotated("policy place", "on-delete", "Detach"), &["derived Deleted Detach"]),
        ("in Observe mode", gone().observing(), &["derived Deleted Withdraw observed"]),
        ("Observe mode ended after the deletion", defaults(0).stamp(observed.clone()), &["derived Deleted Keep observed"]),
        ("Observe mode ended before it", defaults(-2).stamp(observed.clone()), &["derived Deleted Withdraw"]),
        ("a relabelling may date from Observe mode", wishes().relabelled().stamp(observed), &["derived Unmatched Detach observed"]),
        ("a recorded loss stands", unmatched(), &["recorded Unmatched Detach"]),
        ("unless the deleted policy had claimed it again", unmatched().claimed_by("place"), &["derived Deleted Withdraw"]),
        ("which a stale claim does not show", unmatched().claimed_by("place").relabelled(), &["recorded Unmatched Detach"]),
        ("or had placed it again", unmatched().loss(placed_again.clone()), &["derived Deleted Withdraw"]),
        ("placed again by an unknown policy", wishes().policy_deleted().lost("Withdraw").loss(placed_again), &[]),
        ("a stamp for another template is void", gone().stamp(json!({"templateUid": "earlier"})), &[]),
        ("a restore voids a loss", lost("Withdraw").template("metadata.uid", "new").loss(json!({"templateUid": "new"})), &[]),
        ("and an earlier pick in cleanup", lost("Withdraw").template("metadata.uid", "new").loss(json!({"cause": "Cleanup"})), &[]),
        ("but not a later pick", lost("Withdraw").template("metadata.uid", "new").loss(json!({"cause": "Cleanup", "templateUid": "new"})), &["recorded Cleanup Withdraw"]),
    ]);
}
