//! One run, from its admission to its evidence.

mod admission;
mod budget;
mod closing;
mod context;
mod continuation;
mod equip;
mod meter;
mod model;
mod opening;
mod outside;
pub(crate) mod proposal;
mod recovery;
mod remote;
mod resume;
pub(crate) mod route;
mod seal;
mod secrets;
mod selection;
mod session;
mod setup;
mod stop;
mod subagent;
mod sync;
mod toolbox;
mod workdir;

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use glas_catalog::{Resolved, WorkspaceAccess};
use glas_core::actor::Caller;
use glas_core::approval::ApprovalMode;
use glas_core::event::Event;
use glas_core::evidence::ExecutionEvidence;
use glas_core::rein::Installation;
use glas_core::request::ExecutionRequest;
use glas_core::session::SessionState;
use glas_core::{Code, Error, Result};
use glas_model::LlamaServer;
use glas_store::{Claim, StoredRun, StoredSession};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use self::closing::Closing;
use self::proposal::Proposed;
pub(crate) use self::session::find_repo;
use self::stop::Stop;
pub(crate) use self::subagent::Parent;
use crate::credentials::Secrets;
use crate::door::authority::Authority;
use crate::door::effects::Effects;
use crate::recorder::Recorder;
use crate::sandboxes::Sandbox;
use crate::traffic::Ticket;
use crate::{Gateway, lock};

/// A run that has been accepted and recorded.
struct Run {
    gateway: Gateway,
    recorder: Arc<Recorder>,
    stored: StoredRun,
    /// Its session, as it was when the run began.
    session: StoredSession,
    /// With secrets masked.
    request: ExecutionRequest,
    caller: Caller,
    approvals: ApprovalMode,
    /// The run that started this one as a subagent.
    parent: Option<Arc<Parent>>,
    /// The call that it makes in place of running a rein.
    proposed: Option<Proposed>,
    held: Held,
}

/// What a profile resolved to, with all that was checked before a sandbox exists.
#[derive(Clone)]
struct Selection {
    resolved: Resolved,
    installation: Installation,
    secrets: Secrets,
    /// What the sandbox must not see.
    hidden: Vec<PathBuf>,
}

/// What the run must give back however it ends.
#[derive(Default)]
struct Held {
    effects: Option<Effects>,
    children: Arc<Mutex<Vec<JoinHandle<()>>>>,
    /// A sandbox of its own.
    workspace: Option<Sandbox>,
    model_server: Option<LlamaServer>,
    /// Tells the making of its sandbox that the run has been stopped.
    stopping: watch::Sender<bool>,
}

impl Run {
    /// Takes the run to its evidence. The claim is released before the caller hears of the end.
    async fn drive(self, selection: Result<Selection>, mut claim: Claim, mut ticket: Ticket) {
        let first_proposal = self.proposed.is_some() && self.request.session_id.is_none();
        let first_proposal = first_proposal.then(|| self.gateway.clone());
        let recorder = Arc::clone(&self.recorder);
        let ready = async {
            let (selection, mut stop) = (selection?, Stop::of(&claim)?);
            let wake = watch::Sender::new(());
            tokio::select! {
                biased;
                () = ticket.turn() => Ok((selection, stop)),
                error = stop.until_stopped(self.gateway.clone(), Arc::clone(&recorder), wake) => Err(error),
            }
        };
        let ready = ready.await;
        let event = match Box::pin(self.conclude(ready)).await {
            Ok(evidence) => Event::Finished(Box::new(evidence)),
            Err(error) => Event::Aborted(error),
        };
        if let (Some(gateway), Event::Finished(evidence)) = (first_proposal, &event) {
            claim = Box::pin(gateway.drop_unused(evidence, claim)).await;
        }
        drop((ticket, claim));
        if let Event::Finished(evidence) = &event {
            let outcome = evidence.outcome.map(tracing::field::display);
            tracing::info!(run_id = evidence.run_id, actor = %evidence.actor, profile = evidence.profile.reference, outcome, "run ended");
        }
        recorder.emit(event);
    }

    /// Does the work, gives back what it held, and stores the evidence.
    async fn conclude(mut self, ready: Result<(Selection, Stop)>) -> Result<ExecutionEvidence> {
        let work = Box::pin(async {
            let (selection, stop) = ready?;
            self.work(selection, stop).await
        });
        let ending = AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| {
            Err(Error::new(Code::INTERNAL, "the rein or a tool panicked")
                .hint("report it to its authors"))
        });
        let released = self.release(ending.is_ok()).await;
        let ending = ending.and_then(|summary| released.map(|()| summary));
        let Self { gateway, recorder, stored, held, .. } = self;
        let closing = Closing {
            gateway,
            recorder: Arc::clone(&recorder),
            run: stored,
            effects: held.effects,
        };
        closing.close(ending).await.map_err(|error| recorder.masker.error(error))
    }

    /// This run's policy, within its ancestors'.
    fn authority(&self, resolved: &Resolved) -> Authority {
        let own = Authority::new(&resolved.toolset.policy);
        let own = own.read_only(resolved.profile.sandbox.workspace_access == WorkspaceAccess::Ro);
        self.parent.iter().fold(own, |own, parent| own.within(&parent.authority))
    }

    async fn work(&mut self, mut selection: Selection, mut stop: Stop) -> Result<String> {
        let (wake, wakes) = watch::channel(());
        let stopped = stop.until_stopped(self.gateway.clone(), Arc::clone(&self.recorder), wake);
        tokio::pin!(stopped);
        if self.parent.is_none() && selection.awaits_secrets() {
            tokio::select! {
                biased;
                error = &mut stopped => return Err(error),
                read = selection.read_slow_secrets() => read?,
            }
            self.disclose_request(&selection).await?;
        }
        let seconds = selection.resolved.profile.limits.timeout_seconds;
        let deadline = Instant::now() + Duration::from_secs(seconds);
        // Never dropped: a copy or a sandbox that is half made could not be cleaned up.
        let stopping = self.held.stopping.clone();
        let mut preparing = Box::pin(self.prepare(&mut selection));
        let mut site = tokio::select! {
            biased;
            site = &mut preparing => site?,
            error = &mut stopped => {
                stopping.send_replace(true);
                let _ = preparing.await;
                return Err(error);
            }
        };
        drop(preparing);
        site.workspace = tokio::select! {
            biased;
            error = &mut stopped => return Err(error),
            entered = Box::pin(self.enter_workdir(site.workspace, &selection.resolved)) => entered?,
        };
        let work = match self.proposed.clone() {
            Some(proposed) => self.run_proposed(proposed, selection, site, wakes).boxed(),
            None => self.run_rein(selection, site, wakes).boxed(),
        };
        tokio::select! {
            biased;
            error = stopped => Err(error),
            () = tokio::time::sleep_until(deadline) => Err(budget::exceeded("timeout_seconds", seconds)),
            ending = work => ending,
        }
    }

    /// Gives up the sandbox and ends the model server. A completed run has already brought its files home.
    async fn release(&mut self, completed: bool) -> Result<()> {
        // They have been told to stop, and need the sandbox and the server until they have.
        let children = std::mem::take(&mut *lock(&self.held.children));
        futures_util::future::join_all(children).await;
        self.recorder.enter(SessionState::Idle);
        if let Some(server) = self.held.model_server.take() {
            server.stop().await;
        }
        let Some(sandbox) = self.held.workspace.take() else { return Ok(()) };
        let workspace = &sandbox.workspace;
        // The run has an error already, and the last checkpoint stands if this fails.
        if completed || (workspace.stop_processes().await.is_ok() && workspace.pull().await.is_ok())
        {
            self.gateway.keep_or_destroy(sandbox, &self.stored).await;
        } else {
            sandbox.destroy().await;
        }
        self.recorder.drain().await
    }
}
