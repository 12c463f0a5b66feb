//! `records-v1.json` is what released versions have stored. It is never edited: a new format gets a file of its own.

use std::collections::BTreeMap;

use jiff::Timestamp;
use crate::answer::State;
use crate::objects::records::{Record, Records};
use crate::objects::{Key, RawMeta};
use crate::world::Source;
use crate::{Task, World, decide};
use serde_json::{Value, json};

fn stored() -> BTreeMap<String, Value> {
    serde_json::from_str(include_str!("records-v1.json")).unwrap()
}

fn written<R: Record>(record: Option<Box<R>>) -> (String, Value) {
    (R::ANNOTATION.into(), serde_json::from_str(&record.expect(R::ANNOTATION).encode()).unwrap())
}

#[test]
fn every_field_of_version_1_is_read_and_written_back() {
    let annotations = stored().into_iter().map(|(key, record)| (key, record.to_string())).collect();
    let Records { stamp, loss, pause, holds, moving, notes, .. } =
        Records::read(&RawMeta { annotations, ..RawMeta::default() });
    let again = [written(stamp), written(loss), written(pause), written(holds), written(moving), written(notes)];
    assert_eq!(BTreeMap::from(again), stored());
}

#[test]
fn a_binding_with_a_later_or_damaged_record_is_reported_and_left_alone() {
    for (key, mut later) in stored().into_iter().filter(|(key, _)| key != "moorline.dev/stamp") {
        later["v"] = json!(2);
        for text in [later.to_string(), "{".into()] {
            let binding = json!({"metadata": {"name": "b", "annotations": {&key: text}}, "spec": {}});
            let mut world = World::default();
            world.suppose(Source::Bindings.decode(&binding.to_string()).unwrap());
            let decision = decide(&world, &Task::Binding(Key::new("", "b")), Timestamp::UNIX_EPOCH);
            assert!(decision.step.is_none());
            assert!(decision.reports[0].state == State::Invalid && decision.reports[0].reason.contains(&key));
        }
    }
}
