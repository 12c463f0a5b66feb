//! Gathers the status of a binding's Works into the binding, and from there into a Deployment's template.
//!
//! Terminating Works are left out, but the start of a termination is no event here, so one can linger in the list.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::Result;
use serde_json::{Value, json};

use super::{Plane, WORKERS, bindings, kinds, templates::Template};
use crate::{
    kit::{Json, Key, Queue},
    names,
};

pub fn start(plane: &Arc<Plane>) {
    let queue = Queue::new("binding status");
    queue.serve(WORKERS, plane, reconcile);

    let changed = queue.clone();
    plane.bindings.subscribe(move |change| {
        if change.touches_generation() && change.object().generation() > 1 {
            changed.add(change.object().key());
        }
    });
    plane.works.subscribe(move |change| {
        let work = change.object();
        let namespace = work.annotation(names::BINDING_NAMESPACE);
        let name =
            work.annotation(if namespace.is_empty() { names::CLUSTER_BINDING_NAME } else { names::BINDING_NAME });
        if change.touches(|work| &work["status"]) && !work["status"].is_null() {
            queue.add(Key::new(namespace, name));
        }
    });
}

async fn reconcile(plane: Arc<Plane>, key: Key) -> Result<()> {
    let Some(binding) = plane.bindings.get(&key).filter(|binding| !binding.is_terminating()) else { return Ok(()) };
    let works = plane.works_of(&binding);
    let items: Vec<_> = works.iter().filter(|work| !work.is_terminating()).map(|work| item(work)).collect();
    plane.bindings.of(&key).edit_status(&key, |binding| aggregate(binding, &items)).await?;

    let resource = &binding["spec"]["resource"];
    if resource.kind() == "Deployment" {
        let template = Template::referenced(resource);
        plane.templates.cache(&template.kind)?.edit_status(&template.key, |it| sum_up(it, &items)).await?;
    }
    Ok(())
}

fn item(work: &Value) -> Value {
    let mut item = json!({"clusterName": names::cluster_of(work.namespace()), "health": "Unknown"});
    if work.is("Applied") {
        let reflected = &work["status"]["manifestStatuses"][0];
        item.put(&["applied"], true);
        item.put(&["status"], reflected["status"].clone());
        item.put(&["health"], reflected["health"].as_str().unwrap_or("Unknown"));
    } else {
        item.put(&["appliedMessage"], work.condition("Applied")["message"].clone());
    }
    item
}

fn aggregate(binding: &mut Value, items: &[Value]) {
    let applied = items.iter().filter(|item| item["applied"].flag());
    let applied: BTreeSet<_> = applied.map(|item| item["clusterName"].text()).collect();
    if !items.is_empty() && applied.len() == items.len() && applied == bindings::occupied_clusters(binding) {
        binding.set_condition("FullyApplied", true, "FullyAppliedSuccess", "Every Work is applied.");
    } else {
        binding.set_condition("FullyApplied", false, "FullyAppliedFailed", "Not every Work is applied.");
    }
    binding.put(&["status", "aggregatedStatus"], items);
}

fn sum_up(deployment: &mut Value, items: &[Value]) {
    let statuses = || items.iter().map(|item| &item["status"]);
    for field in kinds::REPLICA_COUNTS {
        let total: i64 = statuses().map(|status| status[field].int()).sum();
        deployment.put(&["status", field], Some(total).filter(|&total| total > 0));
    }
    let generation = deployment.generation();
    let is_current = |status: &Value| {
        status["resourceTemplateGeneration"].int() >= generation && status["observedGeneration"] == status["generation"]
    };
    if statuses().all(is_current) {
        deployment.put(&["status", "observedGeneration"], generation);
    }
}
