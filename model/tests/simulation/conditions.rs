//! The API server calls a hook by a condition in CEL, and the simulation and the webhook by one in Rust. The two must agree.

use std::collections::BTreeSet;

use moorline_model::admission::bindings;
use moorline_model::admission::review::{self, TRIGGERS, Write};
use moorline_model::objects::Binding;
use moorline_model::{holding, prune};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Api, Table};
use crate::cel::compiled;
use crate::happenings::{branches, trunks};
use crate::history::Fleet;
use crate::search::Draw;

/// The updates of one table in some histories, each as it was sent and with every one of these patches on both sides.
fn updates(table: Table, histories: usize, variants: &[Value]) -> Vec<[Value; 2]> {
    let (mut draw, mut updates) = (Draw::new(1), Vec::new());
    for _ in 0..histories {
        let mut api = Api::new();
        api.requests = Some(Vec::new());
        let mut fleet = Fleet::new(api, None);
        fleet.play(&[draw.from(&trunks()), draw.from(&branches())].concat()).unwrap();
        let requests = fleet.api.requests.unwrap().into_iter().filter(|it| it.0 == table);
        let pairs = requests.filter_map(|(_, old, new)| Some([old?.value.clone(), new]));
        for (pair, variant) in pairs.filter(|[old, new]| old["status"] == new["status"]).zip(variants.iter().cycle()) {
            let mut varied = pair.clone();
            varied.iter_mut().for_each(|it| json_patch::merge(it, variant));
            updates.extend([pair, varied]);
        }
    }
    updates
}

type Condition = (String, Box<dyn Fn(&Value, &Value) -> bool>);

/// Each condition must be true of some of the updates and false of others.
fn agree(conditions: Vec<Condition>, updates: &[[Value; 2]]) {
    let (in_cel, mut answers) = (compiled(&Vec::from_iter(conditions.iter().map(|it| it.0.clone()))), BTreeSet::new());
    for [old, new] in updates {
        for ((cel, rust), answer) in conditions.iter().zip(in_cel(old, new)) {
            assert_eq!(answer, rust(old, new), "{cel}\nfrom {old}\nto {new}");
            answers.insert((cel, answer));
        }
    }
    for (cel, _) in &conditions {
        assert!(answers.contains(&(cel, true)) && answers.contains(&(cel, false)), "no update tries {cel}");
    }
}

#[test]
fn a_binding_is_reviewed_when_the_rust_says() {
    let of_bindings = |cel: String, rust: fn(&Binding, &Binding) -> bool| -> Condition {
        (cel, Box::new(move |old, new| rust(&Binding::deserialize(old).unwrap(), &Binding::deserialize(new).unwrap())))
    };
    let annotated = |key: &str, text: &str| json!({"metadata": {"annotations": {format!("moorline.dev/{key}"): text}}});
    let variants = [
        annotated("rollout", r#"{"v":1}"#),
        annotated("course", r#"{"v":1,"onPrune":{"keep":true}}"#),
        json!({"spec": {"suspension": {"dispatchingOnClusters": {"clusterNames": ["m0"]}}}}),
        json!({"spec": {"suspension": {"dispatching": true}}}),
        json!({"spec": {"resource": {"apiVersion": "a.test/v1", "kind": "Gadget"}}}),
        json!({"spec": {"replicas": null}}),
        json!({"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}}),
    ];
    let mut conditions = vec![
        of_bindings(review::condition(), |old, new| Write { old: Some(old), new }.is_reviewed()),
        of_bindings(review::guard_condition(), |old, new| bindings::refusal(Write { old: Some(old), new }).is_some()),
        of_bindings(prune::admission::condition(), |old, _| prune::is_guarded(old)),
    ];
    conditions.extend(TRIGGERS.map(|it| of_bindings((it.cel)(), it.rust)));
    agree(conditions, &updates(Table::Bindings, 25, &variants));
}

#[test]
fn a_work_is_reviewed_when_the_rust_says() {
    let gates =
        [r#""atLeast":3"#, r#""atLeast":12"#, r#""atMost":0"#, r#""suspends":true"#, r#""keepsOverrides":"Name""#];
    let variants =
        gates.map(|it| json!({"metadata": {"annotations": {"moorline.dev/gate": format!(r#"{{"v":1,{it}}}"#)}}}));
    let condition = (holding::admission::condition(), Box::new(holding::admission::is_reviewed) as _);
    agree(vec![condition], &updates(Table::Works, 25, &variants));
}
