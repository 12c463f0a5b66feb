//! Karmada's controllers and the members, each as a step that can run at any time.

use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::Timestamp;
use moorline_model::names::*;
use serde_json::{Value, json};

use crate::api::{Api, Table, finalizers, is_live, items, name};

pub const WORKLOADS: [&str; 2] = ["a", "b"];
pub const CLUSTERS: [&str; 3] = ["m0", "m1", "m2"];
pub const OVERRIDE: &str = "override";
pub const REPLICAS: u64 = 6;

/// A workload in a member.
#[derive(Clone, Copy, Default)]
pub struct Copy {
    pub replicas: u64,
    pub ready: u64,
    pub overridden: bool,
    /// It was rendered without the override at a time when that was not allowed.
    pub premature: bool,
}

#[derive(Default)]
pub struct Karmada {
    pub copies: BTreeMap<(&'static str, &'static str), Copy>,
    /// Bindings that a cluster event has queued, claimed or not.
    pub queued: Vec<&'static str>,
}

pub fn binding(api: &Api, workload: &str) -> Option<Rc<Value>> {
    api.get(Table::Bindings, &binding_name("Deployment", workload))
}

pub fn claim(object: &Value) -> &Value {
    &object["metadata"]["labels"][POLICY_ID]
}

pub fn claimant(api: &Api, object: &Value) -> Option<Rc<Value>> {
    api.list(Table::Policies).into_iter().find(|policy| claim(policy) == claim(object))
}

pub fn selects(policy: &Value, template: &Value) -> bool {
    policy["spec"]["resourceSelectors"][0]["labelSelector"].is_null() || template["metadata"]["labels"]["ship"] == "yes"
}

fn marks(policy: Option<&Value>) -> Value {
    let annotations = json!({POLICY_NAME: policy.map(name), POLICY_NAMESPACE: policy.map(|_| "n")});
    json!({"labels": {POLICY_ID: policy.map(claim)}, "annotations": annotations})
}

fn unclaim(api: &mut Api, table: Table, object: &Value) {
    api.patch(table, name(object), &json!({"metadata": marks(None)}));
}

/// One write of the detector's. Like the real one, it leaves its claim on a template that no longer matches.
pub fn detect(api: &mut Api, workload: &str) {
    let (template, binding) = (api.get(Table::Templates, workload).unwrap(), binding(api, workload));
    match claimant(api, &template) {
        _ if claim(&template).is_null() => {
            if let Some(policy) = api.list(Table::Policies).into_iter().find(|it| is_live(it) && selects(it, &template))
            {
                api.patch(Table::Templates, workload, &json!({"metadata": marks(Some(&policy))}));
            }
        }
        Some(policy) if is_live(&policy) && !selects(&policy, &template) => {}
        Some(policy) if is_live(&policy) => {
            let uid = &template["metadata"]["uid"];
            let mut placement = json!({"clusterAffinity": {"clusterNames": null}, "replicaScheduling": null});
            placement["clusterAffinity"]["labelSelector"] =
                policy["spec"]["placement"]["clusterAffinity"]["labelSelector"].clone();
            placement["replicaScheduling"] = policy["spec"]["placement"]["replicaScheduling"].clone();
            let resource =
                json!({"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "n", "name": workload, "uid": uid});
            let mut metadata = marks(Some(&policy));
            metadata["ownerReferences"] = json!([resource]);
            let spec = json!({"resource": resource, "replicas": REPLICAS, "placement": placement, "suspension": {"dispatching": null}, "preserveResourcesOnDeletion": null});
            api.patch(
                Table::Bindings,
                &binding_name("Deployment", workload),
                &json!({"metadata": metadata, "spec": spec}),
            );
        }
        _ => match binding.filter(|binding| claim(binding) == claim(&template)) {
            Some(binding) => unclaim(api, Table::Bindings, &binding),
            None => unclaim(api, Table::Templates, &template),
        },
    }
}

/// What the detector does when a policy's selectors are edited.
pub fn drop_unmatched(api: &mut Api, policy: &Value) {
    for template in api.list(Table::Templates).iter().filter(|it| claim(it) == claim(policy) && !selects(policy, it)) {
        unclaim(api, Table::Templates, template);
        binding(api, name(template)).inspect(|binding| unclaim(api, Table::Bindings, binding));
    }
}

pub fn finalize_policies(api: &mut Api) {
    for policy in api.list(Table::Policies).iter().filter(|policy| !is_live(policy)) {
        if api.list(Table::Templates).iter().all(|template| claim(template) != claim(policy)) {
            let rest: Vec<_> = finalizers(policy).into_iter().filter(|it| *it != POLICY_FINALIZERS[0]).collect();
            api.patch(Table::Policies, name(policy), &json!({"metadata": {"finalizers": rest}}));
        }
    }
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str().map(|text| text.parse().unwrap())
}

fn work_name(workload: &str, cluster: &str) -> String {
    format!("{workload}-{cluster}")
}

impl Karmada {
    pub fn schedule(&mut self, api: &mut Api, workload: &'static str) {
        let Some(binding) = binding(api, workload) else { return };
        let (spec, status, placement) = (&binding["spec"], &binding["status"], &binding["spec"]["placement"]);
        let by_event = self.queued.extract_if(.., |it| *it == workload).count() > 0;
        let by_change = !claim(&binding).is_null() && status["seen"] != binding["metadata"]["generation"];
        if placement.is_null() || !(by_event || by_change) {
            return;
        }
        let divided = !placement["replicaScheduling"].is_null();
        let assigned: u64 = items(&spec["clusters"]).iter().map(|it| it["replicas"].as_u64().unwrap()).sum();
        let last = time(&status["lastScheduledTime"]);
        let mut after = json!({"seen": binding["metadata"]["generation"], "schedulerObservedGeneration": binding["metadata"]["generation"]});
        let applied = placement.to_string();
        if !divided
            || assigned != REPLICAS
            || binding["metadata"]["annotations"][APPLIED_PLACEMENT] != applied
            || (last.is_some() && time(&spec["rescheduleTriggeredAt"]) > last)
        {
            let fits = |cluster: &&str| match &placement["clusterAffinity"]["clusterNames"] {
                Value::Null => api.get(Table::Clusters, cluster).unwrap()["metadata"]["labels"]["use"] == "yes",
                names => items(names).contains(&json!(cluster)),
            };
            let fit: Vec<&str> = CLUSTERS.into_iter().filter(fits).collect();
            let clusters: Vec<_> = fit
                .iter()
                .map(|it| json!({"name": it, "replicas": REPLICAS / if divided { fit.len() as u64 } else { 1 }}))
                .collect();
            let result = json!({"metadata": {"annotations": {APPLIED_PLACEMENT: applied}}, "spec": {"clusters": Some(clusters).filter(|it| !it.is_empty())}});
            api.patch(Table::Bindings, name(&binding), &result);
            after["conditions"] =
                json!([{"type": "Scheduled", "status": if fit.is_empty() { "False" } else { "True" }}]);
            if fit.is_empty() {
                after.as_object_mut().unwrap().remove("schedulerObservedGeneration");
            } else {
                after["lastScheduledTime"] = json!(api.second());
            }
        }
        api.patch(Table::Bindings, name(&binding), &json!({"status": after}));
    }

    /// `may_be_bare` is the judge's word on whether the workload may lack the override at present.
    pub fn render(&mut self, api: &mut Api, workload: &'static str, may_be_bare: bool) {
        let Some(binding) = binding(api, workload) else { return };
        let spec = &binding["spec"];
        for cluster in CLUSTERS {
            let held = items(&spec["requiredBy"]).iter().flat_map(|entry| items(&entry["clusters"]));
            let id = work_name(workload, cluster);
            let Some(share) = items(&spec["clusters"]).iter().chain(held).find(|share| share["name"] == cluster) else {
                api.delete(Table::Works, &id);
                continue;
            };
            if api.get(Table::Works, &id).is_some_and(|work| !is_live(&work)) {
                continue;
            }
            let (mut replicas, mut applied) = (share["replicas"].clone(), Vec::new());
            for it in api.list(Table::Overrides) {
                let rule = items(&it["spec"]["overrideRules"])
                    .iter()
                    .find(|rule| rule["targetCluster"]["clusterNames"][0] == cluster);
                let pin = rule.filter(|_| it["spec"]["resourceSelectors"][0]["name"] == workload);
                pin.inspect(|rule| replicas = rule["overriders"]["plaintext"][0]["value"].clone());
                applied.extend((pin.is_some() || name(&it) == OVERRIDE).then(|| json!({"policyName": name(&it)})));
            }
            let overridden = api.get(Table::Overrides, OVERRIDE).is_some();
            let manifest = json!({"spec": {"replicas": replicas}, "overridden": overridden, "premature": !overridden && !may_be_bare});
            let mut work = json!({
                "metadata": {"namespace": format!("{EXECUTION_SPACE_PREFIX}{cluster}"), "finalizers": ["execution"], "annotations": {BINDING_NAMESPACE: "n", BINDING_NAME: name(&binding)}},
                "spec": {"workload": {"manifests": [manifest]}, "suspendDispatching": spec["suspension"]["dispatching"], "preserveResourcesOnDeletion": spec["preserveResourcesOnDeletion"]},
            });
            if !applied.is_empty() {
                work["metadata"]["annotations"][APPLIED_OVERRIDES] = json!(applied).to_string().into();
            }
            api.patch(Table::Works, &id, &work);
        }
    }

    /// Carries out a Work, and returns the member's copy before and after, if it wrote one.
    pub fn execute(
        &mut self,
        api: &mut Api,
        workload: &'static str,
        cluster: &'static str,
    ) -> Option<(Option<Copy>, Copy)> {
        let work = api.get(Table::Works, &work_name(workload, cluster))?;
        let (manifest, before) =
            (&work["spec"]["workload"]["manifests"][0], self.copies.get(&(workload, cluster)).copied());
        let replicas = manifest["spec"]["replicas"].as_u64().unwrap();
        let ready = before.map_or(0, |it| it.ready.min(replicas));
        let copy = Copy {
            replicas,
            ready,
            overridden: manifest["overridden"] == true,
            premature: manifest["premature"] == true,
        };
        if !is_live(&work) {
            self.copies.remove(&(workload, cluster));
            api.patch(Table::Works, name(&work), &json!({"metadata": {"finalizers": null}}));
            // A preserved Work is written one last time, paused or not.
            return (work["spec"]["preserveResourcesOnDeletion"] == true && before.is_some()).then_some((before, copy));
        }
        if work["spec"]["suspendDispatching"] == true {
            return None;
        }
        self.copies.insert((workload, cluster), copy);
        let member = json!({"health": if ready == replicas { "Healthy" } else { "Unhealthy" }, "status": {"readyReplicas": ready}});
        api.patch(
            Table::Works,
            name(&work),
            &json!({"status": {"conditions": [{"type": "Applied", "status": "True"}], "manifestStatuses": [member]}}),
        );
        Some((before, copy))
    }

    /// Says whether any Pod became ready.
    pub fn start_pods(&mut self) -> bool {
        self.copies
            .values_mut()
            .map(|copy| std::mem::replace(&mut copy.ready, copy.replicas) != copy.replicas)
            .filter(|new| *new)
            .count()
            > 0
    }

    pub fn ready(&self, workload: &str) -> u64 {
        self.copies.iter().filter(|((it, _), _)| *it == workload).map(|(_, copy)| copy.ready).sum()
    }
}
