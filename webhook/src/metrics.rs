//! The webhook's metrics. Every label value comes from a fixed set in the code.

use std::time::Duration;

use moorline_certs::{Material, certificates};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub struct Metrics {
    pub registry: Registry,
    pub cache_current: Gauge,
    reviews: Family<Labels<2>, Counter>,
    latency: Family<Labels<1>, Histogram>,
    expiry: Family<Labels<1>, Gauge>,
}

impl Metrics {
    pub fn new() -> Self {
        let mut it = Self {
            registry: Registry::with_prefix("moorline"),
            cache_current: Gauge::default(),
            reviews: Family::default(),
            latency: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.000_125, 4.0, 9))),
            expiry: Family::default(),
        };
        it.registry.register(
            "webhook_cache_current",
            "1 while the webhook can follow the rules",
            it.cache_current.clone(),
        );
        it.registry.register("admission_reviews", "Reviews, by hook and verdict", it.reviews.clone());
        it.registry.register("admission_seconds", "Time taken to answer a review", it.latency.clone());
        it.registry.register(
            "certificate_expiry_timestamp_seconds",
            "When the certificate in use expires",
            it.expiry.clone(),
        );
        // A counter that first appears at 1 has no increase for an alert to see.
        for hook in ["mutate", "validate"] {
            drop(it.reviews.get_or_create(&[("hook", hook), ("verdict", "unchecked")]));
            drop(it.latency.get_or_create(&[("hook", hook)]));
        }
        it
    }

    pub fn reviewed(&self, hook: &'static str, verdict: &'static str, took: Duration) {
        self.reviews.get_or_create(&[("hook", hook), ("verdict", verdict)]).inc();
        self.latency.get_or_create(&[("hook", hook)]).observe(took.as_secs_f64());
    }

    pub fn serving(&self, material: &Material) {
        let newest_ca = certificates(&material.bundle).into_iter().max_by_key(|ca| ca.expires);
        for (name, certificate) in [("serving", material.serving()), ("ca", newest_ca)] {
            self.expiry.get_or_create(&[("certificate", name)]).set(certificate.map_or(0, |it| it.expires.as_second()));
        }
    }
}
