//! A claimed binding carries a true stamp, and nothing that an earlier policy had started.

use crate::tests::fixtures::*;

#[test]
fn the_stamp_follows_the_policy() {
    let set = |key, value| ordinary().annotated("policy place", key, value);
    let selectors = json!([{"apiVersion": "v1", "kind": "Secret"}, {"apiVersion": "apps/v1", "kind": "Deployment"}]);
    decides(&[
        ("the ordinary workload needs nothing", ordinary(), &[]),
        ("nor does a cluster-wide one", Scene::of("rbac.authorization.k8s.io/v1", "ClusterRole", ""), &[]),
        ("a missing stamp is written", ordinary().no_record("stamp"), &["patch binding web: +stamp()"]),
        ("a damaged stamp is written again", ordinary().damaged("stamp"), &["patch binding web: +stamp()"]),
        ("on-delete is edited", set("on-delete", "Withdraw"), &["patch binding web: stamp(onDelete=Withdraw)"]),
        ("on-unmatch is edited", set("on-unmatch", "Detach"), &["patch binding web: stamp(onUnmatch=Detach)"]),
        ("handover is edited", set("handover", "1m"), &["patch binding web: stamp(handover=PT1M)"]),
        ("a default counts", ordinary().config("on-delete", "Detach"), &["patch binding web: stamp(onDelete=Detach)"]),
        ("Observe mode is noted", ordinary().observing(), &["patch binding web: stamp(observed=true)"]),
        ("a policy that preserves never withdraws", set("on-delete", "Withdraw").policy("spec.preserveResourcesOnDeletion", true), &[]),
        ("an unreadable policy removes nothing", set("on-delete", "Detach").policy("spec.priority", "high"), &["patch binding web: stamp(selectors=[])"]),
        ("only selectors that could match are kept", ordinary().policy("spec.resourceSelectors", selectors), &["patch binding web: stamp(selectors=[{apiVersion:apps/v1 kind:Deployment}])"]),
    ]);
}

#[test]
fn a_new_claim_calls_off_a_loss() {
    let back = || ordinary().lost("Detach").claimed_by("place");
    let taken_over = || ordinary().another_policy("wide").set("policy wide", "metadata.namespace", "");
    let (confirm, claimed) = ("confirm policy place, template web", "event Claimed: PropagationPolicy team/place has taken over");
    decides(&[
        ("the loss is forgotten", back(), &["patch binding web: -loss", confirm, claimed]),
        ("Moorline's preserve flag goes", back().preserved().loss(json!({"preserving": true})), &["patch binding web: -loss -preserveResourcesOnDeletion", confirm, claimed]),
        ("another's preserve flag stays", back().preserved(), &["patch binding web: -loss", confirm, claimed]),
        ("a sealed stamp is opened only after a fresh read", ordinary().stamp(json!({"sealed": true})), &["patch binding web: stamp(-sealed)", confirm]),
        ("a namespaced claim goes once a cluster-wide policy has the template", taken_over().without("policy place").claim("template web", Some("wide")), &["patch binding web: -claim", "confirm 1 policies, template web"]),
    ]);
}

#[test]
fn some_bindings_are_left_alone() {
    decides(&[
        ("a terminating binding", ordinary().no_record("stamp").deleted("binding web", -1), &[]),
        ("a damaged record", ordinary().no_record("stamp").damaged("loss"), &["Invalid: left alone: moorline.dev/loss is damaged*"]),
        ("a record of a later release", ordinary().course(json!({"v": 2})), &["Invalid: left alone: moorline.dev/course *"]),
        ("a bad setting on the template is reported", ordinary().annotated("template web", "keep", "yes"), &["patch binding web: +course(onPrune.keep=true)", "Invalid: moorline.dev/keep is \"yes\"*"]),
    ]);
}
