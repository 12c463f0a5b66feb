//! What keeps the old replicas up, in step with the workload's scale: the hold, and for Divided replicas the pin.
//!
//! A hold only keeps clusters that the scheduler drops altogether, so a temporary override pins the counts of the rest.
//! A pause would do both, but would freeze the user's edits and need the webhook.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::answer::{Change, Edit, Step, holds};
use crate::facts::moving::pinned;
use crate::names::{FINALIZER, PIN_LABEL, pin_name};
use crate::objects::records::Move;
use crate::objects::{Binding, Key, Share, Target};
use crate::world::World;

/// The next write that brings the pin or the hold up to date.
pub fn upkeep(world: &World, binding: &Binding, moving: &Move, now: Timestamp) -> Option<Step> {
    sync(world, binding, moving, now).or_else(|| {
        let holds = binding.holds();
        let is_current = binding.required_for(&binding.meta.key) == holds::clusters(binding, &holds, Some(moving));
        (!is_current).then(|| Step::on(binding, holds::edit(binding, &holds, Some(moving))))
    })
}

fn sync(world: &World, binding: &Binding, moving: &Move, now: Timestamp) -> Option<Step> {
    let (key, shares) = (Key::new(&binding.meta.key.namespace, moving.pin.as_ref()?), pinned(world, binding, moving));
    let rule = |share: &Share| {
        let patch = json!({"path": "/spec/replicas", "operator": "add", "value": share.replicas});
        json!({"targetCluster": {"clusterNames": [share.name]}, "overriders": {"plaintext": [patch]}})
    };
    let (pin, target, rules) = (world.rules.overriding(&key), Target::Override(key), shares.iter().map(rule).collect());
    let Some(pin) = pin else {
        let may_create = !shares.is_empty() && !world.rules.is_closing(&binding.meta.key.namespace);
        return may_create.then(|| Step::new(target.clone(), "", Change::Create(manifest(binding, &target, rules))));
    };
    if pin.meta.deleted.is_some() {
        // It still applies, and its finalizer keeps it until the Works show one of another name.
        let renamed = Move { pin: Some(pin_name(&binding.meta.uid, now.as_millisecond())), ..moving.clone() };
        return Some(Step::on(binding, Edit::default().record(&renamed)));
    }
    let stated = pin.rules.iter().flat_map(|rule| rule.target.cluster_names.iter().map(|name| (name, rule.replicas)));
    if stated.eq(shares.iter().map(|share| (&share.name, Some(share.replicas.into())))) {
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
    metadata["finalizers"] = json!([FINALIZER]);
    metadata["ownerReferences"] = json!([owner]);
    json!({
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "metadata": metadata,
        "spec": {"resourceSelectors": [binding.workload], "overrideRules": rules},
    })
}
