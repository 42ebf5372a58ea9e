//! Backends that perform actions.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::folders::Folders;
use crate::image::Image;
use crate::journal::SetupLoaded;
use crate::memory::{Memory, Scope};
use crate::plan::Plan;
use crate::run::RunContext;
use crate::setup::{PersonalFolders, SlashCommand};
use crate::workspace::Workspace;
use crate::{Code, Error, Result, SecretString, async_trait};

/// The most text, in bytes, that one call gives the model. The gateway cuts what is longer.
pub const MAX_OUTPUT_BYTES: usize = 32 * 1024;

/// A tool as the model is told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    /// As rules and records name it. The model gets an alias unless it matches `[A-Za-z0-9_-]{1,64}`.
    pub name: String,
    /// What it does and when to use it.
    pub description: String,
    /// The JSON Schema of its arguments. The gateway validates every call against it.
    pub parameters: Value,
}

/// A call that a model proposes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ToolCall {
    /// Unique in the session.
    pub id: String,
    /// The tool.
    pub name: String,
    /// An object; or, where the model wrote something that is not JSON, that text as a string.
    pub arguments: Value,
}

/// What the model is told of a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    /// The call that this answers.
    pub call_id: String,
    /// The output, or why there is none.
    pub text: String,
    /// Whether the call failed or was denied.
    pub is_error: bool,
    /// Pictures that go with the text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

impl ToolResult {
    /// A result of text alone.
    pub fn new(call_id: impl Into<String>, text: impl Into<String>, is_error: bool) -> Self {
        Self { call_id: call_id.into(), text: text.into(), is_error, images: Vec::new() }
    }
}

/// What a backend returns.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ToolOutput {
    /// For the model.
    pub text: String,
    /// Whether the action failed, as a command with an exit status other than 0 did.
    pub is_error: bool,
    /// What [`ToolBackend::undo`] needs. It is journalled, with secrets masked.
    pub undo: Option<Value>,
    /// For a model with vision. Any other is told that they were left out.
    pub images: Vec<Image>,
    /// The status with which the call's command exited. It is journalled.
    pub exit_status: Option<i32>,
    /// Whether the call's command was stopped at its time-out. It is journalled.
    pub timed_out: bool,
    /// Whether an outside agent left the call's command running. It is journalled.
    pub still_running: bool,
}

impl ToolOutput {
    /// A success.
    pub fn ok(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A failure that the model can act on.
    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::ok(text) }
    }

    /// Adds a picture.
    pub fn with_image(mut self, image: Image) -> Self {
        self.images.push(image);
        self
    }

    /// Adds the status with which the call's command exited, if it did.
    pub fn with_exit_status(self, exit_status: Option<i32>) -> Self {
        Self { exit_status, ..self }
    }

    /// Says whether the call's command was stopped at its time-out.
    pub fn with_timed_out(self, timed_out: bool) -> Self {
        Self { timed_out, ..self }
    }

    /// Adds what is needed to reverse the call.
    pub fn with_undo(self, undo: Value) -> Self {
        Self { undo: Some(undo), ..self }
    }
}

/// Offers tools and performs their calls. It decides nothing: only allowed calls reach `execute`.
#[async_trait]
pub trait ToolBackend: Send + Sync {
    /// The tools on offer. It does no I/O.
    fn tools(&self) -> Vec<ToolSpec>;

    /// What the names start with of the tools that only [`open`](Self::open) can tell.
    fn prefix(&self) -> Option<&str> {
        None
    }

    /// Gets ready for a run before its sandbox exists, and gives the host paths to offer in it
    /// read-only. An error is told to the caller, and the run goes on without this backend.
    async fn prepare(&self, _place: &Place) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// Starts what one run needs, once its sandbox exists. An error counts as in `prepare`.
    async fn open(&self, _place: &Place, _context: &dyn OpenContext) -> Result<Opened> {
        Ok(Opened::default())
    }

    /// The [commands](Opened::commands) that a run in `workdir` of `checkout` would have, for a menu.
    /// It writes nothing.
    async fn slash_commands(
        &self,
        _place: &Place,
        _checkout: Option<&Path>,
        _workdir: &Path,
    ) -> Vec<SlashCommand> {
        Vec::new()
    }

    /// Whether calls of `tool` that stand together in one reply run side by side.
    fn is_concurrent(&self, _tool: &str) -> bool {
        false
    }

    /// What a call would do. Its arguments fit the tool's schema. An error denies the call.
    fn plan(&self, call: &ToolCall) -> Result<Plan>;

    /// Performs a call. An error's message and hint go to the model, except that
    /// [`Code::SANDBOX_LOST`] ends the run. The future is dropped when the run is cancelled.
    async fn execute(&self, call: &ToolCall, context: &dyn ToolContext) -> Result<ToolOutput>;

    /// The change that a call would make, as a unified diff, for the person who is asked about it.
    async fn preview(&self, _call: &ToolCall, _context: &dyn ToolContext) -> Option<String> {
        None
    }

    /// Reverses a call from its [`ToolOutput::undo`], and says what was done. No sandbox exists.
    async fn undo(
        &self,
        call: &ToolCall,
        _undo: &Value,
        _context: &dyn UndoContext,
    ) -> Result<String> {
        Err(Error::new(Code::TOOL_FAILED, format!("`{}` cannot be undone", call.name)))
    }
}

/// Where a backend keeps things during one run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Place {
    /// The installation's folders.
    pub folders: Folders,
    /// A private folder for this backend, which it creates if it needs one. It goes with the run.
    pub scratch: PathBuf,
    /// Set only in a run that a person's own set-up comes into.
    pub personal: Option<PersonalFolders>,
}

impl Place {
    /// For a host of backends, or a test of one.
    pub fn new(folders: Folders, scratch: PathBuf) -> Self {
        Self { folders, scratch, personal: None }
    }
}

/// What a backend started for one run.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Opened {
    /// What offers and performs the tools in this run instead. It is dropped when the run ends.
    pub backend: Option<Arc<dyn ToolBackend>>,
    /// What to add to the agent's instructions.
    pub briefing: Option<String>,
    /// What to tell the agent with this run's task alone.
    pub news: Option<String>,
    /// What a person can start by typing `/NAME`.
    pub commands: Vec<SlashCommand>,
    /// The files of the set-up that it has loaded and skipped, to be recorded and told with the others.
    pub setup: SetupLoaded,
}

/// Holds whatever one backend keeps from run to run of a chat.
pub type ChatState = OnceLock<Box<dyn Any + Send + Sync>>;

impl Opened {
    /// `backend` serves this run.
    pub fn by(backend: impl ToolBackend + 'static) -> Self {
        Self { backend: Some(Arc::new(backend)), ..Self::default() }
    }

    /// With that added to the agent's instructions.
    #[must_use]
    pub fn briefing(self, briefing: Option<String>) -> Self {
        Self { briefing, ..self }
    }
}

/// What a backend may use to get ready for a run.
#[async_trait]
pub trait OpenContext: UndoContext {
    /// The run's workspace.
    fn workspace(&self) -> &Arc<dyn Workspace>;

    /// As [`ReinContext::project_file`](crate::rein::ReinContext::project_file).
    async fn project_file(&self, path: &str) -> Result<Option<String>>;

    /// The checkout on this machine, in a run that a person's own set-up comes into. It has the files
    /// that git ignores. Follow no link in it, and use no file that is [withheld](Self::withholds).
    fn personal_checkout(&self) -> Option<&Path> {
        None
    }

    /// Whether a rule keeps the file at `path`, from the root, out of the agent's instructions.
    fn withholds(&self, _path: &str) -> bool {
        true
    }

    /// As [`RunContext::memory`].
    fn memory(&self) -> Result<(&dyn Memory, &Scope)>;

    /// The profiles that the run may delegate to besides its own, each with its description.
    fn delegates(&self) -> Vec<(String, String)>;

    /// Tells the caller something, such as what was skipped.
    fn notice(&self, text: &str);

    /// Whether the results go to a `mediated` rein's model, and not to an outside agent or a program.
    fn is_mediated(&self) -> bool {
        false
    }

    /// This backend's state, if the run's background commands go on after it. The state is dropped
    /// when the chat ends.
    fn chat_state(&self) -> Option<Arc<ChatState>> {
        None
    }
}

/// What a backend may use to reverse a call.
pub trait UndoContext: Send + Sync {
    /// The secret of a credential route that the backend's catalog entry lists.
    fn credential(&self, route: &str) -> Result<SecretString>;
}

/// What a backend may use during a call.
pub trait ToolContext: UndoContext {
    /// The run's workspace.
    fn workspace(&self) -> &Arc<dyn Workspace>;

    /// Whether policy allows this tool to read `path`, given from the workspace root. A tool that
    /// reads many files under the path that it planned leaves out the others.
    fn may_read(&self, path: &str) -> bool;

    /// Takes the next bytes that the call's command prints. People see the last lines as they come,
    /// and more of it is kept for them than the model is given.
    fn printed(&self, _bytes: &[u8]) {}

    /// The run that makes the call.
    fn run(&self) -> Result<&dyn RunContext> {
        Err(Error::new(Code::INTERNAL, "this call is part of no run"))
    }
}
