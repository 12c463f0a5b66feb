use std::collections::BTreeMap;

use crate::World;
use crate::objects::{Key, Kind, Match, Selector, Workload};
use crate::world::Source;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

fn selector(fields: Value) -> Selector {
    let mut whole = json!({"apiVersion": "v1", "kind": "Secret"});
    json_patch::merge(&mut whole, &fields);
    serde_json::from_value(whole).unwrap()
}

fn term(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"labelSelector": {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}})
}

fn answer(selector: &Selector, labels: Option<&BTreeMap<String, String>>) -> Match {
    let workload = Workload { kind: Kind::new("v1", "Secret"), key: Key::new("n", "a") };
    selector.matches(&workload, labels.map(|labels| labels.clone().into()).as_ref())
}

#[test]
fn selectors_match_as_karmadas_do() {
    let labels = [("x".into(), "1".into())].into();
    for (fields, wanted) in [
        (json!({}), Match::Yes),
        (json!({"labelSelector": {}}), Match::Yes),
        (json!({"kind": "secret"}), Match::No),
        (json!({"apiVersion": "v2"}), Match::No),
        (json!({"namespace": "m"}), Match::No),
        (json!({"name": "a", "labelSelector": {"matchLabels": {"x": "2"}}}), Match::Yes),
        (term("y", "NotIn", &["1"]), Match::Yes),
        (term("y", "NotIn", &[]), Match::No),
        (term("y", "NotIn", &["not valid"]), Match::No),
        (term("x", "Exists", &["1"]), Match::No),
        (term("x", "in", &["1"]), Match::No),
    ] {
        assert_eq!(answer(&selector(fields.clone()), Some(&labels)), wanted, "{fields}");
    }
}

fn labels() -> impl Strategy<Value = BTreeMap<String, String>> {
    prop::collection::btree_map("[xy]", "[12]", 0..3)
}

fn selectors() -> impl Strategy<Value = Selector> {
    (select(&["Secret", "Service"][..]), "[mn]?", "(a|ab|b)?", prop::option::of(labels())).prop_map(
        |(kind, namespace, name, labels)| {
            let labels = labels.map(|labels| json!({"matchLabels": labels}));
            selector(json!({"kind": kind, "namespace": namespace, "name": name, "labelSelector": labels}))
        },
    )
}

fn fleet() -> World {
    let mut world = World::default();
    for (kind, namespace) in ["Secret", "Service"].iter().flat_map(|kind| ["", "m", "n"].map(|it| (kind, it))) {
        for name in ["a", "ab", "b"] {
            let resource = json!({"apiVersion": "v1", "kind": kind, "namespace": namespace, "name": name});
            let metadata = json!({"namespace": namespace, "name": format!("{name}-{kind}")});
            let binding = json!({"metadata": metadata, "spec": {"resource": resource}});
            world.suppose(Source::Bindings.decode(&binding.to_string()).unwrap());
        }
    }
    world
}

proptest! {
    #![proptest_config(crate::tests::seeded())]

    #[test]
    fn unread_labels_never_give_a_wrong_answer(selector in selectors(), labels in labels()) {
        let (blind, seeing) = (answer(&selector, None), answer(&selector, Some(&labels)));
        prop_assert!(seeing != Match::Maybe && (blind == Match::Maybe || blind == seeing));
    }

    #[test]
    fn each_operator_is_the_opposite_of_its_twin(key in "[xy]", value in "[12]", labels in labels()) {
        let matches = |operator, values: &[&str]| answer(&selector(term(&key, operator, values)), Some(&labels)) == Match::Yes;
        prop_assert_eq!(matches("In", &[&value]), labels.get(&key) == Some(&value));
        prop_assert_eq!(matches("NotIn", &[&value]), labels.get(&key) != Some(&value));
        prop_assert_eq!(matches("Exists", &[]), labels.contains_key(&key));
        prop_assert_eq!(matches("DoesNotExist", &[]), !labels.contains_key(&key));
    }

    #[test]
    fn the_index_misses_nothing_that_a_selector_matches(
        selectors in prop::collection::vec(selectors(), 1..4),
        namespace in "[mn]?",
    ) {
        let (world, owner) = (fleet(), Key::new(&namespace, "policy"));
        let found: Vec<&Key> = world.candidates(&owner, &selectors).iter().map(|it| &it.meta.key).collect();
        for binding in world.bindings().filter(|it| owner.reaches(&it.meta.key.namespace)) {
            prop_assert!(found.contains(&&binding.meta.key) || Selector::any(&selectors, &binding.workload, None) == Match::No);
        }
    }
}
