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
