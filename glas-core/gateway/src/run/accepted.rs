//! What is known of a run once it has been accepted.

use std::path::PathBuf;
use std::sync::Arc;

use glas_catalog::{Resolved, WorkspaceAccess};
use glas_core::Timestamp;
use glas_core::actor::Caller;
use glas_core::approval::ApprovalMode;
use glas_core::chat::ChatTurn;
use glas_core::evidence::Enforcement;
use glas_core::request::ExecutionRequest;
use glas_core::tool::ToolCall;
use glas_enforce::PolicyStack;
use glas_journal::Recorder;
use glas_store::StoredSession;

use super::scope::RunScope;
use super::selection::Selector;
use crate::folders::AGENT_STATE;
use crate::launched::Launched;
use crate::proofs::Trial;
use crate::queue::{RunQueue, Turn};
use crate::sandboxes::{Sandboxes, Series};
use crate::storage::Storage;

/// What a run uses of the process that it is in.
pub(super) struct RunHost {
    pub(super) storage: Arc<Storage>,
    pub(super) queue: Arc<RunQueue>,
    pub(super) sandboxes: Arc<Sandboxes>,
    pub(super) selector: Selector,
}

#[derive(Clone)]
pub(super) enum RunKind {
    /// An agent's run that a caller asked for.
    Top,
    /// An agent's run on a proof's task, under lower limits and further rules.
    Proof(Arc<Trial>),
    /// An agent's run that a call of this other run started.
    Subagent(Arc<RunScope>),
    /// One call, which an agent that runs elsewhere has proposed. It has no rein and no model.
    Proposal(ProposedCall),
}

#[derive(Clone)]
pub(super) struct ProposedCall {
    pub(super) call: ToolCall,
    /// The proposer's own, unmasked.
    pub(super) reason: Option<String>,
    /// Whether an earlier run asked for it, and left it waiting.
    pub(super) resumed: bool,
}

/// Plain data, which changes only until the run's [`RunScope`] is made from it.
#[derive(Clone)]
pub(super) struct AcceptedRun {
    pub(super) host: Arc<RunHost>,
    pub(super) kind: RunKind,
    pub(super) recorder: Arc<Recorder>,
    pub(super) caller: Caller,
    pub(super) approvals: ApprovalMode,
    /// Whether an `ask` waits although no person is known to be at hand.
    pub(super) unattended: bool,
    /// With secrets masked.
    pub(super) request: ExecutionRequest,
    /// What the person at a chat has added. It is not masked.
    pub(super) chat: ChatTurn,
    /// Its session, as it was when the run began.
    pub(super) session: StoredSession,
    /// The chat or the command that started it, or the run above it.
    pub(super) series: Option<Arc<Series>>,
    pub(super) turn: Arc<Turn>,
    /// When it reaches its time limit, or a run above it does. Its own counts once it has begun to work.
    pub(super) ends_at: Timestamp,
}

impl RunKind {
    /// Whether the session's next run can take over a call that such a run leaves waiting.
    pub(super) fn can_hand_over(&self) -> bool {
        matches!(self, Self::Top | Self::Proposal(_))
    }
}

impl AcceptedRun {
    pub(super) fn storage(&self) -> &Storage {
        &self.host.storage
    }

    /// The run that started this one as a subagent.
    pub(super) fn parent(&self) -> Option<&RunScope> {
        match &self.kind {
            RunKind::Subagent(parent) => Some(parent),
            RunKind::Top | RunKind::Proof(_) | RunKind::Proposal(_) => None,
        }
    }

    /// The series whose ports and background commands are this run's. A subagent has none.
    pub(super) fn series(&self) -> Option<&Arc<Series>> {
        self.series.as_ref().filter(|_| self.parent().is_none())
    }

    /// The launch that this run is a step of.
    pub(super) fn launched(&self) -> Option<&Arc<Launched>> {
        self.series()?.launched.get()
    }

    /// This run's policy, within its ancestors'.
    pub(super) fn policies(&self, resolved: &Resolved) -> PolicyStack {
        let read_only = resolved.profile.sandbox.workspace_access == WorkspaceAccess::Ro;
        let own = PolicyStack::new(&resolved.toolset.policy).read_only(read_only);
        self.parent().into_iter().fold(own, |own, parent| own.within(parent.policies()))
    }

    /// Where an outside agent keeps its state between the session's runs. A subagent has no next run.
    pub(super) fn agent_state(&self, resolved: &Resolved) -> Option<PathBuf> {
        let folders = self.storage().folders();
        let home = match self.parent() {
            Some(_) => folders.scratch(self.recorder.run_id()),
            None => folders.session(self.recorder.session_id()),
        };
        (resolved.rein.describe().enforcement != Enforcement::Mediated)
            .then(|| home.join(AGENT_STATE))
    }
}
