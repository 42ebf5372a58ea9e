//! Runs, from their admission to their evidence.
//!
//! [`admit`] accepts and records a request. [`lifecycle`] then takes the run through [`prepare`],
//! which makes its files and its sandbox, and [`drive`], which does its work within one
//! [`RunScope`](scope::RunScope). However that ends, the run is closed by [`crate::closing`].

mod accepted;
mod admit;
mod background;
mod drive;
mod lifecycle;
mod network;
mod obstacles;
mod prepare;
mod proposable;
mod route;
mod scope;
mod selection;
mod setup;
mod stop;
mod subagent;
mod workdir;

use std::sync::Arc;

use glas_core::Result;
use glas_core::actor::Caller;
use glas_core::approval::ApprovalMode;
use glas_core::chat::ChatTurn;
use glas_core::evidence::ExecutionEvidence;
use glas_core::harness::{RunOptions, Started};
use glas_core::proposal::Proposal;
use glas_core::request::ExecutionRequest;
use glas_store::StoredRun;

use self::accepted::{RunHost, RunKind};
use self::admit::{Admission, continuation, proposal};
pub(crate) use self::drive::estimate_tokens;
pub use self::obstacles::check_profile;
pub(crate) use self::proposable::proposable_tools;
pub use self::route::check_route;
use self::selection::Selector;
pub(crate) use self::setup::slash_commands;
use crate::proofs::Trial;
use crate::queue::RunQueue;
use crate::sandboxes::{Sandboxes, Series};
use crate::sessions::Sessions;
use crate::storage::Storage;
use crate::waiting;

/// Starts and stops runs.
pub(crate) struct Runs {
    host: Arc<RunHost>,
    sessions: Arc<Sessions>,
}

impl Runs {
    pub(crate) fn new(
        storage: &Arc<Storage>,
        queue: &Arc<RunQueue>,
        sandboxes: &Arc<Sandboxes>,
        sessions: &Arc<Sessions>,
        require_proof: bool,
    ) -> Self {
        let host = RunHost {
            storage: storage.clone(),
            queue: queue.clone(),
            sandboxes: sandboxes.clone(),
            selector: Selector::new(storage, require_proof),
        };
        Self { host: Arc::new(host), sessions: sessions.clone() }
    }

    pub(crate) async fn start(
        &self,
        caller: &Caller,
        request: ExecutionRequest,
        options: RunOptions,
    ) -> Result<Started> {
        self.admit(caller, request, options, RunKind::Top).await
    }

    pub(crate) async fn start_in(
        &self,
        series: &Arc<Series>,
        caller: &Caller,
        request: ExecutionRequest,
        options: RunOptions,
        turn: ChatTurn,
    ) -> Result<Started> {
        let (host, sessions) = (&self.host, &self.sessions);
        let admission = Admission::new(host, sessions, caller, request, options, RunKind::Top)?;
        admission.in_series(series).with_chat(turn).admit().await
    }

    /// Fails as a run on the profile would be refused, as far as that shows without starting one.
    pub(crate) async fn check_profile(&self, reference: &str) -> Result<()> {
        let RunHost { storage, selector, .. } = &*self.host;
        check_profile(
            storage.catalog()?,
            storage.folders().data(),
            selector.require_proof,
            reference,
        )
        .await
    }

    pub(crate) async fn propose(&self, caller: &Caller, proposal: Proposal) -> Result<Started> {
        let (request, call) = proposal::read(proposal)?;
        self.admit(caller, request, ApprovalMode::Wait.into(), RunKind::Proposal(call)).await
    }

    /// Goes on with a session whose run ended while it waited for approvals.
    pub(crate) async fn resume(
        &self,
        caller: &Caller,
        session_id: &str,
        series: Option<&Arc<Series>>,
    ) -> Result<Option<Started>> {
        self.sessions.recover_all().await?;
        let session = self.sessions.names().session_to_change(caller, session_id).await?;
        let profile = session.session.profile_ref.clone();
        let Some((request, options, kind)) =
            continuation::next_run(&self.host.storage, session).await?
        else {
            return Ok(None);
        };
        // The answer is kept for a process that can use it.
        if matches!(kind, RunKind::Top) {
            Box::pin(self.check_profile(&profile)).await?;
        }
        let admission = Admission::new(&self.host, &self.sessions, caller, request, options, kind)?;
        admission.after_an_answer(series).admit().await.map(Some)
    }

    pub(crate) async fn start_proof(
        &self,
        caller: &Caller,
        reference: &str,
        trial: Arc<Trial>,
    ) -> Result<Started> {
        let request = trial.request(reference, &caller.actor)?;
        self.admit(caller, request, ApprovalMode::Wait.into(), RunKind::Proof(trial)).await
    }

    /// The request goes through the store, so it reaches a run in any process.
    pub(crate) async fn cancel(&self, caller: &Caller, run: &str) -> Result<ExecutionEvidence> {
        let run = self.sessions.names().run_to_change(caller, run).await?;
        if run.evidence.outcome.is_none() {
            self.sessions.check_reach(caller, &run.session_id).await?;
        }
        let (store, run_id, by) =
            (self.host.storage.store(), run.evidence.run_id.clone(), caller.actor.clone());
        store.write(&run.session_id, move |store| store.request_cancel(&run_id, &by)).await?;
        store.wake_owner(&run.session_id);
        let evidence = self.sessions.wait_for_end(&run.evidence.run_id).await?;
        let (storage, run) = (&self.host.storage, StoredRun { evidence, ..run });
        let left = waiting::left_by(storage, &run).await?;
        if !left.is_empty() {
            self.sessions.check_reach(caller, &run.session_id).await?;
            waiting::withdraw(storage, left, caller).await?;
        }
        Ok(run.evidence)
    }

    async fn admit(
        &self,
        caller: &Caller,
        request: ExecutionRequest,
        options: RunOptions,
        kind: RunKind,
    ) -> Result<Started> {
        Admission::new(&self.host, &self.sessions, caller, request, options, kind)?.admit().await
    }
}
