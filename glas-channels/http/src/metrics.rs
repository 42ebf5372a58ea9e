//! Prometheus metrics. Every label's values come from a fixed set, so none holds a name or a prompt.

mod records;

use std::time::Duration;

use glas_core::journal::{Record, RecordBody};
use glas_core::{Code, Error, Result};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use self::records::RecordMetrics;
pub(crate) use self::records::RunStartTimes;
use crate::server::ApiServer;

type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct Metrics {
    registry: Registry,
    records: RecordMetrics,
    requests: Family<Labels<3>, Counter>,
    request_seconds: Family<Labels<1>, Histogram>,
    running: Gauge,
    queued: Gauge,
    connections: Gauge,
    streams: Gauge,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let mut registry = Registry::with_prefix("glas");
        let to = &mut registry;
        let by_route = Family::new_with_constructor((|| seconds_from(0.001)) as fn() -> Histogram);
        Self {
            records: RecordMetrics::new(to),
            requests: add(to, "http_requests", "Requests answered", Family::default()),
            request_seconds: add(to, "http_request_seconds", "Time until an answer", by_route),
            running: add(to, "runs_running", "Runs at work in this process", Gauge::default()),
            queued: add(
                to,
                "runs_queued",
                "Runs that wait for their turn or for a person",
                Gauge::default(),
            ),
            connections: add(to, "http_connections", "Open connections", Gauge::default()),
            streams: add(to, "http_event_streams", "Open event streams", Gauge::default()),
            registry,
        }
    }

    pub(crate) fn count_request(&self, method: &str, route: &str, status: u16, took: Duration) {
        let route = ("route", route.to_owned());
        let labels = [("method", method.to_owned()), route.clone(), ("status", status.to_string())];
        self.requests.get_or_create(&labels).inc();
        self.request_seconds.get_or_create(&[route]).observe(took.as_secs_f64());
    }

    pub(crate) fn count_record(
        &self,
        record: &Record,
        body: &RecordBody,
        start_times: &mut RunStartTimes,
    ) {
        self.records.count(record, body, start_times);
    }

    /// All metrics, in the `OpenMetrics` text format.
    pub(crate) fn text(&self, server: &ApiServer) -> Result<String> {
        let (load, settings) = (server.context.load(), &server.settings);
        let taken = |all: u16, free: usize| usize::from(all).saturating_sub(free);
        let connections = server.connections.available_permits();
        for (gauge, value) in [
            (&self.running, load.running),
            (&self.queued, load.queued),
            (&self.connections, taken(settings.max_connections.get(), connections)),
            (&self.streams, taken(settings.max_streams.get(), server.streams.available_permits())),
        ] {
            gauge.set(value.try_into().unwrap_or(i64::MAX));
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .map_err(|_| Error::new(Code::INTERNAL, "the metrics cannot be written"))?;
        Ok(text)
    }
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn seconds_from(least: f64) -> Histogram {
    Histogram::new(exponential_buckets(least, 4.0, 9))
}
