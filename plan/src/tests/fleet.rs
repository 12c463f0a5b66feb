//! What `moorline fleet` and `moorline explain cluster/NAME` show.

use super::fixtures::*;
use crate::views::explain::Node;
use crate::views::fleet::{Condition, Copy, Member, Row};
use crate::views::member;

fn copy(cluster: &str, condition: Condition, ready: Option<i32>) -> Copy {
    Copy { cluster: cluster.into(), wanted: ready.map(|_| 2), ready, images: Vec::new(), condition }
}

fn row(api_version: &str, kind: &str, copies: &[Copy]) -> Row {
    Row { workload: Workload { kind: Kind::new(api_version, kind), key: Key::new("team", "web") }, down: false, copies: copies.to_vec() }
}

pub fn flat(node: &Node) -> Vec<String> {
    [format!("{}: {}", node.role, node.text)].into_iter().chain(node.children.iter().flat_map(flat)).collect()
}

#[test]
fn a_copy_has_the_gravest_condition_that_fits() {
    let condition = |scene: &Scene| {
        let copy = Copy::of(&scene.world(), &scene.view("work web m1"));
        vec![format!("{:?} {:?}", copy.condition, copy.ready)]
    };
    let uncounted = || ordinary().ready("m1", Null);
    check(condition, &[
        ("ready", ordinary(), &["Ready Some(2)"]),
        ("short of one", ordinary().ready("m1", 1), &["NotReady Some(1)"]),
        ("one to spare", ordinary().ready("m1", 3), &["Ready Some(3)"]),
        ("nothing to count", uncounted(), &["Applied None"]),
        ("deleted", ordinary().deleted("work web m1", -1), &["Leaving *"]),
        ("suspended", ordinary().work("m1", "spec.suspendDispatching", true), &["Suspended *"]),
        ("not applied", ordinary().unapplied("m1"), &["NotApplied *"]),
    ]);
}

#[test]
fn a_workload_is_down_once_no_copy_serves() {
    let is_down = |scene: &Scene, served: bool, stopped: bool| {
        let world = scene.world();
        let mut line = moorline_model::summary::lines(&moorline_model::summary::pages(&world, "team", "home")[0].text, "team", "home").next().unwrap();
        (line.served, line.stopped) = (served, stopped);
        Row::of(&world, &line).map(|it| it.down)
    };
    for (name, scene, served, stopped, down) in [
        ("it never served", ordinary().down("m1"), false, false, Some(false)),
        ("it has yet to stop", ordinary().ready("m1", 0), true, false, Some(false)),
        ("it has", ordinary().ready("m1", 0), true, true, Some(true)),
        ("and is back", ordinary(), true, true, Some(false)),
        ("its last copy is leaving", ordinary().deleted("work web m1", -1), true, true, Some(true)),
        ("and has left", ordinary().without("work web m1"), true, true, Some(true)),
        ("it never had one", ordinary().without("work web m1"), false, false, None),
    ] {
        assert_eq!(is_down(&scene, served, stopped), down, "{name}");
    }
}

#[test]
fn the_usual_images_are_those_of_most_copies() {
    let usual = |images: &[&str]| {
        let copies = Vec::from_iter(images.iter().map(|it| Copy { images: vec![(*it).into()], ..copy("m1", Condition::Ready, None) }));
        row("apps/v1", "Deployment", &copies).usual_images().map(|it| it.join(" "))
    };
    assert_eq!([usual(&["a", "b", "b"]), usual(&["a", "b"]), usual(&[])], [Some("b".into()), None, None]);
}

#[test]
fn a_member_has_what_runs_there_alone_and_what_runs_elsewhere_too() {
    use Condition::*;
    let scene = ordinary();
    let here = Member::of(&scene.world(), &scene.view("cluster m1"));
    let web = |copies: &[Copy]| row("apps/v1", "Deployment", copies);
    let ready = || copy("m1", Ready, Some(2));
    let (none_alone, none_shared) = ("runs nowhere else: 0 workloads", "also has: 0 workloads");
    let alone = |text| vec!["runs nowhere else: 1 workload", text, none_shared];
    let shared = |text| vec![none_alone, "also has: 1 workload", text];
    let cases = [
        ("elsewhere", web(&[copy("m2", Ready, Some(2))]), vec![none_alone, none_shared]),
        ("only here", web(&[Copy { images: vec!["a:1".into()], ..ready() }]), alone("workload: Deployment team/web (2 of 2 ready; a:1)")),
        ("here and there", web(&[ready(), copy("m2", NotReady, Some(1))]), shared("* (2 of 2 ready; also in m2)")),
        ("not ready there", web(&[copy("m1", NotReady, Some(1)), copy("m2", NotReady, Some(0))]), alone("* (1 of 2 ready; NotReady)")),
        ("scaled to zero", web(&[Copy { wanted: Some(0), ..copy("m1", Ready, Some(0)) }]), shared("* (0 of 0 ready)")),
        ("a claim", row("v1", "PersistentVolumeClaim", &[copy("m1", Applied, None), copy("m2", Refused, None)]), alone("* (Applied)")),
        ("a Service", row("v1", "Service", &[copy("m1", Applied, None), copy("m2", Unreachable, None)]), vec![none_alone, none_shared, "and: 1 object with nothing to run, *"]),
        ("in trouble", row("v1", "Service", &[copy("m1", Refused, None), copy("m2", Applied, None)]), shared("* (Refused; also in m2)")),
    ];
    let failures: String = cases.map(|(name, row, expected)| mismatch(name, &flat(&member::explain(&here, &[row]))[2..], &expected)).concat();
    assert!(failures.is_empty(), "{failures}");
}
