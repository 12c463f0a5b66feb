//! Server CPU and latency for a policy review, over TLS and HTTP/1.1 on 16 connections.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use http::Method;
use moorline_e2e::bed::Bed;
use moorline_e2e::bed::api::Api;
use moorline_e2e::bed::karmada::Backend;
use moorline_e2e::bed::object::Object;
use serde_json::{Value, json};

use crate::measure::{self, compare};

const CONNECTIONS: usize = 16;
const REVIEWS: usize = 1500;

struct Server {
    process: String,
    url: String,
    ca: String,
    path: String,
}

fn review(kind: &str, object: &Object) -> Value {
    let group =
        json!({"group": "policy.karmada.io", "version": "v1alpha1", "kind": kind, "resource": "propagationpolicies"});
    let request = json!({
        "uid": "0b7c6f0e-5a4e-4b0f-9d53-0c1f3f7a9e11", "kind": group, "resource": group, "requestKind": group, "requestResource": group,
        "name": object.name(), "namespace": object.namespace(), "operation": "CREATE", "dryRun": false, "object": object.0, "oldObject": null,
        "userInfo": {"username": "system:admin", "groups": ["system:masters", "system:authenticated"]},
        "options": {"apiVersion": "meta.k8s.io/v1", "kind": "CreateOptions"},
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

/// Microseconds of CPU for each review, and the 99th percentile in milliseconds.
async fn load(bed: &Bed, server: &Server, review: &Value) -> Result<(f64, f64)> {
    let body = review.to_string().into_bytes();
    let clients = (0..CONNECTIONS).map(|_| Api::new(&server.url, &server.ca, "")).collect::<Result<Vec<_>>>()?;
    let send = async |client: &Api, count: usize| {
        let mut times = Vec::new();
        for _ in 0..count {
            let started = Instant::now();
            let reply = client.send(Method::POST, &server.path, "application/json", body.clone()).await?.ok()?;
            times.push(started.elapsed().as_secs_f64() * 1e3);
            ensure!(reply.text.contains(r#""allowed":true"#), "{} answered {}", server.process, reply.text);
        }
        Ok(times)
    };
    try_join_all(clients.iter().map(|client| send(client, 100))).await?;
    let before = measure::cpu(bed, &server.process)?;
    let mut times = try_join_all(clients.iter().map(|client| send(client, REVIEWS))).await?.concat();
    let spent: Duration = measure::cpu(bed, &server.process)? - before;
    Ok((spent.as_secs_f64() * 1e6 / times.len() as f64, measure::quantile(&mut times, 0.99)))
}

pub async fn run(bed: &Bed) -> Result<()> {
    let replica = bed.moorline.start_webhook("").await?;
    let [policy, _] = measure::pair("default", &["m1", "m2"]);
    // As each server would see it, with Karmada's defaults in place.
    let policy =
        bed.fleet.api.dry_create(&policy.divided()).await?.object()?.with(json!({"metadata": {"finalizers": null}}));
    let ca = bed.moorline.ca_bundle().await?;
    let hooks = [("mutate", "mutatingwebhookconfigurations"), ("validate", "validatingwebhookconfigurations")];
    for ((hook, configurations), path) in hooks.into_iter().zip(bed.moorline.paths().await?) {
        let ours = || Server {
            process: replica.name.clone(),
            url: format!("https://127.0.0.1:{}", replica.port),
            ca: ca.clone(),
            path: path.clone(),
        };
        let (peer, name, kind) = if let Backend::Real { .. } = bed.fleet.backend {
            let registered =
                bed.fleet.api.list(&format!("/apis/admissionregistration.k8s.io/v1/{configurations}")).await?;
            let mut urls = registered
                .iter()
                .flat_map(|it| it.items("/webhooks"))
                .filter_map(|it| it["clientConfig"]["url"].as_str());
            let path = format!("/{hook}-propagationpolicy");
            let url = urls.find_map(|url| url.strip_suffix(&path)).context("karmada-webhook is not registered")?.into();
            (
                Server { process: "karmada-webhook".into(), url, ca: bed.fleet.servers.pki.ca.clone(), path },
                "karmada-webhook",
                policy.kind(),
            )
        } else {
            (ours(), "a review that it ignores", "Other")
        };
        let (theirs, ours) = (
            load(bed, &peer, &review(kind, &policy)).await?,
            load(bed, &ours(), &review(policy.kind(), &policy)).await?,
        );
        compare(&format!("CPU to {hook} a policy, against {name}"), "us", ours.0, theirs.0);
        compare("  p99", "ms", ours.1, theirs.1);
    }
    Ok(())
}
