//! OpenTelemetry traces of glas-harness.

mod calls;
mod run;
mod span;
mod turns;

use std::collections::BTreeMap;

use glas_core::journal::{Record, RecordBody};
use glas_core::registry::{ConfigFault, Extension};
use glas_core::{Result, async_trait};
use glas_report::{Destination, HealthProbe, ReportFormat, Reporter, RunReader};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::run::TracedRun;

const ID: &str = "otlp";
/// With content cut as it is, a request stays within a few megabytes.
const SPANS_A_REQUEST: usize = 200;

glas_core::register_extension!(
    Extension::channel(ID, "Exports runs as OpenTelemetry traces", build)
        .commands(|| vec![Reporter::command(ID, "Export OpenTelemetry traces")])
);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// The OTLP/HTTP receiver's address. Spans go to `/v1/traces` below it.
    url: String,
    /// A credential route, whose secret is sent as a bearer token.
    credential: Option<String>,
    /// Header names, each with the credential route whose secret is its whole value.
    #[serde(default)]
    credential_headers: BTreeMap<String, String>,
    /// Resource attributes, such as `service.name`, which is `glas-harness` otherwise.
    #[serde(default)]
    resource: BTreeMap<String, String>,
    /// A date or an RFC 3339 time. Runs that ended before it are not exported.
    since: Option<String>,
    /// Whether tasks, replies, arguments and error messages are exported too.
    #[serde(default)]
    content: bool,
}

fn build(config: Config) -> Result<Reporter, ConfigFault> {
    let destination = Destination::new(&config.url, "/v1/traces", config.credential)?
        .credential_headers(config.credential_headers)?;
    let mut resource = config.resource;
    resource.entry("service.name".into()).or_insert_with(|| "glas-harness".into());
    let resource = resource.into_iter().filter_map(|(key, value)| span::attribute(&key, value));
    let traces = Traces { resource: resource.collect(), content: config.content };
    Reporter::new(ID, destination, config.since.as_deref(), traces)
}

/// Makes a run's spans from its journal once it has ended, so nothing is held between records.
struct Traces {
    resource: Vec<Value>,
    content: bool,
}

#[async_trait]
impl ReportFormat for Traces {
    fn wants(&self, body: &RecordBody) -> bool {
        matches!(body, RecordBody::RunFinished(_))
    }

    async fn messages(
        &self,
        record: &Record,
        _: &RecordBody,
        runs: &RunReader,
    ) -> Result<Vec<Value>> {
        let spans = TracedRun::read(&record.run_id, runs, self.content).await?.spans();
        let request = |spans: &[Value]| {
            json!({ "resourceSpans": [{
                "resource": { "attributes": self.resource },
                "scopeSpans": [{
                    "scope": { "name": "glas-harness", "version": env!("CARGO_PKG_VERSION") },
                    "spans": spans,
                }],
            }] })
        };
        Ok(spans.chunks(SPANS_A_REQUEST).map(request).collect())
    }

    fn probe(&self) -> HealthProbe {
        HealthProbe::Post(json!({ "resourceSpans": [] }))
    }

    fn objection(&self, answer: &[u8]) -> Option<String> {
        let answer: Value = serde_json::from_slice(answer).ok()?;
        let partial = answer.get("partialSuccess")?;
        let rejected = partial.get("rejectedSpans")?;
        let count = rejected.as_u64().or_else(|| rejected.as_str()?.parse().ok())?;
        let why = partial.get("errorMessage").and_then(Value::as_str).unwrap_or("no reason given");
        (count > 0).then(|| format!("the receiver dropped {count} of the spans: {why}"))
    }
}
