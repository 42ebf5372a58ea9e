//! The sand-boxer provider, which orders a sandbox and works in it over SSH. This crate is
//! internal; `docs/integrations/sand-boxer.md` describes it.

mod config;
mod interface;
mod repo;
mod service;
mod transport;
mod workspace;

use std::sync::Arc;
use std::time::Duration;

use glas_core::check::{Finding, Health};
use glas_core::registry::{ConfigFault, Extension};
use glas_core::sandbox::{
    SandboxContext, SandboxHandle, SandboxProvider, SandboxRequest, SandboxTraits,
};
use glas_core::text::{preview, visible_line};
use glas_core::workspace::Workspace;
use glas_core::{Code, Error, Result, async_trait};
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio::time::Instant;

pub use crate::config::Config;
use crate::interface::{SandboxId, SandboxOrder, SandboxStatus, ServiceCall};
use crate::service::SandBoxerClient;
use crate::transport::ApiTransport;
use crate::workspace::{Reservation, ReservedWorkspace};

glas_core::register_extension!(Extension::sandbox(
    "sand-boxer",
    "Runs commands over SSH in a sandbox from sand-boxer",
    SandBoxer::new
));

const CHECK_TIMEOUT: Duration = Duration::from_secs(10);
/// How much of sand-boxer's words an error repeats.
const QUOTED_BYTES: usize = 300;

/// Gets each sandbox from sand-boxer, through its HTTP API or its program.
pub struct SandBoxer {
    config: Config,
    transport: ApiTransport,
    traits: SandboxTraits,
}

impl SandBoxer {
    /// A provider, if the config is sound.
    pub fn new(config: Config) -> Result<Self, ConfigFault> {
        config.check()?;
        let transport = config.transport()?;
        // What an SSH sandbox is like does not depend on where it is.
        let mut traits = config.ssh("anywhere", "/anywhere")?.describe();
        traits.credentials.extend(config.credential.clone());
        Ok(Self { config, transport, traits })
    }

    fn service(&self, context: Arc<dyn SandboxContext>) -> SandBoxerClient {
        let credential = self.config.credential.clone();
        SandBoxerClient { transport: self.transport.clone(), credential, context }
    }

    async fn order(&self, request: &SandboxRequest) -> Result<SandboxOrder> {
        let mut inputs = self.config.inputs.clone();
        if self.config.send_repo {
            let (request, copy) = (request.clone(), request.scratch.join("repo"));
            inputs.insert("repo".to_owned(), copy.to_string_lossy().into_owned());
            let exported = tokio::task::spawn_blocking(move || repo::export(&request, &copy));
            exported.await.map_err(std::io::Error::from)?.map_err(|error| {
                error
                    .recode(Code::SANDBOX_UNAVAILABLE)
                    .context("cannot copy the repo for sand-boxer")
            })?;
        }
        Ok(SandboxOrder {
            profile: self.config.profile.clone(),
            inputs,
            session_id: request.session_id.clone(),
            actor: request.actor.clone(),
        })
    }

    /// Takes a sandbox from sand-boxer's first `answer` to a workspace.
    async fn attach(
        &self,
        id: &SandboxId,
        answer: &str,
        deadline: Instant,
        request: SandboxRequest,
    ) -> Result<ReservedWorkspace> {
        let service = self.service(request.context.clone());
        service.remember(id, Value::Null).await?;
        let status = service.ready(id, SandboxStatus::of(id, answer)?, deadline).await?;
        let expiry = status.expires_at();
        let place = status.place()?;
        service.remember(id, serde_json::to_value(&place)?).await?;
        let ssh = self.config.ssh(&place.ssh, &place.remote_dir).map_err(|_| {
            let (ssh, folder) = (quoted(&place.ssh), quoted(&place.remote_dir));
            unavailable(format!("the SSH provider cannot work in {folder} on {ssh}"))
        })?;
        let extender = service.clone().keep_alive(id.clone(), expiry, self.config.extend_seconds);
        let reservation = Arc::new(Reservation {
            service,
            id: id.clone(),
            extender: tokio::spawn(extender).abort_handle(),
            built_for: self.config.send_repo.then(|| request.session_id.clone()),
            destroyed: OnceCell::new(),
        });
        Ok(ReservedWorkspace { remote: ssh.open(id.as_str(), request).await?, reservation })
    }
}

#[async_trait]
impl SandboxProvider for SandBoxer {
    fn describe(&self) -> SandboxTraits {
        self.traits.clone()
    }

    async fn check(&self) -> Vec<Finding> {
        let answer = self.transport.call(ServiceCall::List, None, CHECK_TIMEOUT).await;
        vec![match answer.and_then(|answer| interface::listed(&answer)) {
            Ok(_) => Finding::ok("sand-boxer", "answers; no sandbox was created"),
            Err(error) if error.code == Code::FORBIDDEN && self.config.credential.is_some() => {
                Finding::ok("sand-boxer", "asks for a credential, which only a run sends")
            }
            Err(error) => Finding::problem("sand-boxer", Health::Failed, error),
        }]
    }

    async fn create(&self, request: SandboxRequest) -> Result<Arc<dyn Workspace>> {
        let service = self.service(request.context.clone());
        let order = self.order(&request).await?;
        let timeout = Duration::from_secs(self.config.ready_seconds.into());
        let deadline = Instant::now() + timeout;
        let (id, answer) = service.create(&order, timeout).await?;
        match self.attach(&id, &answer, deadline, request).await {
            Ok(leased) => Ok(Arc::new(leased)),
            Err(error) => {
                if let Err(error) = service.destroy(&id).await {
                    tracing::warn!("{error}");
                }
                let doing = format!("cannot use the sandbox {}", id.as_str());
                Err(error.recode(Code::SANDBOX_UNAVAILABLE).context(doing))
            }
        }
    }

    async fn reap(&self, handle: &SandboxHandle, context: Arc<dyn SandboxContext>) -> Result<()> {
        self.service(context).destroy(&SandboxId::parse(&handle.id)?).await
    }
}

fn unavailable(cause: impl Into<String>) -> Error {
    Error::new(Code::SANDBOX_UNAVAILABLE, cause)
}

/// sand-boxer's words, fit for a message.
fn quoted(text: &str) -> String {
    format!("`{}`", visible_line(&preview(text.trim(), QUOTED_BYTES)))
}
