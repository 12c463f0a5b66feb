//! Probes each member, and writes its readiness, APIs and capacity into the Cluster's status.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use http::Request;
use serde_json::{Value, json};
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};

use crate::{
    kit::{Client, Discovery, Json, discover},
    manager::Plane,
    resources::NODES,
};

const PERIOD: Duration = Duration::from_secs(2);
/// How long probes must disagree with `Ready` before it flips. A little under `PERIOD`, so that two probes do.
const THRESHOLD: Duration = Duration::from_millis(1900);
/// Weighs a quick verdict on a frozen member against a false one on a starved machine.
const PROBE_DEADLINE: Duration = Duration::from_secs(4);

/// Runs until this incarnation of the Cluster is gone.
pub async fn monitor(plane: Arc<Plane>, joined: Value) {
    let mut ticks = interval(PERIOD);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut disagreeing_since = None;
    loop {
        let tick = ticks.tick().await;
        let Some(cluster) = plane.clusters.get(&joined.key()).filter(|it| it.uid() == joined.uid()) else { break };
        let member = probe(&plane, &cluster).await.ok();
        let is_first = cluster.condition("Ready").is_null();
        if !is_first && member.is_some() != cluster.is("Ready") {
            let since: Instant = *disagreeing_since.get_or_insert(tick);
            if tick - since < THRESHOLD {
                continue;
            }
        }
        disagreeing_since = None;
        if let Err(error) = report(&plane, &cluster, member.as_ref()).await {
            tracing::info!(cluster = cluster.name(), "status not written: {error:#}");
        }
    }
    plane.members.disconnect(&joined).await;
}

async fn probe(plane: &Plane, cluster: &Value) -> Result<Client> {
    let client = plane.members.connect(&plane.client, cluster).await?.client.clone();
    let answer = timeout(PROBE_DEADLINE, client.send(Request::get("/readyz").body(Vec::new())?)).await??;
    ensure!(answer.status().is_success(), "not ready");
    // Reading the body frees the connection for the next request.
    timeout(PROBE_DEADLINE, answer.into_body().collect_bytes()).await??;
    Ok(client)
}

/// Everything but `Ready` goes stale while the member is away.
async fn report(plane: &Plane, cluster: &Value, member: Option<&Client>) -> Result<()> {
    let Some(member) = member else {
        let edit = |it: &mut Value| it.set_condition("Ready", false, "ClusterNotReachable", "The member is away.");
        return plane.clusters.edit_status(&cluster.key(), edit).await;
    };
    let nodes = NODES.collection("");
    let facts = async { tokio::try_join!(discover(member), member.get(&nodes), member.get("/version")) };
    let (apis, nodes, version) = timeout(PROBE_DEADLINE, facts).await??;
    let (nodes, enablements) = (nodes["items"].items(), api_enablements(&apis));
    let total = |name: &str| nodes.iter().map(|it| count(it["status"]["allocatable"][name].text())).sum::<i64>();
    let allocatable = json!({"cpu": total("cpu").to_string(), "pods": total("pods").to_string()});
    let node_summary = json!({"totalNum": nodes.len(), "readyNum": nodes.iter().filter(|it| it.is("Ready")).count()});

    let edit = |cluster: &mut Value| {
        cluster.set_condition("Ready", true, "ClusterReady", "The member answers.");
        let reason = if apis.complete { "Complete" } else { "Partial" };
        cluster.set_condition("CompleteAPIEnablements", apis.complete, reason, "");
        cluster.put(&["status", "apiEnablements"], enablements.clone());
        cluster.put(&["status", "kubernetesVersion"], version["gitVersion"].clone());
        cluster.put(&["status", "nodeSummary"], node_summary.clone());
        cluster.put(&["status", "resourceSummary", "allocatable"], allocatable.clone());
    };
    plane.clusters.edit_status(&cluster.key(), edit).await
}

/// The API server writes a round thousand as `1k`.
fn count(quantity: &str) -> i64 {
    quantity.replace('k', "000").replace('M', "000000").parse().unwrap_or_default()
}

/// A partial result replaces the list all the same.
fn api_enablements(apis: &Discovery) -> Vec<Value> {
    let mut versions = BTreeMap::<&str, BTreeMap<&str, &str>>::new();
    for resource in apis.served.iter().map(|served| &served.resource) {
        versions.entry(&resource.api_version).or_default().insert(&resource.plural, &resource.kind);
    }
    let entry = |(version, resources): (&str, BTreeMap<&str, &str>)| {
        let resources: Vec<_> = resources.iter().map(|(name, kind)| json!({"name": name, "kind": kind})).collect();
        json!({"groupVersion": version, "resources": resources})
    };
    versions.into_iter().map(entry).collect()
}
