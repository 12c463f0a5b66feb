//! The temporary override that keeps Divided replicas up in the clusters that a move shrinks.
//!
//! A hold only keeps clusters that the scheduler drops altogether. A pause would do both, but would freeze the user's
//! edits and need the webhook.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::readiness;
use crate::decision::{Change, Edit, Step, Target};
use crate::names::PIN_LABEL;
use crate::objects::{Binding, Key, Share};
use crate::records::Move;
use crate::world::World;

/// New for every move: Works go on naming an override that no longer applies.
pub fn name(binding: &Binding, now: Timestamp) -> String {
    format!("moorline-pin-{}-{:x}", binding.meta.uid, now.as_millisecond())
}

/// Every old cluster until the scheduler has answered, and then only those that shrink.
pub fn wanted<'a>(world: &World, binding: &Binding, moving: &'a Move, answered: bool) -> Vec<&'a Share> {
    let shrinks = |old: &Share| Share::of(&binding.clusters, &old.name).is_some_and(|now| now < old.replicas);
    let pinned = moving.from.iter().filter(|old| moving.pin.is_some() && (!answered || shrinks(old)));
    pinned.filter(|old| !readiness::overridden(world, binding, &old.name)).collect()
}

/// The write that makes the pin cover exactly `shares`.
pub fn sync(world: &World, binding: &Binding, key: &Key, shares: &[&Share]) -> Option<Step> {
    let target = Target::Override(key.clone());
    let rule = |share: &&Share| {
        let patch = json!({"path": "/spec/replicas", "operator": "add", "value": share.replicas});
        json!({"targetCluster": {"clusterNames": [share.name]}, "overriders": {"plaintext": [patch]}})
    };
    let rules: Vec<Value> = shares.iter().map(rule).collect();
    let Some(pin) = world.rules.overriding(key) else {
        return (!shares.is_empty())
            .then(|| Step::new(target.clone(), "", Change::Create(manifest(binding, &target, rules))));
    };
    if pin.rules.iter().flat_map(|rule| &rule.target.cluster_names).eq(shares.iter().map(|share| &share.name)) {
        return None;
    }
    let change =
        if shares.is_empty() { Change::Delete } else { Change::Patch(Edit::default().spec("overrideRules", rules)) };
    Some(Step::new(target, &pin.meta.version, change))
}

fn manifest(binding: &Binding, pin: &Target, rules: Vec<Value>) -> Value {
    let (kind, owner) = (pin.kind(), Target::Binding(binding.meta.key.clone()).kind());
    let owner = json!({"apiVersion": owner.api_version, "kind": owner.name, "name": binding.meta.key.name, "uid": binding.meta.uid});
    let mut metadata = json!(pin.key());
    metadata["labels"] = json!({PIN_LABEL: "true"});
    metadata["ownerReferences"] = json!([owner]);
    json!({
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "metadata": metadata,
        "spec": {"resourceSelectors": [binding.workload], "overrideRules": rules},
    })
}
