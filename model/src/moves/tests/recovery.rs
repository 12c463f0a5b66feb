//! Changes that only add copies: the scheduler is asked to look again, and a workload that runs nowhere fails back.

use crate::tests::fixtures::*;

const NUDGED: &[&str] = &[
    "patch binding web: +course(nudged.clusters=[m1 m2] nudged.group=) rescheduleTriggeredAt=-3600s",
    "event Rescheduling: m2 can take it now, so the scheduler looks again",
];

/// It is duplicated over m1 and m2, and the scheduler has not noticed that m2 can take it.
fn missing() -> Scene {
    ordinary().placement(json!({"clusterAffinity": {"clusterNames": ["m1", "m2"]}}))
}

#[test]
fn only_a_binding_that_the_scheduler_has_answered_is_looked_at() {
    decides(&[
        ("it has answered", missing(), NUDGED),
        ("it has yet to answer", missing().scheduler_behind(), &[]),
        ("a failure is an answer", missing().scheduler_behind().unschedulable(), NUDGED),
        ("a Lazy policy has not claimed the binding", missing().claim("binding web", None), &[]),
        ("scheduling is suspended", missing().binding("spec.suspension.scheduling", true), &[]),
        ("another scheduler has it", missing().binding("spec.schedulerName", "other"), &[]),
        ("the default scheduler has it", missing().binding("spec.schedulerName", "default-scheduler"), NUDGED),
        ("the template is gone", missing().without("template web"), &[]),
        ("the namespace is going", missing().namespace_deleted(), &[]),
    ]);
}

#[test]
fn a_cluster_that_can_take_a_copy_is_pointed_out_once() {
    let nudged = |scene: Scene, clusters| scene.course(json!({"nudged": {"group": "", "clusters": clusters}}));
    let changed = |seconds| missing().changed(seconds, "cluster m2", "metadata.labels.a", json!("b"));
    let dividing = || missing().placement(json!({"replicaScheduling": {"replicaSchedulingType": "Divided"}}));
    decides(&[
        ("it has been pointed out", nudged(missing(), json!(["m1", "m2"])), &[]),
        ("other clusters were", nudged(missing(), json!(["m1"])), &["patch binding web: course(nudged.clusters=[m1 m2]) *", NUDGED[1]]),
        ("it has its copy now", nudged(missing(), json!(["m1", "m2"])).placed(&[("m1", 2), ("m2", 2)]), &["patch binding web: -course"]),
        ("it is down", missing().down("m2"), &[]),
        ("the scheduler has 3 seconds to notice", changed(-2), &["wake +1s"]),
        ("they are over", changed(-3), NUDGED),
        ("divided replicas would have to move", dividing(), &[]),
        ("a nudge from before they were divided is forgotten", nudged(dividing(), json!(["m1"])), &["patch binding web: -course"]),
        ("without replicas there is nothing to divide", dividing().binding("spec.replicas", 0), NUDGED),
        ("Duplicated is stated", missing().placement(json!({"replicaScheduling": {"replicaSchedulingType": "Duplicated"}})), NUDGED),
        ("spread constraints choose for themselves", missing().placement(json!({"spreadConstraints": [{}]})), &[]),
        ("it has not been scheduled yet", missing().placed(&[]), &[]),
        ("a running workload does not look at later groups", in_backup().group("primary").tainted("m1").placed(&[("m3", 2)]), &[]),
        ("one that runs nowhere does", in_backup().group("primary").tainted("m1").placed(&[]).unschedulable(), &["patch binding web: +course(nudged.clusters=[m2] nudged.group=backup) *", NUDGED[1]]),
        ("in Observe mode", missing().observed(), &["NotMoving: in Observe mode; the scheduler would be asked to consider m2"]),
    ]);
}

#[test]
fn the_trigger_changes_and_is_not_made_pending() {
    let triggered = |seconds| missing().binding("spec.rescheduleTriggeredAt", at(seconds));
    decides(&[
        ("an older trigger", triggered(-4000), NUDGED),
        ("a trigger at the last pass", triggered(-3600), &["patch * rescheduleTriggeredAt=-3601s", NUDGED[1]]),
        ("a pending trigger stays pending", triggered(-5), &["patch * rescheduleTriggeredAt=-4s", NUDGED[1]]),
        ("one of this very second", triggered(0), &["patch * rescheduleTriggeredAt=+1s", NUDGED[1]]),
    ]);
}
