//! What every request shares. The webhook caches the rules, and never the fleet.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use moorline_karmada::Client;
use moorline_karmada::act::Actor;
use moorline_karmada::cache::Cache;
use moorline_karmada::history::Journal;
use moorline_karmada::lease::Lease;
use moorline_karmada::server::Observed;
use moorline_karmada::snapshot::RULES;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::sync::watch;

use crate::access::Access;
use crate::bodies::Bodies;
use crate::metrics::Metrics;

/// A read on the admission path must leave time to answer.
const READ: Duration = Duration::from_secs(3);
const PING: Duration = Duration::from_secs(1);

pub struct App {
    pub cache: Arc<Cache>,
    pub reader: Actor,
    /// Admission's only side effect, which a dry run does not have.
    pub journal: Arc<Journal>,
    pub lease: watch::Receiver<Option<Lease>>,
    pub metrics: Metrics,
    pub bodies: Bodies,
    pub access: Access,
    home: String,
    problem: Mutex<Option<String>>,
    cut_off_since: Mutex<Option<Timestamp>>,
}

impl App {
    pub fn start(client: &Client, home: &str, lease: watch::Receiver<Option<Lease>>) -> Self {
        let cache = Cache::start(client, home, &RULES, |_, _| {});
        Self {
            reader: Actor { client: client.within(READ), discovery: cache.discovery.clone() },
            journal: Journal::start(client, home),
            lease,
            metrics: Metrics::new(),
            bodies: Bodies::default(),
            access: Access::default(),
            problem: Mutex::new(Some("not registered yet".into())),
            home: home.into(),
            cut_off_since: Mutex::default(),
            cache,
        }
    }

    /// Whether the API server, which is calling, cannot be called back. It costs a request only while a watch is down.
    pub async fn is_cut_off(&self) -> bool {
        let is_cut_off =
            self.cache.problem().is_some() && Lease::read(&self.reader.client.within(PING), &self.home).await.is_err();
        let began = self.cache.world.read().rules.outage.map(|it| it.began);
        let mut since = self.cut_off_since.lock();
        *since = is_cut_off.then(|| since.filter(|at| began <= Some(*at)).unwrap_or_else(Timestamp::now));
        is_cut_off
    }

    pub fn controller_is_up(&self, now: Timestamp) -> bool {
        let cut_off_since = *self.cut_off_since.lock();
        let at = self.cache.world.read().rules.lease_counts_at(cut_off_since, now);
        self.lease.borrow().as_ref().is_some_and(|lease| lease.holder(at).is_some())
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
        let problem = self.problem.lock().clone()?;
        Some(self.cache.problem().unwrap_or(problem))
    }

    /// Its Service must not be empty when the API server returns, which is when GitOps tools retry.
    fn needs_the_api(&self) -> bool {
        false
    }

    fn metrics(&self) -> &Registry {
        self.metrics.cache_current.set(self.cache.problem().is_none().into());
        &self.metrics.registry
    }
}
