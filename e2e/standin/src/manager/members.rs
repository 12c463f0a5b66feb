//! Connections to member clusters, and the watches on them. Both end when the Cluster goes.

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    kit::{Cache, Change, Client, Json, Key, Resource},
    resources::SECRETS,
};

pub struct Member {
    pub client: Client,
    endpoint: Value,
    caches: Mutex<HashMap<Resource, Arc<Cache>>>,
}

impl Member {
    /// The member's objects of one kind. The subscriber counts only for the call that starts the watch.
    pub fn objects(&self, resource: Resource, subscriber: impl Fn(&Change) + Send + Sync + 'static) -> Arc<Cache> {
        let mut caches = self.caches.lock();
        let cache = caches.entry(resource).or_insert_with_key(|resource| {
            let cache = Cache::start(&self.client, resource.clone());
            cache.subscribe(subscriber);
            Arc::new(cache)
        });
        cache.clone()
    }
}

/// Keyed by the Cluster's UID, since a rejoin may bring other credentials.
#[derive(Default)]
pub struct Members(tokio::sync::Mutex<HashMap<String, Arc<Member>>>);

impl Members {
    pub async fn connect(&self, control_plane: &Client, cluster: &Value) -> Result<Arc<Member>> {
        let endpoint = &cluster["spec"]["apiEndpoint"];
        let mut members = self.0.lock().await;
        if let Some(member) = members.get(cluster.uid()).filter(|member| member.endpoint == *endpoint) {
            return Ok(member.clone());
        }
        let secret = control_plane.get(&SECRETS.path(&Key::referenced(&cluster["spec"]["secretRef"]))).await?;
        let client = Client::for_member(cluster, &secret, &secret)?;
        let member = Arc::new(Member { client, endpoint: endpoint.clone(), caches: Mutex::default() });
        members.insert(cluster.uid().to_owned(), member.clone());
        Ok(member)
    }

    pub async fn disconnect(&self, cluster: &Value) {
        self.0.lock().await.remove(cluster.uid());
    }
}
