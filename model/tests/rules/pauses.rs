use moorline_model::answer::State;
use moorline_model::names::{POLICY_ID, POLICY_NAME, POLICY_NAMESPACE};
use moorline_model::world::Source;
use moorline_model::{Decision, Key, Task, World, decide};
use serde_json::{Value, json};

const LONG_AGO: &str = "2026-01-01T00:00:00Z";

/// For a claimed workload whose override went a minute ago.
fn decide_in(namespace: Value) -> Decision {
    let selector = json!({"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "team", "name": "web"});
    let policy = json!({
        "metadata": {"namespace": "team", "name": "place", "creationTimestamp": LONG_AGO, "labels": {POLICY_ID: "1"}},
        "spec": {"resourceSelectors": [selector]},
    });
    let record = json!({"v": 1, "why": "DeletedOverride", "since": LONG_AGO, "until": LONG_AGO}).to_string();
    let annotations = json!({POLICY_NAMESPACE: "team", POLICY_NAME: "place", "moorline.dev/pause": record});
    let binding = json!({
        "metadata": {"namespace": "team", "name": "web-deployment", "labels": {POLICY_ID: "1"}, "annotations": annotations},
        "spec": {"resource": selector, "clusters": [{"name": "east"}], "suspension": {"dispatching": true}},
    });
    let mut world = World::default();
    let namespace = json!({"metadata": namespace});
    for (source, object) in [(Source::Namespaces, namespace), (Source::Policies, policy), (Source::Bindings, binding)] {
        world.suppose(source.decode(&object.to_string()).unwrap());
    }
    decide(&world, &Task::Binding(Key::new("team", "web-deployment")), "2026-01-01T00:01:00Z".parse().unwrap())
}

#[test]
fn a_pause_ends_after_settle() {
    let step = decide_in(json!({"name": "team"})).step.unwrap();
    assert_eq!(step.events[0].reason.name(), "Resumed");
}

#[test]
fn a_pause_does_not_end_in_a_namespace_that_is_being_deleted() {
    let decision = decide_in(json!({"name": "team", "deletionTimestamp": LONG_AGO}));
    assert!(decision.step.iter().all(|step| step.events.is_empty()), "{:?}", decision.step);
    assert_eq!(decision.reports[0].state, State::Paused);
    assert!(decision.reports[0].reason.contains("goes with its namespace"));
}
