//! What both servers have in common: flags, logs, probes, metrics and signals.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use http::{StatusCode, header};
use prometheus_client::registry::Registry;
use socket2::{Domain, Socket, Type};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tracing_subscriber::EnvFilter;

use crate::lease::{self, Lease};
use crate::{Client, installation};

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

impl Flags {
    /// A client that takes up a replaced kubeconfig, and the Lease as this installation follows it.
    pub async fn connect(&self) -> std::io::Result<(Client, watch::Receiver<Option<Lease>>)> {
        let installation = installation::own()?;
        let client = Client::connect(self.kubeconfig.as_deref(), None).await.map_err(std::io::Error::other)?;
        client.follow_kubeconfig();
        let lease = lease::follow_as(&client, &self.namespace, installation);
        Ok((client, lease))
    }
}

/// `HOST:PORT`, or `:PORT` for every interface, as Kubernetes' own programs take it.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    let text = text.trim();
    let full = if text.starts_with(':') { format!("[::]{text}") } else { text.to_owned() };
    let first = std::net::ToSocketAddrs::to_socket_addrs(&full).ok().and_then(|mut addresses| addresses.next());
    first.ok_or_else(|| "expected an address such as 127.0.0.1:8443 or :8443".into())
}

/// `[::]` takes IPv4 too, whatever the host's default, and IPv4 alone where the kernel has no IPv6.
pub fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let is_any = address.ip() == Ipv6Addr::UNSPECIFIED;
    let socket = match Socket::new(Domain::for_address(address), Type::STREAM, None) {
        Err(_) if is_any => return listen((Ipv4Addr::UNSPECIFIED, address.port()).into()),
        socket => socket?,
    };
    if is_any {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(1024)?;
    Ok(socket.into())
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
    /// Whether it is of no use while the API server is away.
    fn needs_the_api(&self) -> bool {
        true
    }
    /// With its gauges brought up to date.
    fn metrics(&self) -> &Registry;
}

pub async fn serve_probes(address: SocketAddr, client: &Client, server: Arc<impl Observed>) -> std::io::Result<()> {
    let (client, measured) = (client.within(PING), server.clone());
    let ready = move || async move {
        let problem = match server.problem() {
            // A watch takes over a minute to notice a server that hangs.
            None if server.needs_the_api() => client.get_text("/version").await.err().map(|error| error.to_string()),
            problem => problem,
        };
        match problem {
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
    let listener = tokio::net::TcpListener::from_std(listen(address)?)?;
    tokio::spawn(async move { axum::serve(listener, router).await });
    Ok(())
}

#[test]
fn a_bare_port_takes_both_families() {
    let listener = listen(address(" :0 ").unwrap()).unwrap();
    let port = listener.local_addr().unwrap().port();
    std::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
    match TcpListener::bind((Ipv6Addr::LOCALHOST, 0)) {
        Ok(_) => drop(std::net::TcpStream::connect((Ipv6Addr::LOCALHOST, port)).unwrap()),
        // Past the test harness, which hides what a passing test prints.
        Err(_) => std::io::Write::write_all(&mut std::io::stderr(), b"not run: IPv6 (this host has none)\n").unwrap(),
    }
}
