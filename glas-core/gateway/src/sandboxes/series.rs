//! What a series of runs holds between them: its ports, and in a chat or a launch its sandbox.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt as _;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use glas_core::Result;
use glas_core::actor::Actor;
use glas_core::series::SeriesOptions;
use glas_core::tool::ChatState;
use glas_core::workspace::Workspace;
use glas_journal::lock;
use glas_store::Claim;

use super::ports::Ports;
use super::proxy::Denials;
use super::proxy::StandingAccess;
use super::{ReuseScope, Sandbox};
use crate::launched::Launched;

pub(crate) struct Series {
    pub(crate) ports: Ports,
    pub(crate) keeps_background: bool,
    /// Set if its runs are those of a launch.
    pub(crate) launched: OnceLock<Arc<Launched>>,
    /// What a launch's sandbox can reach between turns.
    pub(crate) standing_access: Mutex<Option<StandingAccess>>,
    /// Empty while a run has the sandbox.
    kept: Mutex<Option<KeptSandbox>>,
    /// Why a run's end has stopped the background commands, until the next run has been told.
    pub(crate) stopped: Mutex<Option<String>>,
    /// They hold for as long as the sandbox is kept.
    pub(crate) denials: Denials,
    pub(crate) setup: glas_setup::SeriesSetup,
    /// By session and backend.
    tool_states: Mutex<HashMap<(String, String), Arc<ChatState>>>,
}

/// A sandbox in which commands run while its session has no run.
pub(super) struct KeptSandbox {
    pub(super) sandbox: Sandbox,
    pub(super) session_id: String,
    pub(super) terms: SandboxTerms,
    /// How many entries its limit log had when it was kept.
    pub(super) earlier_limits: usize,
    /// Tells every process that the sandbox lives. It comes last, so that it is dropped last.
    pub(super) _claim: Claim,
}

/// What a sandbox was made for. Only a run that wants the same can go on in it.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct SandboxTerms {
    policy: (ReuseScope, Actor),
    repo: Option<PathBuf>,
    is_online: bool,
    /// Each with its device and inode, since a mount does not follow a path that is replaced.
    mounts: Vec<(PathBuf, Option<(u64, u64)>)>,
}

impl SandboxTerms {
    pub(crate) fn new(
        policy: (ReuseScope, Actor),
        repo: Option<PathBuf>,
        is_online: bool,
        mounts: &[PathBuf],
    ) -> Self {
        let identified = |path: &PathBuf| {
            (path.clone(), path.metadata().ok().map(|found| (found.dev(), found.ino())))
        };
        Self { policy, repo, is_online, mounts: mounts.iter().map(identified).collect() }
    }
}

impl Series {
    pub(super) async fn open(options: &SeriesOptions) -> Result<Self> {
        Ok(Self {
            ports: Ports::take(&options.publish).await?,
            keeps_background: options.keeps_background,
            launched: OnceLock::new(),
            standing_access: Mutex::default(),
            kept: Mutex::default(),
            stopped: Mutex::default(),
            denials: Denials::default(),
            setup: glas_setup::SeriesSetup::default(),
            tool_states: Mutex::default(),
        })
    }

    /// The session whose sandbox it keeps.
    pub(crate) fn kept_for(&self) -> Option<String> {
        lock(&self.kept).as_ref().map(|kept| kept.session_id.clone())
    }

    /// The host paths that the kept sandbox has mounted.
    pub(crate) fn kept_mounts(&self) -> Option<Vec<PathBuf>> {
        let kept = lock(&self.kept);
        Some(kept.as_ref()?.terms.mounts.iter().map(|(path, _)| path.clone()).collect())
    }

    /// What limits have stopped in the kept sandbox since its last run. Each is given once.
    pub(crate) fn take_limits_reached(&self) -> Vec<String> {
        let take = |kept: &KeptSandbox| kept.sandbox.limit_log().take_after(kept.earlier_limits);
        let mut reached = lock(&self.kept).as_ref().map(take).unwrap_or_default();
        reached.dedup();
        reached
    }

    /// Why a run that wants `terms` cannot have the kept sandbox, if there is one.
    pub(crate) async fn obstacle(&self, terms: &SandboxTerms) -> Option<&'static str> {
        let (workspace, own): (Arc<dyn Workspace>, _) = {
            let kept = lock(&self.kept);
            kept.as_ref().map(|kept| (Arc::clone(&kept.sandbox.workspace), kept.terms.clone()))?
        };
        if own.policy != terms.policy {
            Some("the policy has changed")
        } else if self.launched.get().is_some() {
            // A new sandbox would cost the person their agent, and this one still does what it did.
            None
        } else if own.is_online != terms.is_online {
            Some("network access has been granted or taken back, which takes a new sandbox")
        } else if own != *terms {
            Some("the checkout, the agent's program or a tool's files have moved")
        } else if workspace.is_outdated() {
            Some("dependencies have been installed in the checkout, which takes a new sandbox")
        } else if workspace.background()?.list().await.is_err() {
            Some("their sandbox was lost")
        } else {
            None
        }
    }

    pub(crate) fn tool_state(&self, session_id: &str, backend: &str) -> Arc<ChatState> {
        let mut states = lock(&self.tool_states);
        states.retain(|(session, _), _| session == session_id);
        Arc::clone(states.entry((session_id.to_owned(), backend.to_owned())).or_default())
    }

    pub(super) fn keep(&self, kept: KeptSandbox) {
        *lock(&self.kept) = Some(kept);
    }

    pub(super) fn take(&self, session_id: &str) -> Option<KeptSandbox> {
        lock(&self.kept).take_if(|kept| kept.session_id == session_id)
    }
}
