//! `moorline rebalance`.

use crate::moves::command::{item, outcome};
use crate::tests::fixtures::*;

fn uneven() -> Scene {
    divided().setting("rebalance", "Off")
}

fn asked(scene: Scene, seconds: i64) -> Scene {
    scene.course(json!({"asked": at(seconds)}))
}

#[test]
fn it_lists_what_is_not_where_its_policy_would_put_it() {
    fn listed(scene: &Scene) -> Vec<String> {
        let it = item(&scene.world(), &scene.in_focus(), now());
        Vec::from_iter(it.map(|it| format!("{}{}{}", it.to.join(","), if it.is_automatic { " anyway" } else { "" }, it.reason.map(|it| format!(": {it}")).unwrap_or_default())))
    }
    check(listed, &[
        ("at home", ordinary(), &[]),
        ("in its backup", in_backup(), &["m1"]),
        ("under failback: Off too", in_backup().setting("failback", "Off"), &["m1"]),
        ("under Auto", in_backup().setting("failback", "Auto"), &["m1 anyway"]),
        ("its primary is drained", in_backup().draining("m1"), &[]),
        ("or down, and not tainted yet", in_backup().down("m1"), &["m1: m1 is not ready"]),
        ("it has volumes", in_backup().manifest("m2", json!({"volumeClaimTemplates": [{}]})), &["m1: its volumes would start empty"]),
        ("in Observe mode", in_backup().observing(), &["m1: mode is Observe"]),
        ("divided over too few", uneven(), &["m1,m2"]),
        ("under Auto", divided(), &["m1,m2 anyway"]),
        ("divided over all", uneven().placed(&[("m1", 3), ("m2", 3)]), &[]),
        ("with no policy", in_backup().without("policy place").lost("Keep"), &[]),
    ]);
}

#[test]
fn a_request_starts_one_move_without_stable_for() {
    let noted = |scene: Scene| scene.course(json!({"wanted": [{"group": "primary", "clusters": ["m1"]}, at(-1)]}));
    let stuck = || in_backup().manifest("m2", json!({"replicas": 2, "volumeClaimTemplates": [{}]})).course(json!({"unguarded": true}));
    decides(&[
        ("it is noted", asked(in_backup(), -1), &["patch binding web: course(wanted=*"]),
        ("and starts, though m1 has only just recovered", noted(asked(in_backup().ready_since("m1", -1), -1)), &["patch binding web: +move(*", "exclusive", "event MoveStarted: moving from m2 to the group primary (m1)"]),
        ("there is nothing to do", asked(ordinary(), -1), &["patch binding web: -course"]),
        ("something is in the way", asked(stuck(), -1), &["Waiting: to move to *, but its volumes would start empty (until +29s)"]),
        ("for too long", asked(stuck(), -30), &["patch binding web: course(-asked)", "warning NotMoved: *its volumes would start empty"]),
        ("it has long been kept from starting", noted(asked(in_backup(), -600)).paused("NewPolicy").record("pause", json!({"until": at(60)})), &["patch binding web: -course", "warning NotMoved: *could not start within move-timeout", "Paused: *"]),
        ("in Observe mode", noted(asked(in_backup().observing().stamp(json!({"observed": true})), -1)), &["patch binding web: *"]),
        ("the move ends it", asked(failed_back(), -60), &["patch binding web: course(-asked left=[m2]) -move -requiredBy", "event Moved: *"]),
        ("so does a rollback", asked(failing_back(), -60).record("move", json!({"deadline": at(0)})), &["patch binding web: course(-asked failures=1 *", "warning MoveRolledBack: *"]),
    ]);
}

#[test]
fn the_command_waits_until_the_old_copy_has_gone() {
    check(|scene| vec![format!("{:?}", outcome(&scene.world(), &scene.in_focus(), now()))], &[
        ("asked", asked(in_backup(), -1), &["UnderWay"]),
        ("moving", failing_back(), &["UnderWay"]),
        ("let go of", ordinary().running("m2", 2).course(json!({"left": ["m2"]})), &["UnderWay"]),
        ("gone", ordinary(), &["Done"]),
        ("rolled back", in_backup().course(json!({"failures": 1})), &["Failed"]),
        ("given up", in_backup().down("m1"), &["Failed"]),
    ]);
}

#[test]
fn a_request_ends_a_backoff_and_is_made_once() {
    check(|scene| scene.lines(&crate::moves::command::ask(&scene.in_focus(), now()).into()), &[
        ("it is made", in_backup().course(json!({"failures": 2, "notBefore": at(99), "left": ["m3"]})), &["patch binding web: course(asked=now -failures -notBefore)"]),
        ("it is there", asked(in_backup(), -1), &[]),
    ]);
    let scene = in_backup().companion("Service", "door").focus("web");
    assert_eq!(Vec::from_iter(crate::moves::command::along(&scene.world(), &scene.in_focus(), now()).iter().map(|it| it.workload.to_string())), ["Service team/door"]);
}

#[test]
fn only_the_scheduler_can_say_whether_a_choice_of_its_is_still_best() {
    let dynamic = |names: &[&str]| uneven().placement(json!({"clusterAffinity": {"clusterNames": names}, "replicaScheduling": {"replicaDivisionPreference": "Aggregated"}}));
    let both = || ordinary().placement(json!({"clusterAffinity": {"clusterNames": ["m1", "m2"]}}));
    check(|scene| Vec::from_iter(item(&scene.world(), &scene.in_focus(), now()).map(|it| it.to.join(","))), &[
        ("by capacity", dynamic(&["m1", "m2"]).placed(&[("m1", 5), ("m2", 1)]), &["m1,m2"]),
        ("with one cluster", dynamic(&["m1"]), &[]),
        ("a spread", both().placement(json!({"spreadConstraints": [{"maxGroups": 1}]})), &["m1,m2"]),
        ("no choice", both(), &[]),
    ]);
}

#[test]
fn only_a_copy_that_can_go_is_waited_for() {
    let left = || ordinary().running("m2", 2).course(json!({"left": ["m2"]}));
    check(|scene| vec![format!("{:?}", outcome(&scene.world(), &scene.in_focus(), now()))], &[
        ("it is going", left(), &["UnderWay"]),
        ("its cluster is down", left().down("m2"), &["Done"]),
        ("something holds it", left().holding(&[("m2", 2)]), &["Done"]),
    ]);
}
