//! What a team gets in its own namespace: defaults, the summary, and its part of the history.

use super::fixtures::*;
use crate::history::{Entry, What, teams};
use crate::summary::{self, Line};

fn with_default(scene: Scene, key: &str, value: &str) -> Scene {
    scene.add("namespace team", "", "team", json!({})).annotated("namespace team", key, value)
}

#[test]
fn a_namespace_comes_after_the_object_and_before_the_config_map() {
    let withdrawing = |scene| with_default(scene, "on-delete", "Withdraw");
    let stamped: &[&str] = &["patch binding web: stamp(onDelete=Withdraw)*"];
    check(|scene| scene.decide("binding web").into_iter().take(1).collect(), &[
        ("it is the default", withdrawing(ordinary()), stamped),
        ("before the fleet's", withdrawing(ordinary().config("on-delete", "Detach")), stamped),
        ("after the policy's own", withdrawing(ordinary().setting("on-delete", "Keep")), &[]),
        ("a bad value removes nothing", with_default(ordinary().config("on-delete", "Withdraw"), "on-delete", "Kep"), &[]),
        ("not for another namespace", withdrawing(Scene::of("apps/v1", "Deployment", "other")), &[]),
        ("not for a cluster-wide policy", withdrawing(Scene::of("apps/v1", "Deployment", "")), &[]),
        ("a template's too", with_default(ordinary(), "keep", "true"), &["patch binding web: +course(onPrune.keep=true)"]),
        ("it outlasts a new ConfigMap", withdrawing(ordinary()).changed(-1, "config", "data", json!({"settle": "1s"})), stamped),
    ]);
    check(|scene| scene.world().stray_problems("home").into_iter().map(|(kind, key, why)| format!("{} {key}: {why}", kind.name)).collect(), &[
        ("a good one", withdrawing(ordinary()), &[]),
        ("a bad value", with_default(ordinary(), "soak", "5"), &["Namespace team: *did you mean 5s?"]),
        ("one of the fleet's", with_default(ordinary(), "mode", "Observe"), &["Namespace team: *belongs on the ConfigMap, not on the Namespace"]),
    ]);
}

fn published(scene: &Scene) -> Vec<Line> {
    summary::pages(&scene.world(), "team", "home").iter().flat_map(|it| summary::lines(&it.text, "team", "home")).collect()
}

#[test]
fn a_summary_has_nothing_of_other_teams_and_speaks_for_none() {
    let (other, world) = (Scene::of("apps/v1", "Deployment", "other").world(), ordinary().world());
    assert_eq!(summary::pages(&other, "team", "home"), []);
    let text = &summary::pages(&world, "team", "home")[0].text;
    assert_eq!(["team", "other", "home"].map(|namespace| summary::lines(text, namespace, "home").count()), [1, 0, 1]);
}

#[test]
fn pages_stay_within_what_kubernetes_allows() {
    let image = |name: usize| json!({"template": {"spec": {"containers": [{"image": name.to_string().repeat(70_000)}]}}});
    let scene = (0..5).fold(ordinary(), |scene, name| scene.workload(&format!("w{name}")).manifest("m1", image(name)));
    let pages = summary::pages(&scene.world(), "team", "home");
    assert!(pages.len() == 3 && pages.iter().all(|it| it.text.len() <= summary::LARGEST_PAGE));
    assert_eq!(published(&scene).len(), 6);
}

fn entry(namespace: &str, action: What, seconds: i64) -> Entry {
    history::by_hand(action, &Target::Binding(Key::new(namespace, "web")), "", time(seconds))
}

#[test]
fn a_team_sees_its_own_history_and_can_add_only_to_that() {
    let world = ordinary().add("namespace team", "", "team", json!({})).world();
    let entries = [entry("team", What::Released, -3601), entry("other", What::Released, -1), entry("team", What::Picked, -1)];
    let excerpts = teams::excerpts(&world, &entries);
    assert_eq!((excerpts.len(), history::read([&*excerpts["team"]]).0), (1, vec![entries[2].clone()]));

    let forged = Entry { links: vec!["delete/uid".into()], ..entry("team", What::Released, -3) };
    let handed = history::append("", &[forged, entry("team", What::Withdrawn, -2), entries[1].clone(), entries[2].clone()]);
    assert_eq!(teams::handed_in(&handed, "team"), [entries[2].clone()]);
}

#[test]
fn moorlines_own_namespace_has_the_lines_that_no_other_can() {
    let open = |scene: Scene| scene.add("namespace team", "", "team", json!({}));
    let outlived = || ordinary().work("m1", "spec.workload.manifests", json!([{"apiVersion": "apps/v1", "kind": "Deployment"}])).without("binding web");
    let pages = |scene: &Scene| {
        let told = |namespace| summary::pages(&scene.world(), namespace, "home").into_iter().map(move |page| {
            let leftovers: usize = summary::lines(&page.text, namespace, "home").map(|it| it.leftovers().count()).sum();
            assert_eq!(page.has_leftovers, leftovers > 0);
            format!("{namespace}: {} lines, {leftovers} leftovers", page.text.lines().count())
        });
        told("team").chain(told("home")).collect()
    };
    check(pages, &[
        ("a workload", open(ordinary()), &["team: 1 lines, 0 leftovers"]),
        ("a policy alone", open(ordinary().without("work web m1").without("binding web")), &["team: 0 lines, 0 leftovers"]),
        ("a cluster-wide one", Scene::of("v1", "Thing", ""), &["home: 1 lines, 0 leftovers"]),
        ("a leftover", open(outlived()), &["team: 1 lines, 1 leftovers"]),
        ("whose namespace has gone", outlived(), &["team: *", "home: 1 lines, 1 leftovers"]),
    ]);
}

#[test]
fn a_summary_carries_the_defaults_of_its_namespace() {
    let settings = summary::Settings::of(&with_default(ordinary(), "on-delete", "Withdraw").world().rules.config, "team");
    let mut world = ordinary().world();
    world.suppose(settings.namespace("team"));
    assert_eq!(world.rules.config.of(&ordinary().view::<Policy>("policy place")).on_delete(), Action::Withdraw);
}
