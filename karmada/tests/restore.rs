//! A watch across a restore of etcd, against a server on loopback that behaves as Kubernetes' does then.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::Body;
use axum::http::{StatusCode, Uri};
use moorline_karmada::watch::{Update, Watch};
use moorline_karmada::{Client, Collection};
use serde_json::json;
use tokio::sync::mpsc;

/// The first watch ends with this status as the restore happens. Every later one is silent, as one from the future is.
async fn events_across_a_restore(ending: StatusCode) -> Vec<String> {
    let restored = Arc::new(AtomicBool::new(false));
    let answer = move |uri: Uri| async move {
        if !uri.query().unwrap().contains("watch=true") {
            let (version, name) = if restored.load(Ordering::SeqCst) { ("50", "old") } else { ("100", "new") };
            let list = json!({"metadata": {"resourceVersion": version}, "items": [{"metadata": {"name": name}}]});
            (StatusCode::OK, Body::from(list.to_string()))
        } else if restored.swap(true, Ordering::SeqCst) {
            (StatusCode::OK, Body::from_stream(futures::stream::pending::<std::io::Result<String>>()))
        } else {
            (ending, Body::empty())
        }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let cluster = json!({"name": "it", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}});
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    let kubeconfig = tempfile::NamedTempFile::new().unwrap();
    let contexts = json!([{"name": "it", "context": {"cluster": "it"}}]);
    std::fs::write(
        &kubeconfig,
        json!({"current-context": "it", "contexts": contexts, "clusters": [cluster]}).to_string(),
    )
    .unwrap();

    let (client, (sender, mut receiver)) =
        (Client::connect(Some(kubeconfig.path()), None).await.unwrap(), mpsc::unbounded_channel());
    tokio::spawn(Watch::new(&client, Collection::clusters()).run(move |event| match event {
        Update::Listed(key, _) => _ = sender.send(format!("listed {key}")),
        Update::Gone(key) => _ = sender.send(format!("gone {key}")),
        Update::Changed(..) | Update::Current | Update::Failed(_) => {}
    }));
    let mut events = Vec::new();
    while events.len() < 3 {
        events.push(tokio::time::timeout(Duration::from_secs(30), receiver.recv()).await.expect("a relist").unwrap());
    }
    events
}

#[tokio::test]
async fn a_watch_that_fails_or_ends_early_lists_again() {
    for ending in [StatusCode::OK, StatusCode::SERVICE_UNAVAILABLE] {
        assert_eq!(events_across_a_restore(ending).await, ["listed new", "listed old", "gone new"], "{ending}");
    }
}
