//! The controller's metrics. Every label value but a namespace comes from a fixed set in the code.

use std::time::Duration;

use jiff::Timestamp;
use moorline_model::answer::State;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::queue::{Lane, Queue};
use crate::reports::Reports;

type By<M> = Family<[(&'static str, &'static str); 1], M>;

/// For each state that needs attention. With a dozen of those, that bounds the series of `namespace_objects`.
const MOST_NAMESPACES: usize = 100;

pub struct Metrics {
    registry: Registry,
    leader: Gauge,
    depth: By<Gauge>,
    objects: By<Gauge>,
    by_namespace: Family<[(&'static str, String); 2], Gauge>,
    oldest: By<Gauge>,
    decisions: Histogram,
    writes: By<Counter>,
    actions: By<Counter>,
}

impl Metrics {
    pub fn new() -> Self {
        let mut it = Self {
            registry: Registry::with_prefix("moorline"),
            leader: Gauge::default(),
            depth: By::default(),
            objects: By::default(),
            by_namespace: Family::default(),
            oldest: By::default(),
            decisions: Histogram::new(exponential_buckets(0.000_01, 10.0, 6)),
            writes: By::default(),
            actions: By::default(),
        };
        let registry = &mut it.registry;
        registry.register("leader", "Whether this controller holds the Lease", it.leader.clone());
        registry.register("queue_depth", "Objects waiting for a worker", it.depth.clone());
        registry.register("objects", "Objects in each state of `moorline status`", it.objects.clone());
        registry.register("namespace_objects", "Objects that need attention, by namespace", it.by_namespace.clone());
        registry.register("oldest_age_seconds", "Time that the oldest has been in each state", it.oldest.clone());
        registry.register("decision_seconds", "Time taken by a decision, without its write", it.decisions.clone());
        registry.register("writes", "Writes to the API server, by result", it.writes.clone());
        registry.register("actions", "Things done, by the reason of their Event", it.actions.clone());
        // A counter that first appears at 1 has no increase for an alert to see.
        for action in
            ["Withdrawn", "Detached", "Paused", "MoveStarted", "Moved", "MoveRolledBack", "NotHeld", "DataKept"]
        {
            drop(it.actions.get_or_create(&[("action", action)]));
        }
        for result in ["ok", "conflict", "error"] {
            drop(it.writes.get_or_create(&[("result", result)]));
        }
        it
    }

    pub fn decided(&self, took: Duration) {
        self.decisions.observe(took.as_secs_f64());
    }

    pub fn wrote(&self, result: &'static str) {
        self.writes.get_or_create(&[("result", result)]).inc();
    }

    pub fn acted(&self, action: &'static str) {
        self.actions.get_or_create(&[("action", action)]).inc();
    }

    pub fn refreshed(&self, queue: &Queue, reports: &Reports, not_copied: usize, leading: bool) -> &Registry {
        let gauge = |count: usize| i64::try_from(count).unwrap_or(i64::MAX);
        self.leader.set(leading.into());
        for (lane, name) in Lane::ALL {
            self.depth.get_or_create(&[("lane", name)]).set(gauge(queue.depth(lane)));
        }
        for state in State::reported() {
            let ((count, since), label) = (reports.tally(state), [("state", state.name())]);
            self.objects.get_or_create(&label).set(gauge(if state == State::NotCopied { not_copied } else { count }));
            self.oldest
                .get_or_create(&label)
                .set(since.map_or(0, |since| Timestamp::now().duration_since(since).as_secs()));
        }
        self.by_namespace.clear();
        for state in State::reported().filter(|it| it.needs_attention()) {
            for (namespace, count) in reports.by_namespace(state, MOST_NAMESPACES) {
                self.by_namespace
                    .get_or_create(&[("namespace", namespace), ("state", state.name().into())])
                    .set(gauge(count));
            }
        }
        &self.registry
    }
}
