//! Lets each member's impersonator account act as those who may use that cluster's proxy.
//!
//! Only the subjects of ClusterRoleBindings count. A ServiceAccount's groups are not among them, so its calls through
//! the proxy fail until someone allows those too.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    Plane, cluster,
    works::{self, Draft},
};
use crate::{
    kit::{Cache, Json, Key, Queue},
    resources::{CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, CLUSTERS},
};

const IMPERSONATOR: &str = "karmada-impersonator";

struct UnifiedAuth {
    plane: Arc<Plane>,
    roles: Cache,
    role_bindings: Cache,
}

pub async fn start(plane: &Arc<Plane>) {
    let auth = Arc::new(UnifiedAuth {
        plane: plane.clone(),
        roles: Cache::filled(&plane.client, CLUSTER_ROLES).await,
        role_bindings: Cache::filled(&plane.client, CLUSTER_ROLE_BINDINGS).await,
    });
    let queue = Queue::new("unified auth");
    queue.serve(1, &auth, UnifiedAuth::reconcile);
    for cache in [&auth.roles, &auth.role_bindings] {
        let (plane, queue) = (plane.clone(), queue.clone());
        cache.subscribe(move |_| plane.clusters.all().iter().for_each(|cluster| queue.add(cluster.key())));
    }
    plane.clusters.subscribe(move |change| {
        if cluster::has_joined(change) || change.touches_generation() {
            queue.add(change.object().key());
        }
    });
}

impl UnifiedAuth {
    async fn reconcile(self: Arc<Self>, key: Key) -> Result<()> {
        let Some(cluster) = self.plane.clusters.get(&key).filter(|it| cluster::takes_works(it)) else { return Ok(()) };
        let Some(namespace) = cluster["spec"]["impersonatorSecretRef"]["namespace"].as_str() else { return Ok(()) };
        let role = json!({"apiVersion": CLUSTER_ROLES.api_version, "kind": CLUSTER_ROLES.kind,
            "metadata": {"name": IMPERSONATOR}, "rules": self.rules(cluster.name())});
        let role_binding = json!({
            "apiVersion": CLUSTER_ROLE_BINDINGS.api_version, "kind": CLUSTER_ROLE_BINDINGS.kind,
            "metadata": {"name": IMPERSONATOR},
            "roleRef": {"apiGroup": CLUSTER_ROLES.group(), "kind": CLUSTER_ROLES.kind, "name": IMPERSONATOR},
            "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": IMPERSONATOR}],
        });
        for object in [role, role_binding] {
            works::write(&self.plane.works, cluster.name(), &Draft::owned_by(&cluster, object)).await?;
        }
        Ok(())
    }

    fn rules(&self, cluster: &str) -> Vec<Value> {
        let mut granting = self.role_bindings.all();
        granting.retain(|role_binding| {
            let role = self.roles.get(&Key::global(role_binding["roleRef"]["name"].text()));
            role.is_some_and(|role| role["rules"].items().iter().any(|rule| opens_proxy(rule, cluster)))
        });
        let rule = |(kind, resource)| {
            let subjects = granting.iter().flat_map(|role_binding| role_binding["subjects"].items());
            let names: BTreeSet<_> = subjects.filter(|it| it.kind() == kind).map(|it| it["name"].text()).collect();
            let rule =
                json!({"apiGroups": [""], "resources": [resource], "verbs": ["impersonate"], "resourceNames": names});
            (!names.is_empty()).then_some(rule)
        };
        [("User", "users"), ("ServiceAccount", "serviceaccounts"), ("Group", "groups")]
            .into_iter()
            .filter_map(rule)
            .collect()
    }
}

fn opens_proxy(rule: &Value, cluster: &str) -> bool {
    let covers = |field: &str, wanted: &str| rule[field].has(wanted) || rule[field].has("*");
    covers("apiGroups", CLUSTERS.group())
        && covers("resources", "clusters/proxy")
        && (rule["resourceNames"].items().is_empty() || rule["resourceNames"].has(cluster))
}
