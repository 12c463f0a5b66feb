//! Karmada's controllers, each as a step that can run at any time.

use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use moorline_model::names::*;
use serde_json::{Value, json};

use crate::api::{Api, CLUSTERS, OVERRIDE, Object, Table, finalizers, is_live, items, name, text};
use crate::members::work_name;

pub const DEPLOYMENTS: [&str; 2] = ["a", "b"];
pub const SERVICE: &str = "s";
pub const VOLUME_CLAIM: &str = "v";
/// What the policies select.
pub const WORKLOADS: [&str; 4] = [DEPLOYMENTS[0], DEPLOYMENTS[1], SERVICE, VOLUME_CLAIM];
pub const SHIPPED: [&str; 5] = [DEPLOYMENTS[0], DEPLOYMENTS[1], SERVICE, VOLUME_CLAIM, DEPENDENCY];
/// The one ClusterPropagationPolicy.
pub const CLUSTER_WIDE: &str = "w";
/// A ConfigMap that the first workload brings along.
pub const DEPENDENCY: &str = "c";
pub const PARENT: &str = WORKLOADS[0];
pub const EVICTION_TIMEOUT: SignedDuration = SignedDuration::from_mins(10);

/// The judge's word on when a copy may lack the override at present.
#[derive(Clone, Copy)]
pub struct Leeway {
    /// Once the override has gone.
    pub may_be_bare: bool,
    /// On its way out of a cluster that the override no longer applies in.
    pub may_leave_bare: bool,
}

#[derive(Clone, Default)]
pub struct Karmada {
    /// Bindings that a cluster event has queued, claimed or not.
    pub queued: Vec<&'static str>,
    pub ignores_holds: bool,
    /// By controller and workload, the state that it last finished with.
    finished: BTreeMap<(&'static str, &'static str), [u64; 2]>,
}

/// Its `apiVersion` and `kind`.
pub fn kind_of(workload: &str) -> (&'static str, &'static str) {
    match workload {
        SERVICE => ("v1", "Service"),
        VOLUME_CLAIM => ("v1", "PersistentVolumeClaim"),
        DEPENDENCY => ("v1", "ConfigMap"),
        _ => ("apps/v1", "Deployment"),
    }
}

fn binding_of(workload: &str) -> &'static str {
    let names = ["a-deployment", "b-deployment", "s-service", "v-persistentvolumeclaim", "c-configmap"];
    names.into_iter().find(|it| it.as_bytes()[0] == workload.as_bytes()[0]).unwrap()
}

pub fn binding(api: &Api, workload: &str) -> Option<Rc<Object>> {
    api.get(Table::Bindings, binding_of(workload))
}

pub fn lists(clusters: &Value, cluster: &str) -> bool {
    items(clusters).iter().any(|it| it["name"] == cluster || it["fromCluster"] == cluster)
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn revision(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

pub fn claim(object: &Value) -> &Value {
    let labels = &object["metadata"]["labels"];
    labels.get(POLICY_ID).unwrap_or(&labels[CLUSTER_POLICY_ID])
}

pub fn claimant(api: &Api, object: &Value) -> Option<Rc<Object>> {
    api.list(Table::Policies).into_iter().find(|policy| claim(policy) == claim(object))
}

pub fn selects(policy: &Value, template: &Value) -> bool {
    policy["spec"]["resourceSelectors"][0]["labelSelector"].is_null() || template["metadata"]["labels"]["ship"] == "yes"
}

fn marks(policy: Option<&Value>) -> Value {
    let (wide, own) = (policy.filter(|it| name(it) == CLUSTER_WIDE), policy.filter(|it| name(it) != CLUSTER_WIDE));
    json!({
        "labels": {POLICY_ID: own.map(claim), CLUSTER_POLICY_ID: wide.map(claim)},
        "annotations": {POLICY_NAME: own.map(name), POLICY_NAMESPACE: own.map(|_| "n"), CLUSTER_POLICY_NAME: wide.map(name)},
    })
}

fn unclaim(api: &mut Api, table: Table, object: &Value) {
    api.patch(table, name(object), &json!({"metadata": marks(None)}));
}

/// One write of the detector's. Like the real one, it leaves its claim on a template that no longer matches.
fn detect(api: &mut Api, workload: &str) -> Option<()> {
    let (template, binding) = (api.get(Table::Templates, workload), binding(api, workload));
    let Some(template) = template else { return Some(()) };
    match claimant(api, &template) {
        _ if claim(&template).is_null() => {
            if let Some(policy) = api.list(Table::Policies).into_iter().find(|it| is_live(it) && selects(it, &template))
            {
                api.patch(Table::Templates, workload, &json!({"metadata": marks(Some(&policy))}));
            }
        }
        Some(policy) if is_live(&policy) && !selects(&policy, &template) => {}
        Some(policy) if is_live(&policy) => {
            let (uid, wanted) = (&template["metadata"]["uid"], &policy["spec"]["placement"]);
            let owner = binding.as_ref().map_or(&Value::Null, |it| &it["metadata"]["ownerReferences"][0]["uid"]);
            if !owner.is_null() && owner != uid {
                return None;
            }
            let affinity = &wanted["clusterAffinity"];
            let affinity = affinity
                .as_object()
                .map(|it| json!({"clusterNames": it.get("clusterNames"), "labelSelector": it.get("labelSelector")}));
            let placement = json!({"clusterAffinity": affinity, "clusterAffinities": wanted["clusterAffinities"], "replicaScheduling": wanted["replicaScheduling"], "clusterTolerations": wanted["clusterTolerations"]});
            let (version, kind) = kind_of(workload);
            let mut resource =
                json!({"apiVersion": version, "kind": kind, "namespace": "n", "name": workload, "uid": uid});
            let mut metadata = marks(Some(&policy));
            metadata["ownerReferences"] = json!([resource]);
            resource["resourceVersion"] = template["metadata"]["generation"].to_string().into();
            let spec = json!({"resource": resource, "replicas": template["spec"]["replicas"], "placement": placement, "suspension": {"dispatching": null, "dispatchingOnClusters": null}, "preserveResourcesOnDeletion": null});
            api.patch(Table::Bindings, binding_of(workload), &json!({"metadata": metadata, "spec": spec}))?;
        }
        _ => match binding.filter(|binding| claim(binding) == claim(&template)) {
            Some(binding) => unclaim(api, Table::Bindings, &binding),
            None => unclaim(api, Table::Templates, &template),
        },
    }
    Some(())
}

/// What the detector does when a policy's selectors are edited.
pub fn drop_unmatched(api: &mut Api, policy: &Value) {
    for template in api.list(Table::Templates).iter().filter(|it| claim(it) == claim(policy) && !selects(policy, it)) {
        unclaim(api, Table::Templates, template);
        binding(api, name(template)).inspect(|binding| unclaim(api, Table::Bindings, binding));
    }
}

/// Deletes a binding whose owner is gone, with its Works.
pub fn collect_garbage(api: &mut Api, workload: &str) {
    let Some(binding) = binding(api, workload) else { return };
    let owner = &binding["metadata"]["ownerReferences"][0]["uid"];
    let is_owned =
        owner.is_null() || api.get(Table::Templates, workload).is_some_and(|it| it["metadata"]["uid"] == *owner);
    if !is_owned && !api.guards(&binding) {
        api.delete(Table::Bindings, name(&binding));
        CLUSTERS.into_iter().for_each(|cluster| api.delete(Table::Works, &work_name(workload, cluster)));
    }
}

pub fn finalize_policies(api: &mut Api) {
    for policy in api.list(Table::Policies).iter().filter(|policy| !is_live(policy)) {
        if api.list(Table::Templates).iter().all(|template| claim(template) != claim(policy)) {
            let rest: Vec<_> = finalizers(policy).into_iter().filter(|it| !POLICY_FINALIZERS.contains(it)).collect();
            api.patch(Table::Policies, name(policy), &json!({"metadata": {"finalizers": rest}}));
        }
    }
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str().map(|text| text.parse().unwrap())
}

pub fn is_tainted(api: &Api, cluster: &str, effect: &str) -> bool {
    items(&api.get(Table::Clusters, cluster).unwrap()["spec"]["taints"]).iter().any(|taint| taint["effect"] == effect)
}

/// Its one affinity, or those of `clusterAffinities` from the current one on.
pub fn affinities(binding: &Value) -> Vec<&Value> {
    let placement = &binding["spec"]["placement"];
    let (terms, current) =
        (items(&placement["clusterAffinities"]), &binding["status"]["schedulerObservingAffinityName"]);
    let first = terms.iter().position(|it| it["affinityName"] == *current).unwrap_or(0);
    terms[first..].iter().chain(placement.get("clusterAffinity")).collect()
}

pub fn allows(api: &Api, affinity: &Value, cluster: &str) -> bool {
    match &affinity["clusterNames"] {
        Value::Null => api.get(Table::Clusters, cluster).unwrap()["metadata"]["labels"]["use"] == "yes",
        names => items(names).iter().any(|name| name == cluster),
    }
}

pub fn aims_at(api: &Api, overriding: &Value, cluster: &str) -> bool {
    items(&overriding["spec"]["overrideRules"]).iter().all(|rule| allows(api, &rule["targetCluster"], cluster))
}

fn is_down(api: &Api, cluster: &str) -> bool {
    is_tainted(api, cluster, "NoExecute")
}

/// The taint manager, and the end of an eviction once it is replaced or overdue.
pub fn evict(api: &mut Api, workload: &str) {
    let Some(binding) = binding(api, workload) else { return };
    let (spec, before) = (&binding["spec"], items(&binding["spec"]["gracefulEvictionTasks"]));
    let (evicted, staying): (Vec<&Value>, Vec<&Value>) =
        items(&spec["clusters"]).iter().partition(|it| is_down(api, it["name"].as_str().unwrap()));
    if evicted.is_empty() && before.is_empty() {
        return;
    }
    let is_healthy = |share: &&Value| {
        let work = api.get(Table::Works, &work_name(workload, share["name"].as_str().unwrap()));
        work.is_some_and(|it| it["status"]["manifestStatuses"][0]["health"] == "Healthy")
    };
    let is_replaced = binding["status"]["schedulerObservedGeneration"] == binding["metadata"]["generation"]
        && !staying.is_empty()
        && staying.iter().all(is_healthy);
    let lasts = |task: &&Value| {
        task["suppressDeletion"] == true
            || !(is_replaced || time(&task["creationTimestamp"]).unwrap() + EVICTION_TIMEOUT <= api.now)
    };
    let task = |share: &Value| json!({"fromCluster": share["name"], "replicas": share["replicas"], "producer": "TaintManager", "creationTimestamp": api.second()});
    let tasks: Vec<Value> = before.iter().filter(lasts).cloned().chain(evicted.iter().map(|it| task(it))).collect();
    if tasks != before {
        let spec = json!({"clusters": Some(staying).filter(|it| !it.is_empty()), "gracefulEvictionTasks": Some(tasks).filter(|it| !it.is_empty())});
        api.patch(Table::Bindings, name(&binding), &json!({"spec": spec}));
    }
}

impl Karmada {
    pub fn taint(&mut self, api: &mut Api, cluster: &str, (key, effect): (&str, &str), present: bool) {
        let mut taints = items(&api.get(Table::Clusters, cluster).unwrap()["spec"]["taints"]).to_vec();
        taints.retain(|taint| taint["key"] != key);
        taints.extend(present.then(|| json!({"key": key, "effect": effect})));
        api.patch(Table::Clusters, cluster, &json!({"spec": {"taints": taints}}));
        self.queued = WORKLOADS.into();
    }

    /// Its controller manager goes over everything once more.
    pub fn restart(&mut self) {
        self.finished.clear();
    }

    /// Runs a controller unless it has finished with this state already. One whose write is refused tries again.
    fn unless_finished(
        &mut self,
        key: (&'static str, &'static str),
        state: [u64; 2],
        run: impl FnOnce() -> Option<()>,
    ) {
        if self.finished.get(&key) != Some(&state) && run().is_some() {
            self.finished.insert(key, state);
        }
    }

    /// Like the real one, it does not watch bindings, but for a claim that it is in the middle of taking off.
    pub fn detect(&mut self, api: &mut Api, workload: &'static str) {
        let is_claimed = binding(api, workload).is_some_and(|it| !claim(&it).is_null());
        // A write of some other policy does not concern a template that has one.
        let own = api.get(Table::Templates, workload).and_then(|it| claimant(api, &it));
        let version = own.map(|it| revision(&it));
        let policies = version.map_or(2 * api.writes(&[Table::Policies]), |it| 2 * it + 1);
        let template = api.get(Table::Templates, workload).map_or(0, |it| revision(&it));
        let state = [template, 2 * policies + u64::from(is_claimed)];
        self.unless_finished(("detector", workload), state, || detect(api, workload));
    }

    /// Gives the dependency its parent's clusters.
    pub fn distribute(&mut self, api: &mut Api) {
        let Some(parent) = binding(api, PARENT) else { return };
        self.unless_finished(("distributor", PARENT), [number(&parent["metadata"]["generation"]), 0], || {
            let (uid, own) = (&api.get(Table::Dependencies, DEPENDENCY).unwrap()["metadata"]["uid"], binding(api, DEPENDENCY));
            let mut entries = own.map_or(vec![Value::Null], |it| items(&it["spec"]["requiredBy"]).to_vec());
            entries[0] = json!({"namespace": "n", "name": name(&parent)});
            if let Some(clusters) = parent["spec"].get("clusters") {
                entries[0]["clusters"] = clusters.clone();
            }
            let resource = json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": "n", "name": DEPENDENCY, "uid": uid});
            let spec = json!({"resource": resource, "requiredBy": entries, "preserveResourcesOnDeletion": parent["spec"]["preserveResourcesOnDeletion"]});
            api.patch(Table::Bindings, binding_of(DEPENDENCY), &json!({"metadata": {"ownerReferences": [resource]}, "spec": spec})).map(drop)
        });
    }

    /// Returns the binding as it was, if the scheduler has given a result.
    pub fn schedule(&mut self, api: &mut Api, workload: &'static str) -> Option<Rc<Object>> {
        let binding = binding(api, workload)?;
        let (spec, status, placement) = (&binding["spec"], &binding["status"], &binding["spec"]["placement"]);
        let by_event = self.queued.extract_if(.., |it| *it == workload).count() > 0;
        let by_change = !claim(&binding).is_null() && status["seen"] != binding["metadata"]["generation"];
        if placement.is_null() || !(by_event || by_change) {
            return None;
        }
        let replicas = number(&spec["replicas"]);
        let divided = !placement["replicaScheduling"].is_null() && replicas > 0;
        let assigned: u64 = items(&spec["clusters"]).iter().map(|it| number(&it["replicas"])).sum();
        let (last, applied) = (time(&status["lastScheduledTime"]), text(placement));
        let was_triggered = last.is_some() && time(&spec["rescheduleTriggeredAt"]) > last;
        let mut after = json!({"seen": binding["metadata"]["generation"], "schedulerObservedGeneration": binding["metadata"]["generation"]});
        let divides_again = !divided
            || assigned != replicas
            || binding["metadata"]["annotations"][APPLIED_PLACEMENT] != applied
            || was_triggered;
        if divides_again {
            let is_barred = |cluster: &str| {
                lists(&spec["gracefulEvictionTasks"], cluster)
                    || ((is_down(api, cluster) || is_tainted(api, cluster, "NoSchedule"))
                        && !lists(&spec["clusters"], cluster))
            };
            let fit = |term| CLUSTERS.into_iter().filter(|it| allows(api, term, it) && !is_barred(it)).collect();
            let mut terms = affinities(&binding).into_iter().map(|term| (term, fit(term)));
            let (term, fit): (_, Vec<&str>) =
                terms.find(|(_, fit): &(_, Vec<_>)| !fit.is_empty()).unwrap_or((&Value::Null, vec![]));
            let share = |index: u64| if divided { (replicas + index) / fit.len() as u64 } else { replicas };
            let clusters: Vec<_> =
                fit.iter().zip(0..).map(|(it, index)| json!({"name": it, "replicas": share(index)})).collect();
            let result = json!({"metadata": {"annotations": {APPLIED_PLACEMENT: applied}}, "spec": {"clusters": Some(clusters).filter(|it| !it.is_empty())}});
            if api.patch(Table::Bindings, name(&binding), &result).is_none() {
                self.queued.push(workload);
                return None;
            }
            after["conditions"] =
                json!([{"type": "Scheduled", "status": if fit.is_empty() { "False" } else { "True" }}]);
            if fit.is_empty() {
                after.as_object_mut().unwrap().remove("schedulerObservedGeneration");
            } else {
                after["schedulerObservingAffinityName"] = term["affinityName"].clone();
                // Its clock is behind everyone else's.
                after["lastScheduledTime"] = json!(api.second() - SignedDuration::from_secs(3));
            }
        }
        api.patch(Table::Bindings, name(&binding), &json!({"status": after}));
        divides_again.then_some(binding)
    }

    pub fn render(&mut self, api: &mut Api, workload: &'static str, leeway: Leeway) {
        let has_template = workload == DEPENDENCY || api.get(Table::Templates, workload).is_some();
        let Some(mut binding) = binding(api, workload).filter(|_| has_template) else { return };
        if self.ignores_holds && workload != DEPENDENCY {
            Rc::make_mut(&mut binding).value["spec"]["requiredBy"] = Value::Null;
        }
        let state = [number(&binding["metadata"]["generation"]), api.writes(&[Table::Overrides])];
        self.unless_finished(("renderer", workload), state, || {
            let written = CLUSTERS.map(|cluster| render(api, &binding, workload, cluster, leeway));
            written.into_iter().collect()
        });
    }
}

/// `None` if an old Work is in the way.
fn render(api: &mut Api, binding: &Value, workload: &str, cluster: &str, leeway: Leeway) -> Option<()> {
    let (spec, id) = (&binding["spec"], work_name(workload, cluster));
    let held = items(&spec["requiredBy"]).iter().flat_map(|entry| items(&entry["clusters"]));
    let Some(share) = items(&spec["clusters"]).iter().chain(held).find(|share| share["name"] == cluster) else {
        if !lists(&spec["gracefulEvictionTasks"], cluster) {
            api.delete(Table::Works, &id);
        }
        return Some(());
    };
    if api.get(Table::Works, &id).is_some_and(|work| !is_live(&work)) {
        return None;
    }
    let overriding = api.get(Table::Overrides, OVERRIDE);
    let overridden = overriding.as_ref().is_some_and(|it| aims_at(api, it, cluster));
    let was_overridden =
        api.get(Table::Works, &id).is_some_and(|it| it["spec"]["workload"]["manifests"][0]["overridden"] == true);
    let is_leaving = workload != DEPENDENCY && !lists(&spec["clusters"], cluster);
    api.overridden_late.retain(|it| is_leaving || *it != id);
    api.overridden_late.extend((is_leaving && overridden && !was_overridden).then(|| id.clone()));
    let may_be_bare = match overriding {
        Some(_) => leeway.may_leave_bare || !(is_leaving && was_overridden) || api.overridden_late.contains(&id),
        None => leeway.may_be_bare,
    };
    let edits = api.get(Table::Templates, workload).map(|it| it["spec"]["edits"].clone());
    let counted = if DEPLOYMENTS.contains(&workload) { json!({"replicas": share["replicas"]}) } else { json!({}) };
    let manifest =
        json!({"spec": counted, "edits": edits, "overridden": overridden, "premature": !overridden && !may_be_bare});
    let is_suspended = spec["suspension"]["dispatching"] == true
        || items(&spec["suspension"]["dispatchingOnClusters"]["clusterNames"]).iter().any(|name| name == cluster);
    let mut work = json!({
        "metadata": {"namespace": format!("{EXECUTION_SPACE_PREFIX}{cluster}"), "finalizers": [WORK_FINALIZER], "annotations": {BINDING_NAMESPACE: "n", BINDING_NAME: name(binding)}},
        "spec": {"workload": {"manifests": [manifest]}, "suspendDispatching": is_suspended.then_some(true), "preserveResourcesOnDeletion": spec["preserveResourcesOnDeletion"]},
    });
    if overridden {
        work["metadata"]["annotations"][APPLIED_OVERRIDES] = text(&json!([{"policyName": OVERRIDE}])).into();
    }
    api.patch(Table::Works, &id, &work).map(drop)
}
