//! Why a workload is where it is, and whether Karmada has got it there.

use super::fixtures::commands::delivery;
use super::fixtures::*;
use crate::views::explain::{Explainer, Node};

fn reasons(scene: &Scene) -> Vec<String> {
    fn flat(node: &Node) -> Vec<String> {
        let is_reason = ["because", "nearly selected by", "also selected by", "not in", "overridden by", "error"].contains(&node.role);
        is_reason.then(|| format!("{}: {}", node.role, node.text)).into_iter().chain(node.children.iter().flat_map(flat)).collect()
    }
    let target = Target::Template(Workload { kind: Kind::new("apps/v1", "Deployment"), key: scene.key("template web") });
    flat(&Explainer { inventory: &scene.inventory(), has_works: true, presence: Default::default(), now: now() }.explain(&target))
}

fn reported(scene: Scene, status: Value) -> Scene {
    let mut entry = json!({"clusterName": "m1", "applied": true, "health": "Healthy"});
    json_patch::merge(&mut entry, &status);
    scene.binding("status.aggregatedStatus", json!([entry]))
}

fn colliding() -> Scene {
    reported(ordinary(), json!({"applied": false, "appliedMessage": "web already exists in the cluster"}))
}

#[test]
fn a_template_without_a_policy_has_its_near_misses() {
    let selecting = |selector: Value| ordinary().without("binding web").claim("template web", None).policy("spec.resourceSelectors", json!([selector]));
    let by = |labels: Value| selecting(json!({"apiVersion": "apps/v1", "kind": "Deployment", "labelSelector": labels}));
    let none = "because: no policy selects it";
    check(reasons, &[
        ("a value", by(json!({"matchLabels": {"app": "wbe"}})), &[none, "nearly selected by: PropagationPolicy team/place: it selects app=wbe, and the template has app=web"]),
        ("a key", by(json!({"matchLabels": {"App": "web"}})), &[none, "*selects App=web, and the template has app=web"]),
        ("an expression", by(json!({"matchExpressions": [{"key": "tier", "operator": "Exists"}]})), &[none, "*selects tier Exists, and the template has no label tier"]),
        ("a version", selecting(json!({"apiVersion": "v1", "kind": "Deployment"})), &[none, "*the apiVersion v1, and the template has apps/v1"]),
        ("a kind's case", selecting(json!({"apiVersion": "apps/v1", "kind": "deployment", "name": "wep"})), &[none, "*the kind deployment, *, and it selects the name wep, *"]),
        ("another kind", selecting(json!({"apiVersion": "apps/v1", "kind": "DaemonSet"})), &[none]),
        ("too far", by(json!({"matchLabels": {"app": "database", "tier": "back"}})), &[none]),
        ("it waits", by(json!({})).policy("spec.dependentOverrides", json!(["o"])), &["because: *waits for the overrides o"]),
    ]);
}

#[test]
fn each_cluster_has_its_reason() {
    let (inside, others) = ("because: it is in clusterNames", "not in: m2, m3: it is not in clusterNames");
    let overriding = |scene: Scene, name: &str| scene.overriding(name).set(&format!("override {name}"), "spec.overrideRules", json!([{}]));
    let by_name = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}]);
    check(reasons, &[
        ("by name", ordinary(), &[inside, others]),
        ("a taint and a slip", ordinary().placement(json!({"clusterAffinity": {"clusterNames": ["m1", "m2", "m33"], "exclude": ["m3"]}})).tainted("m2"), &[inside, "not in: m2: it has a taint *", "not in: m3: it is listed in exclude", "not in: m33: no cluster is called m33"]),
        ("a backup", in_backup(), &[inside, "not in: m1: it is in the group *", "not in: m3: *"]),
        ("a rival", ordinary().another_policy("late"), &["also selected by: *late, which does not count while *", inside, others]),
        ("a name goes after labels", overriding(overriding(ordinary(), "a"), "b").set("override a", "spec.resourceSelectors", by_name), &[inside, "overridden by: 1. *team/b", "overridden by: 2. *team/a", others]),
        ("the member refuses", colliding(), &[inside, "error: m1 refuses the copy: web already exists*conflictResolution*", others]),
    ]);
}

#[test]
fn a_copy_is_pending_until_it_is_applied() {
    fn lines(scene: &Scene, ready: bool) -> Vec<String> {
        let world = scene.world();
        let reports = world.bindings().flat_map(|it| delivery::of_binding(&world, it, ready)).chain(delivery::unbound(&world, now()).map(|it| it.1));
        reports.map(|it| format!("{}{}: {}", it.state.name(), if it.state.is_pending() { "..." } else { "" }, it.reason)).collect()
    }
    let (applied, unhealthy) = (|| reported(ordinary(), json!({})), || reported(ordinary(), json!({"health": "Unhealthy"})));
    check(|scene| lines(scene, false), &[
        ("applied", applied(), &[]),
        ("not healthy", unhealthy(), &[]),
        ("no word yet", ordinary(), &["Waiting...: it is not applied in m1 yet"]),
        ("its cluster is down", ordinary().down("m1"), &["Waiting...: it waits for m1, which is not ready"]),
        ("a collision", colliding(), &["Refused...: m1 refuses the copy: *Remedy: *conflictResolution: Overwrite*"]),
        ("no cluster", applied().unschedulable(), &["Unscheduled...: *"]),
        ("the scheduler is behind", applied().scheduler_behind(), &["Waiting...: the scheduler has yet *"]),
        ("the detector is behind", applied().policy("spec.placement.clusterAffinity.clusterNames", json!(["m2"])), &["Waiting...: *its policy's placement"]),
        ("an edit is on its way", reported(ordinary(), json!({"status": {"resourceTemplateGeneration": 1}})).template("metadata.generation", 2), &["Waiting...: the latest edit *"]),
        ("suspended by its owner", ordinary().suspended_in("m1"), &["Suspended: dispatching to m1 *"]),
        ("none for a long time", ordinary().without("binding web"), &["Unconfirmed: *--skipped-propagating*"]),
        ("applied before its cluster went down", applied().down("m1"), &["Unconfirmed: the copy in m1 may be old, *"]),
        ("no binding yet", ordinary().without("binding web").template("metadata.creationTimestamp", at(-1)), &["Waiting...: *has yet to make its binding"]),
        ("no policy", ordinary().without("binding web").without("policy place"), &[]),
    ]);
    check(|scene| lines(scene, true), &[("healthy", applied(), &[]), ("not healthy", unhealthy(), &["Waiting...: it is not ready in m1 yet"])]);
}

fn explained(scene: &Scene, target: &Target, has_works: bool, roles: &[&str]) -> Vec<String> {
    let node = Explainer { inventory: &scene.inventory(), has_works, presence: Default::default(), now: now() }.explain(target);
    super::fleet::flat(&node).into_iter().filter(|line| roles.iter().any(|role| line.starts_with(&format!("{role}:")))).collect()
}

#[test]
fn each_copy_has_its_facts_and_its_reason() {
    let by_labels = || ordinary().placement(json!({"clusterAffinity": {"clusterNames": null}}));
    let left = |scene: Scene| scene.scheduled(&[]);
    let named = "because: it is in clusterNames";
    check(|scene| explained(scene, &scene.target(&scene.id("template")), true, &["cluster", "because", "group", "images"]), &[
        ("ready", ordinary(), &["cluster: m1 (2 assigned, 2 rendered, 2 ready, applied)", named]),
        ("with an image", ordinary().work("m1", "spec.workload.manifests", json!([super::plan::web().object("template web")])), &["*", named, "images: app:1"]),
        ("no Work", ordinary().scheduled(&[("m1", 0)]).without("work web m1"), &["cluster: m1 (no Work yet)", named]),
        ("deleted", left(ordinary()).deleted("work web m1", -1), &["* leaving)", "because: Karmada has yet to delete it there"]),
        ("suspended", ordinary().work("m1", "spec.suspendDispatching", true), &["* suspended)", named]),
        ("not applied", ordinary().unapplied("m1").down("m1"), &["* not applied, the cluster is not ready)", named]),
        ("in a group", in_backup(), &["group: backup", "cluster: m2 *", named]),
        ("by labels", by_labels().tainted("m1"), &["*", "because: it passes the placement's selectors; its taint down bars only newcomers"]),
        ("no longer", ordinary().placement(json!({"clusterAffinity": {"clusterNames": ["m2"]}})), &["*", "because: the scheduler chose it, and the placement has stopped matching it since"]),
        ("by weight", super::plan::halved(), &["*", "* with the weight 1", "*", "* with the weight 1"]),
        ("no placement", ordinary().binding("spec.placement", Null), &["*", "because: the scheduler chose it earlier"]),
        ("evicted", left(ordinary()).evicting("m1"), &["*", "because: it is being evicted, *"]),
        ("held", left(ordinary()).unscheduled("m1"), &["*", "because: Moorline holds it there"]),
        ("a dependency", ordinary().dependency("Secret", "token"), &["cluster: m1 *", "because: Deployment team/web needs it there"]),
    ]);
    check(|scene| explained(scene, &scene.target("template web"), false, &["cluster", "state"]), &[
        ("without Works, by the binding", reported(ordinary(), json!({"health": "Unhealthy"})).without("work web m1"), &["cluster: m1 (2 assigned, applied)"]),
        ("which has no word yet", ordinary().without("work web m1"), &["state: Waiting: it is not applied in m1 yet", "cluster: m1 (2 assigned, not applied)"]),
    ]);
    check(|scene| explained(scene, &scene.target(&scene.id("template")), true, &["not in", "state"]), &[
        ("a dependency", reported(ordinary().dependency("Secret", "token"), json!({})), &["not in: m2, m3: no workload that needs it runs there"]),
        ("no placement", reported(ordinary().binding("spec.placement", Null), json!({})), &["*", "not in: m2, m3: it has no placement"]),
        ("a move", guarded(), &["state: Moving: *(540s left)", "not in: m3: *"]),
    ]);
}

#[test]
fn a_rule_says_what_its_deletion_would_do() {
    let roles = ["if deleted", "warning"];
    let two = |scene: Scene| scene.workload("api").focus("web");
    let limited = |scene: Scene| scene.setting("on-delete", "Withdraw").setting("max-withdraw", "5");
    let wide = || Scene::of("apps/v1", "Deployment", "");
    let policy = |scene: &Scene| explained(scene, &Target::Policy(scene.key("policy place")), true, &["if deleted", "warning"]);
    check(policy, &[
        ("to all its workloads", two(ordinary()), &["if deleted: keep Deployment team/api (m1): *", "if deleted: keep Deployment team/web *"]),
        ("it is refused", limited(ordinary()).setting("max-withdraw", "0"), &["if deleted: refused: *", "*"]),
        ("it has none", ordinary().another_policy("first").claimed_by("first"), &["warning: it claims nothing *", "if deleted: nothing changes"]),
        ("it is going", ordinary().policy_deleted(), &[]),
        ("a cluster-wide one counts them all", limited(wide()), &["if deleted: withdraw *"]),
    ]);
    check(|scene| explained(scene, &scene.target("template web"), true, &["if deleted", "warning"]), &[
        ("to one workload", two(ordinary()), &["if deleted: keep Deployment team/web *"]),
        ("under a limit", limited(ordinary()), &["if deleted: withdraw *"]),
        ("that is not counted", limited(wide()), &["if deleted: max-withdraw is 5, and may refuse that; *", "if deleted: withdraw *"]),
    ]);
    let scene = ordinary().another_policy("same").overriding("same");
    assert_eq!(mismatch("an override", &explained(&scene, &Target::Override(scene.key("override same")), true, &roles), &["if deleted: revert *"]), "");
}

#[test]
fn a_namespace_is_in_every_member() {
    check(|scene| explained(scene, &scene.target("template a"), true, &["cluster", "policy"]), &[
        ("it is copied", ordinary().file("v1", "Namespace", "", "a"), &["cluster: m1 (Karmada copies *", "cluster: m2 *", "cluster: m3 *"]),
        ("another kind is not", ordinary().file("v1", "Node", "", "a"), &["policy: none"]),
    ]);
}
