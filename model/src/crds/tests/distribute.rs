//! Bringing a CRD to the members that lack it.

use crate::tests::fixtures::*;
use crds::distribute;

const CRD: &str = "widgets.example.io";
const POLICY: &str = "policy moorline-crd-widgets.example.io";

/// The CRD is marked. m1 lacks it, and m2 and m3 have their own.
fn marked() -> Scene {
    let scene = Scene::of("apiextensions.k8s.io/v1", "CustomResourceDefinition", "");
    let scene = scene.serving("m2", "example.io/v1", "Widget").serving("m3", "example.io/v1", "Widget");
    scene.workload(CRD).without("policy place").unclaimed().no_record("stamp").placed(&[]).annotated(&format!("template {CRD}"), "distribute", "true")
}

fn distributed(names: &[&str], exclude: &[&str]) -> Scene {
    let name = POLICY.trim_start_matches("policy ");
    let affinity = json!({"clusterNames": names, "exclude": exclude});
    marked().another_policy(name).claimed_by(name).set(POLICY, "spec.placement.clusterAffinity", affinity)
}

fn decided(scene: &Scene) -> Vec<String> {
    let world = scene.world();
    let template = world.template(&scene.in_focus().workload).unwrap();
    let crd = crds::Crd(json!({"metadata": {"name": CRD}, "spec": {"names": {"kind": "Widget"}}}));
    let wanted = distribute::is_wanted(&world, template).then_some((template, &crd));
    let involved = distribute::is_involved(&world, template).then(|| scene.lines(&distribute::decide(&world, CRD, wanted)));
    involved.unwrap_or_else(|| vec!["not involved".into()])
}

#[test]
fn the_policy_names_the_members_that_lack_the_crd() {
    let in_m1 = || distributed(&["m1"], &[]).running("m1", 0);
    let (template, unmarked) = (format!("template {CRD}"), |scene: Scene| scene.template("metadata.annotations", json!({"moorline.dev/distribute": null})));
    check(decided, &[
        ("one lacks it", marked(), &["create ClusterPropagationPolicy moorline-crd-* placement:{clusterAffinity:{clusterNames:[m1] exclude:[]} * preserveResourcesOnDeletion:true *", "event Distributing: distributed to m1"]),
        ("in Observe mode", marked().observing(), &["NotCopied: mode is Observe, *"]),
        ("all have it", marked().serving("m1", "example.io/v2", "Widget"), &[]),
        ("one has the kind in another group", marked().serving("m1", "other.io/v1", "Widget"), &["create *", "event *"]),
        ("it is being unjoined", marked().deleted("cluster m1", 0), &[]),
        ("its API list has gaps", marked().partly_discovered("m1"), &["NotCopied: m1 is unreachable or lists its APIs only in part; *"]),
        ("it is still joining", marked().set("cluster m1", "status", Null), &[]),
        ("a user's policy has it", marked().another_policy("theirs").claimed_by("theirs"), &["NotCopied: ClusterPropagationPolicy theirs already propagates it; *"]),
        ("it has arrived", in_m1().serving("m1", "example.io/v1", "Widget"), &[]),
        ("a member joins", in_m1().member("m4"), &["patch policy *: placement.clusterAffinity.clusterNames=[m1 m4]", "event Distributing: distributed to m1, m4"]),
        ("a member with a Work stays named", in_m1().running("m2", 0), &["patch policy *clusterNames=[m1 m2]", "event *"]),
        ("unless that is going", in_m1().running("m2", 0).work("m2", "metadata.deletionTimestamp", at(-1)), &[]),
        ("a member rejects it", in_m1().refused("m1", "invalid"), &["NotCopied: m1 rejects it; *"]),
        ("while it is down", in_m1().refused("m1", "timeout").down("m1"), &[]),
        ("a member had it first", in_m1().refused("m1", "it already exists"), &["patch policy *: placement.clusterAffinity.exclude=[m1]"]),
        ("it stays excluded", distributed(&["m1"], &["m1"]), &[]),
        ("until it lists the CRD", distributed(&["m1"], &["m1"]).serving("m1", "example.io/v1", "Widget"), &["delete policy *"]),
        ("the mark is taken off", unmarked(in_m1()), &["delete policy *"]),
        ("the CRD is going", in_m1().deleted(&template, 0), &["delete policy *"]),
        ("the policy is going", in_m1().member("m4").deleted(POLICY, 0), &[]),
        ("it was never marked", unmarked(marked()), &["not involved"]),
        ("a Work that Karmada cannot finish", in_m1().deleted(POLICY, 0).preserved().refused("m1", "invalid").work("m1", "metadata.deletionTimestamp", at(-1)), &["patch work *: -finalizers"]),
    ]);
}

#[test]
fn a_policy_or_binding_leads_to_its_crd() {
    let concerns = |namespace, name| distribute::concerns(&Key::new(namespace, name)).map(String::from);
    assert_eq!(concerns("", "moorline-crd-a.b").as_deref(), Some("a.b"));
    assert_eq!(concerns("", "a.b-customresourcedefinition").as_deref(), Some("a.b"));
    assert_eq!([concerns("team", "moorline-crd-a.b"), concerns("", "place")], [None, None]);
}

#[test]
fn an_import_that_fails_names_the_remedy_for_the_identity_in_use() {
    let impersonation = "users \"system:karmada:karmada-controller-manager\" is forbidden: User \"impersonator\" cannot impersonate";
    let cases = [
        (crds::import::unreadable("m1", false, Some(403), impersonation), "*--clusterrole=cluster-proxy-admin --user=\"system:karmada:karmada-controller-manager\"`*"),
        (crds::import::unreadable("m1", true, Some(403), "no"), "*(chart value rbac.importCrds)*"),
        (crds::import::unreadable("m1", true, Some(500), "no"), "*--from-kubeconfig*"),
        (crds::import::unreadable("m1", false, None, "no"), "m1 is unreachable *"),
        (crds::import::rejected("m1", Some(403), "cannot create"), "writing the copy from m1 is forbidden; *"),
        (crds::import::rejected("m1", Some(403), "denied"), "the control plane rejected *"),
    ];
    for (message, expected) in cases {
        assert_eq!(mismatch("", &[message], &[expected]), "");
    }
}
