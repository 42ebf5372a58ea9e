//! The life of a sandbox: made or reused for a run, kept for its scope or its chat, and destroyed.

mod background;
mod background_check;
mod limit_log;
mod pool;
mod ports;
pub(crate) mod proxy;
mod reap;
mod scope;
mod series;
mod tracker;

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use glas_catalog::Resolved;
use glas_core::sandbox::SandboxRequest;
use glas_core::workspace::Workspace;
use glas_core::{Code, Error, Result};
use glas_enforce::files::{self, SharedFiles};
use glas_journal::Recorder;
use glas_store::StoredRun;
use tokio::sync::watch;

pub(crate) use self::background::{how_to_stop, labels};
pub(crate) use self::background_check::{changed_since, policies as background_policies};
pub(crate) use self::limit_log::LimitLog;
use self::pool::Pool;
pub(crate) use self::reap::Reaper;
pub(crate) use self::scope::ReuseScope;
use self::scope::{KeptHome, claim_home};
pub(crate) use self::series::{SandboxTerms, Series};
use self::tracker::SandboxTracker;
use crate::credentials::Secrets;
use crate::folders::DataFolders;
use crate::storage::Storage;

/// After this, a destroy counts as failed and is left to a later command.
const DESTROY_TIMEOUT: Duration = Duration::from_mins(1);
/// How long a stopped run lets the making of its sandbox go on.
const CREATE_GRACE: Duration = Duration::from_millis(500);

/// A sandbox that this process holds. One run uses it at a time.
pub(crate) struct Sandbox {
    workspace: Arc<dyn Workspace>,
    /// Whether an earlier run had it.
    reused: bool,
    tracker: Arc<SandboxTracker>,
    home: Option<KeptHome>,
    scope: Option<ReuseScope>,
}

/// What a run wants of a sandbox.
pub(crate) struct WantedSandbox<'a> {
    pub(crate) recorder: &'a Arc<Recorder>,
    pub(crate) resolved: &'a Resolved,
    pub(crate) secrets: &'a Secrets,
    /// A subagent has none: its sandbox and its home are its own.
    pub(crate) scope: Option<ReuseScope>,
    /// Its scratch folder, home and context are filled in here.
    pub(crate) request: SandboxRequest,
    /// Whether the run has been stopped.
    pub(crate) stopping: watch::Receiver<bool>,
}

/// What the sandbox that a run creates is known by, to every process.
pub(crate) fn name_for(run_id: &str) -> String {
    format!("{run_id}-sandbox")
}

pub(crate) struct Sandboxes {
    storage: Arc<Storage>,
    pool: Arc<Pool>,
    /// Each may keep a sandbox in which commands still run.
    series: Mutex<Vec<Weak<Series>>>,
}

impl Sandboxes {
    pub(crate) fn new(storage: &Arc<Storage>) -> Self {
        Self { storage: storage.clone(), pool: Arc::default(), series: Mutex::default() }
    }

    /// Says that more runs may follow in this process, so that a sandbox is worth keeping.
    pub(crate) fn keep_idle(&self) {
        self.pool.open();
    }

    /// Takes back the sandbox of `run`, in which nothing runs any more. It is kept or destroyed.
    pub(crate) async fn give_back(&self, sandbox: Sandbox, run: &StoredRun) {
        self.pool.keep_or_destroy(sandbox, run).await;
    }

    /// Destroys what was kept for a session alone.
    pub(crate) async fn end_session(&self, id: &str) {
        self.pool.end_session(id).await;
    }

    /// Starts a task that [`close`](Self::close) waits for. It must end at [`until_closing`](Self::until_closing).
    pub(crate) fn in_background(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.pool.spawn(task);
    }

    pub(crate) async fn until_closing(&self) {
        self.pool.until_closing().await;
    }

    /// Destroys every idle sandbox, and waits for that and for the background tasks.
    pub(crate) async fn close(&self) {
        self.pool.close().await;
    }

    /// An idle sandbox of the run's scope, or else a new one.
    pub(crate) async fn obtain(&self, order: WantedSandbox<'_>) -> Result<Sandbox> {
        if let Some(idle) = order.scope.as_ref().and_then(|scope| self.pool.take(scope))
            && let Some(sandbox) = self.reuse(idle, &order).await
        {
            return Ok(sandbox);
        }
        let WantedSandbox { recorder, resolved, secrets, scope, request, stopping } = order;
        let home = claim_home(&self.storage, scope.as_ref(), recorder)?;
        let tracker = Arc::new(SandboxTracker::new(&self.storage, recorder, resolved, secrets));
        let created =
            async { resolved.provider.create(tracker.complete(request, home.as_ref())?).await };
        let created = tokio::select! {
            biased;
            created = created => Some(created),
            () = until_given_up(stopping, &tracker, recorder) => None,
        };
        let Some(created) = created else {
            tracker.reap(&*resolved.provider).await;
            return Err(Error::new(Code::CANCELLED, "the run stopped before it had a sandbox"));
        };
        match created {
            Ok(workspace) => Ok(Sandbox { workspace, reused: false, tracker, home, scope }),
            Err(error) => {
                tracker.release(false).await;
                Err(error)
            }
        }
    }

    /// One that was made under another policy, or that its provider cannot ready, is destroyed.
    async fn reuse(&self, mut idle: Sandbox, order: &WantedSandbox<'_>) -> Option<Sandbox> {
        let readied = async {
            if idle.scope != order.scope {
                idle.record_state("outdated", None);
                return Ok(None);
            }
            if idle.home.is_none() {
                idle.home = claim_home(&self.storage, order.scope.as_ref(), order.recorder)?;
            }
            let request = idle.tracker.complete(order.request.clone(), idle.home.as_ref())?;
            let Some(workspace) = idle.workspace.reuse(request).await? else { return Ok(None) };
            idle.workspace = workspace;
            idle.record_state("reused", Some(order.recorder.run_id().to_owned()));
            idle.tracker.pass_to(order.recorder).await.map(Some)
        };
        let readied: Result<Option<()>> = readied.await;
        match readied {
            Ok(Some(())) => return Some(Sandbox { reused: true, ..idle }),
            Ok(None) => {}
            Err(error) => idle.record_state("unusable", Some(error.message)),
        }
        idle.destroy().await;
        None
    }
}

impl Sandbox {
    pub(crate) fn workspace(&self) -> &Arc<dyn Workspace> {
        &self.workspace
    }

    pub(crate) fn limit_log(&self) -> LimitLog {
        self.tracker.limit_log.clone()
    }

    pub(crate) fn is_reused(&self) -> bool {
        self.reused
    }

    /// Tells the provider which paths the run's checkpoints pass over.
    pub(crate) fn works_on(&self, files: &SharedFiles) {
        self.tracker.works_on(files);
    }

    pub(crate) fn kept_home(&self) -> Option<String> {
        self.home.as_ref().and(self.scope.as_ref()).map(|scope| scope.key().to_owned())
    }

    /// Records its end, or that it may be left. Neither changes how its run ended.
    pub(crate) async fn destroy(self) {
        let destroyed = within(DESTROY_TIMEOUT, self.workspace.destroy()).await;
        self.tracker.ended(&self.workspace.info().id, destroyed).await;
    }

    fn record_state(&self, state: &str, detail: Option<String>) {
        self.tracker.record_state(&self.workspace.info().id, state, detail);
    }
}

/// Returns when a stopped run need no longer wait for its sandbox, since that can be reaped.
async fn until_given_up(
    mut stopping: watch::Receiver<bool>,
    tracker: &SandboxTracker,
    recorder: &Recorder,
) {
    let _ = stopping.wait_for(|stopping| *stopping).await;
    tokio::time::sleep(CREATE_GRACE).await;
    if !tracker.is_remembered() {
        recorder.notice("waiting until the sandbox exists, so that it can be destroyed");
    }
    while !tracker.is_remembered() {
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
async fn remove_scratch(folders: &DataFolders, name: &str) {
    let _ = files::remove(folders.scratch(name)).await;
}
