//! The gate on a Work: the terms that it should have, and how it comes to have them.

use crate::tests::fixtures::*;

const NOTES: &str = "patch binding web: +course(needsRender=true)";
const MOVING: &str = "Moving: *";

fn render_due(scene: Scene) -> Scene {
    scene.course(json!({"needsRender": true}))
}

/// An edit has divided the six replicas of m1 over m1 and m2, and the webhook has set the floor.
fn shrunk() -> Scene {
    let scene = divided().setting("rebalance", "Off").guarded_to(&[("m1", 3), ("m2", 3)]);
    scene.record("move", json!({"divided": true, "scale": 6})).floor("m1", 6)
}

#[test]
fn a_move_of_divided_replicas_has_a_floor_in_every_old_cluster() {
    let bare = || rebalancing().gate("m1", Null);
    let sets: &[&str] = &["patch work web m1: +gate(atLeast=6)", "Moving: *; its Works have no floor for their replicas yet *"];
    let triggers: &[&str] = &["patch binding web: move(phase.Triggered=now) *", MOVING];
    decides_first(&[
        ("it is set before the trigger", bare(), sets),
        ("which comes next", rebalancing(), triggers),
        ("a Work that is gone needs none", rebalancing().without("work web m1"), triggers),
        ("the user's override sets the count there", bare().setting_replicas("m1"), triggers),
        ("it sets the count elsewhere", bare().setting_replicas("m2"), sets),
        ("it sets the count of other workloads", bare().setting_replicas("m1").set("override count", "spec.resourceSelectors", json!([{"apiVersion": "v1", "kind": "Secret"}])), sets),
        ("it sets something else", bare().overriding("tweak"), sets),
        ("whole copies need none", failing_back(), &["patch status of binding web: *", MOVING]),
        ("a cluster that is dropped needs none", shrunk().gate("m1", Null).scheduled(&[("m2", 6)]), &[MOVING]),
        ("but keeps the one that it has", shrunk().scheduled(&[("m2", 6)]), &[MOVING]),
        ("a drain needs one where a cluster shrinks after all", divided().placed(&[("m1", 3), ("m2", 3)]).draining("m1").moving(json!({"goal": {"group": "", "clusters": ["m2"]}, "fromGroup": "", "ready": 6, "by": "Drain", "divided": true})).scheduled(&[("m2", 2), ("m3", 4)]), &["patch work web m2: +gate(atLeast=3)", MOVING]),
    ]);
}

#[test]
fn the_floor_and_the_hold_follow_the_workloads_scale() {
    let stalled = || rebalanced().unapplied("m2");
    let scaled = |replicas| stalled().binding("spec.replicas", replicas).scheduled(&[("m1", replicas / 2), ("m2", replicas / 2)]);
    let in_part = |replicas| render_due(shrunk().record("move", json!({"scale": 12})).binding("spec.replicas", replicas));
    decides_first(&[
        ("nothing has changed", stalled(), &["Moving: *; it is not ready in m2 yet *"]),
        ("a scale up reaches the floor", scaled(12), &["patch work web m1: gate(atLeast=12)", "Moving: *"]),
        ("then Karmada renders again", render_due(scaled(12)).floor("m1", 12), &["patch binding web: -course rescheduleTriggeredAt=-30s", MOVING]),
        ("and the hold follows", scaled(12).floor("m1", 12), &["patch binding web: requiredBy=[{clusters:[m1:12] *", MOVING]),
        ("a scale down", render_due(scaled(4)), &["patch work web m1: gate(atLeast=4)", MOVING]),
        ("the user's override takes over", render_due(stalled().setting_replicas("m1")), &["patch work web m1: -gate", MOVING]),
        ("a part of the replicas is held in proportion", in_part(16), &["patch work web m1: gate(atLeast=8)", MOVING]),
        ("and is given up only as far as it must be", in_part(5), &["patch work web m1: gate(atLeast=5)", MOVING]),
        ("a scale up reaches a duplicated backup", failed_back().binding("spec.replicas", 5), &["patch binding web: requiredBy=[{clusters:[m2:5] *", MOVING]),
    ]);
}

#[test]
fn a_gate_that_is_not_needed_opens_and_karmada_renders_again() {
    let ahead = |generation, seconds: i64| ordinary().gate("m1", json!({"atLeast": 2, "ahead": {"generation": generation, "until": at(seconds + 10)}}));
    decides_first(&[
        ("the render is noted first", ordinary().floor("m1", 2), &[NOTES]),
        ("then it opens", render_due(ordinary().floor("m1", 2)), &["patch work web m1: -gate"]),
        ("then the spec changes, with no trigger", render_due(ordinary()), &["patch binding web: -course rescheduleTriggeredAt=-3600s"]),
        ("the webhook is about to admit its write", ahead(2, -1), &["wake +9s"]),
        ("that write never came", ahead(2, -10), &[NOTES]),
        ("another write has come first", ahead(1, -1), &["wake +9s"]),
        ("the webhook's bounds come into force, since Karmada may write no other manifest", ordinary().with_data("m1", "ClaimsWhenDeleted", 2).scheduled(&[("m2", 2)]).gate("m1", json!({"withholds": true, "atMost": 0, "ahead": {"generation": 1, "until": at(9)}})), &["patch work web m1: gate(-ahead)"]),
        ("one that cannot be read holds nothing back", ordinary().annotated("work web m1", "gate", "{"), &["patch work web m1: -gate"]),
        ("a Work that is going is left alone", ordinary().floor("m1", 2).deleted("work web m1", -1), &[]),
    ]);
}

fn terms(scene: &Scene) -> Vec<String> {
    let (world, binding) = (scene.world(), scene.in_focus());
    let wanted = world.works(&binding.meta.key).iter().map(|work| (work.cluster(), gate::wanted(&world, &binding, work)));
    wanted.filter(|(_, terms)| !terms.is_open()).map(|(cluster, terms)| format!("{cluster} {}", show(&json!(terms)))).collect()
}

#[test]
fn a_workload_without_a_policy_gets_no_edit() {
    let just_lost = || ordinary().without("policy place").unclaimed();
    let split = || divided().without("policy place").unclaimed();
    let withheld: &[&str] = &["m1 {withholds:true}"];
    check(terms, &[
        ("it has a policy", ordinary().withheld(), &[]),
        ("that is deleted", just_lost(), withheld),
        ("and Karmada has yet to take its claim off", ordinary().deleted("policy place", -1), withheld),
        ("it is relabelled", ordinary().relabelled(), withheld),
        ("it never had a stamp", just_lost().no_record("stamp"), withheld),
        ("it awaits its withdrawal", lost("Withdraw"), withheld),
        ("it is withdrawn", lost("Withdraw").emptied(), &[]),
        ("it is only changing hands", just_lost().another_policy("next"), &[]),
        ("a gate stays until the claim", lost("Keep").withheld().another_policy("next"), withheld),
        ("the cache has not heard of its policy", ordinary().without("policy place"), &[]),
        ("another controller places it", just_lost().foreign(), &[]),
        ("in Observe mode", just_lost().observing(), &[]),
        ("which opens no gate", just_lost().withheld().observing(), withheld),
        ("it lost its policy in that mode", lost("Keep").loss(json!({"observed": true})), &[]),
        ("its template is deleted", just_lost().without("template web"), &[]),
        ("its Work is paused", lost("Keep").withheld().paused("DeletedOverride").work("m1", "spec.suspendDispatching", true), &[]),
        ("the pause has yet to reach it", lost("Keep").paused("DeletedOverride"), withheld),
        ("a release has yet to reach it", lost("Keep").work("m1", "spec.suspendDispatching", true), &[]),
        ("the user has suspended it", lost("Keep").suspended().work("m1", "spec.suspendDispatching", true), withheld),
        ("divided replicas follow the scheduler", split(), &["m1 {atLeast:6 atMost:6 withholds:true}"]),
        ("unless an override sets them", split().setting_replicas("m1"), withheld),
        ("or did when the gate was set", split().withheld(), withheld),
        ("its dependency", just_lost().dependency("Secret", "token"), withheld),
        ("one that a workload with a policy needs too", ordinary().workload("api").unclaimed().template("metadata.labels.app", "api").dependency("Secret", "token").required_by(&["web", "api"]), &[]),
        ("one whose parent the cache has not heard of", just_lost().dependency("Secret", "token").without("binding web"), &[]),
    ]);
    decides_first(&[("the gate comes before the first change of its spec", just_lost(), &["patch work web m1: +gate(withholds=true)", "Kept: *"])]);
}

#[test]
fn a_copy_that_stays_for_its_data_stays_as_it_is() {
    let left = |storage: &str| ordinary().with_data("m1", storage, 2).scheduled(&[("m2", 2)]);
    let marked = |scene: Scene, fields: Value| scene.record("data", json!({"copies": {"m1": fields}}));
    check(terms, &[
        ("it is still wanted there", ordinary().with_data("m1", "ClaimsWhenDeleted", 2), &[]),
        ("an eviction keeps it there", left("ClaimsWhenDeleted").evicting("m1"), &[]),
        ("its claims go only with the StatefulSet", left("ClaimsWhenDeleted"), &["m1 {atMost:0 withholds:true}"]),
        ("its cluster is being unjoined", ordinary().with_data("m1", "ClaimsWhenDeleted", 2).deleted("cluster m1", -1), &["m1 {atMost:0 withholds:true}"]),
        ("they go with each replica too", left("ClaimsAlways"), &["m1 {withholds:true}"]),
        ("but its user has scaled it down", marked(left("ClaimsAlways"), json!({"scaledAway": true})), &[]),
        ("a custom resource", left("Owned"), &["m1 {withholds:true}"]),
        ("a paused Work may lack an override", left("Owned").paused("DeletedOverride").work("m1", "spec.suspendDispatching", true), &["m1 {suspends:true}"]),
        ("unless it was withheld before the pause", left("Owned").withheld().paused("DeletedOverride").work("m1", "spec.suspendDispatching", true), &["m1 {withholds:true}"]),
        ("a move has cut its share", marked(ordinary().with_data("m1", "ClaimsWhenScaled", 2), json!({"shrunk": true})), &["m1 {atLeast:2}"]),
    ]);
}

#[test]
fn what_is_withheld_stays_so_until_the_work_is_deleted() {
    let left = |gate: Value| ordinary().rendered_with("m1", "tweak").scheduled(&[("m2", 2)]).gate("m1", gate);
    check(terms, &[
        ("its manifest must not reach the member", left(json!({"suspends": true})), &["m1 {suspends:true}"]),
        ("it keeps its overrides", left(json!({"keepsOverrides": "Name"})), &["m1 {keepsOverrides:Name}"]),
        ("it gets no edit", left(json!({"withholds": true, "atMost": 0})), &["m1 {withholds:true}"]),
        ("a floor ends", left(json!({"atLeast": 2})), &[]),
        ("it is wanted there again", left(json!({"suspends": true})).scheduled(&[("m1", 2)]), &[]),
    ]);
}

#[test]
fn the_webhook_holds_a_manifest_to_the_terms() {
    let work = |image: &str, replicas: Value, gate: &str| {
        let annotations = json!({"moorline.dev/gate": gate, names::APPLIED_OVERRIDES: image});
        json!({"metadata": {"annotations": annotations}, "spec": {"workload": {"manifests": [{"image": image, "spec": {"replicas": replicas}}]}}})
    };
    for (case, terms, replicas, passes) in [
        ("a floor raises the count, and the edit passes", r#"{"v":1,"atLeast":6}"#, json!(3), ("new", json!(6))),
        ("a higher count passes", r#"{"v":1,"atLeast":6}"#, json!(8), ("new", json!(8))),
        ("an edit is withheld", r#"{"v":1,"withholds":true}"#, json!(3), ("old", json!(5))),
        ("but for its count", r#"{"v":1,"withholds":true,"atLeast":3,"atMost":3}"#, json!(9), ("old", json!(3))),
        ("a ceiling", r#"{"v":1,"withholds":true,"atMost":0}"#, json!(3), ("old", json!(0))),
        ("a floor beats a ceiling", r#"{"v":1,"atLeast":4,"atMost":1}"#, json!(3), ("new", json!(4))),
        ("a count that is no number", r#"{"v":1,"atLeast":6}"#, json!("many"), ("new", json!("many"))),
        ("a gate that cannot be read", "{", json!(3), ("new", json!(3))),
    ] {
        let mut new = work("new", replicas, terms);
        let edit = crate::holding::admission::enforce(&work("old", json!(5), terms), &new);
        json_patch::merge(&mut new, &edit.0);
        assert_eq!(new["spec"], work(passes.0, passes.1, terms)["spec"], "{case}");
    }
}

#[test]
fn a_gate_of_the_webhooks_raises_no_count_and_loosens_nothing() {
    let set = |scene: &Scene| {
        let (binding, work) = (scene.in_focus(), scene.view("work web m1"));
        scene.step_lines(&crate::holding::admission::tighten(&binding, &work, Terms::floor(4), crate::holding::admission::ahead_of(&binding, now())).unwrap())
    };
    check(set, &[
        ("it runs more", divided(), &["patch work web m1: +gate(ahead.generation=2 ahead.until=+10s atLeast=4)"]),
        ("an override runs fewer", ordinary(), &["patch work web m1: +gate(* atLeast=2)"]),
        ("it has a gate", divided().gate("m1", json!({"withholds": true, "atLeast": 6})), &["patch work web m1: gate(ahead.generation=2 ahead.until=+10s)"]),
    ]);
}

#[test]
fn scaled_shares_keep_their_proportions_and_add_up() {
    for (before, total, after) in [(&[6][..], 7, &[7][..]), (&[3, 3], 7, &[3, 4]), (&[1, 1, 4], 3, &[0, 1, 2]), (&[0, 0], 5, &[0, 0]), (&[i32::MAX, i32::MAX], 2, &[1, 1])] {
        let shares: Vec<Share> = before.iter().map(|replicas| Share { name: "m".into(), replicas: *replicas }).collect();
        assert_eq!(Share::scaled(&shares, total).iter().map(|it| it.replicas).collect::<Vec<_>>(), after);
    }
}

#[test]
fn a_copy_on_its_way_out_keeps_its_overrides() {
    let overridden = |scene: Scene| scene.overriding("tweak").rendered_with("m1", "tweak");
    let paused = |scene: Scene| overridden(scene).paused("DeletedOverride").work("m1", "spec.suspendDispatching", true);
    let mistyped = || ordinary().placement(json!({"clusterAffinity": {"clusterNames": ["m11"]}})).unschedulable();
    let unclaimed = || ordinary().placement(json!({"clusterAffinity": {"clusterNames": ["m9"]}})).unclaimed();
    check(terms, &[
        ("it stays where it is", overridden(ordinary()), &[]),
        ("it has none", guarded(), &[]),
        ("it waits for its successor", overridden(guarded()), &["m1 {keepsOverrides:Overriders}"]),
        ("it is the last copy", overridden(mistyped()), &["m1 {keepsOverrides:Name}"]),
        ("its eviction is held back", overridden(ordinary().scheduled(&[]).evicting("m1").course(json!({"suppressed": ["m1"]}))), &["m1 {keepsOverrides:Name}"]),
        ("in Observe mode", overridden(guarded()).observing(), &[]),
        ("a pause may have taken one already", paused(guarded()), &["m1 {keepsOverrides:Overriders suspends:true}"]),
        ("not behind a gate", paused(guarded()).gate("m1", json!({"keepsOverrides": "Name"})), &["m1 {keepsOverrides:Overriders}"]),
        ("or one that has just ended", paused(guarded()).no_record("pause").binding("spec.suspension", Null), &["m1 {keepsOverrides:Overriders suspends:true}"]),
        ("it stays suspended after the pause", guarded().gate("m1", json!({"suspends": true})), &["m1 {suspends:true}"]),
        ("until it is wanted there again", ordinary().gate("m1", json!({"suspends": true})), &[]),
        ("it stays so between two policies", unclaimed().gate("m1", json!({"suspends": true})), &["m1 {suspends:true}"]),
        ("as does any gate that has begun", overridden(unclaimed()).gate("m1", json!({"keepsOverrides": "Name"})), &["m1 {keepsOverrides:Name}"]),
        ("but none begins then", overridden(unclaimed()), &[]),
    ]);
}

#[test]
fn the_webhook_tells_a_render_that_loses_an_override() {
    let work = |image: &str, list: &str, sameness: &str| {
        let annotations = json!({"moorline.dev/gate": json!({"v": 1, "keepsOverrides": sameness}).to_string(), names::APPLIED_OVERRIDES: list});
        json!({"metadata": {"annotations": annotations}, "spec": {"workload": {"manifests": [{"image": image}]}}})
    };
    let list = |entries: &[(&str, u8)]| json!(entries.iter().map(|(name, value)| json!({"policyName": name, "overriders": value})).collect::<Vec<_>>()).to_string();
    let had = list(&[("a", 1), ("a", 2)]) + " ";
    for (case, sameness, rendered, passes) in [
        ("the same apply", "Overriders", list(&[("a", 1), ("a", 2)]), true),
        ("one more applies", "Overriders", list(&[("a", 1), ("a", 2), ("b", 1)]), true),
        ("none applies, so Karmada leaves the list as it is", "Name", had.clone(), false),
        ("another applies instead", "Name", list(&[("b", 1), ("b", 2)]), false),
        ("one of its rules no longer does", "Name", list(&[("a", 1)]), false),
        ("a value is edited", "Name", list(&[("a", 1), ("a", 3)]), true),
        ("which a copy that is being replaced does without", "Overriders", list(&[("a", 1), ("a", 3)]), false),
    ] {
        let (old, mut new) = (work("old", &had, sameness), work("new", &rendered, sameness));
        assert!(crate::holding::admission::is_reviewed(&old, &new), "{case}");
        let edit = crate::holding::admission::enforce(&old, &new);
        json_patch::merge(&mut new, &edit.0);
        assert_eq!(new, if passes { work("new", &(rendered + " "), sameness) } else { old }, "{case}");
    }
}

#[test]
fn a_work_that_must_stay_suspended_gets_no_last_write_when_it_is_preserved() {
    let (karmadas, suspends) = (names::WORK_FINALIZER, r#"{"v":1,"suspends":true}"#);
    for (case, gate, preserves, finalizers, left) in [
        ("it is preserved", suspends, true, json!([karmadas]), Null),
        ("someone else's finalizer stays", suspends, true, json!(["theirs", karmadas]), json!(["theirs"])),
        ("it has none", suspends, true, Null, Null),
        ("its copy is to be deleted with it", suspends, false, json!([karmadas]), json!([karmadas])),
        ("its manifest may reach the member", r#"{"v":1,"withholds":true}"#, true, json!([karmadas]), json!([karmadas])),
    ] {
        let mut work = json!({"metadata": {"annotations": {Gate::ANNOTATION: gate}, "finalizers": finalizers}, "spec": {"preserveResourcesOnDeletion": preserves}});
        let edit = crate::holding::admission::enforce(&work, &work);
        json_patch::merge(&mut work, &edit.0);
        assert_eq!(work["metadata"]["finalizers"], left, "{case}");
    }
}

#[test]
fn an_edited_override_is_kept_where_it_stops_applying() {
    let aimed = |scene: Scene, cluster: &str| scene.set("override tweak", "spec.overrideRules", json!([{"targetCluster": {"clusterNames": [cluster]}}]));
    let before = || aimed(ordinary().placed(&[("m1", 2), ("m2", 2)]).overriding("tweak"), "m1").then();
    let losing = |scene: &Scene| {
        let (old, new) = (scene.before().unwrap().view("override tweak"), scene.view("override tweak"));
        let copies = crate::overrides::admission::is_aimed_anew(&old, &new).then(|| crate::overrides::admission::losing(&scene.world(), &old, &new));
        copies.into_iter().flatten().map(|(_, cluster)| cluster).collect()
    };
    check(losing, &[
        ("it is aimed elsewhere", aimed(before(), "m2"), &["m1"]),
        ("it selects something else", before().set("override tweak", "spec.resourceSelectors", json!([{"apiVersion": "v1", "kind": "Secret"}])), &["m1"]),
        ("it is widened", before().set("override tweak", "spec.overrideRules", json!([{}])), &[]),
        ("nothing changes", before(), &[]),
    ]);
}

#[test]
fn a_new_work_is_born_at_the_size_that_it_takes_over() {
    let born = |scene: &Scene| {
        let (world, binding) = (scene.world(), scene.in_focus());
        let new = json!({"spec": {"workload": {"manifests": [{"metadata": {"labels": scene.object("template web")["metadata"]["labels"]}, "spec": {"replicas": 2}}]}}});
        let edit = crate::moves::admission::arrival::mutate(&new, "m2", &binding, world.works(&binding.meta.key)).0;
        let parts = [&edit["metadata"]["annotations"]["moorline.dev/gate"], &edit["spec"]["workload"]["manifests"][0]["spec"]["replicas"], &edit["spec"]["suspendDispatching"]];
        parts.into_iter().filter(|it| !it.is_null()).map(|it| it.as_str().map_or(it.to_string(), String::from)).collect()
    };
    let retained = |scene: Scene| scene.template("metadata.labels", json!({names::RETAIN_REPLICAS: "true"})).ready("m1", 10);
    check(born, &[
        ("its members decide its count", retained(guarded()), &[r#"{"v":1,"atLeast":10}"#, "10"]),
        ("two new clusters share that", retained(divided().guarded_to(&[("m2", 3), ("m3", 3)])), &[r#"{"v":1,"atLeast":5}"#, "5"]),
        ("it runs fewer than it is given", retained(guarded()).ready("m1", 1), &[]),
        ("the old copy stays", retained(ordinary().guarded_to(&[("m1", 2), ("m2", 2)])), &[]),
        ("it is not moving", retained(ordinary()), &[]),
        ("it fails over", retained(ordinary().evicting("m1").scheduled(&[("m2", 2)])), &[r#"{"v":1,"atLeast":10}"#, "10"]),
        ("a CronJob that fails over cannot wait", Scene::of("batch/v1", "CronJob", "team").evicting("m1").scheduled(&[("m2", 2)]), &[]),
        ("Karmada decides its count", guarded().ready("m1", 10), &[]),
        ("a CronJob waits for the old one to go", Scene::of("batch/v1", "CronJob", "team").guarded_to(&[("m2", 2)]), &[r#"{"v":1,"suspends":true}"#, "true"]),
    ]);
}

#[test]
fn a_copy_that_its_placement_no_longer_allows_is_reported() {
    let stranded = || divided().setting("rebalance", "Off").placed(&[("m1", 3), ("m2", 3)]).overriding("tweak").rendered_with("m1", "tweak").placement(json!({"clusterAffinity": {"clusterNames": ["m2"]}}));
    check(|scene| scene.lines(&crate::holding::rules::gate::decide(&scene.clone().gated().world(), &scene.in_focus(), now())), &[
        ("at rest", stranded(), &["Kept: its placement no longer allows m1, so it keeps its overrides there, *"]),
        ("the scheduler has yet to answer", stranded().scheduler_behind(), &[]),
        ("a move has its own report", stranded().guarded_to(&[("m2", 6)]), &[]),
    ]);
}

#[test]
fn the_bounds_of_a_gate_that_is_ahead_wait_for_a_render() {
    let work = |gate: Value, replicas: i32| ordinary().gate("m1", gate).manifest("m1", json!({"replicas": replicas})).object("work web m1").clone();
    let sent = |gate: Value, replicas| crate::holding::admission::enforce(&work(Null, 2), &work(gate, replicas)).0["spec"]["workload"]["manifests"][0]["spec"]["replicas"].clone();
    let ahead = || json!({"atLeast": 6, "ahead": {"until": at(9)}});
    assert_eq!([sent(json!({"atLeast": 6}), 2), sent(ahead(), 2), sent(ahead(), 3)], [6, 2, 6]);
}

#[test]
fn a_new_work_keeps_its_terms_only_until_it_may_start() {
    let cron = || Scene::of("batch/v1", "CronJob", "team").guarded_to(&[("m2", 2)]).running("m2", 2).unapplied("m2").gate("m2", json!({"suspends": true}));
    let sized = || guarded().running("m2", 2).unapplied("m2").floor("m2", 9);
    let retained = || sized().template("metadata.labels", json!({names::RETAIN_REPLICAS: "true"}));
    check(terms, &[
        ("a CronJob is live in its old cluster", cron(), &["m2 {suspends:true}"]),
        ("which is down", cron().down("m1"), &[]),
        ("or evicts it, and so waits for this one", cron().evicting("m1"), &[]),
        ("or is one of its clusters again", cron().scheduled(&[("m1", 2), ("m2", 2)]), &[]),
        ("the new copy is there already", cron().running("m2", 2).gate("m2", json!({"suspends": true})), &[]),
        ("no other kind waits", sized().gate("m2", json!({"suspends": true})), &[]),
        ("an autoscaled copy starts at its size", retained(), &["m2 {atLeast:9}"]),
        ("and is then its member's", retained().running("m2", 9).floor("m2", 9), &[]),
        ("any other has its share", sized(), &[]),
    ]);
}

#[test]
fn a_copy_keeps_its_overrides_from_the_moment_that_its_policy_rules_it_out() {
    let overridden = || ordinary().overriding("tweak").rendered_with("m1", "tweak");
    let edited = || overridden().policy("spec.placement.clusterAffinity.clusterNames", json!(["m2"]));
    check(terms, &[
        ("the binding has yet to follow", edited(), &["m1 {keepsOverrides:Name}"]),
        ("a Lazy policy changes nothing yet", edited().policy("spec.activationPreference", "Lazy"), &[]),
        ("the webhook has asked for more", edited().gate("m1", json!({"keepsOverrides": "Overriders"})), &["m1 {keepsOverrides:Overriders}"]),
        ("it is on its way to be deleted", edited().placement(json!({"clusterAffinity": {"clusterNames": ["m2"]}})).scheduled(&[("m2", 2)]), &[]),
    ]);
    check(|scene| vec![show(&json!(gate::by_records(&scene.in_focus(), "m1")))], &[
        ("a move holds it", guarded(), &["{keepsOverrides:Overriders}"]),
        ("something else does", in_backup().unscheduled("m1"), &["{keepsOverrides:Name}"]),
    ]);
}
