//! OpenCode's own terminal interface.

mod folder;
mod plugin;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use glas_core::launch::{Interface, InterfaceOptions, ModelCall, RequestRole, TurnEnd, TypedTurn};
use glas_core::rein::ReinContext;
use glas_core::workspace::Command;
use glas_core::{Result, async_trait, text};
use glas_workspace::agent::{failure, text_at};
use serde_json::Value;
use tokio::sync::Notify;

use self::plugin::Plugin;
use crate::install::Install;
use crate::long_output::LongOutputs;
use crate::{NAME, session};

/// The person's keys are held back for this long at the most.
const START_WAIT: Duration = Duration::from_mins(1);
/// It stands below the prompt. OpenCode drops the keys that come before that is drawn.
const PROMPT_HINT: &[u8] = b"ctrl+p";
/// A narrow window may have no room for the hint.
const PROMPT_WAIT: Duration = Duration::from_secs(5);
const EXIT_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct OpenCodeInterface {
    command: Command,
    plugin: Plugin,
    has_prompt: Notify,
    /// What the person is told of a request from any other folder than the first.
    has_moved: String,
    latest: Mutex<LatestRequest>,
    /// Whether only OpenCode's requests tell its version.
    must_report_version: bool,
}

#[derive(Clone, Default)]
struct LatestRequest {
    turn: String,
    version: Option<String>,
}

impl OpenCodeInterface {
    pub(crate) async fn prepare(
        context: &dyn ReinContext,
        install: &Install,
        options: InterfaceOptions,
    ) -> Result<Self> {
        install.tell_what_is_missing(context);
        let listener = context.workspace().listen().await?;
        let start_folder = text::path_label(&context.workspace().start_folder());
        Ok(Self {
            command: folder::prepare(context, install, options, listener.port()).await?,
            plugin: Plugin::expect(listener),
            has_prompt: Notify::new(),
            has_moved: format!(
                "Glas keeps OpenCode in the folder where it started. Go back to {start_folder} with /move"
            ),
            latest: Mutex::default(),
            must_report_version: install.opencode.package_version().is_none(),
        })
    }

    fn latest(&self) -> MutexGuard<'_, LatestRequest> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Interface for OpenCodeInterface {
    fn name(&self) -> &str {
        NAME
    }

    fn command(&self) -> Command {
        self.command.clone()
    }

    async fn ready(&self) -> Result<Vec<u8>> {
        if tokio::time::timeout(START_WAIT, self.plugin.is_guarding()).await == Ok(true) {
            let _ = tokio::time::timeout(PROMPT_WAIT, self.has_prompt.notified()).await;
            return Ok(Vec::new());
        }
        Err(failure(NAME, "has not loaded Glas's plugin")
            .hint("check that its version is the one in docs/reins/opencode.md"))
    }

    fn interrupt_keys(&self) -> &'static [&'static str] {
        &["\x1b", "\x1b"]
    }

    fn drew(&self, output: &[u8]) {
        if output.windows(PROMPT_HINT.len()).any(|window| window == PROMPT_HINT) {
            self.has_prompt.notify_one();
        }
    }

    /// The plugin marks each request, so this is the same in every protocol.
    fn read_request(&self, request: &ModelCall<'_>) -> RequestRole {
        let (role, turn) = match (request.header("x-glas-role"), request.header("x-glas-turn")) {
            (Some("moved"), _) => return RequestRole::Refused(self.has_moved.clone()),
            (Some("subagent"), _) => return RequestRole::Subagent,
            (Some("compaction"), Some(turn)) => {
                (RequestRole::Side("Compact the conversation".into()), turn)
            }
            (Some("main"), Some(turn)) => {
                let conversation = request.header("x-opencode-session-id").map(str::to_owned);
                (RequestRole::Main(TypedTurn { conversation, ..self.plugin.turn(turn) }), turn)
            }
            _ => return RequestRole::Unwanted,
        };
        *self.latest() = LatestRequest { turn: turn.to_owned(), version: request.agent_version() };
        role
    }

    async fn follow(&self, context: Arc<dyn ReinContext>, first: &RequestRole) -> Result<TurnEnd> {
        let (outside, LatestRequest { turn, version }) =
            (context.outside()?, self.latest().clone());
        outside.take_outputs_from(Arc::new(LongOutputs(Arc::clone(context.workspace()))));
        if let Some(version) = version.filter(|_| self.must_report_version) {
            outside.report_version(&version)?;
        }
        if let RequestRole::Main(TypedTurn { conversation, .. }) = first
            && session::previous(&*context).await? != *conversation
        {
            session::remember(&*context, conversation.as_deref()).await?;
        }
        while let Some(event) = self.plugin.next_event().await {
            session::follow_calls(&*context, &event)?;
            if text_at(&event, "/type") == "glas.idle" && text_at(&event, "/turn") == turn {
                return Ok(match (text_at(&event, "/error"), event.get("answered")) {
                    ("", Some(Value::Bool(true))) => TurnEnd::Done,
                    ("", _) => TurnEnd::Interrupted,
                    (error, _) => TurnEnd::Failed(error.to_owned()),
                });
            }
        }
        // If OpenCode itself has ended, that is the better reason.
        tokio::time::sleep(EXIT_WAIT).await;
        Err(failure(NAME, "has lost Glas's plugin").hint("leave it, and launch the session again"))
    }
}
