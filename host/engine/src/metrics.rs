//! Prometheus metrics for one gateway.
//!
//! They are served without authentication, so no label names a person, a tool or a process.

use std::sync::atomic::Ordering;
use std::time::Duration;

use countersign_admission::LoadMetrics;
use countersign_core::card::{Observation, Receipt, Wait};
use countersign_core::refusal::Code;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels<const COUNT: usize> = [(&'static str, String); COUNT];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    request_seconds: Family<Labels<1>, Histogram>,
    calls: Family<Labels<1>, Counter>,
    confirmations: Family<Labels<1>, Counter>,
    receipts: Family<Labels<1>, Counter>,
    verifications: Family<Labels<2>, Counter>,
    waits: Family<Labels<1>, Counter>,
    retries: Counter,
    reloads: Family<Labels<1>, Counter>,
    in_hand: Gauge,
    notices: Family<Labels<1>, Counter>,
    undelivered: Gauge,
    pub decisions: Decisions,
    pub load: LoadMetrics,
}

/// Counts policy decisions by source: evaluated, or taken from the cache.
#[derive(Clone)]
pub struct Decisions {
    pub(crate) asked: Counter,
    pub(crate) recalled: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        fn add<Metric: prometheus_client::registry::Metric + Clone>(
            registry: &mut Registry,
            name: &str,
            help: &str,
            metric: Metric,
        ) -> Metric {
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("countersign");
        let it = &mut registry;
        let seconds: Family<_, _> =
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.00025, 4.0, 10)));
        let decisions: Family<Labels<1>, Counter> =
            add(it, "decisions", "Decisions other than runnability", Family::default());
        let [asked, recalled] = ["policies", "cache"]
            .map(|source| decisions.get_or_create(&[("source", source.into())]).clone());
        Self {
            decisions: Decisions { asked, recalled },
            load: LoadMetrics::register(it),
            requests: add(it, "http_requests", "Requests answered", Family::default()),
            request_seconds: add(it, "http_request_seconds", "Time until a reply began", seconds),
            calls: add(it, "calls", "Tool calls, by `ok` or a refusal's code", Family::default()),
            confirmations: add(it, "confirmations", "Cards decided again", Family::default()),
            receipts: add(it, "receipts", "Confirmed requests", Family::default()),
            verifications: add(it, "verifications", "Reads that checked one", Family::default()),
            waits: add(it, "run_waits", "Pauses of running cards", Family::default()),
            retries: add(it, "read_retries", "Reads tried again", Counter::default()),
            reloads: add(it, "policy_reloads", "Attempts to reload", Family::default()),
            in_hand: add(it, "work_in_hand", "Calls and runs under way", Gauge::default()),
            notices: add(it, "notices", "Attempts to deliver a notice", Family::default()),
            undelivered: add(it, "undelivered_notices", "Notices in the outbox", Gauge::default()),
            registry,
        }
    }
}

impl Metrics {
    pub fn request(&self, route: &str, status: u16, took: Duration) {
        let route = ("route", route.to_owned());
        self.requests.get_or_create(&[route.clone(), ("status", status.to_string())]).inc();
        self.request_seconds.get_or_create(&[route]).observe(took.as_secs_f64());
    }

    pub fn call(&self, refusal: Option<Code>) {
        self.calls.get_or_create(&outcome(refusal)).inc();
    }

    pub(crate) fn confirmation(&self, refusal: Option<Code>) {
        self.confirmations.get_or_create(&outcome(refusal)).inc();
    }

    pub(crate) fn receipt(&self, receipt: &Receipt) {
        self.receipts.get_or_create(&[("receipt", receipt.as_str().into())]).inc();
    }

    pub(crate) fn verification(&self, Observation { observer, verification, .. }: &Observation) {
        let found = ("verification", verification.as_str().into());
        self.verifications.get_or_create(&[("observer", observer.as_str().into()), found]).inc();
    }

    pub(crate) fn wait(&self, wait: Wait) {
        self.waits.get_or_create(&[("for", wait.as_str().into())]).inc();
    }

    pub fn notice(&self, outcome: &str) {
        self.notices.get_or_create(&[("outcome", outcome.into())]).inc();
    }

    pub fn undelivered_notices(&self, count: u64) {
        self.undelivered.set(count as i64);
    }

    pub fn reload(&self, succeeded: bool) {
        let outcome = if succeeded { "ok" } else { "failed" };
        self.reloads.get_or_create(&[("outcome", outcome.into())]).inc();
    }

    /// All metrics, with the two figures that are counted elsewhere.
    pub(crate) fn text(&self, in_hand: usize, retries: u64) -> String {
        self.retries.inner().store(retries, Ordering::Relaxed);
        self.in_hand.set(in_hand as i64);
        let mut text = String::new();
        // Writing to a string does not fail.
        let _ = encode(&mut text, &self.registry);
        text
    }
}

fn outcome(refusal: Option<Code>) -> Labels<1> {
    [("outcome", refusal.map_or_else(|| "ok".into(), |code| code.to_string()))]
}
