//! What every request shares. The webhook caches the rules, and never the fleet.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use moorline_karmada::Client;
use moorline_karmada::act::Actor;
use moorline_karmada::cache::Cache;
use moorline_karmada::history::Journal;
use moorline_karmada::lease::{self, Lease};
use moorline_karmada::server::Observed;
use moorline_karmada::snapshot::RULES;
use moorline_model::settings::later;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::sync::watch;

use crate::bodies::Bodies;
use crate::metrics::Metrics;

/// A read on the admission path must leave time to answer.
const READ: Duration = Duration::from_secs(3);
/// How long after an outage a controller has surely renewed the Lease, and this process has seen that.
const TO_RENEW: SignedDuration = SignedDuration::from_secs(30);

pub struct App {
    pub cache: Arc<Cache>,
    pub reader: Actor,
    /// Admission's only side effect, which a dry run does not have.
    pub journal: Arc<Journal>,
    pub lease: watch::Receiver<Option<Lease>>,
    pub metrics: Metrics,
    pub bodies: Bodies,
    problem: Mutex<Option<String>>,
}

impl App {
    pub fn start(client: &Client, home: &str) -> Self {
        let cache = Cache::start(client, home, &RULES, |_, _| {});
        Self {
            reader: Actor { client: client.within(READ), discovery: cache.discovery.clone() },
            journal: Journal::start(client, home),
            lease: lease::follow(client, home),
            metrics: Metrics::new(),
            bodies: Bodies::default(),
            problem: Mutex::new(Some("not registered yet".into())),
            cache,
        }
    }

    pub fn controller_is_up(&self, now: Timestamp) -> bool {
        // No Lease is renewed during an outage of the API server, so for a while the last holder before it counts.
        let outage = self.cache.world.read().rules.outage.filter(|it| now < later(it.lasted_until, TO_RENEW));
        self.lease.borrow().as_ref().is_some_and(|lease| lease.holder(outage.map_or(now, |it| it.began)).is_some())
    }

    pub fn is_uninstalled(&self) -> bool {
        self.lease.borrow().as_ref().is_some_and(Lease::is_uninstalled)
    }

    pub fn set_problem(&self, problem: Option<String>) {
        *self.problem.lock() = problem;
    }
}

impl Observed for App {
    fn problem(&self) -> Option<String> {
        self.cache.problem().or_else(|| self.problem.lock().clone())
    }

    fn metrics(&self) -> &Registry {
        &self.metrics.registry
    }
}
