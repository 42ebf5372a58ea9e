//! The records of tool calls.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::digest::Digest;
use crate::evidence::FileChange;
use crate::plan::{Decision, Part};
use crate::tool::ToolCall;

/// A decision. It is on disk before the call starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolDecided {
    /// The call.
    pub call_id: String,
    /// Its tool.
    pub tool: String,
    /// Its arguments, with secrets masked.
    pub arguments: Value,
    /// The call as an outside agent spelled it, when `tool` and `arguments` are its common form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent_call: Option<ToolCall>,
    /// For a call of an outside agent's own subagent, the call in this run that started that subagent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_call_id: Option<String>,
    /// What it was planned to do. There are none when it could not be planned.
    pub parts: Vec<Part>,
    /// What was decided.
    pub decision: Decision,
    /// By which rule. Ids that start with `glas.` are the gateway's own checks.
    pub rule: String,
    /// Why, as the model is told.
    pub reason: Option<String>,
    /// The backend that performs it.
    pub route: Option<String>,
    /// The sandbox.
    pub sandbox_id: Option<String>,
    /// Whether it asked to run outside the sandbox.
    pub elevated: bool,
    /// Whether whatever it changes has an undo path.
    pub undoable: bool,
    /// How long deciding took.
    pub latency_ms: f64,
}

impl ToolDecided {
    /// The rule under which a call does not run because its arguments do not fit its tool. That is a
    /// mistake for the model to correct, and says nothing of policy.
    pub const INVALID_ARGUMENTS: &'static str = "glas.invalid-arguments";
}

/// The end of a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[expect(clippy::struct_excessive_bools, reason = "each is a field of the stored record")]
pub struct ToolFinished {
    /// The call.
    pub call_id: String,
    /// How it ended.
    pub status: CallStatus,
    /// How long it ran.
    pub latency_ms: Option<f64>,
    /// The approval, or the grant for the session, that settled its `ask`.
    pub approval_id: Option<String>,
    /// The digest of the text that the model was given.
    pub result_digest: Option<Digest>,
    /// The digest of what the tool itself gave, where the model was given less, or an outside
    /// agent's words around it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_digest: Option<Digest>,
    /// The digest of the diff of `files`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff_digest: Option<Digest>,
    /// The status with which its command exited, if it ran one that did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_status: Option<i32>,
    /// Whether its command was stopped at its own time-out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub timed_out: bool,
    /// Whether an outside agent left its command running, so that a later call has its end.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub still_running: bool,
    /// Whether an outside agent ran its command, and the last lines that it printed are not known.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub output_end_lost: bool,
    /// The checkpoint that holds its changes, when it made any.
    pub checkpoint: Option<u64>,
    /// The files that it changed and that stayed changed.
    pub files: Vec<FileChange>,
    /// The calls that ran beside it and may have changed some of the same `files`. Their changes
    /// cannot be told from its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shared_with: Vec<String>,
    /// What its backend needs to reverse it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<Value>,
    /// Whether an outside agent ran it, so that its status and result are the agent's word.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reported_by_agent: bool,
    /// Whether its run ended while it waited for a person, and left it to the session's next run.
    /// Its status is then `denied`, since it did not run in this one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deferred: bool,
}

impl ToolFinished {
    /// Of a call of which nothing else is known.
    #[doc(hidden)]
    pub fn new(call_id: String, status: CallStatus, approval_id: Option<String>) -> Self {
        Self {
            call_id,
            status,
            latency_ms: None,
            approval_id,
            result_digest: None,
            output_digest: None,
            diff_digest: None,
            exit_status: None,
            timed_out: false,
            still_running: false,
            output_end_lost: false,
            checkpoint: None,
            files: Vec::new(),
            shared_with: Vec::new(),
            undo: None,
            reported_by_agent: false,
            deferred: false,
        }
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CallStatus {
    /// It ran and succeeded.
    Ok,
    /// It ran and failed, or its arguments did not fit its tool.
    Error,
    /// It did not run.
    Denied,
    /// It may have run, wholly or in part.
    Unknown,
}

/// Changes that a rule does not let stay. It is on disk before they are taken back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RolledBack {
    /// The call that made them; null when they were found at the run's end.
    pub call_id: Option<String>,
    /// The rule that names the paths.
    pub rule: String,
    /// The changes.
    pub files: Vec<FileChange>,
    /// The approval that was not given, for an `ask` rule.
    pub approval_id: Option<String>,
}

/// An observed agent ran a call that it had not asked about, or that was denied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolUnasked {
    /// The call.
    pub call_id: String,
    /// Its tool.
    pub tool: String,
    /// Its arguments, with secrets masked.
    pub arguments: Value,
    /// What it would have been planned to do.
    pub parts: Vec<Part>,
    /// What policy would have decided.
    pub decision: Decision,
    /// By which rule.
    pub rule: String,
    /// The digest of the result that the agent told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result_digest: Option<Digest>,
}

/// A running call is about to reach a further host, such as a redirect's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolReached {
    /// The call.
    pub call_id: String,
    /// The host.
    pub host: String,
    /// What was decided about it.
    pub decision: Decision,
    /// By which rule.
    pub rule: String,
}

/// Tools that the profile lists, and that the agent was not offered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolsUnavailable {
    /// The backend, as the tool profile names it.
    pub backend: String,
    /// The one tool that is missing; null when the backend did not start, so that all of them are.
    pub tool: Option<String>,
    /// Why.
    pub cause: String,
}

impl std::fmt::Display for ToolsUnavailable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { backend, tool, cause } = self;
        match tool {
            Some(tool) => write!(f, "the tool `{tool}` is left out: {cause}"),
            None => write!(f, "the tools of `{backend}` are left out: {cause}"),
        }
    }
}

/// The model sees another result of a call than its agent gave, as for a denial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RelayAmended {
    /// The call. In a launch it may be `message` and a key for one of the user's messages, to which
    /// Glas has added what happened before that turn.
    pub call_id: String,
    /// The call as the model made it, in its wire format, if the agent was given another.
    pub original: Option<String>,
    /// The result that the model sees. It is absent where Glas performed the call in the agent's
    /// place, since no record holds what a tool gave back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Whether that result is a failure.
    pub is_error: bool,
}

/// Plan mode begins or ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanMode {
    /// Whether it holds from now on.
    pub on: bool,
}

display_as_serialized!(CallStatus);
