//! A hold ends once it has served its purpose.

use crate::tests::fixtures::*;

const DROP: &[&str] = &["patch binding token: -holds -requiredBy"];

/// `web` no longer requires `token`, which is held in m1.
fn held(how: &str) -> Scene {
    ordinary().dependency("Secret", "token").required_by(&[]).held(how, "m1")
}

fn required(how: &str) -> Scene {
    ordinary().dependency("Secret", "token").held(how, "m1")
}

const ONLY_THE_PARENT: &[&str] = &["patch binding token: -holds requiredBy=[{clusters:[m1:2] name:web-deployment namespace:team}]"];

#[test]
fn a_passing_hold_lasts_until_the_parents_work_has_left() {
    decides(&[
        ("the Work is still there", held("passing").focus("web").scheduled(&[("m2", 2)]).focus("token"), &[]),
        ("the parent stays there, and has stopped using it", held("passing"), DROP),
        ("the Work has left", held("passing").without("work web m1"), DROP),
        ("the parent is gone", held("passing").without("binding web"), DROP),
        ("the cluster is being unjoined", held("passing").deleted("cluster m1", -1), DROP),
        ("the parent requires it there again", required("passing"), ONLY_THE_PARENT),
        ("the entry is only out of date", required("passing").focus("web").scheduled(&[]).focus("token"), &[]),
        ("the parent is moving", failing_back().dependency("Secret", "token").held("passing", "m2"), &[]),
    ]);
}

#[test]
fn a_lasting_hold_lasts_until_a_policy_has_it_there() {
    let kept = "Kept: it stays in m1 without web-deployment, which brought it; `moorline release` removes it there";
    decides(&[
        ("nothing else needs it", held("lasting").without("binding web"), &[kept]),
        ("the parent is back, but does not require it", held("lasting"), &[kept]),
        ("the parent is back", required("lasting"), ONLY_THE_PARENT),
        ("the parent has no policy", required("lasting").without("policy place"), &[kept]),
        ("the cluster is being unjoined", held("lasting").deleted("cluster m1", -1), DROP),
        ("its own policy places it there", ordinary().workload("token").held("lasting", "m1"), DROP),
        ("it is there without a policy", held("lasting").scheduled(&[("m1", 0)]), &["NoPolicy: *", kept]),
        ("its own move keeps its part of the entry", failing_back().record("holds", json!({"lasting": {"a": ["m1", "m2"]}})), &["patch binding web: holds(lasting.a=[m1]) requiredBy=[{clusters:[m2:2 m1:2] *}]", "Kept: *", "Moving: *"]),
    ]);
}

#[test]
fn a_hold_that_only_a_person_can_end_is_reported() {
    let inherited = || ordinary().holding(&[("m2", 2)]);
    decides(&[
        ("an earlier installation left it", inherited(), &["Kept: it stays in m2 as an earlier installation left it; *"]),
        ("the cluster is placed again", inherited().placed(&[("m2", 2)]), &["patch binding web: -requiredBy"]),
        ("its dispatching is suspended there", ordinary().unscheduled("m2").suspended_in("m2"), &["Kept: it stays in m2 for as long as its dispatching is suspended there"]),
    ]);
}
