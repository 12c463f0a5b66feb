//! What `plan` says of the change that follows `then()`.

use super::fixtures::*;

pub fn lines(scene: &Scene) -> Vec<String> {
    lines_of(&scene.planned())
}

pub fn lines_of(plan: &crate::Plan) -> Vec<String> {
    let changes = plan.changes.iter().map(|it| {
        let fields: String = it.fields.iter().map(|it| format!(" [{} {} {}]", it.path, it.before, it.after)).collect();
        let replicas = it.replicas.map(|it| format!(" {}>{}", it.before, it.after)).unwrap_or_default();
        format!("{} {} in {}{replicas}{fields}: {}", it.action.verb(), it.workload.key.name, it.clusters.join(" "), it.reason)
    });
    let unjudged = plan.unjudged.iter().map(|it| format!("unjudged {}: {}", it.workload.key.name, it.reason));
    changes.chain(unjudged).chain(plan.refusals.iter().map(|it| format!("refused: {it}"))).chain(plan.warnings.iter().map(|it| format!("warning: {it}"))).collect()
}

pub fn on(scene: Scene, clusters: &[&str]) -> Scene {
    scene.policy("spec.placement.clusterAffinity.clusterNames", json!(clusters))
}

pub fn web() -> Scene {
    ordinary().template("spec", json!({"replicas": 2, "template": {"spec": {"containers": [{"name": "app", "image": "app:1", "imagePullPolicy": "Never", "resources": {}}]}}}))
}

pub fn in_two() -> Scene {
    web().placement(json!({"clusterAffinity": {"clusterNames": ["m1", "m2"]}})).placed(&[("m1", 2), ("m2", 2)])
}

pub fn weights(list: &[(&str, i64)]) -> Value {
    let list: Vec<Value> = list.iter().map(|(name, weight)| json!({"targetCluster": {"clusterNames": [name]}, "weight": weight})).collect();
    json!({"replicaScheduling": {"replicaSchedulingType": "Divided", "weightPreference": {"staticWeightList": list}}})
}

pub fn halved() -> Scene {
    in_two().placement(weights(&[("m1", 1), ("m2", 1)])).template("spec.replicas", 6).binding("spec.replicas", 6).placed(&[("m1", 3), ("m2", 3)])
}

pub fn mounting(scene: Scene, kind: &str) -> Scene {
    let volume = if kind == "Secret" { json!({"secret": {"secretName": "token"}}) } else { json!({"persistentVolumeClaim": {"claimName": "token"}}) };
    let scene = scene.policy("spec.propagateDeps", true).binding("spec.propagateDeps", true);
    scene.template("spec.template.spec.volumes", json!([volume])).dependency(kind, "token").focus("web")
}

pub fn tagged(scene: Scene, clusters: &[&str]) -> Scene {
    let overriders = json!({"imageOverrider": [{"component": "Tag", "operator": "replace", "value": "pinned"}]});
    let scene = if scene.has("override tweak") { scene } else { scene.overriding("tweak") };
    scene.set("override tweak", "spec.overrideRules", json!([{"targetCluster": {"clusterNames": clusters}, "overriders": overriders}]))
}

pub fn upgraded(scene: Scene) -> Scene {
    scene.template("spec.template.spec.containers", json!([{"name": "app", "image": "app:2", "imagePullPolicy": "Never", "resources": {}}]))
}

#[test]
fn a_placement_is_edited() {
    let dynamic = || json!({"replicaScheduling": {"weightPreference": {"staticWeightList": null, "dynamicWeight": "AvailableReplicas"}}});
    let groups = |first: &str| json!({"clusterAffinity": null, "clusterAffinities": [{"affinityName": "a", "clusterNames": [first]}, {"affinityName": "b", "clusterNames": ["m1"]}]});
    let in_second = || web().placement(groups("m9")).group("b");
    check(lines, &[
        ("nothing changes", in_two().then(), &[]),
        ("a slip in a name", on(in_two().then(), &["m1", "m22"]), &["leave web in m2 2>0: *m2 is not in clusterNames; guarded: *", "warning: *no cluster is called m22; did you mean m2?"]),
        ("a guarded move", on(web().setting("make-before-break", "true").then(), &["m2"]), &["leave web in m1 2>0: *; guarded: *", "arrive web in m2 0>2: * places it there"]),
        ("of what may not run twice", on(mounting(web(), "PersistentVolumeClaim").setting("make-before-break", "true").then(), &["m2"]), &["keep token in m1: *take data along, so it stays until `moorline release`", "arrive token *", "leave web *because its volumes would start empty", "arrive web *"]),
        ("nowhere to go", on(web().unguarded().tainted("m2").then(), &["m2"]), &["leave web in m1 2>0: *, and no other cluster fits; *"]),
        ("under keep-last-copy", on(web().tainted("m2").setting("keep-last-copy", "true").then(), &["m2"]), &["keep web in m1: no cluster fits (m2 has a taint *"]),
        ("a stalled move gets somewhere to go", on(on(web(), &["m9"]).guarded_to(&[]).then(), &["m2"]), &["arrive web in m2*", "unjudged web: it is held in m1 for a move or a pause, and leaves when that ends"]),
        ("a move that the files do not touch", on(web(), &["m2"]).guarded_to(&[("m2", 2)]).then(), &[]),
        ("a guarded move with nowhere to go", on(web().tainted("m2").setting("make-before-break", "true").then(), &["m2"]), &["keep web in m1: no cluster fits *stays where it runs"]),
        ("weights", halved().then().policy("spec.placement", weights(&[("m1", 2), ("m2", 1)])), &["rescale web in m1 3>4: from 3 to 4 replicas", "rescale web in m2 3>2: *; guarded: *"]),
        ("a weight goes", halved().then().policy("spec.placement", weights(&[("m1", 1)])), &["rescale web in m1 3>6: *", "leave web in m2 3>0: *m2 has no weight; *"]),
        ("replicas", halved().then().template("spec.replicas", 2), &["rescale web in m1 m2 3>1: from 3 to 1 replicas"]),
        ("that do not divide", halved().then().template("spec.replicas", 7), &["unjudged web: 7 replicas do not divide evenly, *3 to 4 in m1, 3 to 4 in m2"]),
        ("whole copies", in_two().then().template("spec.replicas", 5), &["rescale web in m1 m2 2>5: *"]),
        ("to none", web().then().template("spec.replicas", 0), &["rescale web in m1 2>0: *", "unjudged web: with no replicas, *"]),
        ("a cluster joined long ago", halved().placed(&[("m1", 6)]).then().setting("settle", "9s"), &[]),
        ("and rebalance is turned on", halved().placed(&[("m1", 6)]).then().setting("rebalance", "Auto"), &["unjudged web: rebalance may spread it over m1, m2, *"]),
        ("dynamic weights keep what fits", halved().then().policy("spec.placement", dynamic()), &[]),
        ("and divide the rest by capacity", on(halved().placement(dynamic()).then(), &["m1", "m3"]), &["leave web in m2 *", "unjudged web: its 6 replicas are divided by free capacity, among m1, m3"]),
        ("a spread constraint chooses", in_two().then().policy("spec.placement.spreadConstraints", json!([{"maxGroups": 1}])), &["leave web in m1 m2: under PropagationPolicy team/place, maxGroups takes it from 1 of these, and the scheduler chooses which; guarded: make-before-break keeps it until the new replicas are ready", "unjudged web: *spreadConstraints*"]),
        ("or lets all in", in_two().then().policy("spec.placement.spreadConstraints", json!([{"maxGroups": 2}])), &[]),
        ("an earlier group is mended", in_second().then().policy("spec.placement", groups("m2")), &[]),
        ("under failback", in_second().setting("failback", "Auto").then().policy("spec.placement", groups("m2")), &["unjudged web: failback may move it to the group a (m2), *"]),
        ("which cannot keep it in a cluster that no group has", in_second().setting("failback", "Auto").then().policy("spec.placement.clusterAffinities", json!([{"affinityName": "a", "clusterNames": ["m2"]}, {"affinityName": "b", "clusterNames": ["m3"]}])), &["leave web in m1 *", "unjudged web: failback *"]),
        ("a preserved copy", on(in_two().preserved().policy("spec.preserveResourcesOnDeletion", true).then(), &["m1"]), &["detach web in m2: *leaves it running there"]),
        ("a member's own object", web().binding("status.aggregatedStatus", json!([{"clusterName": "m1", "appliedMessage": "already exists"}])).then().policy("spec.conflictResolution", "Overwrite"), &["unjudged web: it overwrites an object of that name in m1, *"]),
        ("a lazy policy", on(web().policy("spec.activationPreference", "Lazy").then(), &["m2"]), &["unjudged web: *is Lazy, *; then it would leave m1"]),
        ("an unknown kind is divided", Scene::of("a.test/v1", "Gadget", "team").then().policy("spec.placement", weights(&[("m1", 1)])), &["unjudged web: only Karmada's interpreter *"]),
    ]);
}

#[test]
fn another_policy_gets_it() {
    let next = |scene: Scene, name: &str| scene.another_policy(name).set(&format!("policy {name}"), "spec.placement.clusterAffinity.clusterNames", json!(["m2"]));
    let unclaimed = || web().without("policy place").without("binding web").claim("template web", None);
    check(lines, &[
        ("a claim sticks", next(web().then(), "better").set("policy better", "spec.priority", 9), &["warning: PropagationPolicy team/better: it claims nothing for now, since all that it selects belongs to PropagationPolicy team/place"]),
        ("unless it is preempted", next(web().then(), "better").set("policy better", "spec", json!({"priority": 9, "preemption": "Always"})), &["unjudged web: *PolicyPreemption*"]),
        ("a renamed policy", next(web().then().without("policy place"), "next"), &["hand over web in m1: *", "leave web in m1 *", "arrive web in m2 *"]),
        ("one that is pruned may claim it first", next(web(), "old").then().without("policy old").policy("spec.resourceSelectors", json!([{"apiVersion": "v1", "kind": "Secret"}])), &["keep web in m1: *", "unjudged web: *team/old may claim it before *"]),
        ("a first policy", next(unclaimed().then(), "a"), &["arrive web in m2 0>2: *"]),
        ("two at once", next(next(unclaimed().then(), "a"), "b"), &["unjudged web: *the order of the apply decides*"]),
        ("it waits for an override", next(unclaimed().then(), "a").set("policy a", "spec.dependentOverrides", json!(["absent"])), &["unjudged web: *waits for the overrides absent"]),
        ("which then comes", next(unclaimed(), "a").set("policy a", "spec.dependentOverrides", json!(["tweak"])).then().overriding("tweak").set("override tweak", "spec.overrideRules", json!([{}])), &["arrive web in m2 *"]),
        ("it ran without one", web().policy_deleted().without("policy place").unclaimed().then().another_policy("next"), &["unjudged web: *may be older than its template*"]),
        ("a new template with a slip", web().then().add("template new", "team", "new", json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"labels": {"app": "wbe"}}})), &["warning: no policy selects *app=web, and the template has app=wbe"]),
    ]);
}

#[test]
fn dependencies_follow() {
    let with = || mounting(in_two(), "Secret");
    check(lines, &[
        ("their workload", on(with().then(), &["m1"]), &["leave token in m2: it follows Deployment team/web; *", "leave web in m2 *"]),
        ("into a cluster", on(with().then(), &["m1", "m2", "m3"]), &["arrive token in m3: it follows *", "arrive web in m3 *"]),
        ("propagateDeps goes", with().then().policy("spec.propagateDeps", Null), &["leave token in m1 m2: *does not have propagateDeps; Deployment team/web still needs it there; not guarded: *"]),
        ("under a lazy policy", with().policy("spec.activationPreference", "Lazy").then().policy("spec.propagateDeps", Null), &["unjudged token: whether it is in m1, m2 follows *", "unjudged web: *is Lazy*"]),
        ("only one of two rivals brings them", with().without("binding web").without("binding token").claim("template web", None).then().another_policy("better").set("policy better", "spec.priority", 9), &["unjudged token: whether it is in m1, m2 follows *", "unjudged web: *order of the apply*"]),
        ("a new one of a workload without a policy", with().without("policy place").unclaimed().without("binding token").without("template token").then().add("template token", "team", "token", json!({"apiVersion": "v1", "kind": "Secret"})), &["arrive token in m1 m2: *"]),
        ("its own policy lets go as its workload does", mounting(web(), "Secret").another_policy("own").set("policy own", "spec.resourceSelectors", json!([{"apiVersion": "v1", "kind": "Secret"}])).annotated("policy own", "on-delete", "Withdraw").focus("token").claimed_by("own").scheduled(&[("m1", 0)]).focus("web").then().without("policy own").template("spec.template.spec.volumes", Null), &["leave token in m1: *", "change web *"]),
        ("the reference goes", with().then().template("spec.template.spec.volumes", Null), &["leave token in m1 m2: *no longer refers to it; *", "change web *"]),
        ("it is deleted while in use", with().then().without("template token"), &["withdraw token in m1 m2: *; Deployment team/web still needs it there"]),
        ("a copy that is kept outlasts its own policy", web().setting("on-delete", "Withdraw").record("holds", json!({"lasting": {"gone": ["m2"]}})).binding("spec.requiredBy", json!([{"namespace": "team", "name": "web-deployment", "clusters": [{"name": "m2"}]}])).then().without("policy place"), &["withdraw web in m1: *"]),
        ("a withdrawal is said once", with().setting("on-delete", "Withdraw").then().without("policy place"), &["withdraw token in m1 m2: *", "withdraw web in m1 m2: *"]),
        ("a Secret's value", with().set("template token", "data.key", "b2xk").then().set("template token", "stringData", json!({"key": "new", "more": "x"})), &[r#"change token in m1 m2 [/data/key "(hidden)" "(hidden)"] [/data/more null "(hidden)"]: *"#]),
    ]);
}

#[test]
fn copies_are_compared_as_rendered() {
    let both = || tagged(in_two(), &["m1", "m2"]);
    let patch = |scene: Scene, path: &str| scene.set("override tweak", "spec.overrideRules", json!([{"overriders": {"plaintext": [{"operator": "replace", "path": path, "value": 0}]}}]));
    check(lines, &[
        ("a target goes", tagged(both().then(), &["m1"]), &[r#"revert web in m2 [/spec/template/spec/containers/0/image "app:pinned" "app:1"]: * no longer applies there"#]),
        ("the override goes", both().then().without("override tweak"), &["revert web in m1 m2 [*]: OverridePolicy team/tweak is deleted"]),
        ("under Hold", both().annotated("override tweak", "ordering", "Hold").then().without("override tweak"), &["keep web in m1 m2: *"]),
        ("with its policy", both().then().without("override tweak").without("policy place"), &["freeze web in m1 m2: *"]),
        ("a new override", tagged(in_two().then(), &["m2"]), &["change web in m2 [*]: through OverridePolicy team/tweak"]),
        ("it hides an edit", upgraded(tagged(in_two(), &["m1"]).then()), &[r#"change web in m2 [*image "app:1" "app:2"]: through its template"#]),
        ("it hides a rescaling", patch(halved().overriding("tweak"), "/spec/replicas").then().template("spec.replicas", 8), &[]),
        ("the copy may not stay", both().then().without("override tweak").policy("spec.placement.spreadConstraints", json!([{"maxGroups": 1}])), &["leave web in m1 m2: under PropagationPolicy team/place, maxGroups takes it from 1 of these, and the scheduler chooses which; guarded: make-before-break keeps it until the new replicas are ready", "unjudged web: *spreadConstraints*", "unjudged web: if it stays in m1, */image would revert there", "unjudged web: if it stays in m2, *"]),
        ("it fails", patch(both().then(), "/spec/absent"), &["refused: Deployment team/web: it does not render for m1, and Karmada sends nothing there while that fails: OverridePolicy team/tweak: its plaintext cannot replace /spec/absent", "refused: Deployment team/web: it does not render for m2, and Karmada sends nothing there while that fails: OverridePolicy team/tweak: its plaintext cannot replace /spec/absent"]),
        ("it renames the copy", both().then().set("override tweak", "spec.overrideRules", json!([{"overriders": {"plaintext": [{"operator": "replace", "path": "/metadata/name", "value": "other"}]}}])), &["refused: * changes its name or namespace in m1, *", "refused: * in m2, *"]),
        ("too few clusters for minGroups", both().then().policy("spec.placement", json!({"clusterAffinity": {"clusterNames": ["m1"]}, "spreadConstraints": [{"minGroups": 2, "maxGroups": 2}]})), &["keep web in m1 m2: too few clusters *", "warning: * refuses the placement *"]),
        ("a new policy that claims nothing", both().then().another_policy("next"), &["warning: PropagationPolicy team/next: it claims nothing for now, * belongs to PropagationPolicy team/place"]),
        ("a suspended cluster", upgraded(in_two().policy("spec.suspension.dispatchingOnClusters.clusterNames", json!(["m2"])).then()), &["change web in m1 *", "unjudged web: dispatching to m2 is suspended, *"]),
        ("a paused workload", upgraded(web().paused("NewPolicy").then()), &["unjudged web: it is paused or suspended in m1, *"]),
    ]);
}

#[test]
fn a_namespace_takes_everything_along() {
    let namespace = |scene: Scene| scene.add("template team", "", "team", json!({"apiVersion": "v1", "kind": "Namespace"}));
    check(lines, &[
        ("it is deleted", namespace(in_two().preserved()).then().without("template team"), &["withdraw team in m1 m2 m3: *", "withdraw web in m1 m2: its Namespace team is deleted"]),
        ("it is new", namespace(web().then()), &["arrive team in m1 m2 m3: *"]),
        ("it is labelled", namespace(web()).then().set("template team", "metadata.labels.a", "b"), &[r#"change team in m1 m2 m3 [/metadata/labels/a null "b"]: *"#]),
    ]);
}
