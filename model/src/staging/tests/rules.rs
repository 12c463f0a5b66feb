use super::*;

pub(super) fn offered() -> Scene {
    CLUSTERS.iter().fold(staged(), |scene, name| with_mark(scene, name, json!({"offered": "b"})))
}

/// An edit was seen ten minutes ago.
pub(super) fn running(scene: Scene, progress: Value) -> Scene {
    let mut run = json!({"batch": at(-600), "step": 1, "revisions": {"m1": "b", "m2": "b", "m3": "b"}, "progress": {"edited": at(-600), "stages": [["m1"], ["m2"], ["m3"]]}});
    json_patch::merge(&mut run["progress"], &progress);
    scene.record("rollout", json!({"run": run}))
}

/// m1 got it so long ago, and reports this.
pub(super) fn on_trial(seconds: i64, status: Value, progress: Value) -> Scene {
    let scene = with_mark(offered(), "m1", json!({"trial": "b", "after": 1})).work("m1", "status.manifestStatuses", status);
    running(scene, json!({"trial": {"clusters": ["m1"], "sent": at(-seconds)}})).record("rollout", json!({"run": {"progress": progress}}))
}

/// What the policy's rule makes of the progress, once it has no more to write.
fn settled(scene: &Scene) -> Vec<String> {
    let mut scene = scene.clone();
    while let Some(Step { change: Change::Patch(edit), .. }) = decide(&scene.world(), &scene.task("policy place"), now()).step {
        scene = scene.set("binding web", "", edit.0);
    }
    let summaries = crate::staging::command::summaries(&scene.world(), None);
    let stages = |it: &crate::staging::command::Summary| it.stages.iter().map(|it| format!("{}={:?}", crate::text::list(&it.clusters), it.state)).collect::<Vec<_>>().join(" ");
    summaries.iter().map(|it| format!("{:?}: {} [{}]", it.state, it.reason, stages(it))).collect()
}

#[test]
fn a_stage_begins_when_nothing_stands_in_its_way() {
    let waiting = || running(offered(), json!({}));
    let label = |scene: Scene, cluster: &str, value: &str| scene.set(&format!("cluster {cluster}"), "metadata.labels", json!({"moorline.dev/stage": value}));
    check(settled, &[
        ("no edit", staged(), &[]),
        ("a new edit gathers others", offered(), &["Waiting: it waits for what changes with it []"]),
        ("by name", waiting(), &["Progressing: Karmada has yet to render it [m1=Progressing m2=Pending m3=Pending]"]),
        ("by number, and the rest last", label(label(waiting(), "m3", "9"), "m2", "10"), &["* [m3=Progressing m2=Pending m1=Pending]"]),
        ("equal numbers", label(label(waiting(), "m3", "1"), "m2", "1"), &["* [m2, m3=Progressing m1=Pending]"]),
        ("a bad label", label(waiting(), "m3", "canary"), &["Waiting: the label moorline.dev/stage of m3 is \"canary\", but must be a number *"]),
        ("approval", waiting().annotated("cluster m1", "approval", "true"), &["Waiting: m1 needs `moorline rollout approve` *"]),
        ("approved", running(offered(), json!({"approved": ["m1"]})).annotated("cluster m1", "approval", "true"), &["Progressing: *"]),
        ("a window", waiting().annotated("cluster m1", "window", "09:00-10:00"), &["Waiting: the window of m1 opens at 2027-01-15T09:00:00Z *"]),
        ("a bad window", waiting().annotated("cluster m1", "window", "soon"), &["Waiting: moorline.dev/window of m1 must be *"]),
        ("it is down", waiting().down("m1"), &["Waiting: m1 is not ready, and so can prove nothing *"]),
        ("the user has suspended it", waiting().suspended_in("m1"), &["* [m2=Progressing m3=Pending]"]),
        ("a pause", waiting().paused_for_override(), &["Waiting: Deployment team/web is paused *"]),
        ("the edit is reverted", running(staged(), json!({"end": {"RolledBack": "why"}})), &[]),
        ("a newer edit starts afresh", with_mark(running(offered(), json!({"passed": ["m1"]})), "m3", json!({"offered": "c"})), &["Waiting: it waits for what changes with it []"]),
    ]);
}

#[test]
fn a_stage_is_judged_by_its_copies() {
    let soaking = |since: i64| on_trial(100, reported(2, 2, 2), json!({"trial": {"ready": at(-since)}}));
    let with_shape = |scene: Scene| {
        let Some(Step { change: Change::Patch(edit), .. }) = decide(&scene.world(), &scene.task("policy place"), now()).step else { panic!("no step") };
        scene.set("binding web", "", edit.0)
    };
    let begun = |mark: Value| {
        let scene = with_mark(running(offered(), json!({})), "m1", mark).work("m1", "status.manifestStatuses", reported(1, 2, 0));
        with_mark(with_shape(scene.setting("stage-timeout", "0s")), "m1", json!({"trial": "b"}))
    };
    let failed_over = json!([{"fromCluster": "m1", "producer": "resource-binding-application-failover-controller"}]);
    check(settled, &[
        ("the status is the last revision's", on_trial(10, reported(1, 2, 2), json!({})), &["Progressing: * has yet to report on it *"]),
        ("not yet", on_trial(599, reported(2, 1, 2), json!({})), &["Progressing: * 1 of 2 replicas are updated *"]),
        ("too late", on_trial(600, reported(2, 1, 2), json!({})), &["RolledBack: Deployment team/web in m1 was not ready within 10m: *"]),
        ("Halt", on_trial(600, reported(2, 1, 2), json!({})).setting("on-failure", "Halt"), &["Halted: *"]),
        ("a suspension is no proof", on_trial(10, reported(2, 1, 2), json!({})).suspended_in("m1").work("m1", "spec.suspendDispatching", true), &["Waiting: dispatching to m1 is suspended [m1=Waiting *"]),
        ("one that is down does not excuse another", on_trial(600, reported(2, 1, 2), json!({"trial": {"clusters": ["m1", "m2"]}})).down("m2"), &["RolledBack: * in m1 was not ready *"]),
        ("but keeps the stage from passing", on_trial(600, reported(2, 2, 2), json!({"trial": {"clusters": ["m1", "m2"], "ready": at(-99)}})).down("m2"), &["Waiting: m2 is not ready*"]),
        ("it has only just returned", on_trial(600, reported(2, 1, 2), json!({})).ready_since("m1", -5), &["Progressing: *"]),
        ("a cluster that is down is no failure", on_trial(600, reported(2, 1, 2), json!({})).down("m1"), &["Waiting: m1 is not ready*"]),
        ("nor is what was broken before", begun(json!({"offered": "b"})), &["Waiting: * was not ready before the edit *"]),
        ("unless the last edit broke it", begun(json!({"offered": "b", "restored": true})), &["RolledBack: *"]),
        ("it soaks", soaking(59), &["Progressing: it is ready, and soaks until *"]),
        ("it has passed", soaking(60), &["* [m1=Done m2=Progressing m3=Pending]"]),
        ("it breaks in its soak", with_shape(soaking(30)).work("m1", "status.manifestStatuses", reported(2, 2, 1)), &["RolledBack: * stopped being ready during its soak: *"]),
        ("it is scaled in its soak", with_shape(soaking(30)).work("m1", "spec.workload.manifests", json!([manifest("app:2", 3)])), &["Progressing: * 2 of 3 replicas *"]),
        ("Karmada moves it away", on_trial(10, reported(2, 2, 0), json!({})).binding("spec.gracefulEvictionTasks", failed_over), &["RolledBack: Karmada found it unhealthy in m1*"]),
    ]);
}

#[test]
fn the_works_follow_their_binding() {
    let rendering = |scene: Scene| scene.course(json!({"needsRender": true}));
    let ended = |end: Value| on_trial(10, reported(2, 2, 2), json!({"end": end}));
    decides_first(&[
        ("at rest", staged(), &[]),
        ("the setting is new", ordinary().setting("rollout", "Staged"), &["patch binding web: +rollout*"]),
        ("a Work is marked", staged().annotated("work web m2", "staging", Null), &["patch work web m2: *staging={\"v\":1}"]),
        ("Observe starts nothing", ordinary().setting("rollout", "Staged").observing().stamp(json!({"observed": true})), &[]),
        ("a render is noted first", running(offered(), json!({"trial": {"clusters": ["m1"]}})), &["patch binding web: +course(needsRender=true)", "Waiting: * on trial in m1"]),
        ("the stage admits it", rendering(running(offered(), json!({"trial": {"clusters": ["m1"]}}))), &["patch work web m1: *\"admits\":\"b\"}", "Waiting: *"]),
        ("a rollback", ended(json!({"RolledBack": "why"})), &["patch work web m1: *\"restores\":true*", "RolledBack: its edit is undone, since why; *"]),
        ("a halt", ended(json!({"Halted": "why"})), &["Failed: its roll-out has halted, since why; *"]),
        ("it is proven", ended("Done".into()), &["patch work web m1: *staging={\"v\":1}", "Waiting: *"]),
        ("its template is deleted", on_trial(10, reported(2, 2, 2), json!({})).without("template web").annotated("binding web", "prune", json!({"v": 1, "since": at(-10), "guard": {"keep": true}}).to_string()), &["patch work web m1: *\"restores\":true*", "Kept: *"]),
        ("it is turned off", rendering(offered().setting("rollout", "AllAtOnce")), &["patch work web m1: -annotations.moorline.dev/staging"]),
        ("Karmada has a strategy of its own", rendering(offered().policy("spec.rolloutStrategy", json!({}))), &["patch work web m1: -annotations.moorline.dev/staging"]),
    ]);
}

#[test]
fn an_empty_work_that_karmada_never_fills_is_deleted() {
    let empty = |cluster: &str, seconds: i64| {
        let scene = staged();
        let work = crate::staging::admission::placeholder(&scene.in_focus(), cluster, &[scene.object("work web m1").clone()], Default::default(), time(seconds)).unwrap();
        let name = work["metadata"]["name"].as_str().unwrap().to_owned();
        scene.add("work empty", &format!("karmada-es-{cluster}"), &name, work)
    };
    check(|scene| scene.lines(&decide(&scene.world(), &Task::Binding(scene.key("work empty")), now())), &[
        ("it is new", empty("m4", -10), &["wake +60s"]),
        ("its binding was never written", empty("m4", -61), &["delete work empty"]),
        ("Karmada has yet to fill it", empty("m4", -61).scheduled(&[("m4", 2)]), &["wake +60s"]),
    ]);
}

#[test]
fn an_uninstall_suspends_an_edit_that_no_webhook_has_seen() {
    let sent = json!([{"clusterName": "m1", "applied": true, "health": "Healthy", "status": {"resourceTemplateGeneration": 1}}]);
    let at_generation = |generation: u8| staged().binding("status.aggregatedStatus", sent.clone()).template("metadata.generation", generation);
    check(|scene| scene.lines(&commands::uninstall::suspend(&scene.world(), &scene.in_focus()).into()), &[
        ("there is none", at_generation(1), &[]),
        ("the template is ahead of its copies", at_generation(2), &["patch binding web: *[m1 m2 m3]"]),
    ]);
}
