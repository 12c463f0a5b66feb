//! The `api` program: Karmada's CRDs, its admission webhooks and its aggregated Cluster API, on one port.

mod admission;
mod clusters;
mod crds;
mod install;
mod tls;

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::Path,
};

use anyhow::{Context, Result};
use axum::extract::DefaultBodyLimit;

use crate::kit::Client;

/// A review of an update carries two objects of up to 3 MiB.
const BODY_LIMIT: usize = 8 << 20;

pub async fn serve(client: Client, port: u16, cert_dir: &Path) -> Result<()> {
    let ca = std::fs::read(cert_dir.join("ca.crt")).context("reading ca.crt")?;
    let routes = admission::routes().merge(clusters::routes(client.clone())).layer(DefaultBodyLimit::max(BODY_LIMIT));
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    let server = axum_server::bind(address).acceptor(tls::acceptor(cert_dir)?).serve(routes.into_make_service());
    let serving = async { server.await.with_context(|| format!("serving on {address}")) };
    tokio::try_join!(serving, install::install(&client, port, &ca)).map(drop)
}
