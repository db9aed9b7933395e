//! The process's Prometheus metrics. Every name gets the prefix `retake_`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use prometheus_client::encoding::{EncodeMetric, MetricEncoder};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::{MetricType, counter};
use prometheus_client::registry::{Metric, Registry};
use tonic::Code;

use crate::lock;

type Labels<const N: usize> = [(&'static str, &'static str); N];

static REGISTRY: LazyLock<Mutex<Registry>> =
    LazyLock::new(|| Mutex::new(Registry::with_prefix("retake")));

fn register<M: Metric + Clone>(name: &str, help: &str, metric: M) -> M {
    lock(&REGISTRY).register(name, help, metric.clone());
    metric
}

pub(crate) fn render() -> String {
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = prometheus_client::encoding::text::encode(&mut text, &lock(&REGISTRY));
    text
}

/// A count that only grows.
pub struct Counter(counter::Counter);

impl Counter {
    /// Registers `retake_<name>_total`.
    pub fn new(name: &str, help: &str) -> Self {
        Self(register(name, help, counter::Counter::default()))
    }

    /// Adds to it.
    pub fn add(&self, count: usize) {
        self.0.inc_by(count as u64);
    }
}

/// A count for each value of one label.
pub struct Counters {
    label: &'static str,
    family: Family<Labels<1>, counter::Counter>,
}

impl Counters {
    /// Registers `retake_<name>_total`. Its `values` start at zero, so that a rate sees their first.
    pub fn new(name: &str, help: &str, label: &'static str, values: &[&'static str]) -> Self {
        let counters = Self { label, family: register(name, help, Family::default()) };
        values.iter().for_each(|value| counters.add(value, 0));
        counters
    }

    /// Adds to one of them.
    pub fn add(&self, value: &'static str, count: usize) {
        self.family.get_or_create(&[(self.label, value)]).inc_by(count as u64);
    }
}

/// A gauge's values, by their labels.
pub type Readings = BTreeMap<Vec<(&'static str, String)>, usize>;

/// Registers the gauge `retake_<name>`, which is `read` at each scrape.
pub fn gauge(name: &str, help: &str, read: impl Fn() -> Readings + Send + Sync + 'static) {
    lock(&REGISTRY).register(name, help, Gauge(Box::new(read)));
}

struct Gauge(Box<dyn Fn() -> Readings + Send + Sync>);

impl fmt::Debug for Gauge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Gauge")
    }
}

impl EncodeMetric for Gauge {
    fn encode(&self, mut encoder: MetricEncoder<'_>) -> fmt::Result {
        self.0().into_iter().try_for_each(|(labels, value)| match &*labels {
            [] => encoder.encode_gauge(&(value as i64)),
            _ => encoder.encode_family(&labels)?.encode_gauge(&(value as i64)),
        })
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Gauge
    }
}

pub(super) fn count_call(method: &'static str, code: Code, took: Duration) {
    static CALLS: LazyLock<Family<Labels<2>, counter::Counter>> =
        LazyLock::new(|| register("calls", "gRPC calls answered", Family::default()));
    static SECONDS: LazyLock<Family<Labels<1>, Histogram>> = LazyLock::new(|| {
        let histogram: fn() -> _ = || Histogram::new(exponential_buckets(0.000_25, 4.0, 9));
        register(
            "call_seconds",
            "The time to answer a call",
            Family::new_with_constructor(histogram),
        )
    });
    CALLS.get_or_create(&[("method", method), ("code", name(code))]).inc();
    SECONDS.get_or_create(&[("method", method)]).observe(took.as_secs_f64());
}

fn name(code: Code) -> &'static str {
    const NAMES: &str = "OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND \
        ALREADY_EXISTS PERMISSION_DENIED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED \
        OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS UNAUTHENTICATED";
    NAMES.split(' ').nth(code as usize).unwrap_or("UNKNOWN")
}
