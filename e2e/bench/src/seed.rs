//! Fills an API server with a large fleet, with none of Karmada's controllers running.
//!
//! One template, binding and Work are made through the API. The rest are copies of those, put into its etcd, which
//! takes seconds where the API takes many minutes.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use moorline_e2e::bed::api::Api;
use moorline_e2e::bed::object::{Object, plural};
use moorline_e2e::bed::{Bed, cluster, namespace};
use moorline_e2e::harness::fixtures::deployment;
use moorline_model::names;
use moorline_model::objects::records::{Record, Stamp};
use serde_json::{Value, json};

pub const CLUSTERS: usize = 100;
pub const NAMESPACES: usize = 100;
/// The workloads of the namespace `team-0`, which does not grow with the fleet.
pub const ONE_TEAM: usize = 100;
/// Workloads in one etcd transaction, which takes 128 writes.
const BATCH: usize = 30;

pub fn template(index: usize) -> Object {
    let team = if index < ONE_TEAM { 0 } else { 1 + index % (NAMESPACES - 1) };
    deployment(&format!("web-{index}"), 6).within(&format!("team-{team}"))
}

pub async fn clusters(api: &Api) -> Result<()> {
    let resources: Vec<Value> =
        (0..5).map(|it| json!({"name": format!("kind{it}s"), "kind": format!("Kind{it}")})).collect();
    let apis = (0..25).map(|it| json!({"groupVersion": format!("group{it}.test/v1"), "resources": resources}));
    let apis: Vec<Value> = apis
        .chain([json!({"groupVersion": "apps/v1", "resources": [{"name": "deployments", "kind": "Deployment"}]})])
        .collect();
    let holds = |name: &str| json!({"type": name, "status": "True", "reason": "Seeded", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z"});
    let status =
        json!({"status": {"conditions": [holds("Ready"), holds("CompleteAPIEnablements")], "apiEnablements": apis}});
    for index in 0..CLUSTERS {
        let it = cluster(&format!("c{index}")).spec(json!({"syncMode": "Pull"}));
        api.call(Method::POST, &it.collection(), &it).await?.ok()?;
        api.patch_status(&it, status.clone()).await?;
        api.apply(&namespace(&format!("karmada-es-c{index}"))).await?;
    }
    api.apply_all(&(0..NAMESPACES).map(|index| namespace(&format!("team-{index}"))).collect::<Vec<_>>()).await
}

/// A template that `policy` claims, its binding and a Work, as the API server stored them.
pub async fn originals(api: &Api, policy: &Object) -> Result<[Object; 3]> {
    let id = policy["metadata"]["labels"][names::CLUSTER_POLICY_ID].as_str().unwrap_or_default();
    let claimed =
        |it: Object| it.label(names::CLUSTER_POLICY_ID, id).annotate(names::CLUSTER_POLICY_NAME, policy.name());
    api.apply_all(&[namespace("team-original"), namespace("karmada-es-cluster-one")]).await?;
    let template = api.apply(&claimed(deployment("web-original", 6).within("team-original"))).await?;
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": template.name(), "uid": template["metadata"]["uid"]});
    let shares = json!([{"name": "cluster-one", "replicas": 3}, {"name": "cluster-two", "replicas": 3}]);
    let placement = &policy["spec"]["placement"];
    // Each copy gets an ID of its own along with its UIDs.
    let identified = |it: Object| it.label(names::binding_id(false), template.text("/metadata/uid"));
    let binding = identified(claimed(template.binding())).annotate(names::APPLIED_PLACEMENT, &placement.to_string());
    let binding = binding.with(json!({"metadata": {"ownerReferences": [owner]}, "spec": {"resource": owner, "replicas": 6, "placement": placement, "clusters": shares}}));
    let binding = api.apply(&binding.spec(json!({"resource": {"namespace": template.namespace()}}))).await?;
    let ready = json!({"replicas": 3, "readyReplicas": 3, "updatedReplicas": 3, "availableReplicas": 3});
    let seen = |name: &str| json!({"clusterName": name, "applied": true, "health": "Healthy", "status": ready});
    let status =
        json!({"schedulerObservedGeneration": 1, "aggregatedStatus": [seen("cluster-one"), seen("cluster-two")]});
    let binding = api.patch_status(&binding, json!({"status": status})).await?;

    let manifest = template.with(json!({"metadata": {"managedFields": null}}));
    let work = identified(
        Object::new("work.karmada.io/v1alpha1", "Work", "web-original-work").within("karmada-es-cluster-one"),
    );
    let work =
        work.annotate(names::BINDING_NAMESPACE, binding.namespace()).annotate(names::BINDING_NAME, binding.name());
    let work = api
        .apply(
            &work
                .annotate(names::APPLIED_CLUSTER_OVERRIDES, r#"[{"policyName":"all"}]"#)
                .spec(json!({"workload": {"manifests": [manifest.0]}})),
        )
        .await?;
    let identifier = json!({"ordinal": 0, "version": "v1", "kind": "Deployment", "resource": "deployments", "name": template.name()});
    let work = api
        .patch_status(
            &work,
            json!({"status": {"manifestStatuses": [{"identifier": identifier, "health": "Healthy", "status": ready}]}}),
        )
        .await?;
    for original in [&template, &binding, &work] {
        api.delete(original).await?;
    }
    Ok([template, binding, work])
}

/// The originals, with the stamp that Moorline has written for the first workload.
pub async fn stamped(api: &Api, [original, binding, work]: &[Object; 3]) -> Result<[Object; 3]> {
    let first = api.get(&template(0).binding()).await?;
    let stamp =
        first["metadata"]["annotations"][Stamp::ANNOTATION].as_str().context("the first binding has no stamp")?;
    let stamp = stamp.replace(first.text("/spec/resource/uid"), original.text("/metadata/uid"));
    Ok([original.clone(), binding.annotate(Stamp::ANNOTATION, &stamp), work.clone()])
}

/// Adds workloads, each with a template, a binding and two Works.
pub async fn grow(bed: &Bed, originals: &[Object; 3], indexes: std::ops::Range<usize>) -> Result<()> {
    let etcd = Api::new(&bed.fleet.servers.etcd, &bed.fleet.servers.pki.ca, "")?;
    // With managed fields, the API server's cache of 100,000 workloads would not fit beside the rest in 24 GiB.
    let bare = json!({"metadata": {"resourceVersion": null, "managedFields": null}});
    let texts = originals.each_ref().map(|it| it.with(bare.clone()).0.to_string());
    let uid = |kind: usize| originals[kind].text("/metadata/uid");
    let put = |index: usize, kind: usize, first: usize| {
        let (template, one, two) =
            (template(index), format!("c{}", first % CLUSTERS), format!("c{}", (first + 1) % CLUSTERS));
        let mut text =
            texts[kind].replace("web-original", template.name()).replace("team-original", template.namespace());
        text = text.replace("cluster-one", &one).replace("cluster-two", &two);
        for kind in 0..3 {
            text = text.replace(uid(kind), &format!("{}{index:012x}", &uid(kind)[..24]));
        }
        let original = &originals[kind];
        let folder = format!("{}{}", if kind == 0 { "" } else { "work.karmada.io/" }, plural(original.kind()));
        let namespace = if kind == 2 { format!("karmada-es-{one}") } else { template.namespace().into() };
        let key = format!("/karmada/{folder}/{namespace}/{}", original.name().replace("web-original", template.name()));
        json!({"requestPut": {"key": BASE64_STANDARD.encode(key), "value": BASE64_STANDARD.encode(text)}})
    };
    let indexes: Vec<usize> = indexes.collect();
    let batches = stream::iter(indexes.chunks(BATCH)).map(async |batch| {
        let puts: Vec<Value> =
            batch.iter().flat_map(|&it| [put(it, 0, it), put(it, 1, it), put(it, 2, it), put(it, 2, it + 1)]).collect();
        etcd.call(Method::POST, "/v3/kv/txn", &json!({"success": puts})).await?.ok().map(drop)
    });
    batches.buffer_unordered(2).try_collect().await
}
