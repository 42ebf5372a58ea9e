//! Providers of the environment in which tools run.

mod context;
mod endpoint;

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::context::{SandboxContext, SandboxHandle};
pub use self::endpoint::{Endpoint, Host};
use crate::actor::Actor;
use crate::check::Finding;
use crate::workspace::Workspace;
use crate::{Result, async_trait};

/// Obtains sandboxes. One is built from each sandbox profile's `config`.
#[async_trait]
pub trait SandboxProvider: Send + Sync {
    /// What its sandboxes are like. It does no I/O.
    fn describe(&self) -> SandboxTraits;

    /// Tries the provider on this machine, for `doctor`.
    async fn check(&self) -> Vec<Finding>;

    /// Says what would not work in a sandbox made for `request`, for `doctor --repo`. The files are
    /// a whole copy of the source.
    async fn check_repo(&self, _request: SandboxRequest) -> Vec<Finding> {
        Vec::new()
    }

    /// Creates a sandbox, or fails with [`Code::SANDBOX_UNAVAILABLE`](crate::Code) and leaves
    /// nothing behind. It never falls back to something weaker. The sandbox's processes end
    /// with [`Workspace::destroy`], when it is dropped, and when this process dies.
    async fn create(&self, request: SandboxRequest) -> Result<Arc<dyn Workspace>>;

    /// Destroys what is left of a sandbox that was [remembered](SandboxContext::remember), whose
    /// process died or whose destroy failed. One that is already gone is no error.
    async fn reap(&self, _handle: &SandboxHandle, _context: Arc<dyn SandboxContext>) -> Result<()> {
        Ok(())
    }
}

/// What a provider's sandboxes are like.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SandboxTraits {
    /// Whether commands are kept from the host's files, network and processes.
    pub isolated: bool,
    /// Whether commands can reach the network without passing the gateway.
    pub open_network: bool,
    /// Whether commands listen on this machine's own loopback.
    pub host_loopback: bool,
    /// The credential routes that the provider itself needs. A profile must list them.
    pub credentials: Vec<String>,
    /// Globs of ignored paths that are copied into the session's files all the same.
    pub include_ignored: Vec<String>,
    /// What programs may reach through the gateway. Unless it is empty, the workspace must offer
    /// [`Workspace::listen_as_proxy`] and [`Workspace::listen_at`].
    pub network: Vec<Endpoint>,
    /// What becomes of a connection to any other host. With `Ask`, the workspace must offer
    /// [`Workspace::listen_as_proxy`].
    pub unlisted_hosts: UnlistedHosts,
}

/// What becomes of a connection to a host that `network` does not list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum UnlistedHosts {
    /// It is refused.
    #[default]
    Deny,
    /// It waits for a person's answer, if the run has someone to ask and none was given before.
    Ask,
}

/// A set of paths in a workspace.
pub trait PathFilter: Send + Sync + Debug {
    /// Whether it holds `path`, which is given from the workspace's root.
    fn matches(&self, path: &Path) -> bool;
}

/// What of the user's a sandbox was given beside the session's files, as the user would name it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lending {
    /// The project's dependencies, builds, caches and tools that it has.
    pub lent: Vec<String>,
    /// What was found and left out, with the reason unless that is only that git ignores it.
    pub not_lent: Vec<String>,
}

/// What a sandbox is made for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SandboxRequest {
    /// The session.
    pub session_id: String,
    /// On whose behalf it acts.
    pub actor: Actor,
    /// The folder of the session's files. It may still be filling: the gateway calls
    /// [`Workspace::push`] before the first use.
    pub files: PathBuf,
    /// An empty private folder for the provider's own use. The gateway removes it afterwards,
    /// after a crash too.
    pub scratch: PathBuf,
    /// The source checkout, which must never be written.
    pub source: Option<PathBuf>,
    /// The topmost ignored paths of the source that were not copied, such as `node_modules`.
    pub left_behind: Vec<PathBuf>,
    /// The files below those that checkpoints hold all the same. A provider must not change them.
    pub tracked: Vec<PathBuf>,
    /// A private folder for the provider that lasts as long as the session on this machine. It
    /// exists only after the session's first run. A sandbox that runs beside another of its session gets none.
    pub session_cache: Option<PathBuf>,
    /// The paths that a rule denies for reading, if there is such a rule. The session's files lack
    /// them, and a provider must leave them out of whatever it takes from `source`.
    pub unreadable: Option<Arc<dyn PathFilter>>,
    /// Host paths to offer read-only under the same names, such as the source's history.
    pub read_only: Vec<PathBuf>,
    /// One of those whose name must always lead to it, so no folder above it may be renamed.
    pub pinned: Option<PathBuf>,
    /// A host folder to offer writable under the same name, in which an outside agent keeps its state.
    pub agent_state: Option<PathBuf>,
    /// Host paths that must stay out of reach even when a mounted folder holds them, such as the
    /// store. The paths above are exempt.
    pub hidden: Vec<PathBuf>,
    /// Whether programs may change the workspace. A provider that cannot stop them need not try:
    /// the gateway rolls their changes back.
    pub writable: bool,
    /// A host folder that is the sandbox's home, and that the gateway keeps for the scope. Without
    /// one the home is fresh. A provider on another machine keeps the home there instead, for as
    /// long as the sandbox lasts.
    pub home: Option<PathBuf>,
    /// Whether programs of this run could reach any host: some are listed or granted, or a person
    /// can be asked.
    pub online: bool,
    /// The unlisted hosts that a person has granted to this run beforehand.
    pub granted_hosts: Vec<Endpoint>,
    /// Whether a person is asked about any other host.
    pub asks_about_hosts: bool,
    /// The gateway.
    pub context: Arc<dyn SandboxContext>,
}

impl SandboxRequest {
    /// A request for a writable workspace, with nothing else offered and no run behind it.
    pub fn new(
        session_id: impl Into<String>,
        actor: Actor,
        files: PathBuf,
        scratch: PathBuf,
    ) -> Self {
        Self {
            session_id: session_id.into(),
            actor,
            files,
            scratch,
            source: None,
            left_behind: Vec::new(),
            tracked: Vec::new(),
            session_cache: None,
            unreadable: None,
            read_only: Vec::new(),
            pinned: None,
            agent_state: None,
            hidden: Vec::new(),
            writable: true,
            home: None,
            online: false,
            granted_hosts: Vec::new(),
            asks_about_hosts: false,
            context: Arc::new(context::Detached),
        }
    }
}
