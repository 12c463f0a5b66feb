//! `moorline-webhook`: mutating and validating admission. Any number of replicas may run.

mod access;
mod app;
mod bindings;
mod bodies;
mod gates;
mod history;
mod hooks;
mod http;
mod identity;
mod metrics;
mod namespaces;
mod policies;
mod registrar;
mod review;
mod scan;
mod staging;
mod works;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::RustlsAcceptor;
use clap::Parser;
use jiff::SignedDuration;
use moorline_certs::Lifetimes;
use moorline_karmada::server;
use url::Url;

use crate::app::App;
use crate::identity::Identity;
use crate::registrar::Registrar;

/// Longer than the longest admission timeout, so that every call under way gets its answer.
const LAST_CALLS: Duration = Duration::from_secs(11);

/// Admission for Karmada's policies, overrides and bindings. Issues its certificates and registers itself.
#[derive(Parser)]
#[command(version)]
struct Flags {
    #[command(flatten)]
    server: server::Flags,
    /// Address to serve admission on, over TLS
    #[arg(long, value_name = "ADDR", default_value = ":8443", value_parser = server::address)]
    listen: SocketAddr,
    /// Where Karmada's API server reaches this webhook, such as https://moorline.karmada-system.svc:443
    #[allow(rustdoc::bare_urls, reason = "this is the text of --help")]
    #[arg(long, value_parser = base_url)]
    url: Url,
    /// Serve tls.crt and tls.key from this folder and register its ca.crt, instead of issuing certificates
    #[arg(long, value_name = "DIR")]
    cert_dir: Option<PathBuf>,
    /// Lifetime of the serving certificate
    #[arg(long, default_value = "2160h", value_parser = server::duration)]
    certificate_lifetime: Duration,
    /// Lifetime of the CA
    #[arg(long, default_value = "17520h", value_parser = server::duration)]
    ca_lifetime: Duration,
    /// How long to go on serving after SIGTERM, while the Pod is taken out of its Service
    #[arg(long, default_value = "0s", value_parser = server::duration)]
    drain: Duration,
}

fn base_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text.trim()).map_err(|error| format!("{error}; expected https://HOST[:PORT]"))?;
    let bare = url.path() == "/" && url.query().is_none() && url.fragment().is_none() && url.username().is_empty();
    if url.scheme() == "https" && bare { Ok(url) } else { Err("expected https://HOST[:PORT], with no path".into()) }
}

// A review takes less time than waking a second thread for it.
#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let flags = Flags::parse();
    ensure!(
        Duration::from_secs(3) <= flags.certificate_lifetime && flags.certificate_lifetime <= flags.ca_lifetime,
        "--certificate-lifetime must be at least 3s, and at most --ca-lifetime"
    );
    server::init_logs(&flags.server.log_level).context("--log-level")?;
    let mut stop = Box::pin(server::stop_signal()?);
    let ((client, lease), home) = (flags.server.connect().await?, &flags.server.namespace);
    let app = Arc::new(App::start(&client, home, lease));
    if let Some(address) = flags.server.probe_listen {
        server::serve_probes(address, &client, app.clone())
            .await
            .with_context(|| format!("cannot listen on {address}"))?;
    }

    let identity = match flags.cert_dir {
        Some(folder) => Identity::Mounted(folder),
        None => Identity::Issued(Lifetimes {
            ca: SignedDuration::try_from(flags.ca_lifetime)?,
            serving: SignedDuration::try_from(flags.certificate_lifetime)?,
        }),
    };
    let mut registrar = Registrar::new(app.clone(), home, flags.url, identity, flags.drain);
    let prepared = async {
        app.cache.filled().await;
        registrar.first_certificate().await
    };
    let tls = tokio::select! { tls = prepared => tls, () = &mut stop => return Ok(()) };

    let listener = server::listen(flags.listen).with_context(|| format!("cannot listen on {}", flags.listen))?;
    let handle = axum_server::Handle::new();
    let server = axum_server::from_tcp(listener)?
        .acceptor(RustlsAcceptor::new(tls.clone()).acceptor(NoDelayAcceptor::new()))
        .first_request_timeout(Duration::from_secs(10))
        .handle(handle.clone());
    let mut serving = tokio::spawn(server.serve(http::router(app.clone()).into_make_service()));
    tracing::info!(address = %flags.listen, "serving");
    tokio::select! { () = stop => {}, () = registrar.run(tls) => {}, ended = &mut serving => return Ok(ended??) }

    app.set_problem(Some("stopping".into()));
    tokio::time::sleep(flags.drain).await;
    handle.graceful_shutdown(Some(LAST_CALLS));
    serving.await??;
    app.journal.finish().await;
    tracing::info!("stopped");
    Ok(())
}

#[test]
fn the_flags_are_consistent() {
    <Flags as clap::CommandFactory>::command().debug_assert();
}
