//! The copies of a deleted template are held, taken over, or let go.

use crate::prune::admission::{self, Contents};
use crate::history::{self, Entry, What};
use crate::tests::fixtures::*;

fn guarded_by(guard: Value) -> Scene {
    ordinary().stamp(json!({"onPrune": guard})).without("template web")
}

/// Its deletion has been held for ten seconds.
fn held(guard: Value) -> Scene {
    guarded_by(guard.clone()).paused("DeletedTemplate").binding("metadata.ownerReferences", Null).record("prune", json!({"since": at(-10), "guard": guard}))
}

const HOLDS: &[&str] = &["patch binding web: *+pause(*why=DeletedTemplate) +prune(*) *suspension.dispatching=true", "confirm *"];
const GOES: &[&str] = &["patch binding web: *prune(removed=now)", "exclusive", "event Pruned: *"];

#[test]
fn the_guard_is_noted_beforehand() {
    decides(&[
        ("no setting", ordinary(), &[]),
        ("undo-window", ordinary().setting("undo-window", "1m"), &["patch binding web: stamp(onPrune.undoWindow=PT1M)"]),
        ("max-withdraw, whatever on-delete says", ordinary().setting("max-withdraw", "3"), &["patch binding web: stamp(onPrune.maxWithdraw=3)"]),
        ("withdraw-budget", ordinary().config("withdraw-budget", "3"), &["patch binding web: stamp(onPrune.budgeted=true)"]),
        ("keep", ordinary().marked_keep(), &["patch binding web: +course(onPrune.keep=true)"]),
        ("a dependency has its parent's", ordinary().stamp(json!({"onPrune": {"undoWindow": "PT1M"}})).dependency("Secret", "token"), &["patch binding token: +course(onPrune.undoWindow=PT1M)"]),
    ]);
}

#[test]
fn a_deletion_is_held_as_its_guard_says() {
    let (window, one) = (|seconds: u8| json!({"undoWindow": format!("PT{seconds}S")}), || json!({"maxWithdraw": 1, "budgeted": true}));
    let second = |scene: Scene| scene.workload("api").record("prune", json!({"since": at(-20), "guard": {}, "removed": at(-5)})).focus("web");
    let token = |scene: Scene| scene.dependency("Secret", "token").without("template token").record("prune", json!({"since": at(-10), "guard": {"budgeted": true}}));
    decides_first(&[
        ("it has no guard", ordinary().without("template web"), &[]),
        ("it has one", guarded_by(window(60)), HOLDS),
        ("the deletion is in the foreground", ordinary().stamp(json!({"onPrune": window(60)})).deleted("template web", 0), HOLDS),
        ("its namespace is going", guarded_by(window(60)).namespace_deleted(), &["patch binding web: stamp(-onPrune)"]),
        ("in Observe mode", guarded_by(window(60)).observing(), &["patch binding web: stamp(observed=true -onPrune)"]),
        ("keep", held(json!({"keep": true})), &["Kept: its template is deleted, and it stays in m1 because it was marked *"]),
        ("and released", held(json!({"keep": true})).record("prune", json!({"released": true})), GOES),
        ("within undo-window", held(window(60)), &["Waiting: * in case it is applied again *(until +50s)"]),
        ("after it", held(window(10)), GOES),
        ("within the budgets", held(one()).config("withdraw-budget", "1"), GOES),
        ("past max-withdraw", second(held(one())), &["patch binding web: prune(overBudget=true)"]),
        ("past withdraw-budget", second(held(json!({"budgeted": true}))).config("withdraw-budget", "1"), &["patch binding web: prune(overBudget=true)"]),
        ("which time does not mend", held(one()).record("prune", json!({"overBudget": true})), &["OverBudget: *"]),
        ("a dependency stays with its parent", token(held(json!({"keep": true}))), &["Kept: * for as long as Deployment team/web does *", "wake +10s"]),
        ("and goes with it, whatever the budget", token(held(one()).record("prune", json!({"removed": at(-1)}))).config("withdraw-budget", "0"), &["patch binding token: *prune(removed=now)", "exclusive"]),
    ]);
}

#[test]
fn a_template_that_comes_back_takes_over_and_waits_for_its_overrides() {
    let back = || ordinary().paused("DeletedTemplate").template("metadata.uid", "new");
    let awaiting = |seconds| ordinary().paused("DeletedTemplate").record("pause", json!({"since": at(seconds), "awaits": [{"namespace": "team", "name": "tweak"}]}));
    decides_first(&[
        ("it is applied again", back().record("prune", json!({"since": at(-10), "guard": {"keep": true}})), &["patch binding web: *-prune *resource.uid=new*", "confirm template web", "event Restored: *"]),
        ("too late", back().record("prune", json!({"since": at(-10), "guard": {}, "removed": at(-1)})), &["Leaving: *"]),
        ("its pause starts anew, and waits for the overrides that it had", back().record("prune", json!({"since": at(-10), "guard": {"keep": true}, "overrides": [{"namespace": "team", "name": "tweak"}]})), &["patch binding web: *pause(awaits=[{name:tweak namespace:team}] since=now until=+5s) *", "confirm *", "event Restored: *"]),
        ("it came back before the controller looked", ordinary().stamp(json!({"onPrune": {"keep": true}})).setting("keep", "true").template("metadata.uid", "new"), HOLDS),
        ("an override is not back", awaiting(-10), &["Paused: its template has come back, and it waits for OverridePolicy team/tweak, *"]),
        ("and may never be", awaiting(-600), &["patch binding web: -pause -suspension.dispatching", "confirm *", "event Resumed: *"]),
    ]);
}

#[test]
fn the_garbage_collector_waits_for_the_controller() {
    let refused = |scene: &Scene| {
        let (world, binding) = (scene.world(), scene.in_focus());
        let refuses = admission::may_refuse(&world.rules, &binding) && !admission::is_by_hand(&binding, world.template(&binding.workload));
        refuses.then(|| "refused".into()).into_iter().collect()
    };
    let keep = || json!({"keep": true});
    check(refused, &[
        ("it has no guard", ordinary().without("template web"), &[]),
        ("it has one", guarded_by(keep()), &["refused"]),
        ("it is held", held(keep()), &["refused"]),
        ("it is let go", held(keep()).record("prune", json!({"removed": at(0)})), &[]),
        ("its template is there", ordinary().stamp(json!({"onPrune": keep()})), &[]),
        ("it runs nowhere", guarded_by(keep()).emptied(), &[]),
        ("Karmada leaves its copies anyway", guarded_by(keep()).preserved(), &[]),
        ("its namespace is going", guarded_by(keep()).namespace_deleted(), &[]),
    ]);
}

#[test]
fn a_namespace_is_refused_where_a_hold_would_be_needed() {
    let verdict = |scene: &Scene| {
        let (world, mut contents) = (scene.world(), Contents::default());
        world.bindings().for_each(|it| contents.add(it));
        let verdict = contents.verdict(&world.rules.config, "team");
        verdict.refusal.map(|it| format!("refused: {it}")).into_iter().chain(verdict.warnings).collect()
    };
    let two = || ordinary().workload("api");
    check(verdict, &[
        ("nothing runs", ordinary().emptied(), &[]),
        ("no guard", two(), &["deleting the Namespace team takes 2 objects out of m1"]),
        ("keep", two().course(json!({"onPrune": {"keep": true}})), &["refused: * what Moorline keeps: Deployment team/api. *`moorline release`*"]),
        ("within the budget", two().config("withdraw-budget", "2"), &["deleting *"]),
        ("past it", two().config("withdraw-budget", "1"), &["refused: * withdraw-budget allows 1. *"]),
        ("past max-withdraw", ordinary().stamp(json!({"onPrune": {"maxWithdraw": 0}})), &["refused: * max-withdraw of PropagationPolicy team/place allows 0. *"]),
    ]);
}

#[test]
fn a_new_leader_counts_the_removals_that_the_history_has() {
    let decided = |name: &str, seconds: i64, counts: bool| {
        let scene = held(json!({"budgeted": true})).config("withdraw-budget", "1");
        let gone = Target::Template(Workload { key: Key::new("team", name), ..scene.in_focus().workload });
        let entry = Entry::new("id".into(), time(seconds), What::Removed, &gone, "its template is deleted");
        let mut world = scene.world();
        history::recall(&mut world, &[Entry { counts_for: counts.then(String::new), ..entry }]);
        scene.lines(&decide(&world, &scene.task("binding web"), now())).remove(0)
    };
    for (case, step, expected) in [
        ("a recent removal", decided("api", -60, true), "overBudget=true"),
        ("an old one", decided("api", -660, true), "removed=now"),
        ("one that no budget counted", decided("api", -60, false), "removed=now"),
    ] {
        assert!(step.contains(expected), "{case}: {step}");
    }
}

#[test]
fn a_namespace_is_refused_while_it_holds_a_deleted_template() {
    let is_refused = |scene: &Scene| {
        let mut contents = Contents::default();
        contents.add(&scene.in_focus());
        vec![contents.verdict(&scene.world().rules.config, "team").refusal.is_some().to_string()]
    };
    check(is_refused, &[
        ("for keep", held(json!({"keep": true})), &["true"]),
        ("which someone has released", held(json!({"keep": true})).record("prune", json!({"released": true})), &["false"]),
        ("for undo-window", held(json!({"undoWindow": "PT1M"})), &["true"]),
        ("over the budget", held(json!({"budgeted": true})).record("prune", json!({"overBudget": true})), &["true"]),
        ("within it", held(json!({"budgeted": true})), &["false"]),
        ("exactly at max-withdraw", guarded_by(json!({"maxWithdraw": 1})), &["false"]),
    ]);
}

#[test]
fn a_dependency_takes_its_guard_from_its_parents() {
    let of = |scene: Scene| scene.dependency("Secret", "token");
    check(|scene| vec![show(&json!(crate::prune::by_others(&scene.world(), &scene.in_focus())))], &[
        ("they have none", of(ordinary()), &["{}"]),
        ("one is kept", of(ordinary().stamp(json!({"onPrune": {"keep": true}}))), &["{budgeted:true}"]),
        ("one is staged, and may be rolled back to it", of(ordinary().setting("rollout", "Staged")), &["{budgeted:true}"]),
        ("a claim has rules of its own", ordinary().setting("rollout", "Staged").dependency("PersistentVolumeClaim", "disk"), &["{}"]),
        ("no Pod names a Service", ordinary().setting("rollout", "Staged").dependency("Service", "door"), &["{}"]),
    ]);
}
