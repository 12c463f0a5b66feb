//! What a request reads, writes and prunes.

use super::fixtures::*;
use super::plan::{mounting, on, upgraded, web};
use crate::{Reach, Unread};

fn shown(reach: &Reach) -> Vec<String> {
    reach.namespaces.iter().map(|it| format!("all of {it:?}")).chain(reach.workloads.iter().map(ToString::to_string)).collect()
}

fn wide() -> Scene {
    Scene::of("apps/v1", "Deployment", "")
}

#[test]
fn only_what_a_change_touches_is_read() {
    let jobs = |count: usize, namespace: &str| (0..count).fold(web().then(), |scene, n| scene.file("batch/v1", "Job", namespace, &n.to_string()));
    let within = |namespace: &str| json!([{"apiVersion": "apps/v1", "kind": "Deployment", "namespace": namespace}]);
    let secret = |scene: Scene| scene.file("v1", "Secret", "team", "token");
    let referring = |scene: Scene| scene.template("spec.template.spec.volumes", json!([{"secret": {"secretName": "token"}}]));
    let crd = || web().file("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "crd");
    let (team, fleet): (&[&str], &[&str]) = (&["all of \"team\""], &["all of \"\""]);
    check(|scene| shown(&scene.request().reach(&scene.read(), true)), &[
        ("a template", upgraded(web().then()), &["Deployment team/web"]),
        ("that is deleted", web().then().without("template web"), &["Deployment team/web"]),
        ("four", jobs(4, "team"), &["Job team/0", "*", "*", "*"]),
        ("five", jobs(5, "team"), &["all of \"team\"", "*", "*", "*", "*", "*"]),
        ("without a namespace", jobs(5, ""), &["Job 0", "*", "*", "*", "*"]),
        ("a policy", on(web().then(), &["m2"]), team),
        ("a new one", web().then().another_policy("next"), team),
        ("a deleted one", web().then().without("policy place"), team),
        ("a new override", web().then().overriding("tweak"), team),
        ("a deleted override", web().overriding("tweak").then().without("override tweak"), team),
        ("one that acts as before", wide().overriding("tweak").then().set("override tweak", "metadata.labels.a", "b"), &[]),
        ("a deleted dependency", mounting(web(), "Secret").then().without("template token"), &["all of \"team\"", "Secret team/token"]),
        ("a new one", secret(web().then()), &["all of \"team\"", "Secret team/token"]),
        ("an edited one", secret(web()).then().set("template token", "data.a", "b"), &["Secret team/token"]),
        ("a new reference", referring(web().then()), &["Deployment team/web"]),
        ("under propagateDeps", referring(web().policy("spec.propagateDeps", true).then()), &["*", "*"]),
        ("which comes with it", referring(web().then().policy("spec.propagateDeps", true)), &["all of \"team\"", "*", "*"]),
        ("a cluster-wide policy", on(wide().then(), &["m2"]), fleet),
        ("that acts as before", wide().then().policy("metadata.labels.team", "a"), &[]),
        ("that turns to another namespace", wide().policy("spec.resourceSelectors", within("a")).then().policy("spec.resourceSelectors", within("b")), &["all of \"a\"", "all of \"b\""]),
        ("an override that selects everything", wide().then().overriding("o").set("override o", "spec.resourceSelectors", Null), fleet),
        ("one that a policy waits for", wide().policy("spec", json!({"resourceSelectors": within("a"), "dependentOverrides": ["o"]})).then().overriding("o").set("override o", "spec.resourceSelectors", within("b")), &["all of \"a\"", "all of \"b\""]),
        ("a deleted Namespace", web().file("v1", "Namespace", "", "other").then().without("template other"), &["all of \"other\"", "Namespace other"]),
        ("a new Namespace", web().then().file("v1", "Namespace", "", "other"), &["Namespace other"]),
        ("a deleted CRD", crd().then().without("template crd"), &["all of \"\"", "*crd"]),
        ("an edited CRD", crd().then().set("template crd", "spec.scope", "Cluster"), &["*crd"]),
        ("a relabelled Cluster", web().then().set("cluster m1", "metadata.labels.a", "b"), &["all of \"\"", "Cluster m1"]),
        ("an annotated one", web().then().set("cluster m1", "metadata.annotations.a", "b"), &["Cluster m1"]),
    ]);
    check(|scene| shown(&scene.request().reach(&scene.read(), false)), &[("a template that may yet be found", secret(web().then()), &["Secret team/token"])]);
    let covers = |namespaces: &[&str]| Reach { namespaces: namespaces.iter().map(|it| it.to_string()).collect(), ..Reach::default() }.covers("a");
    assert_eq!([covers(&[""]), covers(&["a"]), covers(&["b"])], [true, true, false]);
}

#[test]
fn an_explanation_reads_what_a_wait_or_a_refusal_depends_on() {
    let team: &[&str] = &["all of \"team\""];
    check(|scene| shown(&crate::views::explain::reach(&scene.world(), &scene.target("template web"))), &[
        ("at rest", ordinary(), &[]),
        ("in a move", guarded(), team),
        ("under max-withdraw", ordinary().setting("max-withdraw", "3"), team),
        ("of a cluster-wide policy", wide().setting("max-withdraw", "3"), &[]),
        ("with an override that is going", ordinary().override_deleted(), team),
    ]);
    let scene = ordinary().overriding("tweak");
    for target in [Target::Policy(scene.key("policy place")), Target::Override(scene.key("override tweak"))] {
        assert_eq!(shown(&crate::views::explain::reach(&scene.world(), &target)), team);
    }
}

#[test]
fn a_prune_takes_the_users_rules_that_the_files_lack() {
    let ours = web().pin().overriding("own").set("override own", "metadata.labels", json!({"app.kubernetes.io/managed-by": "moorline"}));
    let scene = ours.overriding("tweak").overriding("other").another_policy("old").then().policy("spec.priority", 1);
    let mut request = scene.request();
    request.prune(&scene.read(), |it| &*it.key().name != "other");
    assert_eq!(request.delete, [Target::Policy(scene.key("policy old")), Target::Override(scene.key("override tweak"))].into());
}

#[test]
fn only_what_changes_is_sent_for_a_dry_run() {
    let sent = |scene: &Scene| Vec::from_iter(scene.request().writes(&scene.read()).iter().map(|(it, object)| format!("{} {}", it.key().name, object["spec"]["resourceSelectors"][0]["namespace"])));
    let confined = || web().policy("spec.resourceSelectors", json!([{"apiVersion": "v1", "kind": "Secret", "namespace": "team"}]));
    check(sent, &[
        ("a template", upgraded(web().then()), &["web null"]),
        ("its status", web().then().template("status.replicas", 1), &[]),
        ("a policy, whose selectors get its namespace", on(web().then(), &["m2"]), &["place \"team\""]),
        ("unless they have one", web().then().policy("spec.resourceSelectors", json!([{"apiVersion": "v1", "kind": "Secret", "namespace": "a"}])), &["place \"a\""]),
        ("or it has none", on(wide().then(), &["m2"]), &["place null"]),
        ("a field that no plan depends on", confined().then().policy("spec.unheardOf", 1), &["place *"]),
        ("which goes", confined().policy("spec.unheardOf", 1).then().policy("spec.unheardOf", Null), &[]),
    ]);
    let scene = upgraded(web().then());
    let request = crate::Request { converted: [scene.in_focus().workload].into(), ..scene.request() };
    assert_eq!(request.writes(&scene.read()), Default::default());
}

#[test]
fn the_bindings_around_those_that_are_read_are_asked_for() {
    let listing = |scene: Scene| scene.binding("metadata.annotations", json!({"resourcebinding.karmada.io/dependencies": r#"[{"kind":"Gadget","name":"g"}]"#}));
    check(|scene| scene.inventory().neighbours().iter().map(ToString::to_string).collect(), &[
        ("a dependency and its workload", mounting(web(), "Secret"), &["team/token-secret", "team/web-deployment"]),
        ("what Karmada found", listing(web().binding("spec.propagateDeps", true)), &["team/g-gadget"]),
        ("before propagateDeps went", listing(web()), &[]),
    ]);
    let mut inventory = crate::Inventory::default();
    inventory.want(Key::new("a", "b"));
    assert_eq!(*inventory.neighbours(), [Key::new("a", "b")].into());
}

#[test]
fn a_template_is_unread_where_its_list_was_refused() {
    let is_unread = |scene: Scene, kind: &str, namespace: &str| {
        let mut inventory = scene.inventory();
        inventory.unread.push(Unread { what: String::new(), why: String::new(), templates: Some((Kind::new("apps/v1", kind), namespace.into())) });
        inventory.is_unread(&scene.in_focus().workload)
    };
    let absent = || ordinary().without("template web");
    assert_eq!([is_unread(absent(), "Deployment", "team"), is_unread(absent(), "Deployment", "")], [true; 2]);
    assert_eq!([is_unread(absent(), "DaemonSet", "team"), is_unread(absent(), "Deployment", "a"), is_unread(ordinary(), "Deployment", "team")], [false; 3]);
}

#[test]
fn defaults_that_cannot_be_read_are_taken_from_the_stamps() {
    let inferred = |scene: &Scene| {
        let mut inventory = scene.inventory();
        inventory.infer_defaults();
        let config = &inventory.world.rules.config;
        vec![format!("{:?} {:?} {:?} {}", config.global().on_delete(), config.global().on_unmatch(), config.global().make_before_break(), config.observing())]
    };
    let (stamped, shipped): (_, &[&str]) = (|| ordinary().stamp(json!({"onDelete": "Withdraw", "onUnmatch": "Detach"})), &["Keep Keep IfItSurges false"]);
    check(inferred, &[
        ("as shipped", ordinary(), shipped),
        ("other actions", stamped(), &["Withdraw Detach IfItSurges false"]),
        ("one is the policy's own", stamped().setting("on-delete", "Withdraw"), &["Keep Detach IfItSurges false"]),
        ("the policy preserves", stamped().policy("spec.preserveResourcesOnDeletion", true), shipped),
        ("it is going", stamped().policy_deleted(), shipped),
        ("no guard", ordinary().stamp(json!({"guarded": null, "ifItSurges": null})), &["Keep Keep Off false"]),
        ("Observe", ordinary().stamp(json!({"observed": true})), &["* true"]),
    ]);
}
