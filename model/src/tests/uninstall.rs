//! `moorline uninstall`: what comes first, what is taken off, and what stays.

use super::fixtures::*;
use commands::uninstall;

#[test]
fn what_a_deleted_override_exposes_is_frozen_first() {
    check(|scene| scene.lines(&uninstall::prepare(&scene.world(), &scene.in_focus(), now())), &[
        ("nothing is going", lost("Keep"), &[]),
        ("it has no policy", lost("Keep").override_deleted(), &["patch binding web: +pause(since=now until=now why=DeletedOverride) suspension.dispatching=true"]),
        ("it is suspended already", lost("Keep").override_deleted().suspended(), &[]),
        ("it has a policy", ordinary().override_deleted(), &[]),
        ("the override does not select it", lost("Keep").override_deleted().relabelled(), &[]),
        ("the scheduler would make an edit's move again", guarded(), &[]),
        ("a move of Divided replicas is not rolled back", divided().guarded_to(&[("m1", 3), ("m2", 3)]).record("move", json!({"pin": "pin"})), &[]),
        ("nor one of Moorline's own", rebalancing(), &[]),
    ]);
}

#[test]
fn every_finalizer_and_pin_goes() {
    let writes = |scene: &Scene| uninstall::steps(&scene.world()).iter().flat_map(|step| scene.step_lines(step)).collect();
    let bare = |scene: Scene| scene.without("binding web").policy("metadata.finalizers", json!(["other"]));
    check(writes, &[
        ("the ordinary scene", ordinary(), &["patch binding web: -stamp", "patch policy place: finalizers=[karmada.io/propagation-policy-controller]"]),
        ("an override", bare(ordinary().override_deleted()), &["patch override tweak: finalizers=[]"]),
        ("a pin", bare(ordinary().pin()), &["delete override pin", "patch override pin: finalizers=[]"]),
        ("one that is going", bare(ordinary().pin().deleted("override pin", 0)), &["patch override pin: finalizers=[]"]),
        ("a gate, once its cluster is suspended", ordinary().no_record("stamp").floor("m1", 2).suspended_in("m1").policy("metadata.finalizers", Null), &["patch work web m1: -gate"]),
    ]);
}

fn unmarked(scene: &Scene) -> Vec<String> {
    let (world, binding) = (scene.world(), scene.in_focus());
    let steps = uninstall::steps(&world).into_iter().filter(|step| step.target == Target::Binding(binding.meta.key.clone()));
    steps.flat_map(|step| scene.step_lines(&step)).chain(uninstall::listing(&world).into_iter().filter(|(it, _)| *it == binding.workload).map(|(_, note)| note)).collect()
}

#[test]
fn a_binding_loses_its_records_and_keeps_its_copies() {
    let token = |scene: Scene, how| scene.dependency("Secret", "token").required_by(&[]).held(how, "m2");
    let stays: &[&str] = &["patch binding token: -holds", "stays in m2 until you remove the entry in spec.requiredBy of ResourceBinding team/token-secret that names itself"];
    check(unmarked, &[
        ("it has none", ordinary().no_record("stamp"), &[]),
        ("a damaged one", ordinary().no_record("stamp").damaged("move"), &["patch binding web: -move"]),
        ("a pause under a policy ends", ordinary().paused("NewPolicy"), &["patch binding web: -pause -stamp -suspension.dispatching"]),
        ("the user's suspension stays", ordinary().paused("NewPolicy").record("pause", json!({"own": true})), &["patch binding web: -pause -stamp"]),
        ("a frozen workload stays so", lost("Keep").paused("DeletedOverride"), &["patch binding web: -loss -pause -stamp", "is frozen: it stays paused until a policy claims it, or you remove spec.suspension from ResourceBinding team/web-deployment"]),
        ("so does its dependency", lost("Keep").dependency("Secret", "token").paused("DeletedOverride"), &["patch binding token: -pause", "is frozen: * until you resume it, *"]),
        ("and where it was held for the pause", lost("Keep").paused("NewPolicy").unscheduled("m2"), &["patch binding web: -holds -loss -pause -stamp", "is frozen: *", "stays in m2 *"]),
        ("a retry of a deletion is dropped", lost("Withdraw").emptied().paused("NewWorkload").unscheduled("m1"), &["patch binding web: -holds -loss -pause -requiredBy -stamp -suspension.dispatching"]),
        ("a withdrawn one is not frozen", lost("Withdraw").paused("DeletedOverride").emptied(), &["patch * -suspension.dispatching"]),
        ("a detach is called off", lost("Detach").preserved().loss(json!({"preserving": true})), &["patch binding web: -loss -preserveResourcesOnDeletion -stamp", "was due to leave, and stays instead"]),
        ("unless it has happened", lost("Detach").preserved().loss(json!({"preserving": true})).emptied(), &["patch binding web: -loss -stamp"]),
        ("a move's hold goes", failing_back(), &["patch binding web: -move -requiredBy -stamp", "is in the middle of a move to the group primary (m1), which stops where it is"]),
        ("a gate becomes a suspension", lost("Keep").withheld(), &["patch binding web: suspension.dispatchingOnClusters.clusterNames=[m1]", "gets no change in m1 until *"]),
        ("data that is in use needs no hold", ordinary().with_data("m1", "Itself", 2), &["patch binding web: -data -requiredBy -stamp"]),
        ("data that is left behind stays", ordinary().with_data("m1", "Itself", 2).scheduled(&[("m2", 2)]), &["patch binding web: -data -stamp", "stays in m1 until you remove *"]),
        ("also where it is withdrawn", lost("Withdraw").with_data("m1", "Itself", 2).emptied(), &["patch binding web: -data -loss -stamp", "stays in m1 until you remove the entry in spec.requiredBy of ResourceBinding team/web-deployment that names itself"]),
        ("an edit's stays", guarded(), &["patch binding web: -move -stamp", "is in the middle of a move to m2, which stops where it is", "stays in m1 until you remove *"]),
        ("and its brake", guarded().record("move", json!({"braked": ["m2"]})).suspended_in("m2"), &["patch binding web: -move -stamp", "is in the middle of a move to m2, which stops where it is", "stays in m1 *"]),
        ("and so does its dependency", guarded().dependency("Secret", "token").held("passing", "m1"), &["patch binding token: -holds", "stays in m1 *"]),
        ("and its Service", guarded().companion("Service", "door").record("holds", json!({"accompanying": ["m1"]})), &["patch binding door: -holds -stamp", "stays in m1 *"]),
        ("a passing hold goes", token(ordinary(), "passing"), &["patch binding token: -holds -requiredBy"]),
        ("unless it serves a last copy", token(ordinary().evicting("m2"), "passing"), stays),
        ("a lasting hold stays", token(ordinary(), "lasting"), stays),
        ("also where the scheduler decides", ordinary().held("lasting", "m2"), &["patch binding web: -holds -stamp", "stays in m2 until you remove *"]),
        ("or goes, where it has that cluster", ordinary().held("lasting", "m1"), &["patch binding web: -holds -requiredBy -stamp"]),
        ("a suppressed eviction", ordinary().course(json!({"suppressed": ["m2"]})), &["patch binding web: -course -stamp", "keeps its last copy through *"]),
    ]);
}

#[test]
fn a_last_copy_is_held_before_the_webhook_stops() {
    let writes = |scene: &Scene| uninstall::hold_last_copies(&scene.world()).iter().flat_map(|step| scene.step_lines(step)).collect();
    check(writes, &[
        ("a cluster fits", ordinary(), &[]),
        ("none does", ordinary().unschedulable(), &["patch binding web: +holds(inherited=[m1:2]) requiredBy=*"]),
        ("with its dependency", ordinary().unschedulable().dependency("Secret", "token"), &["patch binding token: +holds(inherited=[m1:*", "patch binding web: *"]),
    ]);
}

#[test]
fn what_a_gate_holds_is_suspended_in_its_place() {
    let writes = |scene: &Scene| {
        let world = scene.world();
        let steps = uninstall::before_suspending(&world).into_iter().chain(uninstall::suspend(&world, &scene.in_focus()));
        steps.flat_map(|step| scene.step_lines(&step)).collect()
    };
    let suspends = "patch binding web: suspension.dispatchingOnClusters.clusterNames=[m1]";
    let both: &[&str] = &["patch policy place: finalizers=[karmada.io/propagation-policy-controller]", suspends];
    check(writes, &[
        ("no gate", ordinary(), &[]),
        ("a floor, and first the policy's finalizer goes", rebalanced(), both),
        ("which has gone already", rebalanced().policy("metadata.finalizers", Null), &[suspends]),
        ("the scheduler has yet to be asked", rebalancing(), &[]),
        ("but the gate withholds too", rebalancing().withheld(), both),
        ("the user has suspended it all", ordinary().withheld().suspended(), &[]),
        ("it stays frozen", lost("Keep").withheld().paused("DeletedOverride"), &[]),
        ("its pause ends", ordinary().withheld().paused("NewPolicy"), both),
    ]);
}

#[test]
fn a_hold_stays_where_something_that_stays_needs_it() {
    let token = |scene: Scene| scene.dependency("Secret", "token").required_by(&[]).held("passing", "m2");
    let frozen = || lost("Keep").paused("DeletedOverride");
    let door = |scene: Scene| scene.companion("Service", "door").accompanying("m3");
    let stopped = ordinary().with_data("m2", "ClaimsWhenDeleted", 2).running("m2", 0).gate("m2", json!({"atMost": 0})).suspended_in("m2");
    check(unmarked, &[
        ("its parent is frozen where it is placed", token(frozen()), &["patch binding token: -holds -requiredBy"]),
        ("and held elsewhere", token(frozen().unscheduled("m2")), &["patch binding token: -holds", "stays in m2 *"]),
        ("a workload that moves is not in that cluster", door(guarded()), &["patch binding door: -holds -requiredBy -stamp"]),
        ("a copy that was stopped stays so", stopped, &["patch binding web: -data requiredBy=[{clusters:[m2:0] *", "stays in m2 *"]),
    ]);
}
