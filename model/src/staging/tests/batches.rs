//! Which edits go through the stages together, and what a person can ask of them.

use super::rules::{offered, on_trial, running};
use super::*;
use crate::objects::staging::Verb;
use crate::staging::command::{ask, summaries};

fn next(scene: &Scene) -> Vec<String> {
    scene.decide("policy place")
}

/// A second staged workload in m1, whose Work holds an edit back.
fn with_api(scene: Scene) -> Scene {
    edited(scene.workload("api"), "api")
}

fn edited(scene: Scene, name: &str) -> Scene {
    scene.record("rollout", json!({})).annotated(&format!("work {name} m1"), "staging", r#"{"v":1,"offered":"x"}"#)
}

/// The workload in focus is in the batch that began so many seconds ago.
fn in_batch(scene: Scene, seconds: i64, step: u8) -> Scene {
    scene.record("rollout", json!({"run": {"batch": at(-seconds), "step": step, "progress": {"edited": at(-seconds)}}}))
}

fn mounting(scene: Scene, workload: &str, name: &str) -> Scene {
    let mut it = manifest("app:1", 2);
    it["spec"]["template"]["spec"]["volumes"] = json!([{"configMap": {"name": name}}]);
    scene.set(&format!("work {workload} m1"), "spec.workload.manifests", json!([it]))
}

#[test]
fn an_edit_joins_a_batch_that_is_gathering_or_that_uses_it() {
    let gathering = |seconds| in_batch(running(offered(), json!({})), seconds, 4);
    let (alone, joins) = ("patch binding *: rollout(run.batch=now *run.step=1)", "patch binding *: rollout(run.batch=-600s *run.step=5)");
    let brought = |scene: Scene| edited(scene.dependency("ConfigMap", "settings"), "settings");
    let selected = |scene: Scene| edited(scene.companion("ConfigMap", "settings"), "settings");
    let api_in = |scene: Scene, seconds| in_batch(with_api(scene), seconds, 1).record("rollout", json!({"run": {"revisions": {"m1": "x"}}}));
    check(next, &[
        ("within settle", with_api(gathering(4)), &["patch binding api: rollout(run.batch=-4s run.progress.edited=now run.revisions.m1=x run.step=5)"]),
        ("after it", with_api(gathering(5)), &[alone]),
        ("that batch has ended", with_api(gathering(4).record("rollout", json!({"run": {"progress": {"end": {"Halted": ""}}}}))), &[alone]),
        ("a dependency", brought(gathering(600)), &[joins]),
        ("of an edit that is proven", brought(gathering(600).record("rollout", json!({"run": {"progress": {"end": "Done"}}}))), &[alone]),
        ("what a workload mounts", selected(mounting(gathering(600), "web", "settings")), &[joins]),
        ("what it does not", selected(gathering(600)), &[alone]),
        ("a further edit stays in its batch", with_mark(gathering(600), "m2", json!({"offered": "c"})), &["patch binding web: rollout(run.progress.edited=now -run.progress.stages run.revisions.m2=c run.step=5)"]),
        ("two that gather become one", api_in(gathering(3), 1), &["patch binding api: rollout(run.batch=-3s run.step=5)"]),
        ("with the later edit's time", api_in(gathering(1), 3), &["patch binding web: rollout(run.batch=-3s -run.progress.stages run.step=2)"]),
        ("its template is deleted", offered().record("prune", json!({"since": at(0), "guard": {}})), &[]),
        ("a record is damaged", offered().damaged("holds"), &[]),
        ("its binding is going", offered().deleted("binding web", 0), &[]),
        ("it is not marked as staged yet", offered().no_record("rollout"), &[]),
    ]);
}

#[test]
fn a_batch_notes_that_what_it_would_return_to_is_deleted() {
    let pruned = |name| mounting(running(offered(), json!({})), "web", name).dependency("ConfigMap", "settings").record("prune", json!({"since": at(0), "guard": {}}));
    assert_eq!(["settings", "other"].map(|name| next(&pruned(name))[0].contains("lacksDependency=true")), [true, false]);
}

#[test]
fn each_member_learns_of_the_end_once() {
    let ended = |end: Value| with_api(running(offered(), json!({"end": end}))).record("rollout", json!({"run": {"batch": at(-600), "revisions": {"m1": "x"}}}));
    let told = "patch binding api: rollout(*run.progress.end*run.step=1)";
    let done = |mark: Value| CLUSTERS.iter().fold(running(staged(), json!({"end": "Done"})), |scene, name| with_mark(scene, name, mark.clone()));
    check(next, &[
        ("it is proven", ended("Done".into()), &[told, "event RolledOut: its edit is let into m1"]),
        ("it is undone", ended(json!({"RolledBack": "why"})), &[told, "event RolloutUndone: why"]),
        ("it has halted", ended(json!({"Halted": "why"})), &[told, "event RolloutHalted: why"]),
        ("the Works have yet to be opened", done(json!({"offered": "b"})), &[]),
        ("Karmada has yet to render them", done(json!({"offered": "b", "admits": "b"})), &[]),
        ("all is through", done(json!({})), &["patch binding web: rollout(-run)"]),
    ]);
}

/// What the controller makes of the request, or why the command refuses it.
fn asking(scene: &Scene, verb: Verb, edited: i64) -> Vec<String> {
    match ask(&scene.world(), &scene.key("binding web"), verb, "ann", time(edited)) {
        Ok(Step { change: Change::Patch(edit), .. }) => next(&scene.clone().set("binding web", "", edit.0)),
        other => vec![other.unwrap_err().into()],
    }
}

#[test]
fn a_request_is_granted_if_it_fits_the_roll_out() {
    let at_rest = |progress| running(offered(), progress);
    let (unapproved, undone) = (|| at_rest(json!({"approved": ["m3"], "blocked": {"Approval": ["m1", "m3"]}})), || at_rest(json!({"approved": ["m3"], "passed": ["m1"], "end": {"RolledBack": "why"}})));
    check(|scene| asking(scene, Verb::Approve, -600), &[
        ("a stage waits for it", unapproved(), &["patch binding web: rollout(run.progress.approved=[m1 m3] -run.progress.blocked -run.request run.step=2)", "event Approved: by ann"]),
        ("none does", at_rest(json!({})), &["no stage is waiting for approval"]),
        ("there is no edit", staged(), &["*"]),
    ]);
    check(|scene| asking(scene, Verb::Approve, -700), &[("of an earlier edit", unapproved(), &["it has been edited again meanwhile"])]);
    check(|scene| asking(scene, Verb::Abort, -600), &[
        ("it is under way", at_rest(json!({})), &["patch binding web: rollout(run.progress.end.RolledBack=ann aborted it *", "event RolloutUndone: ann aborted it", "event Aborted: by ann"]),
        ("it is undone", undone(), &["it is already rolled back"]),
        ("it is proven", at_rest(json!({"end": "Done"})), &["its edit is already going to every cluster"]),
    ]);
    check(|scene| asking(scene, Verb::Retry, -600), &[
        ("it starts again, with its approvals", undone(), &["patch binding web: rollout(-run.progress.end -run.progress.passed -run.progress.stages -run.request run.step=2)", "event Retried: by ann"]),
        ("it has not failed", at_rest(json!({})), &["it has not failed"]),
    ]);
    check(|scene| asking(scene, Verb::Promote, -600), &[("it skips the stages", undone(), &["patch binding web: rollout(run.progress.end=Done *", "event RolledOut: *", "event Promoted: by ann"])]);
    let requested = |scene: Scene, edited| scene.record("rollout", json!({"run": {"request": {"verb": "Abort", "by": "ann", "edited": at(edited)}}}));
    let dropped: &[&str] = &["patch binding web: rollout(-run.request)"];
    check(next, &[("an edit has overtaken it", requested(at_rest(json!({})), -700), dropped), ("a verdict has", requested(undone(), -600), dropped)]);
}

#[test]
fn a_summary_says_which_stages_have_the_edit() {
    let has_it = |scene: &Scene| summaries(&scene.world(), None)[0].stages.iter().map(|it| format!("{:?}{}", it.state, if it.revision == "proven" { "" } else { "+" })).collect();
    let second = |end: Value| running(offered(), json!({"passed": ["m1"], "trial": {"clusters": ["m2"]}, "end": end}));
    check(has_it, &[
        ("under way", second(Null), &["Done+", "Progressing+", "Pending"]),
        ("rolled back", second(json!({"RolledBack": ""})), &["RolledBack", "RolledBack", "Pending"]),
        ("promoted", second("Done".into()), &["Done+", "Done+", "Done+"]),
    ]);
    assert_eq!(["binding web", "binding api"].map(|id| summaries(&with_api(second(Null)).world(), Some(&with_api(staged()).key(id))).len()), [1, 0]);
}

/// The scene once the policy's rule has no more to write.
fn at_rest(scene: &Scene) -> Scene {
    let mut scene = scene.clone();
    while let Some(step @ Step { .. }) = decide(&scene.world(), &scene.task("policy place"), now()).step {
        let (id, Change::Patch(edit)) = (scene.name(&step.target), step.change) else { panic!("no patch") };
        scene = scene.set(&id, "", edit.0);
    }
    scene
}

#[test]
fn the_member_is_asked_whether_a_deployment_has_failed() {
    check(|scene| next(&at_rest(scene)), &[
        ("it has reported, and is not ready", on_trial(60, reported(2, 1, 2), json!({})), &["look into m1", "wake +*s"]),
        ("it has only just been sent", on_trial(0, reported(2, 1, 2), json!({})), &["wake +*s"]),
        ("its status is the last revision's", on_trial(60, reported(1, 2, 2), json!({})), &["wake +*s"]),
    ]);
    let scene = at_rest(&on_trial(60, reported(2, 1, 2), json!({})));
    let seen = |has_failed| scene.lines(&decide(&scene.world(), &scene.task("policy place"), now()).look.unwrap().answer::<()>(Ok(Seen { has_failed, ..Seen::default() })));
    assert_eq!(mismatch("", &[seen(true), seen(false)].concat(), &["patch binding web: rollout(* run.step=3)", "event RolloutUndone: Deployment team/web in m1 has failed: ProgressDeadlineExceeded"]), "");
}

#[test]
fn a_soak_starts_again_after_any_break() {
    let soaking = || on_trial(100, reported(2, 2, 2), json!({"trial": {"ready": at(-30)}}));
    let trial = |scene: &Scene| Vec::from_iter(at_rest(scene).in_focus().run().unwrap().progress.trial.as_ref().map(|it| format!("sent {}, ready {}", show(&json!(it.sent)), show(&json!(it.ready)))));
    check(trial, &[
        ("it goes on", soaking(), &["sent -100s, ready -30s"]),
        ("its cluster is down", soaking().down("m1"), &["sent null, ready null"]),
        ("another of its stage is", soaking().record("rollout", json!({"run": {"progress": {"trial": {"clusters": ["m1", "m2"]}}}})).down("m2"), &["sent -100s, ready null"]),
        ("it is scaled, and has its time anew", at_rest(&soaking()).work("m1", "spec.workload.manifests", json!([manifest("app:2", 3)])), &["sent now, ready null"]),
    ]);
}

#[test]
fn what_has_no_roll_out_goes_by_its_health_or_by_its_workloads() {
    let tried = |scene: Scene| {
        let (id, run) = (format!("{} m1", scene.id("work")), json!({"revisions": {"m1": "b"}, "progress": {"edited": at(-600), "trial": {"clusters": ["m1"], "sent": at(-9)}}}));
        scene.annotated("policy place", "rollout", "Staged").record("rollout", json!({"run": run})).annotated(&id, "staging", r#"{"v":1,"trial":"b"}"#)
    };
    let unhealthy = |scene: Scene, id: &str| scene.set(id, "status.manifestStatuses", json!([{"health": "Unhealthy"}]));
    let (gadget, door) = (|| tried(Scene::of("a.test/v1", "Gadget", "team")), || tried(ordinary().companion("Service", "door")));
    check(|scene| summaries(&at_rest(scene).world(), None).into_iter().map(|it| it.reason).collect(), &[
        ("a custom resource", gadget(), &["it is ready, and soaks until *Z; unless Karmada has an interpreter for Gadget, that goes by time alone"]),
        ("that is not healthy", unhealthy(gadget(), "work web m1"), &["Gadget team/web in m1 is not ready yet: Karmada does not call it healthy"]),
        ("or is refused", gadget().refused("m1", "no"), &["* the member refuses it"]),
        ("a Service", unhealthy(door(), "work door m1"), &["it is ready, and soaks until *Z"]),
        ("whose workload is not healthy", unhealthy(door(), "work web m1"), &["Deployment team/web in m1 is not ready yet: *"]),
        ("and is leaving that cluster", unhealthy(door(), "work web m1").focus("web").scheduled(&[("m2", 2)]), &["it is ready, *"]),
        ("or is going", unhealthy(door(), "work web m1").deleted("work web m1", 0), &["it is ready, *"]),
    ]);
}

#[test]
fn a_mark_forgets_what_is_over() {
    let marked = |mark: Value| with_mark(staged(), "m1", mark);
    let clean: &[&str] = &[r#"patch work web m1: annotations.moorline.dev/staging={"v":1}"#];
    let first = |scene: &Scene| scene.lines(&crate::staging::rules::works::decide(&scene.world(), &scene.in_focus()).step.into());
    check(first, &[
        ("no edit is under way", marked(json!({"admits": "b", "restores": true, "late": true})), clean),
        ("a restored copy has its replicas again", marked(json!({"restored": true})), clean),
        ("it has not", marked(json!({"restored": true})).ready("m1", 1), &[]),
        ("one that was never restored has not", staged().ready("m1", 1), &[]),
        ("a newer edit outlasts a proven one", running(marked(json!({"trial": "b", "offered": "c"})), json!({"end": "Done"})), &[r#"patch work web m1: *={"v":1,"offered":"c"}"#]),
        ("a Work that comes during an edit is late", running(offered(), json!({})).annotated("work web m2", "staging", Null), &[r#"patch work web m2: *={"v":1,"late":true}"#]),
        ("one that is going gets none", staged().annotated("work web m2", "staging", Null).deleted("work web m2", 0), &[]),
        ("what has no policy keeps its marks", offered().without("policy place").lost("Keep"), &[]),
    ]);
}

#[test]
fn a_dependency_stays_where_a_proven_revision_mounts_it() {
    let brought = |scene: Scene| mounting(scene, "web", "settings").dependency("ConfigMap", "settings");
    check(|scene| Vec::from_iter(crate::staging::relied_on(&scene.world(), &scene.in_focus())), &[
        ("its parent is staged", brought(staged()), &["m1"]),
        ("and has dropped it", brought(staged()).required_by(&[]).accompanying("m1"), &["m1"]),
        ("it was never held for that", brought(staged()).required_by(&[]), &[]),
        ("it is placed by itself", brought(staged()).scheduled(&[("m1", 0)]), &[]),
        ("its parent is not staged", brought(ordinary()), &[]),
    ]);
}
