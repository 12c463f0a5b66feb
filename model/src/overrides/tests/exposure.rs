//! What the going of a deleted override would do to a workload, as the override's decision shows it.

use crate::tests::fixtures::*;

/// Why the override stays. There are no lines if it may go.
fn answer(scene: &Scene) -> Vec<String> {
    let mut lines = scene.decide("override tweak");
    let goes = lines[0] == "patch override tweak: finalizers=[]";
    lines.retain(|line| !goes && !line.starts_with("also_wake"));
    lines
}

const NEEDS_PAUSE: &[&str] = &["Held: Deployment team/web is not paused yet *"];
const IN_USE: &[&str] = &["Held: Deployment team/web still uses it; it goes once PropagationPolicy team/* is deleted *"];

fn deleted() -> Scene {
    ordinary().override_deleted()
}

#[test]
fn only_a_workload_that_the_override_touches_is_exposed() {
    let aimed = |cluster| deleted().set("override tweak", "spec.overrideRules", json!([{"targetCluster": {"clusterNames": [cluster]}}]));
    let selector = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "labelSelector": {"matchLabels": {"a": "b"}}}]);
    let other_labels = || deleted().set("override tweak", "spec.resourceSelectors", selector.clone());
    let hold = |scene: Scene| scene.annotated("override tweak", "ordering", "Hold");
    let labelled_by_override = || hold(other_labels()).work("m1", "metadata.annotations", json!({names::APPLIED_CLUSTER_OVERRIDES: r#"[{"policyName":"wide"}]"#}));
    check(answer, &[
        ("it aims at the workload's cluster", aimed("m1"), NEEDS_PAUSE),
        ("it aims elsewhere", aimed("m2"), &[]),
        ("the cluster is unknown", aimed("m2").without("cluster m1"), NEEDS_PAUSE),
        ("the workload has yet to be scheduled", aimed("m2").placed(&[]), NEEDS_PAUSE),
        ("it selects other labels", other_labels(), &[]),
        ("the labels cannot be read", other_labels().template_unread(), NEEDS_PAUSE),
        ("a Work was last rendered with it", other_labels().rendered_with("m1", "tweak"), NEEDS_PAUSE),
        ("that alone is no use under Hold", hold(other_labels()).rendered_with("m1", "tweak"), &[]),
        ("a cluster-wide override may have added its labels", labelled_by_override().rendered_with("m1", "tweak"), IN_USE),
        ("but the Work does not name it", labelled_by_override(), &[]),
        ("the binding is going", deleted().deleted("binding web", -1), &[]),
        ("the template is gone", deleted().without("template web"), &[]),
        ("the binding is emptied", lost("Withdraw").emptied().override_deleted(), &[]),
        ("a dependency is rendered through its parent", ordinary().dependency("Secret", "token").override_deleted().set("override tweak", "spec.resourceSelectors", json!([{"apiVersion": "v1", "kind": "Secret"}])), &["Held: Secret team/token is not paused yet *"]),
    ]);
}

#[test]
fn ordering_and_settle_choose_the_protection() {
    let with = |scene: Scene, key, value| scene.override_deleted().annotated("override tweak", key, value);
    check(answer, &[
        ("Hold", with(ordinary(), "ordering", "Hold"), IN_USE),
        ("Deny", with(ordinary(), "ordering", "Deny"), IN_USE),
        ("Hold counts a successor", with(lost("Keep").another_policy("next"), "ordering", "Hold"), IN_USE),
        ("Hold without a policy pauses", with(lost("Keep"), "ordering", "Hold"), NEEDS_PAUSE),
        ("Hold ignores an emptied binding", with(lost("Withdraw").emptied().another_policy("next"), "ordering", "Hold"), &[]),
        ("Hold ends with the namespace", with(ordinary(), "ordering", "Hold").namespace_deleted(), &[NEEDS_PAUSE[0], "wake +4s"]),
        ("settle 0s lets it go", with(ordinary(), "settle", "0s"), &[]),
        ("settle 0s still freezes a workload without a policy", with(lost("Keep"), "settle", "0s"), NEEDS_PAUSE),
    ]);
}

#[test]
fn a_pause_does_not_protect_preserved_works() {
    let settling: &[&str] = &["Held: no pause can protect Deployment team/web, * (until +5s)"];
    let preserved: &[&str] = &["Held: Deployment team/web is detached or preserved, *"];
    let detaches = || deleted().setting("on-delete", "Detach");
    let beside = |action| deleted().workload("zed").lost(action).relabelled().rendered_with("m1", "tweak");
    check(answer, &[
        ("on-delete detaches", detaches(), settling),
        ("on-unmatch detaches", deleted().setting("on-unmatch", "Detach"), settling),
        ("the policy preserves", deleted().policy("spec.preserveResourcesOnDeletion", true), settling),
        ("the policy has outlived settle", detaches().deleted("override tweak", -6), NEEDS_PAUSE),
        ("a paused workload is not detached", detaches().paused("NewPolicy"), NEEDS_PAUSE),
        ("nor is one that is marked keep", detaches().marked_keep(), NEEDS_PAUSE),
        ("it is about to be detached", lost("Detach").override_deleted(), preserved),
        ("it is kept and preserved", lost("Keep").preserved().override_deleted(), preserved),
        ("its Works are terminating", lost("Detach").emptied().preserved().deleted("work web m1", -1).override_deleted(), &[]),
        ("a detaching neighbour spares the others a pause", beside("Detach"), &["Held: Deployment team/zed is detached or preserved, *"]),
        ("so does a preserved one", beside("Keep").preserved(), &["Held: Deployment team/zed is detached or preserved, *"]),
        ("a kept one does not", beside("Keep"), NEEDS_PAUSE),
    ]);
}
