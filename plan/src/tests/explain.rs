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
