//! Preserved Works that Karmada would wait on for ever lose its finalizer.

use crate::tests::fixtures::*;

const FREE: &str = "patch work web m2: -finalizers";

/// A preserved Work in m2 has been terminating since then.
fn terminating(scene: Scene, seconds: i64) -> Scene {
    let id = format!("{} m2", scene.id("work"));
    scene.running("m2", 2).set(&id, "spec.preserveResourcesOnDeletion", true).deleted(&id, seconds)
}

#[test]
fn a_work_that_never_shipped_or_cannot_be_written_goes_at_once() {
    let suspended = || terminating(ordinary(), 0).work("m2", "spec.suspendDispatching", true);
    let unshipped = || suspended().unapplied("m2");
    let detached = || lost("Detach").loss(json!({"preserving": true})).emptied();
    let patience: &[&str] = &["wake +300s"];
    let token = lost("Detach").dependency("Secret", "token").focus("web").loss(json!({"preserving": true})).focus("token");
    decides(&[
        ("its first dispatch was paused", unshipped(), &[FREE, "wake +300s"]),
        ("it was applied before the pause", suspended(), patience),
        ("it was tried before the pause", suspended().refused("m2", "invalid"), patience),
        ("it is not suspended", terminating(ordinary(), 0).unapplied("m2"), patience),
        ("it is not preserved", unshipped().work("m2", "spec.preserveResourcesOnDeletion", Null), &[]),
        ("it is not terminating", unshipped().work("m2", "metadata.deletionTimestamp", Null), &[]),
        ("it has another finalizer", unshipped().work("m2", "metadata.finalizers", json!(["a", "b"])), &[]),
        ("in Observe mode", unshipped().observing().stamp(json!({"observed": true})), &[]),
        ("the member refuses a detached workload", terminating(detached(), 0).refused("m2", "invalid"), &[FREE, "Leaving: *", "wake +300s"]),
        ("or its dependency", terminating(token, 0).refused("m2", "invalid"), &["patch work token m2: -finalizers", "wake +300s"]),
        ("the member is unjoined while down", terminating(detached(), 0).down("m2").deleted("cluster m2", -1), &[FREE, "Leaving: *"]),
        ("the member is only down", terminating(detached(), 0).down("m2"), &["Leaving: *"]),
        ("the member is unjoined while up", terminating(detached(), 0).deleted("cluster m2", -1), &["Leaving: *", "wake +300s"]),
    ]);
}

#[test]
fn any_other_goes_after_five_minutes_of_a_ready_cluster() {
    decides(&[
        ("exactly then", terminating(ordinary(), -300), &[FREE, "warning Unblocked: Karmada cannot finish with the Work for m2, *"]),
        ("not a second earlier", terminating(ordinary(), -299), &["wake +1s"]),
        ("the cluster came back later", terminating(ordinary(), -900).ready_since("m2", -100), &["wake +200s"]),
        ("the cluster is down", terminating(ordinary(), -900).down("m2"), &[]),
        ("one that deletes its copy is left to Karmada", terminating(ordinary(), -900).work("m2", "spec.preserveResourcesOnDeletion", false), &[]),
    ]);
}
