//! What the webhook adds to a write of a binding. The write is all that follows `then()`, or else a create.

use super::fixtures::*;

fn mutated(scene: &Scene, controller_up: bool) -> admission::bindings::Mutation {
    let (old, new, world) = (scene.before().map(Scene::in_focus), scene.in_focus(), scene.world());
    let write = Write { old: old.as_ref(), new: &new };
    let policy = write.claim().and_then(|claim| world.rules.claimant(claim));
    let context = admission::review::Context {
        rules: &world.rules,
        policy,
        template: world.template(&new.workload).filter(|_| write.reads_template(policy)),
        parents: &write.parents_to_read().filter_map(|key| world.binding(&key).cloned()).collect::<Vec<_>>(),
        members: &world.clusters().filter(|it| world.is_member(it.name())).map(|it| it.name().into()).collect(),
        controller_up,
        now: now(),
    };
    admission::bindings::mutate(write, &context)
}

fn added(scene: &Scene, controller_up: bool) -> Vec<String> {
    let mutation = mutated(scene, controller_up);
    let changes = Some(scene.changes(&scene.id("binding"), &mutation.edit)).filter(|it| !it.is_empty());
    changes.into_iter().chain(mutation.gates.iter().map(|(cluster, terms)| format!("gate in {cluster}: {}", json!(terms)))).collect()
}

#[track_caller]
fn adds(cases: &[Case]) {
    check(|scene| added(scene, true), cases);
}

#[test]
fn the_stamp_comes_with_the_claim_and_is_sealed_as_that_goes() {
    let unmatched = || ordinary().loss(json!({"cause": "Unmatched", "action": "Keep"}));
    let sealed = "stamp(sealed=true selectors=[{apiVersion:apps/v1 kind:Deployment}])";
    adds(&[
        ("a create", ordinary().no_record("stamp"), &["+stamp()"]),
        ("a binding that is going", ordinary().no_record("stamp").deleted("binding web", 0), &[]),
        ("a claim ends a loss", ordinary().lost("Withdraw").then().claimed_by("place"), &["-loss"]),
        ("another policy takes over", ordinary().another_policy("next").then().claimed_by("next"), &["stamp(policy.name=next policyUid=policy-next)"]),
        ("the claim stays", ordinary().no_record("stamp").then(), &[]),
        ("a live policy lets go", ordinary().then().unclaimed(), &["stamp(sealed=true)"]),
        ("in Observe mode", ordinary().observing().then().unclaimed(), &["stamp(observed=true sealed=true)"]),
        ("just after Observe mode", ordinary().stamp(json!({"observed": true})).then().unclaimed(), &["stamp(-observed sealed=true)"]),
        ("a deleted policy lets go, and the labels count as they are", ordinary().then().policy_deleted(), &[sealed]),
        ("they no longer match", ordinary().relabelled().then().policy_deleted(), &["stamp(sealed=true selectors=[])"]),
        ("a recorded loss stands", unmatched().relabelled().then().policy_deleted(), &[]),
        ("unless the labels were changed back", unmatched().then().policy_deleted(), &["-loss stamp(sealed=true *)"]),
        ("or it is that of an earlier policy", ordinary().loss(json!({"cause": "Deleted", "action": "Withdraw", "policyUid": "earlier"})).then().policy_deleted(), &["-loss stamp(sealed=true *)"]),
        ("a cleanup needs no policy", ordinary().loss(json!({"cause": "Cleanup", "action": "Withdraw", "policyUid": ""})).then().policy_deleted(), &[]),
        ("but not once it is being detached", unmatched().loss(json!({"preserving": true})).then().policy_deleted(), &[]),
        ("nor once it is removed", unmatched().loss(json!({"removed": at(-1)})).then().policy_deleted(), &[]),
    ]);
}

#[test]
fn settle_counts_from_when_a_new_workload_was_selected() {
    let written = |manager: &str, seconds| json!([{"manager": "kubectl", "time": at(-3600)}, {"manager": manager, "time": at(seconds)}]);
    let old = || ordinary().scheduled(&[]).policy("metadata.managedFields", written("helm", -60)).template("metadata.managedFields", written("helm", -60));
    let whole: &[&str] = &["+pause(since=now until=+5s why=NewWorkload) *"];
    let rest: &[&str] = &["+pause(since=now until=+3s why=NewWorkload) *"];
    let negated = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "labelSelector": {"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]}}]);
    adds(&[
        ("Karmada comes to it late", old(), &[]),
        ("its own claim is no edit", old().template("metadata.managedFields", written("karmada-controller-manager", 0)), &[]),
        ("the template is new", old().template("metadata.creationTimestamp", at(-3)), rest),
        ("or relabelled", old().template("metadata.managedFields", written("kubectl-label", -3)), rest),
        ("never for longer than settle", old().template("metadata.managedFields", written("helm", 0)), whole),
        ("the policy is edited", old().policy("metadata.managedFields", written("helm", -3)), rest),
        ("overrides are still coming", old().overriding("o").set("override o", "metadata.creationTimestamp", at(-3)), rest),
        ("no time is recorded", old().template("metadata.managedFields", Null), whole),
        ("the template cannot be read", old().template_unread(), whole),
        ("a label may have been removed", old().policy("spec.resourceSelectors", negated), &["+pause(since=now until=+5s why=NewWorkload) *"]),
        ("an outage overlaps its settle", old().outage(-58, -10), whole),
    ]);
}

#[test]
fn a_first_dispatch_waits_for_overrides() {
    let fresh = || ordinary().scheduled(&[]).setting("settle-new-workloads", "false");
    let young = |seconds| fresh().policy("metadata.creationTimestamp", at(seconds));
    let waits = |scene: Scene| scene.annotated("policy place", "settle-new-workloads", Null);
    let by_policy: &[&str] = &["+pause(since=now until=+5s why=NewPolicy) suspension.dispatching=true"];
    let by_workload: &[&str] = &["+pause(since=now until=+5s why=NewWorkload) suspension.dispatching=true"];
    let moved = |scene: Scene| scene.dependency("Secret", "token").then().focus("web").scheduled(&[("m2", 2)]).focus("token").required_by(&["web"]);
    adds(&[
        ("the policy is new", young(-1), by_policy),
        ("it has just settled", young(-6), &[]),
        ("it came late after an outage", young(-40).outage(-80, -50), by_policy),
        ("that was two minutes ago", young(-100).outage(-150, -120), &[]),
        ("and its policy is from before that", young(-90).outage(-80, -50), &[]),
        ("settle is off", young(0).setting("settle", "0s"), &[]),
        ("in Observe mode", young(-1).observing(), &["stamp(observed=true)"]),
        ("in a namespace that is going", young(-1).namespace_deleted(), &[]),
        ("a record is damaged", young(-1).damaged("loss").then().claimed_by("place"), &[]),
        ("a new policy takes a running workload", young(-1).scheduled(&[("m1", 2)]).unclaimed().then().claimed_by("place"), by_policy),
        ("the policy has gone already", fresh().without("policy place"), &["+pause(since=now until=now why=NewPolicy) *"]),
        ("but the workload runs", ordinary().without("policy place"), &[]),
        ("every new workload waits", waits(fresh()), by_workload),
        ("the longer wait counts", waits(young(0)), &["+pause(since=now until=+6s why=NewPolicy) *"]),
        ("one that was running does not", waits(ordinary().unguarded()).unclaimed().then().claimed_by("place").scheduled(&[]), &[]),
        ("a dependency shares its parent's pause", ordinary().paused("NewPolicy").dependency("Secret", "token"), &["+pause(since=now until=now why=NewPolicy) *"]),
        ("where it arrives, too", moved(ordinary().paused("NewPolicy")), &["+pause(*) *"]),
        ("but not where it was", ordinary().paused("NewPolicy").dependency("Secret", "token").scheduled(&[("m1", 0)]).required_by(&[]).then().required_by(&["web"]), &[]),
        ("a new dependency waits as a new workload does", waits(ordinary()).dependency("Secret", "token"), by_workload),
        ("not without the setting", ordinary().setting("settle-new-workloads", "false").dependency("Secret", "token"), &[]),
        ("not with settle off", waits(ordinary()).setting("settle", "0s").dependency("Secret", "token"), &[]),
        ("an old dependency does not", moved(waits(ordinary())), &[]),
    ]);
    check(|scene| added(scene, false), &[("no controller would lift the pause", young(-1), &[])]);
}

#[test]
fn a_pause_survives_karmadas_writes() {
    let dropped = |scene: Scene| scene.then().binding("spec.suspension", Null);
    let own = || ordinary().paused("NewPolicy").record("pause", json!({"own": true}));
    adds(&[
        ("the suspension is put back", dropped(ordinary().paused("NewPolicy")), &["suspension.dispatching=true"]),
        ("the user no longer wants it", dropped(own()), &["pause(-own) suspension.dispatching=true"]),
        ("the user still does", own().then(), &[]),
        ("the record is damaged", dropped(ordinary().suspended().damaged("pause")), &["suspension.dispatching=true"]),
    ]);
}

#[test]
fn the_last_copy_is_put_back() {
    let keeps = || ordinary().setting("make-before-break", "false");
    let emptied = |scene: Scene| scene.then().scheduled(&[]).binding("metadata.annotations", json!({names::APPLIED_PLACEMENT: "new"}));
    let evicted = |scene: Scene| scene.dependency("Secret", "token").then().focus("web").scheduled(&[]).evicting("m1").focus("token").required_by(&["web"]);
    let held: &[&str] = &["+holds(passing.web-deployment=[m1]) requiredBy=*"];
    adds(&[
        ("the scheduler finds no cluster", emptied(keeps()), &["applied-placement=old clusters=[m1:2]"]),
        ("a drain takes the cluster", keeps().then().moving(json!({"goal": {"group": "", "clusters": []}, "fromGroup": "", "ready": 2, "by": "Drain"})).scheduled(&[]), &[]),
        ("without the setting", emptied(ordinary().unguarded()), &[]),
        ("in Observe mode", emptied(keeps().observing()), &[]),
        ("the policy is deleted", emptied(keeps().deleted("policy place", -1)), &["applied-placement=old clusters=[m1:2]"]),
        ("the cluster is being unjoined", emptied(keeps().deleted("cluster m1", -1)), &[]),
        ("the dependency of an evicted workload", evicted(keeps()), held),
        ("whose policy does not keep it", evicted(ordinary().unguarded()), &[]),
        ("which has no policy", evicted(lost("Keep")), held),
        ("and lost it in Observe mode", evicted(lost("Keep").loss(json!({"observed": true}))), &[]),
        ("and is removed", evicted(lost("Withdraw").loss(json!({"removed": at(-1)}))), &[]),
    ]);
}

#[test]
fn a_paused_workload_is_held_where_the_scheduler_takes_it_from() {
    let moved = |scene: Scene| scene.unguarded().paused("NewPolicy").then().scheduled(&[("m2", 2)]);
    let follows = |scene: Scene| scene.dependency("Secret", "token").then().focus("web").scheduled(&[("m2", 2)]).unscheduled("m1").focus("token").required_by(&["web"]);
    adds(&[
        ("its cluster is dropped", moved(ordinary()), &["+holds(unscheduled=[m1:2]) requiredBy=[{clusters:[m1:2] name:web-deployment namespace:team}]"]),
        ("and then the next one", ordinary().unguarded().scheduled(&[("m3", 1)]).unscheduled("m1").paused("NewPolicy").then().scheduled(&[("m2", 2)]), &["holds(unscheduled=[m1:2 m3:1]) *"]),
        ("an eviction keeps it there", moved(ordinary()).evicting("m1"), &[]),
        ("it gets no other cluster", moved(ordinary()).scheduled(&[]), &[]),
        ("a move holds its own", failed_back().paused("NewPolicy").then().scheduled(&[("m2", 2)]), &[]),
        ("and that holds its dependency", ordinary().dependency("Secret", "token").then().focus("web").moving(json!({"goal": {"group": "", "clusters": ["m2"]}, "fromGroup": "", "ready": 2})).scheduled(&[("m2", 2)]).focus("token").required_by(&["web"]), &["+holds(passing.web-deployment=[m1]) *"]),
        ("its dependency stays with it", follows(ordinary()), &["+holds(passing.web-deployment=[m1]) *"]),
    ]);
}

#[test]
fn a_write_that_moves_a_guarded_workload_becomes_a_move() {
    let on = || ordinary().setting("keep-last-copy", "false");
    let split = || on().divided().placed(&[("m1", 4), ("m2", 2)]);
    let edited = |scene: Scene, to: &[(&str, i32)]| scene.then().scheduled(to).binding("metadata.annotations", json!({names::APPLIED_PLACEMENT: "new"}));
    let floor = r#"gate in m1: {"atLeast":4}"#;
    let recreated = || on().course(json!({"neverSurges": true}));
    let custom = || Scene::of("example.com/v1", "Rollout", "team").setting("make-before-break", "true");
    let held: &[&str] = &["+move(by=Other deadline=+600s from=[m1:2] fromGroup= fromPlacement=old goal.clusters=[m2] goal.group= phase.Triggered=-1800000000s ready=0 started=now) requiredBy=[{clusters:[m1:2] *}]"];
    adds(&[
        ("its cluster is replaced", edited(on(), &[("m2", 2)]), held),
        ("the stamp does not say so yet", edited(ordinary().unguarded().annotated("policy place", "make-before-break", "true"), &[("m2", 2)]), held),
        ("its policy has just gone", edited(on().without("policy place"), &[("m2", 2)]), held),
        ("it is paused too", edited(on().paused("NewPolicy"), &[("m2", 2)]), held),
        ("no cluster fits", edited(on(), &[]), &["+move(* from=[m1:2] *) requiredBy=*"]),
        ("keep-last-copy goes first", edited(on().setting("keep-last-copy", "true"), &[]), &["applied-placement=old clusters=[m1:2]"]),
        ("a cluster shrinks", edited(split(), &[("m1", 1), ("m2", 5)]), &["+move(by=Other * divided=true from=[m1:4 m2:2] * scale=6 *) requiredBy=[*}]", floor]),
        ("the descheduler lowers a count", split().then().scheduled(&[("m1", 3), ("m2", 2)]), &["+move(*", floor]),
        ("a scale-down also moves it", split().binding("spec.replicas", 3).then().scheduled(&[("m3", 3)]), &["+move(* from=[m1:2 m2:1] *"]),
        ("a scale-up does", split().binding("spec.replicas", 9).then().scheduled(&[("m1", 3), ("m2", 3), ("m3", 3)]), &["+move(* from=[m1:4 m2:2] * scale=9 *", floor]),
        ("whole copies become divided", edited(on().divided().placed(&[("m1", 6), ("m2", 6)]).binding("metadata.annotations", json!({names::APPLIED_PLACEMENT: "{}"})), &[("m3", 6)]), &["+move(* from=[m1:6 m2:6] *"]),
        ("a scaling finds no cluster", split().binding("spec.replicas", 7).then().scheduled(&[]), &["+move(* from=[m1:4 m2:2] *"]),
        ("plain scaling", split().binding("spec.replicas", 1).then().scheduled(&[("m1", 1)]), &[]),
        ("a cluster is only added", edited(on(), &[("m1", 2), ("m2", 2)]), &[]),
        ("an eviction", on().then().scheduled(&[("m2", 2)]).evicting("m1"), &[]),
        ("the setting is off", edited(ordinary().unguarded(), &[("m2", 2)]), &[]),
        ("in Observe mode", edited(on().observing(), &[("m2", 2)]), &[]),
        ("its namespace is going", edited(on().namespace_deleted(), &[("m2", 2)]), &[]),
        ("a record is damaged", edited(on().damaged("holds"), &[("m2", 2)]), &[]),
        ("the controller has found a hazard", edited(on().course(json!({"unguarded": true})), &[("m2", 2)]), &[]),
        ("it never surges", edited(recreated(), &[("m2", 2)]), &[]),
        ("but the setting is stated", edited(recreated().setting("make-before-break", "true"), &[("m2", 2)]), held),
        ("a StatefulSet never does", edited(Scene::of("apps/v1", "StatefulSet", "team"), &[("m2", 2)]), &[]),
        ("a Job", edited(Scene::of("batch/v1", "Job", "team").setting("make-before-break", "true"), &[("m2", 2)]), &[]),
        ("an unknown kind", edited(custom(), &[("m2", 2)]), &["+data(*) requiredBy=*", "gate in m1: *"]),
        ("one that is marked movable", edited(custom().annotated("template web", "movable", "true"), &[("m2", 2)]), &["+data(*) +move(by=Other *"]),
    ]);
    check(|scene| added(scene, false), &[("no controller is up", edited(on(), &[("m2", 2)]), held)]);
}

#[test]
fn a_write_during_a_move_holds_what_it_takes_away() {
    let split = || divided().guarded_to(&[("m2", 6)]).record("move", json!({"divided": true, "scale": 6}));
    let cut = || split().scheduled(&[("m1", 3), ("m2", 3)]);
    let floor: &[&str] = &[r#"gate in m1: {"atLeast":6}"#];
    let edit = |scene: Scene| scene.binding("metadata.annotations", json!({names::APPLIED_PLACEMENT: "new"}));
    adds(&[
        ("it goes on to a third cluster", guarded().then().scheduled(&[("m3", 2)]), &["move(from=[m1:2 m2:2] scale=2) requiredBy=[{clusters:[m1:2 m2:2] name:web-deployment namespace:team}]"]),
        ("the old cluster comes back with less", split().then().scheduled(&[("m1", 3), ("m2", 3)]), &["move(from=[m1:6 m2:6]) requiredBy=[{clusters:[m1:6 m2:6] name:web-deployment namespace:team}]", "gate in m1: {\"atLeast\":6}", "gate in m2: {\"atLeast\":6}"]),
        ("or with all", split().then().scheduled(&[("m1", 6)]), &["move(from=[m1:6 m2:6]) requiredBy=[{clusters:[m1:6 m2:6] name:web-deployment namespace:team}]"]),
        ("its floor is set only once", cut().then().scheduled(&[("m1", 2), ("m2", 4)]), &[]),
        ("an old cluster is evicted", cut().then().scheduled(&[("m2", 3)]).evicting("m1"), &["move(from=[]) -requiredBy"]),
        ("whole copies become divided", guarded().divided().then().scheduled(&[("m1", 1), ("m2", 5)]), &["move(divided=true scale=6)", "gate in m1: *"]),
        ("an edit takes a rebalance over", edit(rebalanced().then().scheduled(&[("m1", 1), ("m2", 5)])), &["move(by=Other phase.Triggered=-1800000000s scale=6)"]),
        ("not one that changes no cluster", edit(rebalanced().then()), &[]),
        ("nor without the setting", edit(rebalanced().setting("make-before-break", "false").then().scheduled(&[("m1", 1), ("m2", 5)])), &[]),
        ("the scheduler refuses a rollback", failing_back().setting("keep-last-copy", "false").setting("failback", "Auto").phase(json!({"Restored": at(0)})).then().scheduled(&[]), &["move(by=Other *)"]),
        ("the scheduler answers a rebalance", rebalancing().phase(json!({"Triggered": at(0)})).then().scheduled(&[("m1", 3), ("m2", 3)]), floor),
        ("it shrinks a cluster in a drain", rebalancing().record("move", json!({"by": "Drain"})).phase(json!({"Triggered": at(0)})).then().scheduled(&[("m1", 3), ("m2", 3)]), floor),
        ("or acts before it is triggered", rebalancing().then().scheduled(&[("m1", 3), ("m2", 3)]), floor),
    ]);
}

#[test]
fn the_eviction_of_one_whole_copy_is_held_back() {
    let both = || ordinary().setting("keep-last-copy", "true").placed(&[("m1", 2), ("m2", 2)]);
    let evicted = |scene: Scene| scene.then().scheduled(&[("m2", 2)]).evicting("m1");
    let only = |scene: Scene| scene.then().scheduled(&[]).evicting("m1");
    const LAST: &[&str] = &["+course(suppressed=[m1]) gracefulEvictionTasks=[{* suppressDeletion:true}]"];
    let task = |fields| evicted(both()).binding("spec.gracefulEvictionTasks", json!([fields]));
    adds(&[
        ("under keep-last-copy", evicted(both()), &["+course(evictedAmong=[m1 m2] suppressed=[m1]) gracefulEvictionTasks=[{* suppressDeletion:true}]"]),
        ("without it", evicted(both().setting("keep-last-copy", "false")), &[]),
        ("divided replicas are replaced", evicted(both().divided().placed(&[("m1", 4), ("m2", 2)])), &[]),
        ("so is that of the only copy", only(ordinary()), LAST),
        ("also of a workload without a policy", only(lost("Keep")), LAST),
        ("or of a paused one, which may run nowhere else", evicted(both().divided().placed(&[("m1", 4), ("m2", 2)]).paused("NewPolicy")), LAST),
        ("not without the setting", only(ordinary().setting("keep-last-copy", "false")), &[]),
        ("a Job is left to the controller", only(Scene::of("batch/v1", "Job", "team")), &[]),
        ("the application has failed there", task(json!({"fromCluster": "m1", "producer": "application"})), &[]),
        ("it is purged directly", task(json!({"fromCluster": "m1", "producer": "TaintManager", "purgeMode": "Directly"})), &[]),
    ]);
}

#[test]
fn data_is_held_in_the_write_that_would_take_it() {
    let claim = || Scene::of("v1", "PersistentVolumeClaim", "team").binding("spec.replicas", 0).placed(&[("m1", 0)]);
    let moved = |scene: Scene| scene.then().scheduled(&[("m2", 0)]);
    let set = |storage: &str| Scene::of("apps/v1", "StatefulSet", "team").divided().unguarded().with_data("m1", storage, 6);
    let edited = |scene: Scene, to: &[(&str, i32)]| scene.then().scheduled(to).binding("metadata.annotations", json!({names::APPLIED_PLACEMENT: "new"}));
    let brought = |scene: Scene| scene.dependency("PersistentVolumeClaim", "disk").then().required_by(&[]);
    let (withheld, stopped) = (r#"gate in m1: {"withholds":true}"#, r#"gate in m1: {"atMost":0,"withholds":true}"#);
    adds(&[
        ("the controller has not come to it", moved(claim()), &["+data(copies.m1.storage=Itself) requiredBy=[{clusters:[m1:0] *", withheld]),
        ("it has", moved(claim().with_data("m1", "Itself", 0)), &[withheld]),
        ("it came with a workload", brought(ordinary()), &["+data(copies.m1.storage=Itself) requiredBy=*", withheld]),
        ("it is preserved", moved(claim().preserved()), &[]),
        ("in Observe mode", moved(claim().observing()), &[]),
        ("the write is Moorline's own", moved(claim().with_data("m1", "Itself", 0)).no_record("data").holding(&[]), &[]),
        ("a StatefulSet stops in the same render", edited(set("ClaimsWhenDeleted"), &[("m2", 6)]), &[stopped]),
        ("one that is scaled loses no claims to a move", edited(set("ClaimsAlways"), &[("m1", 2), ("m2", 4)]), &["data(copies.m1.shrunk=true)", r#"gate in m1: {"atLeast":6}"#]),
        ("but to its user's scaling", set("ClaimsAlways").binding("spec.replicas", 2).then().scheduled(&[("m1", 2)]), &[]),
        ("all the way to zero", set("ClaimsAlways").binding("spec.replicas", 0).then().scheduled(&[]), &["data(copies.m1.scaledAway=true) requiredBy=[{clusters:[m1:0] *"]),
        ("what the copy of a kept workload mounts", lost("Keep").dependency("Secret", "token").then().required_by(&[]), &["+holds(accompanying=[m1]) requiredBy=*"]),
        ("but not once its template is deleted", lost("Keep").deleted("binding web", 0).dependency("Secret", "token").then().required_by(&[]), &[]),
        ("not what a workload with a policy has stopped using", ordinary().dependency("Secret", "token").then().required_by(&[]), &[]),
    ]);
}

#[test]
fn what_karmada_would_delete_unasked_is_held() {
    let split = || divided().placed(&[("m1", 3), ("m2", 3)]);
    let scaled = |scene: Scene| scene.binding("spec.replicas", 1).then().scheduled(&[("m1", 1)]);
    let edited = |scene: Scene| scene.then().scheduled(&[("m2", 2)]).set("binding web", "metadata.annotations", json!({names::APPLIED_PLACEMENT: "new"}));
    let left = || divided().unguarded().with_data("m2", "ClaimsAlways", 6).then();
    let purging = |producer: &str| ordinary().with_data("m1", "Itself", 2).then().scheduled(&[]).binding("spec.gracefulEvictionTasks", json!([{"fromCluster": "m1", "producer": producer, "purgeMode": "Directly"}]));
    adds(&[
        ("a scaling empties a suspended cluster", scaled(split().suspended_in("m2")), &["+holds(unscheduled=[m2:3]) requiredBy=*"]),
        ("one that is not suspended", scaled(split().suspended_in("m1")), &[]),
        ("the scheduler answers an edit whose policy has gone", edited(lost("Keep")), &["+move(*from=[m1:2] *"]),
        ("data comes back into use with a smaller share", left().scheduled(&[("m1", 3), ("m2", 3)]), &["data(copies.m2.shrunk=true)", r#"gate in m2: {"atLeast":6}"#]),
        ("an application's failover does not wait for data to go", purging("resource-binding-application-failover-controller"), &["gracefulEvictionTasks=[{fromCluster:m1 gracePeriodSeconds:1 *", "gate in m1: {\"withholds\":true}"]),
        ("a cluster's does, which may be down", purging("TaintManager"), &["gate in m1: {\"withholds\":true}"]),
    ]);
}

#[test]
fn a_policy_that_takes_over_leaves_the_old_copies_their_overrides() {
    let before = || ordinary().unguarded().overriding("tweak").another_policy("next").then();
    let elsewhere = |scene: Scene| scene.binding("spec.placement.clusterAffinity.clusterNames", json!(["m2"]));
    check(|scene| added(scene, true).into_iter().filter(|it| it.starts_with("gate")).collect(), &[
        ("with another placement", elsewhere(before().claimed_by("next")), &[r#"gate in m1: {"keepsOverrides":"Name"}"#]),
        ("but not a new copy", elsewhere(before().claimed_by("next")).scheduled(&[("m1", 2), ("m2", 2)]), &["gate in m1: *"]),
        ("with the same", before().claimed_by("next"), &[]),
        ("an edit is no takeover", elsewhere(before()), &[]),
        ("in Observe mode", elsewhere(before().claimed_by("next")).observing(), &[]),
    ]);
}

#[test]
fn a_companion_outlasts_an_eviction_with_its_workload() {
    let evicted = |scene: Scene| scene.then().scheduled(&[("m2", 0)]).evicting("m1");
    let door = || ordinary().companion("Service", "door");
    check(|scene| added(scene, true).into_iter().filter(|it| it.contains("accompanying")).collect(), &[
        ("a Service", evicted(door()), &["*+holds(accompanying=[m1])*"]),
        ("without keep-last-copy", evicted(door().setting("keep-last-copy", "false")), &[]),
        ("the workload itself", evicted(door().focus("web")), &[]),
        ("its policy ships nothing else", evicted(Scene::of("v1", "Service", "team").policy("spec.resourceSelectors", json!([{"apiVersion": "v1", "kind": "Service", "name": "web"}]))), &[]),
    ]);
}

#[test]
fn the_record_of_data_follows_each_write() {
    let recorded = |scene: &Scene| vec![show(&json!(data::admission::after(Write { old: Some(&scene.before().unwrap().in_focus()), new: &scene.in_focus() }).copies))];
    let split = |api, kind| Scene::of(api, kind, "team").divided().placed(&[("m1", 4), ("m2", 2)]);
    let set = |copy: Value| split("apps/v1", "StatefulSet").record("data", json!({"copies": {"m2": copy}}));
    let (always, stale) = (|| set(json!({"storage": "ClaimsAlways", "replicas": 1})), |away: bool| set(json!({"storage": "ClaimsAlways", "replicas": 2, "scaledAway": away})).scheduled(&[("m1", 6)]));
    let scaled = |scene: Scene| scene.binding("spec.replicas", 4).then().scheduled(&[("m1", 4)]);
    check(recorded, &[
        ("a move takes it", always().then().scheduled(&[("m1", 6)]), &["{m2:{replicas:2 storage:ClaimsAlways}}"]),
        ("a scaling does", scaled(always()), &["{m2:{replicas:2 scaledAway:true storage:ClaimsAlways}}"]),
        ("before it was recorded", scaled(split("a.test/v1", "Gadget")), &["{m2:{replicas:2 scaledAway:true storage:Unchecked}}"]),
        ("an eviction is no scaling", scaled(always()).evicting("m2"), &["{m2:{replicas:2 storage:ClaimsAlways}}"]),
        ("nor is the loss of a whole copy", scaled(always().binding("spec.placement", Null)), &["{m2:{replicas:2 storage:ClaimsAlways}}"]),
        ("nor of one without replicas", scaled(always().scheduled(&[("m1", 6), ("m2", 0)])), &["{m2:{storage:ClaimsAlways}}"]),
        ("a move cuts its share", always().then().scheduled(&[("m1", 5), ("m2", 1)]), &["{m2:{replicas:2 shrunk:true storage:ClaimsAlways}}"]),
        ("which takes no claims along", set(json!({"storage": "ClaimsWhenDeleted", "replicas": 2})).then().scheduled(&[("m1", 5), ("m2", 1)]), &["{m2:{replicas:2 storage:ClaimsWhenDeleted}}"]),
        ("a move leaves its share", always().then().scheduled(&[("m2", 2), ("m3", 4)]), &["{m2:{replicas:1 storage:ClaimsAlways}}"]),
        ("it comes back with less", stale(false).then().scheduled(&[("m1", 5), ("m2", 1)]), &["{m2:{replicas:2 shrunk:true *"]),
        ("with as much", stale(false).then().scheduled(&[("m1", 4), ("m2", 2)]), &["{m2:{replicas:2 storage:ClaimsAlways}}"]),
        ("after a scaling", stale(true).then().scheduled(&[("m1", 5), ("m2", 1)]), &["{m2:{replicas:2 scaledAway:true storage:ClaimsAlways}}"]),
    ]);
}

#[test]
fn a_move_is_widened_to_what_each_write_takes() {
    let from = |scene: &Scene| {
        let scene = scene.clone().set("binding web", "", mutated(scene, true).edit.0);
        Vec::from_iter(scene.in_focus().records.moving.map(|it| format!("{} by {:?}", show(&json!(it.from)), it.by)))
    };
    let edited = |scene: Scene, to: &[(&str, i32)]| scene.then().scheduled(to).binding("metadata.annotations", json!({names::APPLIED_PLACEMENT: "new"}));
    let grown = || divided().placed(&[("m1", 4), ("m2", 2)]).guarded_to(&[("m1", 1), ("m2", 5)]).record("move", json!({"divided": true, "scale": 6}));
    let undone = || failed_back().phase(json!({"Restored": at(0)})).scheduled(&[("m2", 2)]).then();
    check(from, &[
        ("a cluster that had grown loses again", grown().then().scheduled(&[("m1", 1), ("m2", 1), ("m3", 4)]), &["[m1:4 m2:5] by Other"]),
        ("one that keeps its share adds nothing", divided().guarded_to(&[("m1", 3), ("m2", 3)]).then().scheduled(&[("m2", 3), ("m3", 3)]), &["[m1:6] by Other"]),
        ("a whole copy has one size", guarded().scheduled(&[("m1", 5), ("m2", 2)]).then().scheduled(&[("m2", 2)]), &["[m1:2] by Other"]),
        ("a cluster without replicas is not held", edited(divided().placed(&[("m1", 6), ("m3", 0)]), &[("m2", 6)]), &["[m1:6] by Other"]),
        ("unless the workload has none", edited(ordinary().binding("spec.replicas", 0).placed(&[("m1", 0)]), &[("m2", 0)]), &["[m1:0] by Other"]),
        ("the scheduler refuses a rollback", undone().scheduled(&[("m1", 2)]), &["[m2:2] by Other"]),
        ("it adds to one", undone().scheduled(&[("m1", 2), ("m2", 2)]), &["[m2:2] by Setting"]),
        ("an eviction takes the old cluster", undone().scheduled(&[("m1", 2)]).evicting("m2"), &["[m2:2] by Setting"]),
        ("it answers a move that goes ahead", failing_back().then().scheduled(&[("m1", 2)]), &["[m2:2] by Setting"]),
    ]);
}
