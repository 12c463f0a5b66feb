//! What release 0.1.0 left in a real Karmada 1.18 when its controller was stopped, without `managedFields` and most of
//! each Cluster. `chilled` is frozen, `leaving` is due to be withdrawn, `moving` is being rebalanced under a pin, and an
//! edit is dividing `braked` anew. Both moves go from 6 replicas in m1 to 3 each in m1 and m2, where none is ready yet.

use jiff::Timestamp;

use super::fixtures::*;
use crate::objects::records::{Move, Notes, Pause, Stamp};

const STOPPED: &str = "2027-01-01T08:28:16Z";

struct Stored(Vec<Value>);

impl Stored {
    fn by_the_release() -> Self {
        Self(include_str!("release-0.1.0.jsonl").lines().map(|line| line.parse().unwrap()).collect())
    }

    /// A Work goes by its namespace too.
    fn find(&mut self, kind: &str, name: &str) -> Option<&mut Value> {
        let id = |it: &Value| format!("{}/{}", show(&it["metadata"]["namespace"]), show(&it["metadata"]["name"]));
        self.0.iter_mut().find(|it| it["kind"] == kind && id(it).contains(name))
    }

    fn binding(&mut self, name: &str) -> Value {
        self.find("ResourceBinding", name).unwrap().clone()
    }

    fn world(&self, now: Timestamp) -> World {
        let (mut world, deployments) = (World::default(), Kind::new("apps/v1", "Deployment"));
        for object in &self.0 {
            let source = match object["kind"].as_str().unwrap() {
                "PropagationPolicy" => Source::Policies,
                "OverridePolicy" => Source::Overrides,
                "ResourceBinding" => Source::Bindings,
                "Work" => Source::Works,
                "Cluster" => Source::Clusters,
                _ => Source::Templates(deployments.clone()),
            };
            world.learn(source.decode(&object.to_string()).unwrap(), now);
        }
        world.complete(&deployments);
        world.complete(&Kind::namespace());
        world
    }

    /// Makes this release's writes until none is left.
    fn come_to_rest(&mut self) {
        let now = STOPPED.parse().unwrap();
        for _ in 0..30 {
            let world = self.world(now);
            let Some(step) = world.tasks().find_map(|task| decide(&world, &task, now).step) else { return };
            let kind = match step.target {
                Target::Policy(_) => "PropagationPolicy",
                Target::Override(_) => "OverridePolicy",
                Target::Binding(_) => "ResourceBinding",
                Target::Work(_) => "Work",
                Target::Template(_) => "Deployment",
            };
            let object = self.find(kind, &step.target.key().to_string()).unwrap();
            match step.change {
                Change::Patch(edit) => json_patch::merge(object, &edit.0),
                Change::Delete => object["kind"] = Null,
                other @ (Change::PatchStatus(_) | Change::Create(_)) => panic!("{other:?}"),
            }
            self.0.retain(|it| it["kind"] != Null);
        }
        panic!("the writes go on");
    }
}

#[test]
fn every_record_opens_whole() {
    fn again<R: Record>(key: &str, text: &str) -> Option<String> {
        Some(R::decode(text).filter(|_| key == R::ANNOTATION)?.encode())
    }
    let mut count = 0;
    for binding in Stored::by_the_release().0.iter().filter(|it| it["kind"] == "ResourceBinding") {
        for (key, text) in binding["metadata"]["annotations"].as_object().unwrap() {
            let text = text.as_str().unwrap();
            let readers = [again::<Stamp>, again::<Loss>, again::<Pause>, again::<Move>, again::<Notes>];
            let written = readers.iter().find_map(|read| read(key, text));
            assert_eq!(written.is_some(), key.starts_with(names::PREFIX), "{key}");
            if let Some(written) = written {
                assert_eq!(written.parse::<Value>().unwrap(), text.parse::<Value>().unwrap());
                count += 1;
            }
        }
    }
    assert_eq!(count, 11);
}

#[test]
fn a_frozen_workload_and_a_withdrawal_stay_as_they_are() {
    let (mut before, mut after) = (Stored::by_the_release(), Stored::by_the_release());
    after.come_to_rest();
    for name in ["chilled", "leaving"] {
        assert_eq!(after.binding(name), before.binding(name));
    }
}

#[test]
fn floors_take_over_from_the_pin_and_the_brake() {
    let mut stored = Stored::by_the_release();
    stored.come_to_rest();
    for name in ["moving", "braked"] {
        let work = stored.find("Work", &format!("m1/{name}")).unwrap();
        assert_eq!(work["metadata"]["annotations"][Gate::ANNOTATION], r#"{"v":1,"atLeast":6}"#, "{name}");
        assert_eq!(show(&stored.binding(name)["spec"]["requiredBy"][0]["clusters"]), "[m1:6]", "{name}");
    }
    assert_eq!(stored.find("OverridePolicy", "moorline-pin"), None);
    let brakes = |stored: &mut Stored| show(&stored.binding("braked")["spec"]["suspension"]);
    assert_eq!(brakes(&mut stored), "{dispatchingOnClusters:{clusterNames:[m1]}}", "its Work still says 3");

    stored.find("Work", "m1/braked").unwrap()["spec"]["workload"]["manifests"][0]["spec"]["replicas"] = json!(6);
    stored.come_to_rest();
    assert_eq!(brakes(&mut stored), "{}");
}
