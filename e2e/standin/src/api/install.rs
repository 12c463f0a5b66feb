//! Registers the stand-in with the API server. Safe to repeat.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::*;
use serde_json::{Value, json};

use super::crds;
use crate::{
    kit::{Client, Json, Resource},
    names,
    resources::*,
};

const SERVICE: &str = "karmada-aggregated-apiserver";
const NAMESPACE: &str = "karmada-system";
const PAUSE: Duration = Duration::from_millis(100);
/// A minute's worth of pauses.
const PATIENCE: usize = 600;

/// The Cluster API comes last, because the test bed takes its first answer to mean that everything is ready.
pub async fn install(client: &Client, port: u16, ca: &[u8]) -> Result<()> {
    let ca = BASE64_STANDARD.encode(ca);
    for crd in crds::all() {
        client.apply(&CRDS, crd).await.context("installing a CRD")?;
    }
    for crd in crds::all() {
        let path = CRDS.path(&crd.key());
        until(&path, async || Ok(client.get(&path).await?.is("Established"))).await?;
    }
    register_hooks(client, port, &ca).await.context("registering the webhooks")?;
    until("the webhook", async || hooks_are_called(client).await).await?;
    register_cluster_api(client, port, &ca).await.context("registering the Cluster API")?;
    tracing::info!(port, "registered");
    Ok(())
}

async fn until(what: &str, ready: impl AsyncFn() -> Result<bool>) -> Result<()> {
    for _ in 0..PATIENCE {
        if ready().await.unwrap_or(false) {
            return Ok(());
        }
        tokio::time::sleep(PAUSE).await;
    }
    ensure!(ready().await.with_context(|| format!("waiting for {what}"))?, "{what} did not become ready");
    Ok(())
}

/// The API server takes a moment to notice a new configuration, and a policy that slipped past would have no ID.
async fn hooks_are_called(client: &Client) -> Result<bool> {
    let probe = json!({"apiVersion": CLUSTER_POLICIES.api_version, "kind": CLUSTER_POLICIES.kind,
        "metadata": {"generateName": "probe-"},
        "spec": {"resourceSelectors": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "probe"}]}});
    Ok(!client.dry_create(&CLUSTER_POLICIES, &probe).await?.label(names::CLUSTER_POLICY_ID).is_empty())
}

/// The configurations carry Karmada's names, since names decide the order among several webhooks.
async fn register_hooks(client: &Client, port: u16, ca: &str) -> Result<()> {
    let hook = |name: &str, path: &str, rules: &[Value]| {
        json!({
            "name": name, "rules": rules, "failurePolicy": "Fail", "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
            "clientConfig": {"url": format!("https://127.0.0.1:{port}/{path}"), "caBundle": ca},
        })
    };
    let policies = [rule(&["CREATE", "UPDATE"], &[POLICIES, CLUSTER_POLICIES, OVERRIDES, CLUSTER_OVERRIDES])];
    let identified = [rule(&["CREATE"], &[BINDINGS, CLUSTER_BINDINGS, WORKS])];
    let deletions = [json!({"operations": ["DELETE"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"]})];
    let mut protection = hook("resourcedeletionprotection.karmada.io", "validate", &deletions);
    protection["objectSelector"] = json!({"matchLabels": {names::DELETION_PROTECTED: "Always"}});

    let validating = [hook("policy.karmada.io", "validate", &policies), protection];
    let mutating = [hook("policy.karmada.io", "mutate", &policies), hook("work.karmada.io", "mutate", &identified)];
    client.apply(&VALIDATING_HOOKS, json!({"metadata": {"name": "validating-config"}, "webhooks": validating})).await?;
    client.apply(&MUTATING_HOOKS, json!({"metadata": {"name": "mutating-config"}, "webhooks": mutating})).await?;
    Ok(())
}

fn rule(operations: &[&str], resources: &[Resource]) -> Value {
    let plurals: Vec<_> = resources.iter().map(|resource| &resource.plural).collect();
    json!({"operations": operations, "apiGroups": [resources[0].group()], "apiVersions": ["*"], "resources": plurals})
}

async fn register_cluster_api(client: &Client, port: u16, ca: &str) -> Result<()> {
    let service = json!({
        "metadata": {"namespace": NAMESPACE, "name": SERVICE},
        "spec": {"type": "ExternalName", "externalName": "localhost"},
    });
    let api_service = json!({
        "metadata": {"name": format!("{}.{}", CLUSTERS.version(), CLUSTERS.group())},
        "spec": {
            "group": CLUSTERS.group(), "version": CLUSTERS.version(), "caBundle": ca,
            "groupPriorityMinimum": 2000, "versionPriority": 10,
            "service": {"namespace": NAMESPACE, "name": SERVICE, "port": port},
        },
    });
    client.apply(&SERVICES, service).await?;
    client.apply(&API_SERVICES, api_service).await.map(drop)
}
