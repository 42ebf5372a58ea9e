//! What a rein needs to drive an agent that executes its own tools.
//!
//! A `gated` agent reaches its model through the [`Relay`], which decides each call before the agent
//! sees it. An `observed` one reaches it another way, and its rein passes on what the agent tells.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::common::{CommonCall, CommonTool, RunTerminalCmd, SearchReplace, WriteFile};
use crate::model::Protocol;
use crate::plan::{Effect, Part, Plan};
use crate::tool::{ToolCall, ToolResult};
use crate::{Result, SecretString, async_trait};

/// The argument of a shell call whose `command` is input for a running command: that one's id.
pub const INPUT_TO: &str = "input_to";
/// The argument that the gateway adds to such a call: the running command's line, if it is known.
pub const RUNNING_COMMAND: &str = "running_command";

/// What the rein of an outside agent may use during a run.
#[async_trait]
pub trait OutsideContext: Send + Sync {
    /// Where the agent finds its model. Only a `gated` rein has one. The relay streams the model's
    /// text to the caller, counts the usage, and ends the run when a limit is reached.
    fn relay(&self) -> Result<&Relay>;

    /// A folder in the sandbox, outside the workspace, that is kept for the session's next run.
    /// The agent's commands can write there too, so settings in it are not to be trusted.
    fn state_folder(&self) -> &Path;

    /// The variables that an `observed` profile hands its secrets over in.
    fn handed_over(&self) -> &[(String, SecretString)];

    /// Puts the agent's version into the evidence, when [`Rein::check`](crate::rein::Rein::check)
    /// could not tell it.
    fn report_version(&self, version: &str) -> Result<()>;

    /// Streams an `observed` agent's text to the caller.
    fn say(&self, text: &str);

    /// Decides and records a call that an `observed` agent asks about. `Some` is its denial.
    async fn permit(&self, call: &ToolCall) -> Result<Option<String>>;

    /// Closes a call of an `observed` agent. One that never went through
    /// [`permit`](Self::permit), or ran although it was denied, is recorded as a violation.
    async fn observe(&self, call: &ToolCall, result: &ToolResult) -> Result<()>;

    /// Has the run ask `source` for each command's output, where the rein can get more of that than
    /// the agent gives its model.
    fn take_outputs_from(&self, _source: Arc<dyn OutputSource>) {}

    /// Says that [`report_ending`](Self::report_ending) will follow for this open call. Its result
    /// may reach the relay first, and then waits a few seconds for that.
    fn expect_ending(&self, _call_id: &str) {}

    /// Tells how an open call ended, for an agent that says so in its events and not in the result.
    fn report_ending(&self, _call_id: &str, _ending: CallEnding) {}

    /// Tells an open call's result, for an agent that may leave it out of its requests when it compacts
    /// its conversation. It is used only if a request without tools comes in its place.
    fn report_result(&self, _result: ToolResult) {}

    /// Tells which call has set to work the subagent whose requests name `agent_id` in the rein's
    /// [headers](crate::rein::Rein::subagent_headers). Its first request waits a few seconds for this.
    fn report_subagent(&self, _agent_id: &str, _call_id: &str) {}
}

/// Where the whole of an outside agent's long outputs can be had.
#[async_trait]
pub trait OutputSource: Send + Sync {
    /// All that the command of `call`, here under its common name, has printed. `None` if `result`
    /// has all of it, or it cannot be had. `others` are the other commands that are still open.
    /// The agent waits meanwhile, so answer within a few seconds.
    async fn output(
        &self,
        call: &ToolCall,
        result: &ToolResult,
        others: &[ToolCall],
    ) -> Option<String>;
}

/// What is known of how a call of an agent's own tool ended. The default is that nothing is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallEnding {
    /// The status with which its command exited.
    pub exit_status: Option<i32>,
    /// Whether it failed, even if the agent does not mark its result as an error.
    pub failed: bool,
    /// Whether the agent stopped its command at a time-out.
    pub timed_out: bool,
    /// The agent's id for its command, if that goes on after the call. A later call whose
    /// [`INPUT_TO`] is this id is shown with the command.
    pub running_as: Option<u64>,
}

impl CallEnding {
    /// A failure with no exit status, as of a command that never started.
    pub const FAILED: Self =
        Self { exit_status: None, failed: true, timed_out: false, running_as: None };

    /// A command that was stopped at its time-out.
    pub const TIMED_OUT: Self = Self { timed_out: true, ..Self::FAILED };

    /// A command that exited. Any status but 0 is a failure.
    pub fn exited(status: i32) -> Self {
        Self { exit_status: Some(status), failed: status != 0, ..Self::default() }
    }

    /// A command that goes on under the agent's id `process`.
    pub fn running(process: u64) -> Self {
        Self { running_as: Some(process), ..Self::default() }
    }
}

/// What an agent's own tool gave, without the words that the agent puts around it for its model.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BareOutput {
    /// It may be empty.
    pub text: String,
    /// Whether the agent has cut off the last lines.
    pub end_lost: bool,
}

impl BareOutput {
    /// An output that has its last lines.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), end_lost: false }
    }

    /// The start of a longer output.
    pub fn start(text: impl Into<String>) -> Self {
        Self { text: text.into(), end_lost: true }
    }
}

/// The gateway's stand-in for the model's provider, inside the sandbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relay {
    /// Such as `http://127.0.0.1:40000`. The API is under `/v1`.
    pub origin: String,
    /// A placeholder that is worth nothing outside this run.
    pub key: String,
    /// Whether the real credential is a subscription token, so the agent must present this one as such.
    pub subscription: bool,
    /// The only wire format that it speaks in this run.
    pub protocol: Protocol,
    /// The model that every request is pinned to.
    pub model: String,
    /// That model's context window in tokens, where the profile gives it.
    pub context_window: Option<u64>,
    /// The most tokens in one reply, where the profile gives it.
    pub max_output_tokens: Option<u64>,
}

/// A call of an agent's own tool, in the terms that rules are written in.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MappedCall {
    /// The common tool, such as `run_terminal_cmd`.
    pub tool: String,
    /// Its arguments under their common names. A person approves these, so they leave out nothing
    /// that changes what the call does.
    pub arguments: Value,
    /// What it would do.
    pub plan: Plan,
    /// Where a [`Plan::Shell`] starts, if not in the workspace's `workdir`.
    pub folder: Option<String>,
    /// Whether it shows the contents of many files below the path that it reads. Where a rule could
    /// withhold one of them, the gateway's own tool performs the call instead of the agent's.
    pub sweeps: bool,
}

impl MappedCall {
    /// A call of a common tool, with the effects that its arguments tell. It is `None` for a call
    /// that has no [plan](CommonCall::plan) of its own, which takes [`with_parts`](Self::with_parts).
    ///
    /// A `search_replace` with nothing to find becomes a `write_file`, because agents create or
    /// overwrite the file then.
    pub fn common(call: impl Into<CommonCall>) -> Option<Self> {
        let call = match call.into() {
            CommonCall::SearchReplace(SearchReplace { path, old, new, .. }) if old.is_empty() => {
                WriteFile { path, content: new }.into()
            }
            call => call,
        };
        Some(Self { plan: call.plan()?, ..Self::with_parts(&call, Vec::new()) })
    }

    /// A call of a common tool, with effects that the rein has worked out.
    pub fn with_parts(call: &CommonCall, parts: Vec<Part>) -> Self {
        let folder = match call {
            CommonCall::RunTerminalCmd(command) => command.folder.clone(),
            _ => None,
        };
        let sweeps = call.tool() == CommonTool::Grep;
        Self { folder, sweeps, ..Self::new(call.tool(), call.arguments(), parts) }
    }

    /// A call of any `tool`, with these arguments and effects.
    pub fn new(tool: impl Into<String>, arguments: Value, parts: Vec<Part>) -> Self {
        let plan = Plan::Parts { parts, undoable: false };
        Self { tool: tool.into(), arguments, plan, folder: None, sweeps: false }
    }

    /// A shell line that starts in `folder`, or else in the workspace's `workdir`.
    pub fn shell(line: &str, folder: Option<&str>) -> Self {
        let (command, folder) = (line.to_owned(), folder.map(str::to_owned));
        let call = RunTerminalCmd { command, folder, ..RunTerminalCmd::default() };
        Self { plan: Plan::Shell(line.to_owned()), ..Self::with_parts(&call.into(), Vec::new()) }
    }

    /// A call that changes only the session, such as `task` or `todo_write`.
    pub fn session(tool: impl Into<String>, arguments: Value) -> Self {
        Self::new(tool, arguments, vec![Part::new(Effect::Session)])
    }

    /// Adds an argument of the agent's that the common tool lacks, unless it is null, so that rules
    /// and the person who approves see it. Where the gateway's own tool would perform the call, it
    /// refuses it instead and names the argument to the model.
    pub fn with_argument(mut self, name: &str, value: impl Into<Value>) -> Self {
        let value = value.into();
        if let Some(fields) = self.arguments.as_object_mut().filter(|_| !value.is_null()) {
            fields.insert(name.to_owned(), value);
        }
        self
    }

    /// As [`with_argument`](Self::with_argument), for each of `names` that is in the agent's
    /// arguments, `given`, and is not `false`.
    pub fn with_arguments(self, given: &Map<String, Value>, names: &[&str]) -> Self {
        let set =
            given.iter().filter(|(name, value)| names.contains(&name.as_str()) && **value != false);
        set.fold(self, |call, (name, value)| call.with_argument(name, value.clone()))
    }
}
