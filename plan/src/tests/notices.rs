//! What a plan says beside the changes, and what it hides.

use super::fixtures::names::LAST_APPLIED;
use super::fixtures::*;
use super::plan::{halved, in_two, lines, lines_of, mounting, on, tagged, upgraded, web};
use crate::{Action, Change, Request, Unread};

fn crd(scene: Scene, group: &str, kind: &str) -> Scene {
    scene.file("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "crd").set("template crd", "spec", json!({"group": group, "names": {"kind": kind}}))
}

#[test]
fn a_kind_that_is_not_served_needs_its_crd_in_the_files() {
    let planned = |scene: &Scene| {
        let unserved = vec![Workload { kind: Kind::new("a.test/v1", "Gadget"), key: Key::new("team", "g") }];
        lines_of(&crate::plan(&scene.read(), &Request { unserved, ..scene.request() })).into_iter().take(1).collect()
    };
    let refused: &[&str] = &["refused: Gadget team/g: the API server does not serve *"];
    check(planned, &[
        ("it is there", crd(web().then(), "a.test", "Gadget"), &["unjudged g: * until its CRD is applied"]),
        ("for another group", crd(web().then(), "b.test", "Gadget"), refused),
        ("for another kind", crd(web().then(), "a.test", "Widget"), refused),
    ]);
}

#[test]
fn of_a_file_in_another_version_only_the_metadata_is_compared() {
    let planned = |scene: &Scene| lines_of(&crate::plan(&scene.read(), &Request { converted: [scene.in_focus().workload].into(), ..scene.request() }));
    check(planned, &[
        ("a label", web().then().template("metadata.labels.a", "b"), &["change web in m1 [/metadata/labels/a *"]),
        ("the spec", upgraded(web().then()), &["unjudged web: Karmada ships it as apps/v1, so its spec is not compared"]),
    ]);
}

#[test]
fn what_cannot_be_read_is_not_judged() {
    let planned = |scene: &Scene| {
        let mut inventory = scene.read();
        inventory.unread.push(Unread { what: "Deployments".into(), why: "403".into(), templates: Some((Kind::new("apps/v1", "Deployment"), "team".into())) });
        let plan = crate::plan(&inventory, &scene.request());
        assert_eq!(plan.unread, inventory.unread);
        lines_of(&plan)
    };
    let unread = |scene: Scene| scene.without("template web").then();
    let copies = "unjudged web: its template cannot be read, so its copies are not compared";
    check(planned, &[
        ("its file", unread(web()).file("apps/v1", "Deployment", "team", "web"), &["unjudged web: the live object cannot be read"]),
        ("a new cluster", on(unread(web()), &["m1", "m2"]), &[copies]),
        ("its dependencies", unread(web()).policy("spec.propagateDeps", true), &["unjudged web: its template cannot be read, so its dependencies are not known"]),
    ]);
    let (scene, mut request) = (web().template("spec.minReadySeconds", 5).then().template("spec.minReadySeconds", Null), Request::default());
    request.apply = scene.request().apply;
    assert_eq!(mismatch("no base", &lines_of(&crate::plan(&scene.read(), &request)), &["unjudged web: the live object has /spec/minReadySeconds, which the file lacks, *"]), "");
    let applied = web().template("spec.minReadySeconds", 5).template("metadata.annotations", json!({LAST_APPLIED: "{}"}));
    assert_eq!(lines_of(&crate::plan(&applied.inventory(), &request)), [""; 0]);
}

#[test]
fn what_is_not_planned_is_named() {
    let quota = |scene: Scene, namespace: &str| scene.file("policy.karmada.io/v1alpha1", "FederatedResourceQuota", namespace, "q");
    let by_label = || in_two().placement(json!({"clusterAffinity": {"clusterNames": null, "labelSelector": {"matchLabels": {"a": "b"}}}})).set("cluster m1", "metadata.labels.a", "b").set("cluster m2", "metadata.labels.a", "b");
    let namespace = || web().file("v1", "Namespace", "", "team").then();
    let moves: &[&str] = &["unjudged moorline: the moves that a new default *"];
    check(lines, &[
        ("a quota", upgraded(quota(web(), "team").then()), &["change web *", "unjudged web: FederatedResourceQuota team/q may keep it from being scheduled"]),
        ("of another namespace", upgraded(quota(web(), "other").then()), &["change web *"]),
        ("and a cluster less", on(quota(in_two(), "team").then(), &["m1"]), &["leave web *"]),
        ("and a Secret", quota(mounting(web(), "Secret"), "team").then().set("template token", "data.a", "Yg=="), &["change token *"]),
        ("an edited quota", quota(web(), "team").then().set("template q", "spec.a", 1), &["unjudged q: Karmada acts on this kind *"]),
        ("a relabelled Cluster", by_label().then().set("cluster m2", "metadata.labels.a", "c"), &["leave web in m2 *"]),
        ("to no effect", by_label().then().set("cluster m2", "metadata.labels.c", "d"), &[]),
        ("a tainted one", web().then().tainted("m2"), &["unjudged m2: of a Cluster, only *"]),
        ("a new one", web().then().member("m4").set("cluster m4", "metadata.uid", Null), &["unjudged m4: of a Cluster, only *"]),
        ("a default that moves", web().then().config("rebalance", "Auto"), moves),
        ("a mode", web().then().observing(), moves),
        ("another default", web().then().config("settle", "9s"), &[]),
        ("a Namespace's settings", namespace().annotated("template team", "on-delete", "Withdraw"), &["change team *", "unjudged team: the moves and removals *"]),
        ("a template whose binding is going", upgraded(web().deleted("binding web", -1).then()), &["unjudged web: its binding is going, *"]),
        ("a new workload with nowhere to go", web().tainted("m1").then().file("apps/v1", "Deployment", "team", "new").set("template new", "metadata.labels.app", "web"), &["warning: no cluster fits Deployment team/new: *"]),
        ("an old template without a policy", web().file("v1", "Secret", "team", "s").then().set("template s", "data.a", "Yg=="), &[]),
        ("a cluster that is excluded", web().then().policy("spec.placement.clusterAffinity.exclude", json!(["nothing-like-it"])), &["warning: *: no cluster is called nothing-like-it"]),
        ("a label of that name", web().then().overriding("o").set("override o", "spec.overrideRules", json!([{"targetCluster": {"clusterNames": ["m2"]}, "overriders": {"plaintext": [{"operator": "add", "path": "/a", "value": {"exclude": ["x"]}}]}}])), &[]),
    ]);
}

#[test]
fn a_deleted_template_is_told_what_holds_its_copies() {
    let two = |scene: Scene, stamp: Value| scene.stamp(stamp.clone()).workload("api").stamp(stamp).then().without("template web").without("template api");
    let gadget = || crd(Scene::of("a.test/v1", "Gadget", "team"), "a.test", "Gadget");
    let marked = || mounting(web(), "Secret").marked_keep();
    check(lines, &[
        ("nothing", web().then().without("template web"), &["withdraw web in m1: its template is deleted, and Karmada follows"]),
        ("a mark", marked().then().without("template web").without("template token"), &["keep web in m1: *it is marked moorline.dev/keep, *", "keep token in m1: *Deployment team/web needs it, and is kept, *"]),
        ("under Observe", web().marked_keep().observing().then().without("template web"), &["withdraw web *"]),
        ("on a preserved copy", web().marked_keep().preserved().then().without("template web"), &["detach web *"]),
        ("on one that stays", web().marked_keep().then(), &[]),
        ("an undo-window", web().stamp(json!({"onPrune": {"undoWindow": "PT5M"}})).then().without("template web"), &["withdraw web in m1: *, after its undo-window of 5m"]),
        ("max-withdraw", two(web(), json!({"onPrune": {"maxWithdraw": 1}})), &["withdraw api *", "withdraw web *", "warning: the max-withdraw of PropagationPolicy team/place holds the copies of at least 1 of the 2 deleted templates, *"]),
        ("of none", two(web(), json!({"onPrune": {"maxWithdraw": 0}})), &["*", "*", "*at least 2 of the 2 *"]),
        ("of as many", two(web(), json!({"onPrune": {"maxWithdraw": 2}})), &["withdraw api *", "withdraw web *"]),
        ("the budget", two(web().config("withdraw-budget", "1"), json!({"onPrune": {"budgeted": true}})), &["*", "*", "warning: withdraw-budget holds * 1 of the 2 *"]),
        ("its CRD goes", gadget().then().without("template crd"), &["withdraw web in m1: *"]),
        ("its Namespace may not", marked().stamp(json!({"onPrune": {"keep": true}})).file("v1", "Namespace", "", "team").then().without("template team"), &["*", "*", "*", "refused: *"]),
    ]);
}

#[test]
fn a_staged_edit_is_given_its_order() {
    let staged = |scene: Scene| scene.set("cluster m1", "metadata.labels", json!({"moorline.dev/stage": "2"})).set("cluster m2", "metadata.labels", json!({"moorline.dev/stage": "1"})).annotated("policy place", "rollout", "Staged");
    check(lines, &[
        ("an edit", upgraded(staged(in_two()).then()), &["change web in m1 m2 *; staged: m2, then m1"]),
        ("a reversion", staged(tagged(in_two(), &["m1"])).then().without("override tweak"), &["revert web in m1 *; staged: m1"]),
        ("a scaling", staged(halved()).then().template("spec.replicas", 2), &["rescale web in m1 m2 3>1: from 3 to 1 replicas"]),
    ]);
}

#[test]
fn a_plan_for_others_shows_only_the_text_of_the_files() {
    let mut plan = upgraded(web().then()).planned();
    plan.hide_all_but(&["app:2"].into());
    assert_eq!(mismatch("", &lines_of(&plan), &[r#"change web in m1 [*image "(hidden)" "app:2"]*"#]), "");
}

#[test]
fn replicas_go_unguarded_unless_something_waits_for_new_ones() {
    let is_unguarded = |(action, guarded)| Change { guarded, ..Change::new(&web().in_focus().workload, action, "m1", "") }.is_unguarded();
    assert_eq!([(Action::Withdraw, None), (Action::Leave, Some(false)), (Action::Rescale, Some(false))].map(is_unguarded), [true; 3]);
    assert_eq!([(Action::Rescale, None), (Action::Leave, Some(true)), (Action::Keep, Some(false))].map(is_unguarded), [false; 3]);
}
