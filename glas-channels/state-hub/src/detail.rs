//! Which records are reported, and which of their fields may leave.

use glas_core::evidence::{ExecutionEvidence, FileChange};
use glas_core::journal::{
    Act, ActFinished, ApprovalSettled, RecordBody, RunStarted, SandboxChanged, SessionEnded,
    ToolDecided, ToolFinished, ToolUnasked,
};
use glas_core::text::{head, visible, visible_line};
use serde_json::{Map, Value, json};

const MAX_NAME_BYTES: usize = 256;
const MAX_CONTENT_BYTES: usize = 4096;

/// What one event tells the hub.
pub(crate) struct HubReport<'a> {
    summary: String,
    /// An object of the fields that always leave.
    fields: Value,
    /// An object of the fields that leave only with the setting `content`.
    content: Value,
    /// Without that setting, these are only counted.
    files: Option<&'a [FileChange]>,
}

impl<'a> HubReport<'a> {
    /// For a record of the run `run_id`. It is `None` for a type that is not reported, and for the
    /// run's end, which is reported from its [evidence](Self::of_evidence).
    pub(crate) fn of_record(run_id: &str, body: &'a RecordBody) -> Option<Self> {
        Some(match body {
            RecordBody::RunStarted(RunStarted { request, caller, channel, .. }) => Self::new(
                format!("{run_id} started"),
                json!({ "channel": channel, "caller": caller }),
            )
            .content(json!({ "title": request.title })),
            RecordBody::SessionEnded(SessionEnded { session_id, cause }) => {
                let fields = json!({ "session_id": session_id, "cause": cause });
                Self::new(format!("session {session_id} ended"), fields)
            }
            RecordBody::ToolDecided(decided) => Self::of_decision(decided),
            RecordBody::ToolFinished(finished) => Self::of_call_end(finished),
            RecordBody::ToolUnasked(ToolUnasked {
                call_id,
                tool,
                arguments,
                decision,
                rule,
                ..
            }) => {
                let summary = format!("call {} of {} ran without leave", name(call_id), name(tool));
                let fields =
                    json!({ "call_id": call_id, "tool": tool, "decision": decision, "rule": rule });
                Self::new(summary, fields).content(json!({ "arguments": arguments }))
            }
            RecordBody::RolledBack(back) => {
                let fields = json!({
                    "call_id": back.call_id, "rule": back.rule, "approval_id": back.approval_id,
                });
                let summary = format!("changes rolled back by rule {}", name(&back.rule));
                Self { files: Some(&back.files), ..Self::new(summary, fields) }
            }
            RecordBody::ApprovalRequested(requested) => {
                let asked = &requested.approval;
                let (id, call_id, tool) = (&asked.id, &asked.call_id, &asked.tool);
                Self::new(
                    format!("call {} of {} waits for approval {id}", name(call_id), name(tool)),
                    json!({ "id": id, "call_id": call_id, "tool": tool, "rule": asked.rule }),
                )
            }
            RecordBody::ApprovalSettled(settled) => Self::of_answer(settled),
            RecordBody::ActFinished(finished) => Self::of_act(run_id, finished),
            RecordBody::SandboxCreated(created) => {
                Self::new(format!("sandbox {} created", name(&created.sandbox_id)), json!(created))
            }
            RecordBody::SandboxChanged(SandboxChanged { sandbox_id, state, detail }) => {
                let summary = format!("sandbox {} changed {}", name(sandbox_id), name(state));
                Self::new(summary, json!({ "sandbox_id": sandbox_id, "state": state }))
                    .content(json!({ "detail": detail }))
            }
            RecordBody::SandboxDestroyed(gone) => {
                Self::new(format!("sandbox {} destroyed", name(&gone.sandbox_id)), json!(gone))
            }
            _ => return None,
        })
    }

    pub(crate) fn of_session_start(session_id: &str, first_run: &RunStarted) -> Self {
        Self::new(format!("session {session_id} started"), json!({ "channel": first_run.channel }))
    }

    pub(crate) fn of_evidence(run: &'a ExecutionEvidence) -> Self {
        let (error, changes) = (run.error.as_ref(), run.changes.as_ref());
        let outcome = run.outcome.map(|outcome| format!(" {outcome}")).unwrap_or_default();
        let fields = json!({
            "contract_version": run.contract_version, "outcome": run.outcome,
            "error_code": error.map(|error| &error.code), "refs": run.refs, "profile": run.profile,
            "rein": run.rein, "model": run.model, "sandbox": run.sandbox, "usage": run.usage,
            "tool_calls": run.tool_calls, "commits": changes.map(|changes| &changes.commits),
            "patch_digest": changes.map(|changes| &changes.patch_digest),
            "started_at": run.started_at, "finished_at": run.finished_at, "journal": run.journal,
        });
        let content = json!({
            "title": run.title, "summary": run.summary,
            "error_message": error.map(|error| &error.message),
        });
        let files = changes.map(|changes| &*changes.files);
        Self { summary: format!("{} ended:{outcome}", run.run_id), fields, content, files }
    }

    fn of_decision(call: &ToolDecided) -> Self {
        let [call_id, tool, rule] = [&call.call_id, &call.tool, &call.rule].map(|text| name(text));
        let fields = json!({
            "call_id": call.call_id, "tool": call.tool, "decision": call.decision, "rule": call.rule,
            "route": call.route, "sandbox_id": call.sandbox_id, "elevated": call.elevated,
            "undoable": call.undoable,
        });
        Self::new(format!("call {call_id} of {tool} - {} by rule {rule}", call.decision), fields)
            .content(json!({ "arguments": call.arguments, "reason": call.reason }))
    }

    fn of_call_end(call: &'a ToolFinished) -> Self {
        let fields = json!({
            "call_id": call.call_id, "status": call.status, "latency_ms": call.latency_ms,
            "approval_id": call.approval_id,
            "reported_by_agent": call.reported_by_agent.then_some(true),
            "deferred": call.deferred.then_some(true),
        });
        let summary = if call.deferred {
            format!("call {} is left to the session's next run", name(&call.call_id))
        } else {
            format!("call {} ended: {}", name(&call.call_id), call.status)
        };
        Self { files: Some(&call.files), ..Self::new(summary, fields) }
    }

    fn of_answer(
        ApprovalSettled { approval_id, call_id, status, answer }: &ApprovalSettled,
    ) -> Self {
        let answer = answer.as_ref();
        let fields = json!({
            "approval_id": approval_id, "call_id": call_id, "status": status,
            "by": answer.map(|answer| &answer.by), "channel": answer.map(|answer| &answer.channel),
        });
        Self::new(format!("approval {approval_id} is {status}"), fields)
            .content(json!({ "comment": answer.map(|answer| &answer.comment) }))
    }

    fn of_act(run_id: &str, ActFinished { act, status, .. }: &ActFinished) -> Self {
        let (call_id, branch) = match act {
            Act::UndoCall { call_id } => (Some(call_id), None),
            Act::Branch { name } => (None, Some(name)),
            _ => (None, None),
        };
        let fields = json!({ "act": act.name(), "call_id": call_id, "status": status });
        Self::new(format!("{} of {run_id} ended: {status}", act.name()), fields)
            .content(json!({ "name": branch }))
    }

    fn new(summary: String, fields: Value) -> Self {
        Self { summary, fields, content: Value::Null, files: None }
    }

    fn content(self, content: Value) -> Self {
        Self { content, ..self }
    }

    /// One line.
    pub(crate) fn summary(&self) -> String {
        visible_line(&self.summary).into_owned()
    }

    /// The fields that may leave, without those that are null.
    pub(crate) fn detail(&self, with_content: bool) -> Map<String, Value> {
        let mut detail = Map::new();
        let mut add = |object: &Value, max| {
            let fields = object.as_object().into_iter().flatten();
            let known = fields.filter(|(_, value)| !value.is_null());
            detail.extend(known.map(|(key, value)| (key.clone(), sanitized(value, max))));
        };
        add(&self.fields, MAX_NAME_BYTES);
        add(&json!({ "file_count": self.files.map(<[_]>::len) }), MAX_NAME_BYTES);
        if with_content {
            add(&json!({ "files": self.files }), MAX_NAME_BYTES);
            add(&self.content, MAX_CONTENT_BYTES);
        }
        detail
    }
}

/// A name that a model or a provider chose, cut to fit a summary.
fn name(text: &str) -> &str {
    head(text, MAX_NAME_BYTES)
}

/// Cuts each text to `max` bytes and escapes control characters, since a database may refuse NUL.
fn sanitized(value: &Value, max: usize) -> Value {
    let text = |text: &str| visible(head(text, max)).into_owned();
    match value {
        Value::String(string) => text(string).into(),
        Value::Array(items) => items.iter().map(|item| sanitized(item, max)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (text(key), sanitized(field, max))).collect()
        }
        other => other.clone(),
    }
}
