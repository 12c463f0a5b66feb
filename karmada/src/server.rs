//! What both servers have in common: flags, logs, probes, metrics and signals.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use http::{StatusCode, header};
use prometheus_client::registry::Registry;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::Client;

/// Under the kubelet's probe timeout in the chart.
const PING: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// Kubeconfig for Karmada's API server [default: KUBECONFIG, ~/.kube/config, or the Pod's own credentials]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// Namespace in Karmada's API server for Moorline's Secret, Lease and ConfigMap
    #[arg(long, default_value = "karmada-system")]
    pub namespace: String,
    /// Address for /healthz, /readyz and /metrics, over HTTP
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub probe_listen: Option<SocketAddr>,
    /// Log level, or a filter such as info,moorline_karmada=debug
    #[arg(long, default_value = "info", env = "RUST_LOG")]
    pub log_level: String,
}

/// `HOST:PORT`, or `:PORT` for every interface, as Kubernetes' own programs take it.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    let text = text.trim();
    let full = if text.starts_with(':') { format!("0.0.0.0{text}") } else { text.to_owned() };
    let first = std::net::ToSocketAddrs::to_socket_addrs(&full).ok().and_then(|mut addresses| addresses.next());
    first.ok_or_else(|| "expected an address such as 127.0.0.1:8443 or :8443".into())
}

/// One of Go's durations, such as `90s` or `1m30s`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let parsed = moorline_model::settings::value::duration(&text.trim().to_lowercase());
    parsed.map(|duration| duration.unsigned_abs()).ok_or_else(|| "expected a duration such as 90s or 1m30s".into())
}

/// JSON lines on standard error. kube's own spans are left out, since they can carry object bodies.
pub fn init_logs(level: &str) -> Result<(), tracing_subscriber::filter::ParseError> {
    let filter = EnvFilter::try_new(format!("{level},kube_client=off"))?;
    tracing_subscriber::fmt().json().flatten_event(true).with_env_filter(filter).with_writer(std::io::stderr).init();
    // A panic in a background task would leave a process that looks well and does only part of its job.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(%panic, "exiting");
        std::process::exit(101);
    }));
    Ok(())
}

/// Registers for SIGTERM and SIGINT at once, and returns a future that ends on either.
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    })
}

/// What a server says about itself.
pub trait Observed: Send + Sync + 'static {
    /// Why it is not ready.
    fn problem(&self) -> Option<String>;
    /// With its gauges brought up to date.
    fn metrics(&self) -> &Registry;
}

pub async fn serve_probes(address: SocketAddr, client: &Client, server: Arc<impl Observed>) -> std::io::Result<()> {
    let (client, measured) = (client.within(PING), server.clone());
    let ready = move || async move {
        // A watch takes over a minute to notice a server that hangs.
        match server.problem().or(client.get_text("/version").await.err().map(|error| error.to_string())) {
            Some(problem) => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {problem}\n")),
            None => (StatusCode::OK, "ok\n".into()),
        }
    };
    let metrics = move || async move {
        let mut text = String::new();
        let encoded = prometheus_client::encoding::text::encode(&mut text, measured.metrics());
        let content = [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")];
        encoded.map(|()| (content, text)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    let router = Router::new()
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics));
    let listener = tokio::net::TcpListener::bind(address).await?;
    tokio::spawn(async move { axum::serve(listener, router).await });
    Ok(())
}
