//! Drivers of agents.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::evidence::Enforcement;
use crate::image::Image;
use crate::launch::{Interface, InterfaceOptions};
use crate::model::{Message, ModelReply, ModelRequest, Protocol};
use crate::outside::{BareOutput, CallEnding, MappedCall, OutsideContext};
use crate::sandbox::Endpoint;
use crate::setup::{AgentSetup, Convention};
use crate::tool::{ToolCall, ToolResult, ToolSpec};
use crate::workspace::Workspace;
use crate::{Code, Error, Result, async_trait};

/// Drives one kind of agent. One is built from each rein entry's `config`.
#[async_trait]
pub trait Rein: Send + Sync {
    /// What the rein can do. It does no I/O.
    fn describe(&self) -> ReinTraits;

    /// Finds the agent on this machine, before a sandbox exists. An error refuses the run.
    async fn check(&self) -> Result<Installation>;

    /// Does one run's work, and returns the agent's last message; when that is empty, the
    /// model's last text stands for it. The future is dropped when the
    /// run is cancelled or out of time; the gateway then ends whatever it started.
    async fn run(&self, context: Arc<dyn ReinContext>) -> Result<String>;

    /// Sets up the agent's own terminal interface, for a `gated` rein that has
    /// [one](ReinTraits::has_interface). It goes on with the session's conversation, if there is one.
    /// The [relay](OutsideContext::relay) stays the same for the whole launch.
    async fn interface(
        &self,
        _context: Arc<dyn ReinContext>,
        _options: InterfaceOptions,
    ) -> Result<Arc<dyn Interface>> {
        Err(Error::new(Code::INTERNAL, "this rein has no interface of its own"))
    }

    /// What a call of an outside agent's own tool would do; `root` is the
    /// [folder in which the agent starts](Workspace::start_folder), and so do the relative paths of the
    /// result. `None`, also for arguments that are not understood, makes it `external`.
    fn map_call(&self, _call: &ToolCall, _root: &Path) -> Option<MappedCall> {
        None
    }

    /// How an outside agent's `call`, here under its common name, ended, as far as its `result`
    /// tells. Read only what the agent adds to a command's output, which can say anything.
    fn ending(&self, _call: &ToolCall, _result: &ToolResult) -> CallEnding {
        CallEnding::default()
    }

    /// What the tool itself gave, where `result` has an outside agent's words around it. People are
    /// shown this, and the result is kept beside it.
    fn bare_output(&self, _call: &ToolCall, _result: &ToolResult) -> Option<BareOutput> {
        None
    }

    /// The headers that a `gated` agent's request has, all of them, only when it is a subagent's. The
    /// first names the subagent. The rein [reports](OutsideContext::report_subagent) the call that
    /// started each.
    fn subagent_headers(&self) -> &'static [&'static str] {
        &[]
    }

    /// The arguments that a `gated` agent gets in place of the model's, where its own default for one
    /// would make the call do something else than policy takes it to. The call is judged with them.
    fn complete_arguments(&self, _call: &ToolCall) -> Option<serde_json::Value> {
        None
    }
}

/// What a rein can do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReinTraits {
    /// What a catalog entry may claim for it.
    pub capabilities: Vec<Capability>,
    /// How strongly policy binds its agent.
    pub enforcement: Enforcement,
    /// The wire formats that its agent speaks, the preferred one first. Empty means any.
    pub protocols: Vec<Protocol>,
    /// The vendor whose subscription tokens its agent may use, such as `anthropic`.
    pub vendor: Option<&'static str>,
    /// Whose set-up files its agent is used to. With `None`, it gets those of every kind.
    pub convention: Option<Convention>,
    /// Where its agent looks for updates and sends telemetry. Unless the sandbox profile lists
    /// them, these are refused without a question or a notice.
    pub telemetry_hosts: Vec<Endpoint>,
    /// Whether its agent has a terminal [interface](Rein::interface) that `launch` can show.
    pub has_interface: bool,
    /// Whether it passes a task's [pictures](Task::images) on to its agent.
    pub takes_images: bool,
}

impl ReinTraits {
    /// A rein that works with any route, and with no subscription.
    pub fn new(enforcement: Enforcement, capabilities: impl Into<Vec<Capability>>) -> Self {
        Self {
            capabilities: capabilities.into(),
            enforcement,
            protocols: Vec::new(),
            vendor: None,
            convention: None,
            telemetry_hosts: Vec::new(),
            has_interface: false,
            takes_images: enforcement == Enforcement::Mediated,
        }
    }

    /// For an agent that `launch` can show.
    #[must_use]
    pub fn with_interface(self) -> Self {
        Self { has_interface: true, ..self }
    }

    /// For an outside agent that is given a task's pictures.
    #[must_use]
    pub fn taking_images(self) -> Self {
        Self { takes_images: true, ..self }
    }

    /// For an agent with these update and telemetry hosts, each as [`Endpoint::parse`] reads it.
    #[must_use]
    pub fn telemetry_hosts(self, hosts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let hosts = hosts.into_iter().filter_map(|host| Endpoint::parse(host.as_ref()));
        Self { telemetry_hosts: hosts.collect(), ..self }
    }

    /// For an agent that speaks only these protocols.
    #[must_use]
    pub fn speaking(self, protocols: impl IntoIterator<Item = Protocol>) -> Self {
        Self { protocols: protocols.into_iter().collect(), ..self }
    }

    /// For an agent whose users write their set-up by this convention.
    #[must_use]
    pub fn reading(self, convention: Convention) -> Self {
        Self { convention: Some(convention), ..self }
    }

    /// For an agent that may use that vendor's subscription.
    #[must_use]
    pub fn vendor(self, vendor: &'static str) -> Self {
        Self { vendor: Some(vendor), ..self }
    }
}

/// Something that a profile can require of a rein.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Capability {
    /// It runs shell commands.
    ShellExecution,
    /// It edits files.
    FileEditing,
    /// A session can be continued.
    MultiTurn,
    /// A run can be stopped midway.
    Interrupt,
    /// Its text arrives as it is written.
    Streaming,
    /// It shortens a conversation that outgrows the context window.
    Compact,
    /// It uses MCP servers.
    Mcp,
    /// It starts subagents.
    Subagents,
    /// No call runs before Glas was asked about it.
    AsksFirst,
}

/// An agent as found on this machine.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Installation {
    /// Its version.
    pub version: Option<String>,
    /// Host paths that the sandbox must offer read-only.
    pub read_only: Vec<PathBuf>,
}

impl Installation {
    /// An agent that needs `read_only` in its sandbox.
    pub fn new(version: Option<String>, read_only: Vec<PathBuf>) -> Self {
        Self { version, read_only }
    }
}

/// What one run asks of a rein.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Task {
    /// The task in one line. In the short form of `run` it repeats the description's start.
    pub title: String,
    /// The task in full.
    pub description: String,
    /// Pictures that go with it.
    pub images: Vec<Image>,
    /// Whether the run is only to compact the session's conversation; the description then says
    /// what to keep.
    pub compact_only: bool,
    /// The model's context window in tokens, where it is known.
    pub context_window: Option<u64>,
    /// The most tokens in one reply, where the profile gives it.
    pub max_output_tokens: Option<u64>,
    /// Whether the profile says that the model can see pictures.
    pub has_vision: bool,
    /// The texts of the profile's identity and instruction documents, and what its tools add, in order.
    pub instructions: Vec<String>,
    /// What the repo and the user have written for their agents.
    pub setup: AgentSetup,
    /// Whether the profile lets a tool call that arrives as plain text be treated as a call.
    pub text_tool_calls: bool,
    /// What became of the calls that the session's previous run left without an answer. A call
    /// that is not here was never decided, and did not run.
    pub settled_calls: Vec<ToolResult>,
    /// What happened to the workspace since the previous run, such as an undo, a sentence each.
    pub news: Vec<String>,
    /// For a `mediated` rein: the date, the branch and git's status, as lines. They change from run
    /// to run, so they belong with the request and not in a system prompt.
    pub environment: Option<String>,
    /// The profile under which the conversation so far was held, if that is another.
    pub previous_profile: Option<String>,
}

/// What a rein may use during a run.
#[async_trait]
pub trait ReinContext: Send + Sync {
    /// What is asked.
    fn task(&self) -> &Task;

    /// The tools that the profile offers.
    fn tools(&self) -> &[ToolSpec];

    /// The sandbox. What the model asks for goes through [`call_tools`](Self::call_tools) instead.
    fn workspace(&self) -> &Arc<dyn Workspace>;

    /// A workspace file that the rein wants to show the model beyond [`Task::setup`], by its path from
    /// the root and with secrets masked. `None` when it is missing, leads outside the workspace, or a rule withholds it.
    async fn project_file(&self, path: &str) -> Result<Option<String>>;

    /// Asks the model, within the run's limits. Text is streamed to the caller as it arrives.
    async fn complete(&self, request: ModelRequest<'_>) -> Result<ModelReply>;

    /// Decides, records and performs the calls of one reply, and answers each, in order. A denial
    /// is a result; an error ends the run.
    async fn call_tools(&self, calls: &[ToolCall]) -> Result<Vec<ToolResult>>;

    /// What this rein has appended in the session, oldest first.
    async fn session_log(&self) -> Result<Vec<Value>>;

    /// Appends to that log, all entries or none. It does not wait for the disk: the entries are
    /// there before the next tool call starts, and before the run ends.
    async fn append(&self, entries: Vec<Value>) -> Result<()>;

    /// Tells the caller something that is not the agent's text.
    fn notice(&self, text: &str);

    /// What tools have pinned in this session, such as the goal, the to-do list and loaded skills.
    /// A compacted conversation must repeat it.
    fn pinned(&self) -> Vec<String> {
        Vec::new()
    }

    /// What the person has typed since the run began or this was last called, recorded and masked.
    /// Append it to the log at once. A chat sends what no rein takes as its next message.
    async fn take_messages(&self) -> Result<Vec<Message>> {
        Ok(Vec::new())
    }

    /// As [`complete`](Self::complete), for the rein's own use: the text is not shown.
    async fn complete_aside(&self, request: ModelRequest<'_>) -> Result<ModelReply> {
        self.complete(request).await
    }

    /// What a `gated` or `observed` rein needs besides.
    fn outside(&self) -> Result<&dyn OutsideContext> {
        Err(Error::new(Code::INTERNAL, "a mediated rein has no outside agent"))
    }
}

display_as_serialized!(Capability);
