//! The aggregated Cluster API and its proxy to members.
//!
//! Clusters are stored as custom resources of another group, renamed on the way in and out. That leaves paging,
//! watches and patches to the API server and, as in Karmada, keeps admission webhooks from ever seeing a Cluster.
//! The API server has authenticated and authorised each call before it gets here.

use std::sync::Arc;

use anyhow::Result;
use axum::{
    Extension, Json as Body, Router,
    body::{Body as Stream, Bytes},
    extract::{Request, State},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{any, get},
};
use axum_server::tls::TlsInfo;
use futures::TryStreamExt;
use http::{
    HeaderMap, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
    request::Parts,
};
use serde_json::json;

use crate::{
    kit::{Client, Json, Key, lines},
    resources::{CLUSTERS, SECRETS, STORED_CLUSTERS},
};

pub fn routes(client: Client) -> Router {
    let clusters = CLUSTERS.collection("");
    Router::new()
        .route(&format!("/apis/{}", CLUSTERS.group()), get(group))
        .route(&format!("/apis/{}", CLUSTERS.api_version), get(resources))
        .route(&clusters, any(handle))
        .route(&format!("{clusters}/{{*rest}}"), any(handle))
        .route_layer(middleware::from_fn(front_proxy_only))
        .with_state(client)
}

/// Whoever holds a client certificate from the test bed's CA is trusted to name the caller.
async fn front_proxy_only(Extension(tls): Extension<Arc<TlsInfo>>, call: Request, next: Next) -> Response {
    if tls.peer_certificates.is_empty() {
        return failure(StatusCode::UNAUTHORIZED, "call through the API server");
    }
    next.run(call).await
}

async fn group() -> impl IntoResponse {
    let version = json!({"groupVersion": CLUSTERS.api_version, "version": CLUSTERS.version()});
    Body(json!({"apiVersion": "v1", "kind": "APIGroup", "name": CLUSTERS.group(),
        "versions": [version], "preferredVersion": version}))
}

async fn resources() -> impl IntoResponse {
    let entry = |name, singular, kind, verbs: &[&str]| {
        json!({"name": name, "singularName": singular, "kind": kind,
            "namespaced": false, "verbs": verbs})
    };
    let verbs = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"];
    let resources = [
        entry("clusters", "cluster", "Cluster", &verbs),
        entry("clusters/proxy", "", "ClusterProxyOptions", &["create", "delete", "get", "patch", "update"]),
        entry("clusters/status", "", "Cluster", &["get", "patch", "update"]),
    ];
    Body(json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": CLUSTERS.api_version,
        "resources": resources}))
}

async fn handle(State(client): State<Client>, call: Parts, body: Bytes) -> Response {
    let rest = call.uri.path().strip_prefix(&CLUSTERS.collection("")).unwrap_or_default();
    let answer = match rest.splitn(4, '/').collect::<Vec<_>>()[..] {
        [_, cluster, "proxy"] => proxy(&client, cluster, "", &call, &body).await,
        [_, cluster, "proxy", path] => proxy(&client, cluster, path, &call, &body).await,
        _ => storage(&client, rest, &call, &body).await,
    };
    answer.unwrap_or_else(|error| failure(StatusCode::SERVICE_UNAVAILABLE, &format!("{error:#}")))
}

async fn storage(client: &Client, rest: &str, call: &Parts, body: &[u8]) -> Result<Response> {
    let header = |name| call.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or("application/json");
    // Only text can be renamed, and custom resources take no strategic patch.
    let accept: Vec<_> = header(ACCEPT).split(',').filter(|media_type| !media_type.contains("protobuf")).collect();
    let request = onward(call, &(STORED_CLUSTERS.collection("") + rest))
        .header(ACCEPT, accept.join(","))
        .header(CONTENT_TYPE, header(CONTENT_TYPE).replace("strategic-merge-patch", "merge-patch"));
    let body = str::from_utf8(body)?.replace(&*CLUSTERS.api_version, &STORED_CLUSTERS.api_version);

    let (head, body) = client.send(request.body(body.into())?).await?.into_parts();
    let renamed = lines(body).map_ok(|line| {
        line.replace(STORED_CLUSTERS.group(), CLUSTERS.group()).replace(&*STORED_CLUSTERS.plural, &CLUSTERS.plural)
    });
    Ok((head.status, media_types(&head.headers), Stream::from_stream(renamed)).into_response())
}

async fn proxy(client: &Client, cluster: &str, path: &str, call: &Parts, body: &[u8]) -> Result<Response> {
    let Some(cluster) = client.find(&STORED_CLUSTERS, &Key::global(cluster)).await? else {
        return Ok(failure(StatusCode::NOT_FOUND, &format!("cluster {cluster:?} not found")));
    };
    let secret = async |field| {
        let key = Key::referenced(&cluster["spec"][field]);
        anyhow::ensure!(!key.name.is_empty(), "cluster {} has no {field}", cluster.name());
        client.get(&SECRETS.path(&key)).await
    };
    let member = Client::for_member(&cluster, &secret("impersonatorSecretRef").await?, &secret("secretRef").await?)?;

    let Some(user) = call.headers.get("X-Remote-User") else {
        return Ok(failure(StatusCode::UNAUTHORIZED, "the call names no user"));
    };
    let mut request = onward(call, &format!("/{path}")).header("Impersonate-User", user);
    for group in call.headers.get_all("X-Remote-Group") {
        if group != "system:authenticated" && group != "system:unauthenticated" {
            request = request.header("Impersonate-Group", group);
        }
    }
    let mut request = request.body(body.to_vec())?;
    request.headers_mut().extend(media_types(&call.headers));

    let (head, body) = member.send(request).await?.into_parts();
    Ok((head.status, media_types(&head.headers), Stream::new(body)).into_response())
}

fn onward(call: &Parts, path: &str) -> http::request::Builder {
    let uri = call.uri.query().map_or_else(|| path.to_owned(), |query| format!("{path}?{query}"));
    Request::builder().method(call.method.clone()).uri(uri)
}

fn media_types(headers: &HeaderMap) -> HeaderMap {
    [ACCEPT, CONTENT_TYPE].into_iter().filter_map(|name| Some((name.clone(), headers.get(name)?.clone()))).collect()
}

fn failure(code: StatusCode, message: &str) -> Response {
    let reason = code.canonical_reason().unwrap_or_default().replace(' ', "");
    let status = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure",
        "code": code.as_u16(), "reason": reason, "message": message});
    (code, Body(status)).into_response()
}
