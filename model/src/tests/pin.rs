//! The temporary override that keeps divided replicas up in the clusters that a move started from.

use super::fixtures::*;

const PINNING: &str = "Moving: to m1, m2; its replica counts are being pinned *";
const TRIGGERS: &[&str] = &["patch binding web: move(phase.Triggered=now) *", "Moving: *"];
const RULE: &str = "{overriders:{plaintext:[{operator:add path:/spec/replicas value:6}]} targetCluster:{clusterNames:[m1]}}";

#[test]
fn it_covers_every_old_cluster() {
    let metadata = "{finalizers:[moorline.dev/hold] labels:{moorline.dev/pin:true} name:pin namespace:team ownerReferences:[{apiVersion:work.karmada.io/v1alpha2 kind:ResourceBinding name:web-deployment uid:binding-web}]}";
    let selector = "{apiVersion:apps/v1 kind:Deployment name:web namespace:team}";
    let create = format!("create OverridePolicy team/pin: {{apiVersion:policy.karmada.io/v1alpha1 kind:OverridePolicy metadata:{metadata} spec:{{overrideRules:[{RULE}] resourceSelectors:[{selector}]}}}}");
    let unpinned = || rebalancing().without("override pin");
    decides(&[
        ("it is created", unpinned(), &[&create, PINNING]),
        ("a Work does not show it yet", rebalancing().rendered_with("m1", "other"), &["Moving: *; its Works do not show the pinned counts yet *"]),
        ("a Work that is gone cannot show it", rebalancing().without("work web m1"), TRIGGERS),
        ("the user's override sets the count there", unpinned().setting_replicas("m1"), TRIGGERS),
        ("it sets the count elsewhere", unpinned().setting_replicas("m2"), &[&create, PINNING]),
        ("it sets the count of other workloads", unpinned().setting_replicas("m1").set("override count", "spec.resourceSelectors", json!([{"apiVersion": "v1", "kind": "Secret"}])), &[&create, PINNING]),
        ("it sets something else", unpinned().overriding("tweak"), &[&create, PINNING]),
    ]);
}

#[test]
fn the_pin_and_the_hold_follow_the_present_state() {
    let stalled = || rebalanced().unapplied("m2");
    let waits: &[&str] = &["Moving: *; it is not ready in m2 yet *"];
    let scaled = || stalled().binding("spec.replicas", 12).scheduled(&[("m1", 6), ("m2", 6)]);
    let two_old = || stalled().record("move", json!({"from": shares(&[("m1", 5), ("m2", 1)])}));
    decides(&[
        ("the cluster shrinks", stalled(), waits),
        ("it is dropped", stalled().scheduled(&[("m2", 6)]), waits),
        ("a scale up reaches the pin", scaled(), &["patch override pin: *value:12}*", PINNING]),
        ("and then the hold", scaled().pinned(&[("m1", 12)]), &["patch binding web: requiredBy=[{clusters:[m1:12] *", PINNING]),
        ("a scale down does too", stalled().binding("spec.replicas", 4).scheduled(&[("m1", 2), ("m2", 2)]), &["patch override pin: *value:4}*", PINNING]),
        ("an old cluster that grows gets its share", two_old(), &["patch override pin: *value:5}*[m1]*value:3}*[m2]*", PINNING]),
        ("the user's override takes over", stalled().setting_replicas("m1"), &["delete override pin", PINNING]),
        ("a scale up reaches a duplicated backup", failed_back().binding("spec.replicas", 5), &["patch binding web: requiredBy=[{clusters:[m2:5] *", "Moving: *"]),
        ("a deleted pin gets a successor", stalled().deleted("override pin", 0), &["patch binding web: move(pin=moorline-pin-binding-web-1a3185c5000)", PINNING]),
    ]);
}

#[test]
fn a_deleted_pin_goes_once_it_is_not_needed() {
    let deleted = || rebalancing().deleted("override pin", 0);
    let replaced = || deleted().record("move", json!({"pin": "next"}));
    let goes: &[&str] = &["patch override pin: finalizers=[]"];
    check(|scene| scene.decide("override pin"), &[
        ("it is still the move's", deleted(), &[]),
        ("the Works do not show its successor", replaced(), &[]),
        ("they do", replaced().rendered_with("m1", "next"), goes),
        ("the move is over", deleted().no_record("move"), goes),
        ("the namespace is going", deleted().namespace_deleted(), goes),
        ("the binding is going", deleted().deleted("binding web", 0), goes),
        ("it has lost the finalizer", deleted().no_record("move").set("override pin", "metadata.finalizers", json!(["other"])), &[]),
    ]);
}

#[test]
fn scaled_shares_keep_their_proportions_and_add_up() {
    for (before, total, after) in [(&[6][..], 7, &[7][..]), (&[3, 3], 7, &[3, 4]), (&[1, 1, 4], 3, &[0, 1, 2]), (&[0, 0], 5, &[0, 0]), (&[i32::MAX, i32::MAX], 2, &[1, 1])] {
        let shares: Vec<Share> = before.iter().map(|replicas| Share { name: "m".into(), replicas: *replicas }).collect();
        assert_eq!(Share::scaled(&shares, total).iter().map(|it| it.replicas).collect::<Vec<_>>(), after);
    }
}
