//! `moorline-controller`: one leader, by Lease, makes every change that takes more than one write.

mod crds;
mod metrics;
mod publisher;
mod queue;
mod reports;
mod watchdog;
mod worker;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Parser;
use moorline_karmada::lease::{self, Elector};
use moorline_karmada::limit::Fence;
use moorline_karmada::server;

use crate::worker::Controller;

/// Carries out safe deletion, moves and CRD copies for Karmada.
#[derive(Parser)]
#[command(version)]
struct Flags {
    #[command(flatten)]
    server: server::Flags,
    /// Most requests a second to the API server, apart from watches, Events and Leases
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    qps: u32,
    /// Most objects worked on at once
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..=256))]
    workers: u16,
    /// How long after its last renewal the Lease may be taken over
    #[arg(long, default_value = "15s", value_parser = server::duration)]
    lease_duration: Duration,
}

// One thread for the watches: with two, a relist would fill a second heap while it empties the first.
#[tokio::main(worker_threads = 1)]
async fn main() -> anyhow::Result<()> {
    let flags = Flags::parse();
    ensure!((2..=3600).contains(&flags.lease_duration.as_secs()), "--lease-duration must be between 2s and 1h");
    server::init_logs(&flags.server.log_level).context("--log-level")?;
    let stop = server::stop_signal()?;
    let ((client, lease), home) = (flags.server.connect().await?, &flags.server.namespace);

    let fence = Arc::new(Fence::default());
    let controller = Arc::new(Controller::start(&client, home, fence.clone(), flags.qps));
    if let Some(address) = flags.server.probe_listen {
        server::serve_probes(address, &client, controller.clone())
            .await
            .with_context(|| format!("cannot listen on {address}"))?;
    }
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "moorline".into());
    let mut elector = Elector {
        lease,
        identity: format!("{host}_{:x}", RandomState::new().hash_one(std::process::id())),
        duration: Duration::from_secs(flags.lease_duration.as_secs()),
        home: home.clone(),
        client,
        fence,
    };

    let (renewed, led) = (lease::renewed(elector.lease.clone()), controller.clone());
    tokio::spawn(async move {
        renewed.await;
        led.has_leader.store(true, Ordering::Relaxed);
    });
    let terms = async {
        controller.filled().await;
        loop {
            elector.acquire().await;
            controller.has_leader.store(true, Ordering::Relaxed);
            tracing::info!(identity = elector.identity, "leading");
            // Dropping the workers in mid-step is safe: any process may die between any two writes.
            tokio::select! { () = elector.keep() => {}, () = controller.lead(flags.workers.into()) => {} }
            tracing::warn!("the Lease is lost; standing by");
            controller.stand_by();
        }
    };
    tokio::select! { () = stop => {}, () = terms => {} }
    controller.journal.finish().await;
    if let Err(error) = elector.resign().await {
        tracing::warn!(%error, "the Lease is left to run out");
    }
    tracing::info!("stopped");
    Ok(())
}

#[test]
fn the_flags_are_consistent() {
    <Flags as clap::CommandFactory>::command().debug_assert();
}
