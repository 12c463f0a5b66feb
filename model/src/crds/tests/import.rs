use crate::crds::Crd;
use crate::crds::import::{Import, decide, is_wanted};
use proptest::prelude::*;
use serde_json::{Value, json};

/// The first version is the stored one.
fn crd(versions: &[&str], conversion: &str) -> Crd {
    let version = |name: &&str| json!({"name": name, "served": true, "storage": *name == versions[0], "schema": {}});
    let versions: Vec<Value> = versions.iter().map(version).collect();
    Crd(json!({
        "metadata": {"name": "gadgets.a.test", "annotations": {"moorline.dev/distribute": "true"}},
        "spec": {"names": {"kind": "Gadget"}, "versions": versions, "conversion": {"strategy": conversion}},
    }))
}

fn imported(local: Option<&Crd>, theirs: &Crd) -> Crd {
    match decide(local, "m1", theirs, false) {
        Import::Create(object) | Import::Update(object) => Crd(object),
        Import::Current => local.unwrap().clone(),
        other @ (Import::Skip(_) | Import::Conflict(_)) => panic!("{other:?}"),
    }
}

fn conflict(import: Import) -> String {
    if let Import::Conflict(why) = import { why } else { panic!("{import:?}") }
}

#[test]
fn patterns_match_whole_groups_and_never_karmadas() {
    let wanted = |pattern: &str, name| is_wanted(&[pattern.into()], name);
    assert!(wanted("*.istio.io", "gateways.networking.istio.io"));
    assert!(!wanted("istio.io", "gateways.networking.istio.io"));
    assert!(!wanted("*", "works.work.karmada.io"));
}

#[test]
fn a_copy_names_its_source_and_takes_no_settings() {
    let copy = imported(None, &crd(&["v1"], "None"));
    assert_eq!(copy.0["metadata"]["annotations"], json!({"moorline.dev/imported-from": "m1"}));
}

#[test]
fn only_the_source_updates_a_crd() {
    let (old, new) = (crd(&["v1"], "None"), crd(&["v1", "v2"], "None"));
    assert!(conflict(decide(Some(&old), "m1", &new, false)).contains("which Moorline did not create"));
    assert!(conflict(decide(Some(&imported(None, &old)), "m2", &new, false)).contains("imported from m1"));
    assert_eq!(decide(Some(&new), "m2", &old, false), Import::Current);
}

#[test]
fn stored_objects_stop_a_change_of_version_that_needs_conversion() {
    let (local, theirs) = (imported(None, &crd(&["v1"], "None")), crd(&["v2", "v1"], "Webhook"));
    assert!(conflict(decide(Some(&local), "m1", &theirs, true)).contains("would lose fields"));
    assert_eq!(imported(Some(&local), &theirs).served().collect::<Vec<_>>(), ["v2"]);
}

proptest! {
    #![proptest_config(crate::tests::seeded())]

    #[test]
    fn no_run_of_upgrades_drops_a_version_or_writes_twice(
        upgrades in prop::collection::vec(
            (prop::sample::subsequence(vec!["v1", "v2", "v3"], 1..=3).prop_shuffle(), "None|Webhook"),
            1..5,
        ),
    ) {
        let (mut local, mut seen) = (None, std::collections::BTreeSet::new());
        for (versions, conversion) in upgrades {
            let theirs = crd(&versions, &conversion);
            let copy = imported(local.as_ref(), &theirs);
            seen.extend(versions);
            prop_assert_eq!(copy.versions().len(), seen.len());
            prop_assert_eq!(copy.versions().iter().filter(|it| it["storage"] == true).count(), 1);
            prop_assert_eq!(decide(Some(&copy), "m1", &theirs, false), Import::Current);
            local = Some(copy);
        }
    }
}

#[test]
fn a_crd_of_the_users_must_describe_all_that_the_members_does() {
    let theirs = crd(&["v1"], "None");
    for (pointer, value, lacks) in [("/spec/names/kind", json!("Other"), "its scope or kind"), ("/spec/versions/0/schema", json!({"a": 1}), "the schema of v1"), ("/spec/versions/0/name", json!("v2"), "the version v1")] {
        let mut ours = theirs.clone();
        *ours.0.pointer_mut(pointer).unwrap() = value;
        assert!(conflict(decide(Some(&ours), "m1", &theirs, false)).contains(lacks), "{pointer}");
    }
}
