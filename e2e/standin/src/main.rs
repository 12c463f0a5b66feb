//! A stand-in for Karmada 1.18, for test beds that cannot get the real programs.
//!
//! It copies Karmada's faults on purpose: each scenario's control run needs them to show. Where the two differ,
//! Karmada is right. Only push mode is modelled, failover is always on, and there is no request rate limit.

mod api;
mod kit;
mod manager;
mod names;
mod resources;
mod scheduler;
mod selectors;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Parser};
use tracing_subscriber::EnvFilter;

use crate::kit::Client;

/// A small stand-in for Karmada, for Moorline's test bed.
#[derive(Parser)]
enum Program {
    /// Install Karmada's APIs, and serve its admission webhooks and its Cluster API.
    Api {
        #[command(flatten)]
        control_plane: ControlPlane,
        /// Port to listen on, at 127.0.0.1.
        #[arg(long)]
        port: u16,
        /// Folder with ca.crt, tls.crt and tls.key.
        #[arg(long)]
        cert_dir: PathBuf,
    },
    /// Claim templates, render and dispatch Works, and look after clusters.
    ControllerManager(ControlPlane),
    /// Assign bindings to clusters.
    Scheduler(ControlPlane),
}

#[derive(Args)]
struct ControlPlane {
    /// An admin kubeconfig for the API server that plays Karmada's.
    #[arg(long)]
    kubeconfig: PathBuf,
}

impl ControlPlane {
    async fn connect(&self) -> Result<Client> {
        Client::from_kubeconfig(&self.kubeconfig).await
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info,kube_client=off"));
    tracing_subscriber::fmt().with_env_filter(filter).with_ansi(false).with_writer(std::io::stderr).init();

    match Program::parse() {
        Program::Api { control_plane, port, cert_dir } => {
            return api::serve(control_plane.connect().await?, port, &cert_dir).await;
        }
        Program::ControllerManager(control_plane) => manager::start(control_plane.connect().await?).await,
        Program::Scheduler(control_plane) => scheduler::start(control_plane.connect().await?).await,
    }
    Ok(tokio::signal::ctrl_c().await?)
}
