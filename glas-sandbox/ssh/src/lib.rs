//! The SSH provider: the work runs on another machine, and its changes come back after each call.
//! This crate is internal; `docs/ssh.md` describes it.

mod config;
mod connection;
mod delimiter;
mod files;
mod host_paths;
mod machine;
mod mirror;
mod ports;
mod process;
mod run_folder;
mod script;
mod shell;
mod workspace;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use glas_core::actor::{Actor, ActorType};
use glas_core::check::{Finding, Health};
use glas_core::registry::{ConfigFault, Extension};
use glas_core::sandbox::{
    SandboxContext, SandboxHandle, SandboxProvider, SandboxRequest, SandboxTraits,
};
use glas_core::workspace::{Command, Exit, Workspace};
use glas_core::{Code, Error, Result, async_trait};

pub use self::config::Config;
use self::machine::Machine;
use self::workspace::RemoteWorkspace;

glas_core::register_extension!(Extension::sandbox(
    "ssh",
    "Runs commands on another machine, over SSH",
    Ssh::new
));

/// Makes sandboxes in a folder of a machine that `ssh` can log in to.
pub struct Ssh {
    config: Arc<Config>,
}

impl Ssh {
    /// A provider, if the config is sound.
    pub fn new(config: Config) -> Result<Self, ConfigFault> {
        config.check()?;
        Ok(Self { config: Arc::new(config) })
    }

    /// As [`create`](SandboxProvider::create), for a provider that has obtained the machine and
    /// answers for it: the sandbox has this `id`, and is not remembered.
    pub async fn open(&self, id: &str, request: SandboxRequest) -> Result<Arc<dyn Workspace>> {
        let opened = async {
            create_or_clean_up(Machine::log_in(Arc::clone(&self.config), id).await?, request).await
        };
        opened.await.map_err(|error| error.recode(Code::SANDBOX_UNAVAILABLE))
    }

    async fn try_command(&self) -> Result<()> {
        let (folder, id) = (tempfile::tempdir()?, glas_core::id::new_id("sbx")?);
        let (actor, path) =
            (Actor { kind: ActorType::Adm, id: "doctor".into() }, folder.path().to_owned());
        let workspace = self.open(&id, SandboxRequest::new("", actor, path.clone(), path)).await?;
        let tried = async {
            workspace.push(None).await?;
            let process = workspace.spawn(Command::new(["bash", "-c", "true"])).await?;
            glas_workspace::capture(process, &[], Duration::from_secs(20), 1000).await
        };
        let tried = tried.await;
        workspace.destroy().await?;
        let captured = tried.map_err(|error| error.hint("shell calls need `bash` there"))?;
        if captured.exit.is_some_and(Exit::success) {
            return Ok(());
        }
        Err(shell::failed("`bash -c true` failed", &captured.stdout))
    }
}

#[async_trait]
impl SandboxProvider for Ssh {
    fn describe(&self) -> SandboxTraits {
        let mut traits = SandboxTraits::default();
        traits.isolated = self.config.disposable || self.config.bubblewrap;
        traits.open_network = true;
        traits.include_ignored.clone_from(&self.config.include_ignored);
        traits
    }

    async fn check(&self) -> Vec<Finding> {
        let subject = format!("ssh to {}", self.config.destination);
        let how = if self.config.bubblewrap { "in bubblewrap" } else { "with the login's rights" };
        vec![match self.try_command().await {
            Ok(()) => Finding::ok(subject, format!("commands run there, {how}")),
            Err(error) => Finding::problem(subject, Health::Failed, error),
        }]
    }

    async fn create(&self, request: SandboxRequest) -> Result<Arc<dyn Workspace>> {
        let created = async {
            let id = glas_core::id::new_id("sbx")?;
            let machine = Machine::log_in(Arc::clone(&self.config), &id).await?;
            let reachability = serde_json::to_value(&machine.address)?;
            request.context.remember(SandboxHandle { id, reachability }).await?;
            create_or_clean_up(machine, request).await
        };
        created.await.map_err(|error| error.recode(Code::SANDBOX_UNAVAILABLE))
    }

    async fn reap(&self, handle: &SandboxHandle, _: Arc<dyn SandboxContext>) -> Result<()> {
        let address = serde_json::from_value(handle.reachability.clone())?;
        machine::reap(&self.config, &handle.id, &address).await
    }
}

/// Makes the sandbox, or leaves nothing of it.
async fn create_or_clean_up(
    machine: Machine,
    request: SandboxRequest,
) -> Result<Arc<dyn Workspace>> {
    let machine = Arc::new(machine);
    let opened = async {
        machine.claim().await?;
        RemoteWorkspace::open(Arc::clone(&machine), request).await
    };
    match opened.await {
        Ok(workspace) => Ok(Arc::new(workspace)),
        Err(error) => {
            let _ = machine.destroy().await;
            Err(error)
        }
    }
}

/// Runs `work` to its end even if the caller is cancelled, since stopping halfway would leave the
/// two machines out of step.
async fn uncancellable<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work).await.map_err(|error| Error::new(Code::INTERNAL, error.to_string()))?
}

async fn blocking<T: Send + 'static>(
    job: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let ended = tokio::task::spawn_blocking(job).await;
    ended.map_err(|error| Error::new(Code::INTERNAL, error.to_string()))?
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
