//! Codex's own terminal interface.

mod home;
mod request;
mod rollout;
mod status;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use glas_core::launch::{Interface, InterfaceOptions, ModelCall, RequestRole, TurnEnd};
use glas_core::rein::ReinContext;
use glas_core::workspace::Command;
use glas_core::{Result, async_trait};
use glas_workspace::agent::Program;

use self::request::RequestReader;
use self::status::Status;
use crate::{NAME, thread};

pub(crate) struct CodexInterface {
    command: Command,
    /// Where Codex records its conversations, in the sandbox.
    sessions: PathBuf,
    requests: Mutex<RequestReader>,
    status: Status,
    /// Whether only Codex's requests tell its version.
    must_report_version: bool,
}

impl CodexInterface {
    pub(crate) async fn prepare(
        context: &dyn ReinContext,
        program: &Program,
        options: InterfaceOptions,
        must_report_version: bool,
    ) -> Result<Self> {
        Ok(Self {
            command: home::prepare(context, program, options).await?,
            sessions: context.outside()?.state_folder().join("sessions"),
            requests: RequestReader::new(context.workspace().start_folder()).into(),
            status: Status::default(),
            must_report_version,
        })
    }

    fn requests(&self) -> MutexGuard<'_, RequestReader> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Interface for CodexInterface {
    fn name(&self) -> &str {
        NAME
    }

    fn command(&self) -> Command {
        self.command.clone()
    }

    /// In a folder that it does not trust, Codex first has Enter confirm that the folder's settings stay off.
    async fn ready(&self) -> Result<Vec<u8>> {
        Ok(if self.status.starts_with_dialog().await { b"\r".into() } else { Vec::new() })
    }

    fn drew(&self, output: &[u8]) {
        self.status.read(output);
    }

    fn read_request(&self, request: &ModelCall<'_>) -> RequestRole {
        self.requests().read(request)
    }

    async fn follow(&self, context: Arc<dyn ReinContext>, first: &RequestRole) -> Result<TurnEnd> {
        let latest = self.requests().latest.clone();
        if let Some(version) = latest.version.filter(|_| self.must_report_version) {
            context.outside()?.report_version(&version)?;
        }
        if let RequestRole::Main(turn) = first
            && let Some(id) = &turn.conversation
            && thread::previous(&*context).await?.as_ref() != Some(id)
        {
            thread::remember(&*context, id).await?;
        }
        if latest.is_recorded {
            return rollout::follow(&*context, &self.sessions, &latest.thread, &latest.turn).await;
        }
        // The gateway has long ended a turn that had its last reply.
        self.status.until_at_rest().await;
        Ok(TurnEnd::Interrupted)
    }
}
