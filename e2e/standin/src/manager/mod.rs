//! The `controller-manager` program: the caches that its controllers share, and their start.
//!
//! A template becomes a binding in `detector` or `dependencies`, a binding becomes Works in `bindings`, and a Work
//! becomes a member's object in `execution`. `status` carries what the member says back up.

mod bindings;
mod cluster;
mod dependencies;
mod detector;
mod eviction;
mod execution;
mod kinds;
mod members;
mod namespaces;
mod render;
mod status;
mod templates;
mod unified_auth;
mod works;

use std::sync::Arc;

use serde_json::Value;

use self::{members::Members, templates::Templates};
use crate::{
    kit::{Cache, Client, Json, Pair},
    names::Scope,
    resources::*,
};

/// Enough to hide the latency of a write, and few enough to leave a small machine room for its API servers.
const WORKERS: usize = 4;

struct Plane {
    client: Client,
    policies: Pair,
    overrides: Pair,
    bindings: Pair,
    works: Cache,
    clusters: Cache,
    namespaces: Cache,
    templates: Arc<Templates>,
    members: Members,
}

impl Plane {
    fn works_of(&self, binding: &Value) -> Vec<Arc<Value>> {
        let id = Scope::of(binding.namespace()).binding_id();
        self.works.labelled(id, binding.label(id))
    }
}

pub async fn start(client: Client) {
    let plane = Arc::new(Plane {
        clusters: Cache::filled(&client, CLUSTERS).await,
        policies: Pair::filled(&client, POLICIES, CLUSTER_POLICIES).await,
        overrides: Pair::filled(&client, OVERRIDES, CLUSTER_OVERRIDES).await,
        bindings: Pair::filled(&client, BINDINGS, CLUSTER_BINDINGS).await,
        works: Cache::filled(&client, WORKS).await,
        namespaces: Cache::filled(&client, NAMESPACES).await,
        templates: Templates::start(&client).await,
        members: Members::default(),
        client,
    });
    cluster::start(&plane).await;
    unified_auth::start(&plane).await;
    namespaces::start(&plane);
    detector::start(&plane);
    dependencies::start(&plane);
    bindings::start(&plane);
    execution::start(&plane);
    status::start(&plane);
    eviction::start(&plane);
    tracing::info!("controllers started");
}
