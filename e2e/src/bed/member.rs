//! A member cluster: a real API server, one Node's worth of capacity, and a record of everything that happens in it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::json;

use super::api::Api;
use super::journal::{Event, Journal};
use super::object::Object;
use super::pods::Pods;
use super::servers::Servers;
use super::{CLUSTER_NAMESPACE, namespace};

/// Members keep no watch cache and etcd is never compacted, so a watch can start at the very beginning.
const FIRST_REVISION: u64 = 1;

pub struct Member {
    pub name: &'static str,
    pub api: Api,
    pub kubeconfig: PathBuf,
    pub pods: Pods,
    /// The token that Karmada's cluster proxy uses. It has no rights but those that Karmada grants it.
    pub impersonator_token: String,
    journals: Mutex<HashMap<String, Arc<Journal>>>,
}

impl Member {
    pub async fn start(servers: &Servers, name: &'static str) -> Result<Self> {
        let (api, kubeconfig) = servers.api_server(name, "--watch-cache=false").await?;
        let impersonator = Object::new("v1", "ServiceAccount", "karmada-impersonator").within(CLUSTER_NAMESPACE);
        let node = Object::new("v1", "Node", "node");
        api.apply_all(&[namespace(CLUSTER_NAMESPACE), impersonator.clone(), node.clone()]).await?;
        let capacity = json!({"cpu": "1000", "memory": "1000Gi", "pods": "1000"});
        let conditions = json!([{"type": "Ready", "status": "True"}]);
        api.patch_status(
            &node,
            json!({"status": {"capacity": capacity, "allocatable": capacity, "conditions": conditions}}),
        )
        .await?;

        let pods = Pods::start(&api);
        let (path, observer) = (Object::new("apps/v1", "Deployment", "").everywhere(), pods.clone());
        let deployments = Journal::follow(&api, &path, FIRST_REVISION, move |event| observer.observe(event));
        let impersonator_token = api.token(&impersonator).await?;
        let journals = Mutex::new(HashMap::from([(path, deployments)]));
        Ok(Self { name, api, kubeconfig, pods, impersonator_token, journals })
    }

    /// Every event that this member has sent about an object, since the bed started.
    pub fn events(&self, object: &Object) -> Result<Vec<Arc<Event>>> {
        let mut journals = self.journals.lock();
        let entry = journals.entry(object.everywhere());
        entry.or_insert_with_key(|path| Journal::follow(&self.api, path, FIRST_REVISION, |_| ())).of(object)
    }

    /// The object as the member last reported it.
    pub fn holds(&self, object: &Object) -> Result<Option<Object>> {
        Ok(self.events(object)?.pop().filter(|event| !event.is_deletion()).map(|event| event.object.clone()))
    }
}
