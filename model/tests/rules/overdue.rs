use jiff::Timestamp;
use moorline_model::answer::Change;
use moorline_model::names::{BINDING_NAME, BINDING_NAMESPACE};
use moorline_model::objects::Target;
use moorline_model::world::Source;
use moorline_model::{Decision, Key, Task, World, decide};
use serde_json::json;

fn minute(minute: u8) -> Timestamp {
    format!("2026-01-01T00:{minute:02}:00Z").parse().unwrap()
}

/// For a Work that was deleted at minute 1.
fn decide_at(now: u8, preserves: bool, ready: &str, since: u8) -> Decision {
    let condition = json!({"type": "Ready", "status": ready, "lastTransitionTime": minute(since)});
    let cluster = json!({"metadata": {"name": "east"}, "status": {"conditions": [condition]}});
    let metadata = json!({
        "namespace": "karmada-es-east", "name": "web", "deletionTimestamp": minute(1), "finalizers": ["karmada.io/execution-controller"],
        "annotations": {BINDING_NAMESPACE: "team", BINDING_NAME: "web-deployment"},
    });
    let work = json!({"metadata": metadata, "spec": {"preserveResourcesOnDeletion": preserves}});
    let mut world = World::default();
    for (source, object) in [(Source::Clusters, cluster), (Source::Works, work)] {
        world.suppose(source.decode(&object.to_string()).unwrap());
    }
    decide(&world, &Task::Binding(Key::new("team", "web-deployment")), minute(now))
}

#[test]
fn a_preserved_work_is_freed_after_five_minutes_in_a_ready_cluster() {
    for (ready_since, due) in [(0, 6), (10, 15)] {
        let early = decide_at(due - 1, true, "True", ready_since);
        assert_eq!((early.step.is_none(), early.wake), (true, Some(minute(due))));
        let step = decide_at(due, true, "True", ready_since).step.unwrap();
        assert_eq!(step.target, Target::Work(Key::new("karmada-es-east", "web")));
        assert!(matches!(step.change, Change::Patch(edit) if edit.0 == json!({"metadata": {"finalizers": null}})));
    }
}

#[test]
fn a_work_that_deletes_its_copy_or_waits_for_its_cluster_is_left_alone() {
    assert!(decide_at(59, false, "True", 0).step.is_none());
    assert!(decide_at(59, true, "False", 0).step.is_none());
}
