//! A move that release 0.1.0 began, with its pin and its brakes.

use super::fixtures::*;

/// An edit has divided the six replicas of m1 over m1 and m2. m1 is braked, and its Work says 3.
fn braked() -> Scene {
    let scene = divided().setting("rebalance", "Off").guarded_to(&[("m1", 3), ("m2", 3)]);
    scene.record("move", json!({"pin": "pin", "scale": 6, "braked": ["m1"]})).suspended_in("m1").manifest("m1", json!({"replicas": 3}))
}

#[test]
fn a_brake_is_lifted_once_the_floor_is_rendered() {
    let rendered = || braked().floor("m1", 6).manifest("m1", json!({"replicas": 6}));
    let by_policy = |scene: Scene| scene.policy("spec.suspension.dispatchingOnClusters.clusterNames", json!(["m1"]));
    decides_first(&[
        ("the floor will raise the count", braked(), &["patch work web m1: +gate(atLeast=6)"]),
        ("it is not rendered yet", braked().floor("m1", 6), &[]),
        ("the move does not end meanwhile", braked().floor("m1", 6).running("m2", 3), &[]),
        ("it is rendered", rendered(), &["patch binding web: move(-braked divided=true -pin) -suspension.dispatchingOnClusters"]),
        ("the user's other cluster stays suspended", rendered().binding("spec.suspension.dispatchingOnClusters.clusterNames", json!(["m3", "m1"])), &["patch binding web: move(*) suspension.dispatchingOnClusters.clusterNames=[m3]"]),
        ("and so does the same one", by_policy(rendered()), &["patch binding web: move(-braked divided=true -pin)"]),
    ]);
}

#[test]
fn a_pin_goes_once_its_move_has_floors() {
    let pinned = || rebalanced().unapplied("m2").record("move", json!({"divided": null, "pin": "pin"})).pin();
    decides_first(&[
        ("the floor is set", pinned().gate("m1", Null), &["patch work web m1: +gate(atLeast=6)", "Moving: *"]),
        ("and the record rewritten", pinned(), &["patch binding web: move(divided=true -pin)", "Moving: *"]),
    ]);
    check(|scene| scene.decide("override pin"), &[
        ("the move still has it", pinned(), &[]),
        ("although someone has deleted it", pinned().deleted("override pin", 0), &[]),
        ("the move is taken over", rebalanced().pin(), &["delete override pin"]),
        ("the move is over", pinned().no_record("move"), &["delete override pin"]),
        ("its finalizer goes next", rebalanced().pin().deleted("override pin", 0), &["patch override pin: finalizers=[]"]),
        ("the namespace is going", pinned().deleted("override pin", 0).namespace_deleted(), &["patch override pin: finalizers=[]"]),
        ("the binding is going", pinned().deleted("binding web", 0), &["delete override pin"]),
    ]);
}

#[test]
fn a_move_that_is_released_by_hand_loses_its_brakes() {
    let next = |scene: &Scene| scene.lines(&Release::Move(scene.key("binding web")).next(&scene.world(), now()));
    let lifted: &[&str] = &["patch binding web: -move -requiredBy -suspension.dispatchingOnClusters"];
    check(next, &[("as it was left", braked(), lifted), ("scaled since", braked().binding("spec.replicas", 4), lifted), ("rolled back", braked().phase(json!({"Restored": at(0)})), lifted)]);
}
