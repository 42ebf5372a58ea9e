//! The life of a sandbox: made or reused for a run, kept for its scope, and destroyed.

mod keeper;
mod pool;
mod reap;
mod scope;

use std::sync::Arc;
use std::time::Duration;

use glas_catalog::Resolved;
use glas_core::sandbox::SandboxRequest;
use glas_core::workspace::Workspace;
use glas_core::{Code, Error, Result};
use tokio::sync::watch;

use self::keeper::Keeper;
pub(crate) use self::pool::Pool;
use self::scope::Home;
pub(crate) use self::scope::{SESSION_HOMES, Scope, is_main};
use crate::credentials::Secrets;
use crate::files::Files;
use crate::recorder::Recorder;
use crate::{Gateway, files, lock};

/// After this, a destroy counts as failed and is left to a later command.
const DESTROY_TIMEOUT: Duration = Duration::from_mins(1);
/// How long a stopped run lets the making of its sandbox go on.
const CREATE_GRACE: Duration = Duration::from_millis(500);

/// A sandbox that this process holds. One run uses it at a time.
pub(crate) struct Sandbox {
    pub(crate) workspace: Arc<dyn Workspace>,
    /// Whether an earlier run had it.
    pub(crate) reused: bool,
    keeper: Arc<Keeper>,
    home: Option<Home>,
    scope: Option<Scope>,
}

/// What a run wants of a sandbox.
pub(crate) struct Wanted<'a> {
    pub(crate) recorder: &'a Arc<Recorder>,
    pub(crate) resolved: &'a Resolved,
    pub(crate) secrets: &'a Secrets,
    /// A subagent has none: its sandbox and its home are its own.
    pub(crate) scope: Option<Scope>,
    /// Its scratch folder, home and context are filled in here.
    pub(crate) request: SandboxRequest,
    /// Whether the run has been stopped.
    pub(crate) stopping: watch::Receiver<bool>,
}

/// What the sandbox that a run creates is known by, to every process.
pub(crate) fn name_for(run_id: &str) -> String {
    format!("{run_id}-sandbox")
}

impl Gateway {
    /// An idle sandbox of the run's scope, or else a new one.
    pub(crate) async fn obtain_sandbox(&self, wanted: Wanted<'_>) -> Result<Sandbox> {
        if let Some(idle) = wanted.scope.as_ref().and_then(|scope| self.pool.take(scope))
            && let Some(sandbox) = self.reuse(idle, &wanted).await
        {
            return Ok(sandbox);
        }
        let Wanted { recorder, resolved, secrets, scope, request, stopping } = wanted;
        let home = self.claim_home(scope.as_ref(), recorder)?;
        let keeper = Arc::new(Keeper::new(self, recorder, resolved, secrets));
        let created =
            async { resolved.provider.create(keeper.complete(request, home.as_ref())?).await };
        let created = tokio::select! {
            biased;
            created = created => Some(created),
            () = until_given_up(stopping, &keeper, recorder) => None,
        };
        let Some(created) = created else {
            keeper.reap(&*resolved.provider).await;
            return Err(Error::new(Code::CANCELLED, "the run stopped before it had a sandbox"));
        };
        match created {
            Ok(workspace) => Ok(Sandbox { workspace, reused: false, keeper, home, scope }),
            Err(error) => {
                keeper.let_go(false).await;
                Err(error)
            }
        }
    }

    /// One that was made under another policy, or that its provider cannot ready, is destroyed.
    async fn reuse(&self, mut idle: Sandbox, wanted: &Wanted<'_>) -> Option<Sandbox> {
        let readied = async {
            if idle.scope != wanted.scope {
                idle.announce("outdated", None);
                return Ok(None);
            }
            if idle.home.is_none() {
                idle.home = self.claim_home(wanted.scope.as_ref(), wanted.recorder)?;
            }
            let request = idle.keeper.complete(wanted.request.clone(), idle.home.as_ref())?;
            let Some(workspace) = idle.workspace.reuse(request).await? else { return Ok(None) };
            idle.workspace = workspace;
            idle.announce("reused", Some(wanted.recorder.run_id.clone()));
            idle.keeper.pass_to(wanted.recorder).await.map(Some)
        };
        let readied: Result<Option<()>> = readied.await;
        match readied {
            Ok(Some(())) => return Some(Sandbox { reused: true, ..idle }),
            Ok(None) => {}
            Err(error) => idle.announce("unusable", Some(error.message)),
        }
        idle.destroy().await;
        None
    }
}

impl Sandbox {
    /// Tells the provider which paths the run's checkpoints pass over.
    pub(crate) fn works_on(&self, files: &Files) {
        *lock(&self.keeper.files) = Some(files.clone());
    }

    pub(crate) fn kept_home(&self) -> Option<String> {
        self.home.as_ref().and(self.scope.as_ref()).map(|scope| scope.key.clone())
    }

    /// Records its end, or that it may be left. Neither changes how its run ended.
    pub(crate) async fn destroy(self) {
        let destroyed = within(DESTROY_TIMEOUT, self.workspace.destroy()).await;
        self.keeper.ended(&self.workspace.info().id, destroyed).await;
    }

    fn announce(&self, state: &str, detail: Option<String>) {
        self.keeper.announce(&self.workspace.info().id, state, detail);
    }
}

/// Returns when a stopped run need no longer wait for its sandbox, since that can be reaped.
async fn until_given_up(mut stopping: watch::Receiver<bool>, keeper: &Keeper, recorder: &Recorder) {
    let _ = stopping.wait_for(|stopping| *stopping).await;
    tokio::time::sleep(CREATE_GRACE).await;
    if !keeper.is_remembered() {
        recorder.notice("waiting until the sandbox exists, so that it can be destroyed");
    }
    while !keeper.is_remembered() {
        tokio::time::sleep(CREATE_GRACE).await;
    }
}

async fn within(timeout: Duration, work: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::time::timeout(timeout, work).await.unwrap_or_else(|_| {
        let cause = format!("no answer came within {} seconds", timeout.as_secs());
        Err(Error::new(Code::SANDBOX_LOST, cause))
    })
}

/// `gc` finds whatever cannot be removed now.
async fn remove_scratch(folders: &crate::folders::Folders, name: &str) {
    let _ = files::remove(folders.scratch(name)).await;
}
