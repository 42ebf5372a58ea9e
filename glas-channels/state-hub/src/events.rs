//! Records as the hub's progress events.

use std::collections::HashMap;

use glas_core::digest::Digest;
use glas_core::journal::{Record, RecordBody};
use glas_core::{Result, async_trait};
use glas_report::{HealthProbe, ReportFormat, RunReader};
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;

use crate::detail::HubReport;

const MAX_REMEMBERED_RUNS: usize = 4096;

pub(crate) struct HubEvents {
    /// The topic and workstream.
    placement: Map<String, Value>,
    content: bool,
    /// Looking up a run that goes on reads its whole journal, so it is done once.
    ancestries: Mutex<HashMap<String, RunAncestry>>,
}

#[derive(Clone)]
struct RunAncestry {
    session_id: Option<String>,
    parent_run_id: Option<String>,
}

impl HubEvents {
    pub(crate) fn new(placement: Map<String, Value>, content: bool) -> Self {
        Self { placement, content, ancestries: Mutex::default() }
    }

    async fn ancestry(&self, run_id: &str, runs: &RunReader) -> Result<RunAncestry> {
        let mut known = self.ancestries.lock().await;
        if let Some(ancestry) = known.get(run_id) {
            return Ok(ancestry.clone());
        }
        let run = runs.evidence(run_id).await?;
        let ancestry = RunAncestry { session_id: run.session_id, parent_run_id: run.parent_run_id };
        if known.len() >= MAX_REMEMBERED_RUNS {
            known.clear();
        }
        known.insert(run_id.to_owned(), ancestry.clone());
        Ok(ancestry)
    }
}

#[async_trait]
impl ReportFormat for HubEvents {
    fn wants(&self, body: &RecordBody) -> bool {
        matches!(body, RecordBody::RunFinished(_)) || HubReport::of_record("", body).is_some()
    }

    async fn messages(
        &self,
        record: &Record,
        body: &RecordBody,
        runs: &RunReader,
    ) -> Result<Vec<Value>> {
        let RunAncestry { session_id, parent_run_id } = self.ancestry(&record.run_id, runs).await?;
        let event = |kind: &str, report: HubReport<'_>| {
            let id = Digest::of(format!("{} {kind}", record.hash));
            let mut detail = report.detail(self.content);
            detail.entry("session_id").or_insert(json!(session_id));
            let common = [
                ("event_id", json!(id.hex().get(..32))),
                ("time", json!(record.time)),
                ("run_id", json!(record.run_id)),
                ("parent_run_id", json!(parent_run_id)),
                ("actor", json!(record.actor)),
            ];
            detail.extend(common.map(|(key, value)| (key.to_owned(), value)));
            let fields = [
                ("event_type", json!(format!("glas.{kind}"))),
                ("author", json!("glas-harness")),
                ("summary", json!(report.summary())),
                ("detail", json!(detail)),
            ];
            let fields = fields.into_iter().map(|(key, value)| (key.to_owned(), value));
            fields.chain(self.placement.clone()).collect::<Value>()
        };
        let opening = match (body, &session_id) {
            (RecordBody::RunFinished(_), _) => {
                let evidence = runs.evidence(&record.run_id).await?;
                return Ok(vec![event("evidence", HubReport::of_evidence(&evidence))]);
            }
            (RecordBody::RunStarted(started), Some(session_id))
                if started.request.session_id.is_none() && parent_run_id.is_none() =>
            {
                Some(event("session.started", HubReport::of_session_start(session_id, started)))
            }
            _ => None,
        };
        let own =
            HubReport::of_record(&record.run_id, body).map(|report| event(&record.kind, report));
        Ok(opening.into_iter().chain(own).collect())
    }

    fn probe(&self) -> HealthProbe {
        HealthProbe::Get("../state/health")
    }
}
