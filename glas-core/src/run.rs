//! What a tool may do with the run that calls it.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;
use tokio::sync::oneshot;

use crate::evidence::ExecutionEvidence;
use crate::memory::{Memory, Scope};
use crate::tool::{ToolCall, ToolOutput};
use crate::{Result, async_trait};

/// The run and the session of the call that is being performed.
#[async_trait]
pub trait RunContext: Send + Sync {
    /// Whether the model can see images.
    fn has_vision(&self) -> bool;

    /// The files that git tracks in the workspace, from its root. Some may have been deleted.
    async fn tracked_files(&self) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// Keeps `text` before the model's eyes for the rest of the session, through every compaction,
    /// in place of what `key` held. `None` removes it.
    fn pin(&self, key: &str, text: Option<&str>) -> Result<()>;

    /// The profile's memory, and the scope that the gateway chose in it.
    fn memory(&self) -> Result<(&dyn Memory, &Scope)>;

    /// Puts the call, whose arguments are a `question` and any `options`, to a person. The inner
    /// error says why there is no answer.
    async fn ask_user(&self) -> Result<Result<String, String>>;

    /// Denies every call that would change anything, until a person accepts a plan.
    fn enter_plan_mode(&self) -> Result<()>;

    /// Puts the call, whose argument is the `plan`, to a person, and ends plan mode if they accept
    /// it. The inner error says why they did not.
    async fn propose_plan(&self) -> Result<Result<(), String>>;

    /// Decides and records a further host, written `NAME:PORT`, that the call is about to reach,
    /// such as a redirect's. The inner error is the denial.
    async fn reach(&self, host: &str) -> Result<Result<(), String>>;

    /// Runs a subagent to its end.
    async fn delegate(&self, delegation: Delegation) -> Result<ExecutionEvidence>;

    /// Hands the call to whoever listens to the run's events, and waits for their answer.
    async fn ask_caller(&self) -> Result<ToolOutput>;
}

/// Work for a subagent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delegation {
    /// The task in one line.
    pub title: String,
    /// All that the subagent is told.
    pub prompt: String,
    /// One of the profiles that the parent's lists; the parent's own by default.
    pub profile: Option<String>,
}

impl Delegation {
    /// Work under `profile`, or under the parent's own.
    pub fn new(title: String, prompt: String, profile: Option<String>) -> Self {
        Self { title, prompt, profile }
    }
}

/// A call that policy has let through, for the run's caller to perform. Dropping it fails the call.
#[derive(Clone, Debug, Serialize)]
pub struct CallRequest {
    /// The call.
    pub call: ToolCall,
    #[serde(skip)]
    answer: Arc<Mutex<Option<oneshot::Sender<ToolOutput>>>>,
}

impl CallRequest {
    /// A request, and where its answer arrives.
    #[doc(hidden)]
    pub fn new(call: ToolCall) -> (Self, oneshot::Receiver<ToolOutput>) {
        let (answer, answered) = oneshot::channel();
        (Self { call, answer: Arc::new(Mutex::new(Some(answer))) }, answered)
    }

    /// Gives the call's result. Only the first answer counts.
    pub fn answer(&self, output: ToolOutput) {
        if let Some(answer) = self.answer.lock().unwrap_or_else(PoisonError::into_inner).take() {
            // The run may have ended meanwhile.
            let _ = answer.send(output);
        }
    }
}

impl PartialEq for CallRequest {
    fn eq(&self, other: &Self) -> bool {
        self.call == other.call
    }
}
