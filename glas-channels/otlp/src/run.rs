//! An ended run, its place in a trace, and its own span.

use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::journal::{Record, RecordBody, SubagentStarted, bodies};
use glas_core::{Result, Timestamp};
use glas_report::RunReader;
use serde_json::Value;

use crate::span::{INTERNAL, OtlpSpan, span_id, trace_id};
use crate::{calls, turns};

pub(crate) struct TracedRun {
    evidence: ExecutionEvidence,
    records: Vec<(Record, RecordBody)>,
    /// Whether tasks, replies, arguments and error messages are exported.
    content: bool,
    trace_id: String,
    /// For a subagent, the span of the call that started it.
    parent: Option<String>,
}

impl TracedRun {
    pub(crate) async fn read(run_id: &str, runs: &RunReader, content: bool) -> Result<Self> {
        let evidence = runs.evidence(run_id).await?;
        let mut parent = None;
        if let Some(parent_id) = &evidence.parent_run_id {
            let subagents = bodies::<SubagentStarted>(&runs.records(parent_id).await?)?;
            let started = subagents.iter().find(|started| started.child_run_id == run_id);
            parent = Some(match started {
                Some(started) => calls::id(parent_id, &started.call_id),
                None => span_id(parent_id, "run"),
            });
        }
        let (mut top, mut above) = (run_id.to_owned(), evidence.parent_run_id.clone());
        while let Some(ancestor) = above {
            above = runs.evidence(&ancestor).await?.parent_run_id;
            top = ancestor;
        }
        let with_body = |record: Record| record.parse().map(|body| (record, body));
        let records =
            runs.records(run_id).await?.into_iter().map(with_body).collect::<Result<_>>()?;
        Ok(Self { evidence, records, content, trace_id: trace_id(&top), parent })
    }

    pub(crate) fn records(&self) -> &[(Record, RecordBody)] {
        &self.records
    }

    pub(crate) fn exports_content(&self) -> bool {
        self.content
    }

    pub(crate) fn model_id(&self) -> &str {
        self.evidence.model.as_ref().map_or("", |model| &model.id)
    }

    pub(crate) fn spans(&self) -> Vec<Value> {
        let (own, end) = (self.own_span(), self.end());
        let parent = Some(own.id.clone());
        let children = turns::spans(self).into_iter().chain(calls::spans(self)).map(|mut span| {
            span.parent.clone_from(&parent);
            span
        });
        let encode = |mut span: OtlpSpan| {
            span.set("gen_ai.conversation.id", &self.evidence.session_id)
                .set("glas.run.id", &self.evidence.run_id);
            span.encode(&self.trace_id, end)
        };
        [own].into_iter().chain(children).map(encode).collect()
    }

    /// A run whose gateway died was closed later, by records that tell nothing of when it stopped.
    fn end(&self) -> Timestamp {
        let last = match self.evidence.finished_at {
            Some(_) => self.records.last(),
            None => self.records.iter().rfind(|(_, body)| is_from_live_run(body)),
        };
        last.map_or(self.evidence.started_at, |(record, _)| record.time)
    }

    fn own_span(&self) -> OtlpSpan {
        let run = &self.evidence;
        let reference = run.profile.reference.as_str();
        let (name, version) =
            reference.split_once('@').map_or((reference, None), |(id, at)| (id, Some(at)));
        let id = span_id(&run.run_id, "run");
        let mut span = OtlpSpan::new(id, INTERNAL, "invoke_agent", name, run.started_at);
        span.parent.clone_from(&self.parent);
        span.set("gen_ai.agent.name", name)
            .set("gen_ai.agent.version", version)
            .set("glas.run.outcome", run.outcome)
            .set("glas.actor", run.actor.to_string())
            .set("glas.assignment_ref", &run.refs.assignment_ref)
            .set("glas.journal.head", run.journal.as_ref().map(|seal| &seal.head));
        self.name_model(&mut span);
        if let Some(rein) = &run.rein {
            span.set("glas.rein.id", &rein.id).set("glas.rein.enforcement", rein.enforcement);
        }
        if let Some(sandbox) = &run.sandbox {
            span.set("glas.sandbox.id", &sandbox.id).set("glas.sandbox.isolated", sandbox.isolated);
        }
        if let Some(usage) = &run.usage {
            span.set("gen_ai.usage.input_tokens", usage.input_tokens)
                .set("gen_ai.usage.cache_read.input_tokens", usage.cached_tokens)
                .set("gen_ai.usage.output_tokens", usage.output_tokens)
                .set("glas.usage.cost_usd", usage.cost_usd);
        }
        let completed = run.outcome == Some(Outcome::Completed);
        if !completed {
            let error = run.error.as_ref();
            let message = error.filter(|_| self.content).map(|error| error.message.as_str());
            span.fail(error.map_or("_OTHER", |error| error.code.as_str()), message);
        }
        if self.content {
            if let Some(task) = self.task() {
                span.set_input(task);
            }
            if let Some(summary) = &run.summary {
                span.set_output(summary, if completed { "stop" } else { "error" });
            }
        }
        span
    }

    pub(crate) fn name_model(&self, span: &mut OtlpSpan) {
        if let Some(model) = &self.evidence.model {
            span.set("gen_ai.provider.name", &model.provider)
                .set("gen_ai.request.model", &model.id);
        }
    }

    /// `request.masked` holds a task that `run.started` withheld.
    fn task(&self) -> Option<&str> {
        self.records.iter().rev().find_map(|(_, body)| match body {
            RecordBody::RunStarted(started) => Some(&*started.request.description),
            RecordBody::RequestMasked(masked) => Some(&*masked.request.description),
            _ => None,
        })
    }
}

/// Whether only the run's own process writes such a record, and never the one that closes the run
/// after a crash.
fn is_from_live_run(body: &RecordBody) -> bool {
    match body {
        RecordBody::ToolFinished(finished) => finished.latency_ms.is_some(),
        RecordBody::ToolDecided(_)
        | RecordBody::ToolUnasked(_)
        | RecordBody::ApprovalRequested(_)
        | RecordBody::SandboxCreated(_)
        | RecordBody::ModelLoaded(_)
        | RecordBody::ModelRequested(_)
        | RecordBody::ModelRetried(_)
        | RecordBody::ModelWasted(_)
        | RecordBody::ModelReplied(_) => true,
        _ => false,
    }
}
