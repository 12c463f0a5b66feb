//! Who is named as the cause of what, and what the shards keep.

use super::fixtures::history::{self, Entry, LARGEST_SHARD, append, read};
use super::fixtures::*;

/// The entry for the controller's next step, after the webhook saw each user make the change since `then()`.
fn actor(scene: &Scene, users: &[&str]) -> String {
    let (world, old) = (scene.clone().gated().world(), scene.before().unwrap().view::<Policy>("policy place"));
    let cause = match world.rules.policy(&old.meta.key).filter(|it| it.live()) {
        Some(new) => history::edited(&old, new, now()),
        None => Some(history::deleted(&Target::Policy(old.meta.key.clone()), &old.meta, now())),
    };
    let causes: Vec<Entry> = users.iter().flat_map(|user| cause.clone().map(|it| it.by(Some(user)))).collect();
    let step = decide(&world, &Task::Binding(scene.key("binding web")), now()).step.unwrap();
    let shards = [append("", &causes), append("", &history::of_step(&world, &step, now()))];
    let entry = read(shards.iter().map(String::as_str)).0.into_iter().find(|it| &*it.object.key.name == "web").unwrap();
    format!("{:?} by {} through {}", entry.action, entry.actor(), entry.policy.as_deref().unwrap_or_default())
}

#[test]
fn an_actor_is_known_or_unknown() {
    let due = |scene: Scene, cause: &str| scene.unclaimed().stamp(json!({"sealed": true})).loss(json!({"cause": cause, "action": "Withdraw", "due": at(-1)}));
    let deleted = due(ordinary().then().without("policy place"), "Deleted");
    let selecting = |kind: &str| ordinary().policy("spec.resourceSelectors", json!([{"apiVersion": "v1", "kind": kind}]));
    let narrowed = due(ordinary().then().policy("spec", selecting("Secret").object("policy place")["spec"].clone()), "Unmatched");
    let relabelled = due(ordinary().then().relabelled().policy("spec.placement.clusterAffinity.clusterNames", json!(["m2"])), "Unmatched");
    let applied = ordinary().object("policy place")["spec"]["placement"].to_string();
    let elsewhere = |scene: Scene| scene.placement(json!({"clusterAffinity": {"clusterNames": ["m2"]}}));
    let moved = elsewhere(ordinary().setting("make-before-break", "true").stamp(json!({"guarded": true})).then()).guarded_to(&[("m2", 2)]).running("m2", 2).record("move", json!({"fromPlacement": applied}));
    for (name, scene, users, expected) in [
        ("a deletion", &deleted, &["ann"][..], "Withdrawn by ann through PropagationPolicy team/place"),
        ("seen twice", &deleted, &["ann", "ann"], "Withdrawn by ann *"),
        ("with no webhook", &deleted, &[], "Withdrawn by unknown through PropagationPolicy team/place"),
        ("two tried at once", &deleted, &["ann", "bob"], "Withdrawn by unknown *"),
        ("an edit of the selectors", &narrowed, &["ann"], "Withdrawn by ann *"),
        ("a relabelling, beside an edit of something else", &relabelled, &["ann"], "Withdrawn by unknown *"),
        ("an edit of the placement", &moved, &["ann"], "Moved by ann *"),
    ] {
        assert_eq!(mismatch(name, &[actor(scene, users)], &[expected]), "");
    }
}

#[test]
fn a_removal_is_recorded_once_whoever_writes_it_down() {
    let due = lost("Withdraw").loss(json!({"due": at(-1)}));
    let (world, removed) = (due.clone().gated().world(), due.clone().loss(json!({"removed": at(0)})));
    let step = decide(&world, &Task::Binding(due.key("binding web")), now()).step.unwrap();
    let (text, late) = (append("", &history::of_step(&world, &step, now())), Vec::from_iter(history::removal(&removed.world(), &removed.in_focus())));
    assert_eq!((text.lines().count(), append("", &late).lines().count()), (1, 1));
    assert_eq!(append(&text, &late), text);
}

#[test]
fn a_shard_keeps_the_newest_that_fit() {
    let refusal = |second: i64, why: &str| history::refused(&Target::Policy(Key::new("team", "p")), "delete", why, "ann", time(second));
    let text = append("", &(0..1500).rev().map(|it| refusal(it, &format!("{it} {}", "é".repeat(5000)))).collect::<Vec<_>>());
    let (entries, damaged) = read([text.as_str()]);
    assert!((LARGEST_SHARD * 9 / 10..=LARGEST_SHARD).contains(&text.len()) && damaged == 0);
    assert_eq!((entries[0].time, entries[entries.len() - 1].time), (time(1500 - entries.len() as i64), time(1499)));
    assert_eq!(append("", &[refusal(0, "a"), refusal(30, "a"), refusal(3600, "a")]).lines().count(), 2, "a retry is not news");
}

#[test]
fn a_cause_outlasts_its_effects() {
    let removed = lost("Withdraw").loss(json!({"removed": at(0)}));
    let (policy, effect) = (ordinary().view::<Policy>("policy place"), history::removal(&removed.world(), &removed.in_focus()).unwrap());
    let cause = history::deleted(&Target::Policy(policy.meta.key.clone()), &policy.meta, time(-9)).by(Some("ann"));
    let effects = (0..3000).map(|it| Entry { id: it.to_string(), ..effect.clone() });
    let (entries, _) = read([append("", &[cause].into_iter().chain(effects).collect::<Vec<_>>()).as_str()]);
    assert!(entries.len() < 3000 && entries.iter().all(|it| it.actor() == "ann"));
}

#[test]
fn format_1_stays_readable_and_what_is_not_understood_stays() {
    let stored = include_str!("history-v1.jsonl");
    let (entries, damaged) = read([stored]);
    let lines: Vec<String> = entries.iter().map(|it| format!("{:?} {} {}", it.action, it.object, it.actor())).collect();
    assert_eq!((lines, damaged), (["Deleted PropagationPolicy team/place ann", "Withdrawn Deployment team/web ann", "Other Deployment team/web unknown"].map(String::from).into(), 1));
    assert!(append(stored, &[history::by_hand(history::What::Drained, &Target::Policy(Key::default()), "", now())]).starts_with(stored));
}

fn told(entries: impl IntoIterator<Item = Entry>) -> Vec<String> {
    let counts = |it: &Entry| it.counts_for.as_ref().map(|uid| format!(" counts for {uid}")).unwrap_or_default();
    entries.into_iter().map(|it| format!("{:?} by {} [{}]{}: {}", it.action, it.actor(), it.links.join(" "), counts(&it), it.reason)).collect()
}

#[test]
fn an_event_has_its_entry() {
    use crate::answer::Reason::*;
    let drained = |scene: Scene| scene.draining("m1").set("cluster m1", "metadata.generation", 4);
    let asked = || ordinary().record("rollout", json!({"run": {"request": {"verb": "Approve", "by": "ann", "edited": at(0)}}}));
    for (scene, reason, expected) in [
        (lost("Withdraw"), Withdrawn, "Withdrawn by unknown [delete/policy-place] counts for policy-place: words"),
        (lost("Withdraw").dependency("Secret", "token").focus("web"), Withdrawn, "*: words; it had brought Secret team/token"),
        (lost("Withdraw").loss(json!({"cause": "Cleanup"})), Withdrawn, "Withdrawn by unknown [cleanup/binding-web/1800000000000] *"),
        (lost("Detach"), Detached, "Detached by unknown [delete/policy-place]: words"),
        (ordinary(), Detached, "Detached by unknown [delete/policy-place]: words"),
        (ordinary(), Pruned, "Removed by unknown [] counts for policy-place: words"),
        (ordinary(), MoveStarted, "Moving by moorline []: from m1: words"),
        (drained(ordinary().placed(&[("m1", 2), ("m2", 2)])), MoveStarted, "Moving by unknown [drain/cluster-m1/4]: from m1, m2, for a drain: words"),
        (drained(rebalancing().record("move", json!({"by": "Drain"}))), Moved, "Moved by unknown [drain/cluster-m1/4]: from m1, for a drain: words"),
        (drained(rebalancing()), MoveRolledBack, "RolledBack by moorline []: from m1: words"),
        (ordinary(), RolledOut, "RolledOut by moorline []: words"),
        (asked(), RolloutUndone, "RolledBack by ann []: words"),
        (asked(), RolloutHalted, "Halted by moorline []: words"),
        (asked(), Approved, "Approved by ann []: words"),
        (asked(), Aborted, "Aborted by ann []: words"),
        (asked(), Retried, "Retried by ann []: words"),
        (asked(), Promoted, "Promoted by ann []: words"),
    ] {
        let step = Step::on(&scene.in_focus(), Edit::default()).saying(Paused, "no history").saying(reason, "words");
        assert_eq!(mismatch(reason.name(), &told(history::of_step(&scene.world(), &step, now())), &[expected]), "");
    }
    let on_policy = Step::new(Target::Policy(Key::new("team", "place")), "", Change::Delete).saying(Unblocked, "").saying(Released, "");
    assert_eq!(told(history::of_step(&ordinary().world(), &on_policy, now())), ["Deleted by unknown [delete/policy-place]: "]);
}

#[test]
fn a_removal_is_told_from_its_record() {
    let claim = |action| Scene::of("v1", "PersistentVolumeClaim", "team").lost(action).emptied();
    check(|scene| told(history::removal(&scene.world(), &scene.in_focus())), &[
        ("it is not removed yet", lost("Withdraw"), &[]),
        ("a withdrawal", lost("Withdraw").emptied(), &["Withdrawn by unknown [*] counts for policy-place: *"]),
        ("a detach", claim("Detach"), &["Detached by unknown [delete/policy-place]: *"]),
        ("data stays", claim("Withdraw"), &[]),
    ]);
}

#[test]
fn a_copy_that_goes_is_recorded_unless_its_cause_is() {
    fn departed(scene: &Scene) -> Vec<String> {
        let departures = scene.world().learn(scene.clone().deleted(&format!("{} m1", scene.id("work")), 0).fact(&format!("{} m1", scene.id("work"))), now()).departures;
        departures.iter().filter_map(history::departed).map(|it| it.reason).collect()
    }
    let (pruned, moved) = (|| ordinary().record("prune", json!({"since": at(-9), "guard": {}})), || ordinary().scheduled(&[("m2", 2)]));
    let deleted: &[&str] = &["from m1: its template or its binding was deleted"];
    check(departed, &[
        ("a failover", moved(), &["from m1: Karmada took it from there, *"]),
        ("a move of Moorline's", moved().course(json!({"left": ["m1"]})), &[]),
        ("a withdrawal", lost("Withdraw").emptied(), &[]),
        ("an unjoin", moved().deleted("cluster m1", 0), &["from m1: that cluster was unjoined"]),
        ("its binding is deleted", ordinary().deleted("binding web", 0), deleted),
        ("a prune", pruned(), &[]),
        ("which names no cluster that only held it", pruned().scheduled(&[("m2", 2)]), deleted),
        ("a dependency", ordinary().dependency("Secret", "token").required_by(&[]), &["from m1: no workload brings it there any more"]),
    ]);
}

#[test]
fn a_command_leaves_the_link_that_its_effects_have() {
    let picked = lost("Withdraw").loss(json!({"cause": "Cleanup"})).in_focus();
    let cluster = |scene: Scene| history::retainted(&scene.set("cluster m1", "metadata.generation", 4).view("cluster m1"), now());
    assert_eq!(told(history::picked(&picked).into_iter().chain([cluster(ordinary().draining("m1")), cluster(ordinary())])), [
        "Picked by unknown [cleanup/binding-web/1800000000000]: for Withdraw, in `moorline cleanup`",
        "Drained by unknown [drain/cluster-m1/4]: ",
        "Undrained by unknown [drain/cluster-m1/4]: ",
    ]);
}

#[test]
fn namespaces_are_spread_over_all_the_shards() {
    let names: std::collections::BTreeSet<String> = (0..99).map(|it| history::shard_name(history::shard_of(&format!("team-{it}")))).collect();
    assert_eq!(Vec::from_iter(names), Vec::from_iter((0..8).map(|it| format!("moorline-history-{it}"))));
}
