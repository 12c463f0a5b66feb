use super::*;
use crate::objects::records::Record;
use crate::objects::staging::Mark;
use crate::staging::admission::{enforce, is_placeholder, letting_go, placeholder};
use crate::staging::revision::Undo;

/// The Work as it is stored after this patch.
pub(super) fn written(old: &Value, patch: &Value) -> Value {
    let mut new = old.clone();
    json_patch::merge(&mut new, patch);
    let edit = enforce(old, &new, crate::holding::admission::enforce(old, &new));
    json_patch::merge(&mut new, &edit.0);
    new
}

pub(super) fn rendered(old: &Value, manifest: Value) -> Value {
    written(old, &json!({"spec": {"suspendDispatching": false, "workload": {"manifests": [manifest]}}}))
}

fn mark(work: &Value) -> Mark {
    Mark::decode(work["metadata"]["annotations"][Mark::ANNOTATION].as_str().unwrap()).unwrap()
}

fn told(work: &Value, change: impl Fn(Mark) -> Mark) -> Value {
    written(work, &Edit::default().record(&change(mark(work))).0)
}

fn sent(work: &Value) -> &Value {
    &work["spec"]["workload"]["manifests"][0]
}

#[test]
fn only_the_admitted_revision_passes_and_it_can_be_taken_back() {
    let start = staged().object("work web m1").clone();
    let mut bookkept = manifest("app:1", 5);
    bookkept["metadata"]["annotations"] = json!({"resourcetemplate.karmada.io/generation": "7", names::LAST_APPLIED: "{}"});
    let scaled = rendered(&start, bookkept.clone());
    assert_eq!((sent(&scaled), mark(&scaled)), (&bookkept, Mark::default()), "a scaling is no edit");

    let held = rendered(&start, manifest("app:2", 3));
    assert_eq!((sent(&held), held["spec"].get("suspendDispatching")), (&manifest("app:1", 3), None));
    assert_eq!(mark(&rendered(&held, manifest("app:1", 3))), Mark::default(), "the edit is reverted");

    let open = told(&held, |it| Mark { admits: it.offered.clone(), ..it });
    assert_eq!(sent(&rendered(&open, manifest("app:3", 3))), &manifest("app:1", 3), "a newer edit is not the admitted one");
    let tried = rendered(&open, manifest("app:2", 3));
    assert_eq!((sent(&tried), mark(&tried)), (&manifest("app:2", 3), Mark { trial: mark(&held).offered, after: Some(1), ..Mark::default() }));

    let second = told(&rendered(&tried, manifest("app:3", 4)), |it| Mark { admits: it.offered.clone(), ..it });
    let second = rendered(&second, manifest("app:3", 4));
    let restored = told(&second, |it| Mark { restores: true, ..it });
    assert_eq!((sent(&restored), mark(&restored)), (&manifest("app:1", 4), Mark { offered: mark(&second).trial, restored: true, ..Mark::default() }));
    assert_eq!(rendered(&restored, manifest("app:3", 4)), restored, "a further render changes nothing");
}

#[test]
fn a_new_cluster_starts_at_the_proven_revision() {
    let (scene, held) = (staged(), rendered(staged().object("work web m1"), manifest("app:2", 2)));
    let empty = placeholder(&scene.in_focus(), "m4", &[held], Default::default(), now()).unwrap();
    for (case, image, expected) in [("the same", "app:2", "app:1"), ("another registry", "eu.test/app:2", "eu.test/app:1"), ("an override pins it", "own:9", "own:9")] {
        let born = rendered(&empty, manifest(image, 7));
        assert_eq!((sent(&born), mark(&born).offered.is_some()), (&manifest(expected, 7), image != expected), "{case}");
    }
}

#[test]
fn an_undo_restores_what_was_added_removed_and_changed() {
    let data = |data: Value| json!({"metadata": {"name": "a"}, "data": data});
    for (edited, proven) in [
        (json!({"a/b~": "1", "c": "2"}), json!({"c": "3", "d": "4"})),
        (json!({"list": [1, 2, 3]}), json!({"list": [1]})),
        (json!({"long": "x".repeat(300_000)}), json!({"long": "y"})),
        (json!([{"a": 1}, 2]), json!([{"b": 1}, 3])),
    ] {
        let undo = Undo::between(&data(edited.clone()), &data(proven.clone())).unwrap();
        assert_eq!(Undo::decode(&undo).unwrap().apply(&data(edited)), (data(proven), true));
    }
    assert_eq!(Undo::between(&data("a".into()), &data("x".repeat(200_000).into())), None, "too large to keep");
}

#[test]
fn an_undo_leaves_another_clusters_own_values() {
    let (data, long) = (|data: Value| json!({"data": data}), |letter: &str| json!(letter.repeat(2000)));
    for (case, edited, proven, other, expected) in [
        ("a list that an override extends", json!([1, 2]), json!([1]), json!([1, 2, 9]), (json!([1, 9]), true)),
        ("a long value of its own", long("b"), long("a"), long("c"), (long("c"), true)),
        ("no place for the change", json!({"a": {"b": 2}}), json!({"a": {"b": 1}}), json!({}), (json!({}), false)),
    ] {
        let undo = Undo::decode(&Undo::between(&data(edited), &data(proven)).unwrap()).unwrap();
        assert_eq!(undo.apply(&data(other)), (data(expected.0), expected.1), "{case}");
    }
}

#[test]
fn a_secrets_overridden_values_reach_no_other_cluster() {
    let mut held = rendered(staged().object("work web m1"), manifest("app:2", 2));
    held["metadata"]["annotations"][names::APPLIED_OVERRIDES] = "[]".into();
    let lends = |kind| mark(&placeholder(&Scene::of("v1", kind, "team").in_focus(), "m4", std::slice::from_ref(&held), Default::default(), now()).unwrap()).awaited;
    assert_eq!(["ConfigMap", "Secret"].map(lends), [true, false]);
}

#[test]
fn a_new_cluster_waits_for_the_proven_revision_only_if_that_can_be_had() {
    let (plain, held) = (staged().object("work web m1").clone(), rendered(staged().object("work web m1"), manifest("app:2", 2)));
    for (case, run, donor, expected) in [
        ("an edit is under way", json!({}), &held, (true, false)),
        ("it is proven", json!({"progress": {"end": "Done"}}), &held, (false, false)),
        ("what the old one mounts is deleted", json!({"lacksDependency": true}), &held, (false, true)),
        ("no Work has the way back", json!({}), &plain, (false, true)),
        ("nor needs one", json!({"revisions": {"m1": ""}}), &plain, (false, false)),
    ] {
        let binding = staged().record("rollout", json!({"run": {"revisions": {"m1": "b"}}})).record("rollout", json!({"run": run})).in_focus();
        let empty = placeholder(&binding, "m4", std::slice::from_ref(donor), Default::default(), now()).unwrap();
        assert_eq!((mark(&empty).awaited, mark(&empty).late), expected, "{case}");
        let filled = rendered(&empty, manifest("app:2", 2));
        assert_eq!((is_placeholder(&empty), is_placeholder(&filled), mark(&filled).awaited, mark(&filled).made), (true, false, false, None));
    }
}

#[test]
fn a_trial_notes_what_a_rollback_needs() {
    let with = |volumes: Value, padding: usize| {
        let mut it = manifest("app:1", 2);
        (it["spec"]["template"]["spec"]["volumes"], it["padding"]) = (volumes, "x".repeat(padding).into());
        let held = rendered(staged().work("m1", "spec.workload.manifests", json!([it])).object("work web m1"), manifest("app:2", 2));
        mark(&rendered(&told(&held, |it| Mark { admits: it.offered.clone(), ..it }), manifest("app:2", 2)))
    };
    assert_eq!(with(json!([{"configMap": {"name": "old"}}]), 0).needs, [("ConfigMap".to_owned(), "old".to_owned())]);
    assert_eq!([0, 200_000].map(|padding| with(Null, padding).irreversible), [false, true]);
    assert_eq!(mark(&told(staged().object("work web m1"), |it| Mark { restores: true, ..it })), Mark::default(), "there is nothing to restore");
}

#[test]
fn turning_stages_off_says_what_ships() {
    let policy = staged().view("policy place");
    let said = [(&[][..], true), (&["a".into()], true), (&[], false)].map(|(held, is_whole)| letting_go(&policy, held, is_whole).unwrap_or_default());
    assert_eq!(mismatch("", &said, &["", "* no longer stages edits, so the held edits of a go to every cluster now, *", "* so whatever edits are held go *"]), "");
}
