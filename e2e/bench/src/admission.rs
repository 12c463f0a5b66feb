//! Server CPU and latency for the review of a policy or a Work, over TLS and HTTP/1.1 on 16 connections.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use http::Method;
use moorline_e2e::bed::Bed;
use moorline_e2e::bed::api::Api;
use moorline_e2e::bed::karmada::Backend;
use moorline_e2e::bed::object::Object;
use moorline_e2e::harness::fixtures::deployment;
use serde_json::{Value, json};

use crate::measure::{self, compare};
use crate::plumbing::decoding_review;
use crate::seed;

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

/// An update that renders a new image into a Work whose gate withholds edits.
fn work_review(work: Object) -> Value {
    let old = work.set("gate", r#"{"v":1,"withholds":true}"#);
    let manifest = Object(old["spec"]["workload"]["manifests"][0].clone()).running_image("app:2");
    let new = old.clone().spec(json!({"workload": {"manifests": [manifest.0]}}));
    let group = json!({"group": "work.karmada.io", "resource": "works"});
    let update = json!({"operation": "UPDATE", "oldObject": old.0, "kind": group, "resource": group});
    Object(review("Work", &new)).with(json!({"request": update})).0
}

pub async fn run(bed: &Bed) -> Result<()> {
    let replica = bed.moorline.start_webhook("").await?;
    let [policy, _] = measure::pair("default", &["m1", "m2"]);
    let [_, _, stored] = seed::originals(&bed.fleet.api, &policy.clone().cluster_wide().divided()).await?;
    let bare = Object::new("work.karmada.io/v1alpha1", "Work", "web").within("karmada-es-m1");
    let bare = bare.spec(json!({"workload": {"manifests": [deployment("web", 3).within("default").0]}}));
    // As each server would see it, with Karmada's defaults in place.
    let policy =
        bed.fleet.api.dry_create(&policy.divided()).await?.object()?.with(json!({"metadata": {"finalizers": null}}));
    let (ca, paths) = (bed.moorline.ca_bundle().await?, bed.moorline.paths().await?);
    let ours = |path: &str| Server {
        process: replica.name.clone(),
        url: format!("https://127.0.0.1:{}", replica.port),
        ca: ca.clone(),
        path: path.into(),
    };
    for (what, path, peers_path, asked) in [
        ("mutate a policy", &*paths[0], "/mutate-propagationpolicy", review(policy.kind(), &policy)),
        ("validate a policy", &paths[1], "/validate-propagationpolicy", review(policy.kind(), &policy)),
        ("review a Work as it is stored", "/gate", "/mutate-work", work_review(stored)),
        ("review a Work that has only a small manifest", "/gate", "/mutate-work", work_review(bare)),
    ] {
        let (theirs, name) = if let Backend::Real { .. } = bed.fleet.backend {
            (load(bed, &karmadas(bed, peers_path).await?, &asked).await?, "karmada-webhook")
        } else {
            (load(bed, &ours(&paths[0]), &review("Other", &policy)).await?, "a review that it ignores")
        };
        let ours = load(bed, &ours(path), &asked).await?;
        compare(&format!("CPU to {what}, against {name}"), "us", ours.0, theirs.0);
        compare("  p99", "ms", ours.1, theirs.1);
        compare("  CPU, against decoding it with kube's types", "us", ours.0, decoding_review(&asked)?);
    }
    Ok(())
}

async fn karmadas(bed: &Bed, path: &str) -> Result<Server> {
    let registered = bed.fleet.api.list("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations").await?;
    let mut urls =
        registered.iter().flat_map(|it| it.items("/webhooks")).filter_map(|it| it["clientConfig"]["url"].as_str());
    let url =
        urls.find_map(|url| url.strip_suffix("/mutate-work")).context("karmada-webhook is not registered")?.into();
    Ok(Server { process: "karmada-webhook".into(), url, ca: bed.fleet.servers.pki.ca.clone(), path: path.into() })
}
