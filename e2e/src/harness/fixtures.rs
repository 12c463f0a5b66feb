//! The objects that scenarios are made of. Each is the ordinary case, and a scenario shows only what differs.

use anyhow::Result;
use serde_json::{Value, json};

use super::Case;
use crate::bed::object::{Object, plural};
use crate::bed::{self, POLICY_API};

/// Members that stay ready.
pub const M1: &str = "m1";
pub const M2: &str = "m2";
/// Members whose API servers are killed.
pub const PRIMARY: &str = "primary";
pub const BACKUP: &str = "backup";
/// A member that starts outside the fleet.
pub const JOINER: &str = "joiner";

/// Karmada puts this on each policy, and takes it off once it has stripped the policy's claims.
pub const KARMADA_FINALIZER: &str = "karmada.io/propagation-policy-controller";

/// A Deployment of three replicas, a policy that sends it to [`M1`], and an override that scales it to none.
pub struct Pair {
    pub web: Object,
    pub policy: Object,
    pub zero: Object,
}

impl Pair {
    pub fn cluster_wide(self) -> Self {
        Self { policy: self.policy.cluster_wide(), zero: self.zero.cluster_wide(), web: self.web }
    }

    /// Applies all three, and waits until the member has the Deployment with no replicas.
    pub async fn ship(self, t: &Case) -> Result<Self> {
        t.apply(&[&self.zero, &self.web, &self.policy]).await?;
        t.sees(M1, &self.web, "0").await?;
        Ok(self)
    }
}

impl Case {
    pub fn pair(&self, on_delete: &str) -> Pair {
        let web = self.deployment("web", 3);
        let policy = self.policy("place", &[&web]).set("on-delete", on_delete);
        Pair { zero: self.scale("zero", &web, 0), policy, web }
    }

    pub fn deployment(&self, name: &str, replicas: u64) -> Object {
        deployment(name, replicas).within(&self.namespace)
    }

    /// Its trail reads `plain`, or `changed` under [`Case::overrides`].
    pub fn config_map(&self, name: &str) -> Object {
        Object::new("v1", "ConfigMap", name).within(&self.namespace).annotate("value", "plain")
    }

    /// A cluster-scoped template, whose trail reads as a ConfigMap's.
    pub fn cluster_role(&self) -> Object {
        Object::new("rbac.authorization.k8s.io/v1", "ClusterRole", &self.namespace).annotate("value", "plain")
    }

    /// A Service, whose trail reads `there`.
    pub fn service(&self, name: &str) -> Object {
        let spec = json!({"clusterIP": "None", "selector": {"app": name}, "ports": [{"port": 80}]});
        Object::new("v1", "Service", name).within(&self.namespace).spec(spec)
    }

    /// A Job, whose trail reads `there`.
    pub fn job(&self, name: &str) -> Object {
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "app", "image": "app"}]});
        Object::new("batch/v1", "Job", name).within(&self.namespace).spec(json!({"template": {"spec": pod}}))
    }

    pub fn volume_claim(&self, name: &str) -> Object {
        volume_claim(name).within(&self.namespace)
    }

    /// A StatefulSet with a claim for each replica, and its `whenDeleted` and `whenScaled`. Its trail reads `there`.
    pub fn stateful_set(&self, name: &str, replicas: u64, [when_deleted, when_scaled]: [&str; 2]) -> Object {
        let claim = self.volume_claim("data");
        self.deployment(name, replicas).with(json!({"kind": "StatefulSet"})).spec(json!({
            "serviceName": name,
            "volumeClaimTemplates": [{"metadata": {"name": claim.name()}, "spec": claim["spec"]}],
            "persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted, "whenScaled": when_scaled},
        }))
    }

    /// An object of a kind from [`custom_crd`].
    pub fn custom(&self, kind: &str) -> Object {
        Object::new(&format!("{}/v1", custom_group(kind)), kind, "sample").within(&self.namespace)
    }

    /// A policy that sends these templates to [`M1`], with timers shorter than the defaults.
    pub fn policy(&self, name: &str, templates: &[&Object]) -> Object {
        let policy = Object::new(POLICY_API, "PropagationPolicy", name).within(&self.namespace);
        policy.selecting(templates).on(&[M1]).set("settle", "1s").set("handover", "2s").set("stable-for", "2s")
    }

    /// An override that sets the `value` annotation of these templates to `changed`.
    pub fn overrides(&self, name: &str, templates: &[&Object]) -> Object {
        let object = Object::new(POLICY_API, "OverridePolicy", name).within(&self.namespace);
        object.selecting(templates).replacing("/metadata/annotations/value", json!("changed"))
    }

    /// An override that sets a Deployment's replicas.
    pub fn scale(&self, name: &str, deployment: &Object, replicas: u64) -> Object {
        self.overrides(name, &[deployment]).replacing("/spec/replicas", json!(replicas))
    }

    /// Applies a Deployment of three replicas and its policy, and waits for it in [`M1`].
    pub async fn ship(&self, web: &Object, policy: &Object) -> Result<()> {
        self.apply(&[web, policy]).await?;
        self.sees(M1, web, "3").await
    }

    /// Has a policy suspend dispatching to one member, and waits until the template's binding says so.
    pub async fn suspend(&self, template: &Object, policy: &Object, member: &str) -> Result<()> {
        self.apply(&[&policy.suspended_on(member)]).await?;
        let suspended = |binding: &Object| !binding["spec"]["suspension"]["dispatchingOnClusters"].is_null();
        self.becomes(&template.binding(), "suspended in one cluster", suspended).await.map(drop)
    }

    /// Installs a CRD in a member, and waits until Karmada lists its API there.
    pub async fn install_api(&self, member: &str, crd: &Object) -> Result<()> {
        self.member(member)?.apply(crd).await?;
        self.becomes(&bed::cluster(member), &format!("serving {crd}"), |cluster| cluster.serves(crd)).await.map(drop)
    }
}

pub fn volume_claim(name: &str) -> Object {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    Object::new("v1", "PersistentVolumeClaim", name).spec(spec)
}

pub fn deployment(name: &str, replicas: u64) -> Object {
    let labels = json!({"app": name});
    Object::new("apps/v1", "Deployment", name).spec(json!({
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "app"}]}},
    }))
}

fn custom_group(kind: &str) -> String {
    format!("{}.e2e.test", kind.to_lowercase())
}

/// A CRD with a group of its own.
pub fn custom_crd(kind: &str) -> Object {
    crd_in(&custom_group(kind), kind)
}

/// A namespaced CRD with the one version `v1`.
pub fn crd_in(group: &str, kind: &str) -> Object {
    bed::crd(&format!("{}.{group}", plural(kind))).spec(json!({
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural(kind)},
        "versions": [crd_version("v1", true)],
    }))
}

pub fn crd_version(name: &str, storage: bool) -> Value {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({"name": name, "served": true, "storage": storage, "schema": {"openAPIV3Schema": schema}})
}

/// Policies, overrides and templates.
impl Object {
    /// A selector for this template: by name, or for its whole kind if it has none.
    pub fn selector(&self) -> Value {
        let selector = Self(json!({"apiVersion": self["apiVersion"], "kind": self.kind()}));
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        selector.with(json!({"namespace": given(self.namespace()), "name": given(self.name())})).0
    }

    pub fn selecting(&self, templates: &[&Object]) -> Self {
        self.spec(
            json!({"resourceSelectors": templates.iter().map(|template| template.selector()).collect::<Vec<_>>()}),
        )
    }

    /// Selects the Deployments of its namespace that have the label `ship=true`.
    pub fn selecting_by_label(&self) -> Self {
        let by_label = json!({"matchLabels": {"ship": "true"}});
        self.spec(
            json!({"resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment", "labelSelector": by_label}]}),
        )
    }

    /// The cluster-wide kind of this policy or override, with its namespace in its name.
    pub fn cluster_wide(&self) -> Self {
        let metadata = json!({"name": format!("{}-{}", self.namespace(), self.name()), "namespace": null});
        self.with(json!({"kind": format!("Cluster{}", self.kind()), "metadata": metadata}))
    }

    /// Without the short timer that the fixture set.
    pub fn with_default(&self, key: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {format!("moorline.dev/{key}"): null}}}))
    }

    pub fn placement(&self, patch: Value) -> Self {
        self.spec(json!({"placement": patch}))
    }

    pub fn on(&self, clusters: &[&str]) -> Self {
        self.placement(json!({"clusterAffinity": {"clusterNames": clusters}}))
    }

    /// On the clusters that [`Case::label_clusters`] has labelled.
    pub fn on_labelled(&self) -> Self {
        self.placement(json!({"clusterAffinity": {"clusterNames": null, "labelSelector": self.cluster_label()}}))
    }

    /// On `first`, or failing that on `second`.
    pub fn tiers(&self, first: &str, second: &str) -> Self {
        self.tiers_of(json!({"affinityName": "first", "clusterNames": [first]}), second)
    }

    /// On the clusters that [`Case::label_clusters`] has labelled, or failing that on `second`.
    pub fn labelled_or(&self, second: &str) -> Self {
        self.tiers_of(json!({"affinityName": "first", "labelSelector": self.cluster_label()}), second)
    }

    fn tiers_of(&self, first: Value, second: &str) -> Self {
        let groups = json!([first, {"affinityName": "second", "clusterNames": [second]}]);
        self.placement(json!({"clusterAffinity": null, "clusterAffinities": groups}))
    }

    fn cluster_label(&self) -> Value {
        json!({"matchLabels": {self.namespace(): "true"}})
    }

    /// Divides the replicas by equal static weights.
    pub fn divided(&self) -> Self {
        self.placement(
            json!({"replicaScheduling": {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted"}}),
        )
    }

    /// Divides the replicas among these clusters by these static weights.
    pub fn weighted(&self, weights: &[(&str, u64)]) -> Self {
        let entry = |(name, weight): &(&str, u64)| json!({"targetCluster": {"clusterNames": [name]}, "weight": weight});
        let list = json!({"staticWeightList": weights.iter().map(entry).collect::<Vec<_>>()});
        let names: Vec<&str> = weights.iter().map(|(name, _)| *name).collect();
        self.on(&names).divided().placement(json!({"replicaScheduling": {"weightPreference": list}}))
    }

    pub fn guarded(&self) -> Self {
        self.set("make-before-break", "true")
    }

    /// Lets a workload go as stock Karmada does.
    pub fn unguarded(&self) -> Self {
        self.set("make-before-break", "false").set("keep-last-copy", "false")
    }

    pub fn running_image(&self, image: &str) -> Self {
        let mut changed = self.clone();
        changed.0["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
        changed
    }

    pub fn with_dependencies(&self) -> Self {
        self.spec(json!({"propagateDeps": true}))
    }

    pub fn suspended_on(&self, member: &str) -> Self {
        self.spec(json!({"suspension": {"dispatchingOnClusters": {"clusterNames": [member]}}}))
    }

    /// Has Karmada delete the copy in a failed cluster before it starts another.
    pub fn purging_directly(&self) -> Self {
        self.spec(json!({"failover": {"cluster": {"purgeMode": "Directly"}}}))
    }

    /// Makes an override replace the value at a JSON pointer.
    pub fn replacing(&self, path: &str, value: Value) -> Self {
        let plaintext = json!([{"path": path, "operator": "replace", "value": value}]);
        self.spec(json!({"overrideRules": [{"overriders": {"plaintext": plaintext}}]}))
    }

    /// Makes a Deployment depend on these ConfigMaps, Secrets and volume claims.
    pub fn mounting(&self, dependencies: &[&Object]) -> Self {
        let volume = |source: &&Object| match source.kind() {
            "ConfigMap" => json!({"name": source.name(), "configMap": {"name": source.name()}}),
            "Secret" => json!({"name": source.name(), "secret": {"secretName": source.name()}}),
            _ => json!({"name": source.name(), "persistentVolumeClaim": {"claimName": source.name()}}),
        };
        self.spec(json!({"template": {"spec": {"volumes": dependencies.iter().map(volume).collect::<Vec<_>>()}}}))
    }

    /// The binding that Karmada makes for this template.
    pub fn binding(&self) -> Self {
        let name = format!("{}-{}", self.name(), self.kind().to_lowercase());
        match self.namespace() {
            "" => Self::new("work.karmada.io/v1alpha2", "ClusterResourceBinding", &name),
            namespace => Self::new("work.karmada.io/v1alpha2", "ResourceBinding", &name).within(namespace),
        }
    }
}

/// Bindings, templates and clusters, as the control plane holds them.
impl Object {
    /// The name of the policy that claims this binding or template, or nothing.
    pub fn claimant(&self) -> &str {
        let names = self.marks("propagationpolicy.karmada.io/name");
        names.first().and_then(|(_, name)| name.as_str()).unwrap_or_default()
    }

    pub fn is_paused(&self) -> bool {
        self["spec"]["suspension"]["dispatching"] == true
    }

    /// Whether this binding requires itself, which is how a move keeps the old copies.
    pub fn holds_itself(&self) -> bool {
        self.items("/spec/requiredBy").iter().any(|parent| parent["name"] == self.name())
    }

    /// Whether this cluster lists the API of a CRD.
    pub fn serves(&self, crd: &Object) -> bool {
        let group = format!("{}/", crd.text("/spec/group"));
        let versions = self.items("/status/apiEnablements").iter();
        versions.filter_map(|version| version["groupVersion"].as_str()).any(|version| version.starts_with(&group))
    }
}
