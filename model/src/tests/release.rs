//! `moorline release` and `moorline cleanup`.

use super::fixtures::*;

/// What the command says will follow, and its first write.
fn released(scene: &Scene, id: &str) -> Vec<String> {
    let world = scene.world();
    let lines = |it: Release| [it.consequence(&world)].into_iter().chain(scene.lines(&it.next(&world, now())));
    Release::of(&world, &scene.task(id)).into_iter().flat_map(lines).collect()
}

#[test]
fn a_deleted_policy_or_override_is_let_go() {
    let goes = "PropagationPolicy team/place goes; * for 1 workload";
    check(|scene| released(scene, "policy place"), &[
        ("a live policy", ordinary(), &[]),
        ("a deleted one", ordinary().policy_deleted(), &[goes, "patch policy place: finalizers=[]"]),
        ("what it wanted is recorded first", ordinary().annotated("policy place", "on-delete", "Withdraw").policy_deleted(), &[goes, "patch binding web: stamp(onDelete=Withdraw)"]),
        ("it waits for someone else", ordinary().policy_deleted().policy("metadata.finalizers", json!(["other"])), &[]),
    ]);
    check(|scene| released(scene, "override tweak"), &[
        ("a live override", ordinary().overriding("tweak"), &[]),
        ("a deleted one", ordinary().override_deleted(), &["* goes, and 1 workload will revert in the members: Deployment team/web", "patch override tweak: finalizers=[]"]),
        ("whose workload is paused", ordinary().override_deleted().paused_for_override(), &["* goes, and 0 workloads will revert in the members", "patch *"]),
        ("it waits for someone else", ordinary().override_deleted().set("override tweak", "metadata.finalizers", json!(["other"])), &[]),
    ]);
}

#[test]
fn a_binding_is_released_one_thing_at_a_time() {
    let over_budget = || lost("Withdraw").loss(json!({"budget": "Exceeded"}));
    let pruned = || ordinary().without("template web").record("prune", json!({"since": at(-9), "guard": {"keep": true}}));
    let data = |how| ordinary().dependency("PersistentVolumeClaim", "data").held(how, "m2");
    check(|scene| released(scene, &scene.id("binding")), &[
        ("nothing", ordinary(), &[]),
        ("a damaged record goes first", ordinary().paused("NewPolicy").damaged("loss"), &["* loses the annotation moorline.dev/loss; *", "patch binding web: -loss"]),
        ("what only it explains stays held", guarded().held("lasting", "m3").damaged("move"), &["* its spec stays as it is", "patch binding web: holds(inherited=[m1:2]) -move"]),
        ("a move", rebalancing().paused("NewPolicy"), &["the move of * goes back to m1, *", "patch binding web: +course(*) move(phase=Undoing)", "warning MoveRolledBack: * released by hand"]),
        ("one that is being rolled back", rebalancing().phase("Undoing"), &["the move of *", "patch binding web: move(phase.Restored=now)", "Moving: back to m1 *"]),
        ("one that cannot go back", rebalanced().placement(json!({"clusterAffinity": {"clusterNames": ["m2"]}})).binding("metadata.annotations", json!({names::APPLIED_PLACEMENT: "new"})), &["* is no longer held in m1, which its placement rules out, *", "patch *", "warning *"]),
        ("one that someone asked for goes ahead", guarded(), &["Deployment team/web is no longer held in m1, whether or not *", "patch binding web: -move -requiredBy"]),
        ("a companion's hold", ordinary().companion("Service", "door").record("holds", json!({"accompanying": ["m2"]})), &["Service team/door is deleted from m2, *", "patch binding door: -holds"]),
        ("the budget goes before a pause", over_budget().paused("NewPolicy"), &["Deployment team/web is withdrawn from m1", "patch binding web: loss(budget=Released)"]),
        ("a pause", lost("Keep").paused("NewPolicy"), &["* is dispatched to m1 as it renders now, without any override that is gone", "patch binding web: -pause -suspension.dispatching"]),
        ("one that stops a detach", lost("Detach").paused("NewPolicy"), &["*, and is then detached", "patch *"]),
        ("a lasting hold", data("lasting"), &["PersistentVolumeClaim team/data is deleted from m2, *", "patch binding data: -holds requiredBy=*"]),
        ("a passing hold ends by itself", data("passing"), &[]),
        ("an inherited hold, and the data under it", ordinary().with_data("m2", "Itself", 2).record("holds", json!({"inherited": shares(&[("m2", 2)])})), &["* is deleted from m2, *", "patch binding web: -data -holds -requiredBy"]),
        ("a deleted template", pruned(), &["Deployment team/web, whose template is deleted, is deleted from m1, *", "patch binding web: prune(released=true)"]),
        ("only once", pruned().record("prune", json!({"released": true})), &["*"]),
        ("a rollback that has just ended", rebalancing().phase(json!({"Restored": at(0)})), &["the move of *", "Moving: back to m1 *", "wake +1s"]),
    ]);
}

#[test]
fn a_released_move_leaves_nothing_behind() {
    let next = |scene: &Scene| scene.lines(&Release::Move(scene.key("binding web")).next(&scene.world(), now()));
    check(next, &[
        ("its floor", rebalancing().no_record("move").course(json!({"needsRender": true})), &["patch work web m1: -gate"]),
        ("the pin of 0.1.0", ordinary().pin(), &["delete override pin"]),
        ("its dependencies' holds", ordinary().dependency("Secret", "token").held("passing", "m2"), &["patch binding token: -holds *"]),
        ("nothing is left", ordinary(), &[]),
    ]);
}

fn cleaned_up(scene: &Scene) -> Vec<String> {
    let (world, binding) = (scene.world(), scene.in_focus());
    let done = standing::is_orphan(&world, &binding).then(|| commands::cleanup::clean_up(&world, &binding, Action::Withdraw, now()));
    done.into_iter().flat_map(|it| it.map_or_else(|why| vec![format!("refused: {why}")], |step| scene.step_lines(&step))).collect()
}

#[test]
fn cleanup_offers_what_runs_without_a_policy() {
    let unexplained = || ordinary().without("policy place").unclaimed().no_record("stamp");
    check(cleaned_up, &[
        ("a kept workload", lost("Keep"), &["patch binding web: loss(action=Withdraw budget=Released cause=Cleanup due=now handover=PT0S)"]),
        ("one from before Moorline", unexplained(), &["patch binding web: +loss(action=Withdraw * policy.name= -policy.namespace policyUid=)"]),
        ("an evicted one", lost("Keep").scheduled(&[]).evicting("m1"), &["patch *"]),
        ("one that is marked keep", lost("Keep").marked_keep(), &["refused: its template is marked *"]),
        ("in Observe mode", lost("Keep").observing(), &["refused: that happened in Observe mode"]),
        ("not a claimed one", ordinary(), &[]),
        ("nor one that a policy selects", lost("Keep").another_policy("next"), &[]),
        ("nor one that is being withdrawn", lost("Withdraw"), &[]),
        ("nor one that another controller places", lost("Keep").foreign(), &[]),
        ("nor a dependency", lost("Keep").dependency("Secret", "token"), &[]),
        ("nor one that is going", lost("Keep").deleted("binding web", 0), &[]),
        ("nor one with a damaged record", lost("Keep").damaged("pause"), &[]),
        ("nor one whose template cannot be read", lost("Keep").template_unread(), &[]),
    ]);
}

#[test]
fn data_goes_only_where_nothing_else_keeps_it() {
    let released = |scene: &Scene| {
        let world = scene.world();
        let release = Release::of(&world, &scene.task("binding web"));
        release.iter().flat_map(|it| [it.consequence(&world)].into_iter().chain(scene.lines(&it.next(&world, now())))).collect()
    };
    let left = || ordinary().with_data("m1", "Itself", 2).scheduled(&[("m2", 2)]);
    let cut = ordinary().scheduled(&[("m1", 1)]).record("data", json!({"copies": {"m1": {"storage": "ClaimsWhenScaled", "replicas": 2, "shrunk": true}}}));
    let deletes: &[&str] = &["* is deleted from m1, with any data that it holds, *", "patch binding web: -data -requiredBy"];
    check(released, &[
        ("it is in use", ordinary().with_data("m1", "Itself", 2), &[]),
        ("it is left behind", left(), deletes),
        ("and paused", left().paused("DeletedOverride"), deletes),
        ("a move has cut its share", cut, &["* is scaled down in m1, which deletes the claims of those replicas", "patch binding web: -data"]),
    ]);
}
