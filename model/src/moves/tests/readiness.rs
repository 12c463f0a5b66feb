//! The old replicas go only once enough new ones are ready.

use crate::tests::fixtures::*;

const MOVED: &[&str] = &["patch binding web: *-move -requiredBy", "event Moved: *"];

#[test]
fn every_cluster_that_grows_must_run_its_share() {
    let not_ready: &[&str] = &["Moving: *; it is not ready in m2 yet *"];
    let unhealthy = json!([{"health": "Unhealthy", "status": {"readyReplicas": 3}}]);
    let from = |m2| {
        let old = [("m1", 6 - m2), ("m2", m2)];
        rebalanced().record("move", json!({"from": shares(&old)})).holding(&old).floor("m1", old[0].1).floor("m2", old[1].1).unapplied("m2")
    };
    let uncounted = || Scene::of("a.test/v1", "Gadget", "team").failed_back().ready("m1", Null).ready("m2", Null);
    decides(&[
        ("it does", rebalanced(), MOVED),
        ("a replica is missing", rebalanced().ready("m2", 2), not_ready),
        ("a count of zero is left out", rebalanced().ready("m2", Null), not_ready),
        ("it has no Work", rebalanced().without("work web m2"), not_ready),
        ("its Work is not applied", rebalanced().unapplied("m2"), not_ready),
        ("its Work is not healthy", rebalanced().work("m2", "status.manifestStatuses", unhealthy), not_ready),
        ("it is down", rebalanced().down("m2"), not_ready),
        ("it had fewer before", from(2), not_ready),
        ("it had as many before", from(3), MOVED),
        ("it had more before, and is pinned", rebalanced().unapplied("m1"), MOVED),
        ("an override gives it more", rebalanced().setting_replicas("m2").running("m2", 5).ready("m2", 4), not_ready),
        ("a Work that is out of date does not lower its share", rebalanced().running("m2", 1), not_ready),
        ("a kind without a count goes by health", uncounted().data_held(), &["patch binding web: +course(left=[m2]) -move", "event Moved: *"]),
        ("a kind that Karmada gives no count goes by its manifest", uncounted().binding("spec.replicas", 0).record("move", json!({"from": shares(&[("m2", 0)])})).holding(&[("m2", 0)]).scheduled(&[("m1", 0)]).ready("m1", 1).data_held(), &["Moving: *; it is not ready in m1 yet *"]),
        ("unless another Work has a count", uncounted().ready("m2", 2).data_held(), &["Moving: *; it is not ready in m1 yet *"]),
    ]);
}

#[test]
fn dependencies_must_have_arrived() {
    let token = || rebalanced().dependency("Secret", "token").held("passing", "m1");
    let lacks: &[&str] = &["Moving: *; its dependency Secret team/token is not applied in m2 yet *"];
    decides(&[
        ("it has", token().focus("web"), MOVED),
        ("it is not applied", token().unapplied("m2").focus("web"), lacks),
        ("its Work is an old one", token().deleted("work token m2", -9).focus("web"), &["patch work token m2: *", "Moving: *; an old Work *"]),
        ("the old cluster does not matter", token().unapplied("m1").focus("web"), MOVED),
        ("its binding is going", token().unapplied("m2").deleted("binding token", -1).focus("web"), MOVED),
        ("it is no longer required", token().unapplied("m2").required_by(&[]).holding(&[("m1", 0)]).focus("web"), MOVED),
    ]);
}

#[test]
fn letting_go_must_not_lower_the_ready_count() {
    let user_sets = |ready| rebalanced().setting_replicas("m1").scheduled(&[("m2", 6)]).running("m2", 6).running("m1", 7).ready("m1", ready);
    decides(&[
        ("an override keeps more in the old cluster", user_sets(7), &["Moving: *; letting go would leave fewer than 7 replicas ready *"]),
        ("of which one is not ready now", user_sets(6), MOVED),
        ("an override keeps fewer in the new one", rebalanced().setting_replicas("m2").running("m2", 2), &["Moving: * fewer than 6 *"]),
        ("the old cluster has lost replicas since the start", rebalanced().ready("m1", 2), MOVED),
        ("it is down", rebalanced().down("m1"), MOVED),
        ("of duplicated replicas, one copy is enough", failed_back().record("move", json!({"from": shares(&[("m2", 2), ("m3", 2)])})).holding(&[("m2", 2), ("m3", 2)]).running("m3", 2), MOVED),
        ("as large as the one that serves", failed_back().setting_replicas("m2").running("m2", 4), &["Moving: * fewer than 4 *"]),
    ]);
}

#[test]
fn what_is_broken_where_it_is_needs_only_to_be_applied() {
    let broken = |scene: Scene| scene.ready("m1", 0).guarded_to(&[("m2", 2)]).running("m2", 2).ready("m2", 0);
    let uncounted = |api, kind| broken(Scene::of(api, kind, "team").binding("spec.replicas", 0));
    let cron = || Scene::of("batch/v1", "CronJob", "team").guarded_to(&[("m2", 2)]).running("m2", 2);
    let shortfall = |scene: &Scene| Vec::from_iter(crate::moves::readiness::shortfall(&scene.world(), &scene.in_focus(), &scene.in_focus().records.moving.unwrap()));
    let waits: &[&str] = &["it is not ready in m2 yet"];
    check(shortfall, &[
        ("a Deployment", broken(ordinary()), &[]),
        ("it is not applied", broken(ordinary()).unapplied("m2"), waits),
        ("its new cluster is down", broken(ordinary()).down("m2"), waits),
        ("a custom kind with replicas", broken(Scene::of("a.test/v1", "Gadget", "team")), &[]),
        ("a DaemonSet", uncounted("apps/v1", "DaemonSet"), &[]),
        ("a kind that has no replicas to be ready", uncounted("a.test/v1", "Gadget"), waits),
        ("a CronJob that is applied", cron(), &[]),
        ("one that is not", cron().unapplied("m2"), waits),
    ]);
}
