//! One run from its first record to its evidence, with all that it must give back on the way.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use glas_core::channel::COMMAND_LINE;
use glas_core::evidence::ExecutionEvidence;
use glas_core::journal::{ProfileResolved, ProofStarted, RequestMasked, RunStarted};
use glas_core::request::ExecutionRequest;
use glas_core::session::SessionState;
use glas_core::{Code, Error, Result, Timestamp};
use glas_enforce::{ChangeGuard, limit_exceeded};
use glas_model::LlamaServer;
use glas_store::{Durability, StoredRun};
use tokio::sync::watch;
use tokio::time::Instant;

use super::accepted::{AcceptedRun, RunKind};
use super::admit::opening::as_recorded;
use super::background::Background;
use super::prepare::{Preparation, RunWorkspace};
use super::scope::RunScope;
use super::selection::Selection;
use super::stop::StopListener;
use super::subagent::SubagentTasks;
use super::{drive, route, workdir};
use crate::closing::Closing;
use crate::sandboxes::{Sandbox, Sandboxes};

/// Its parts are boxed, since every future that it passes through keeps room for a copy of it.
pub(super) struct ActiveRun {
    accepted: Box<AcceptedRun>,
    stored: Box<StoredRun>,
    resources: Box<Resources>,
    is_out_of_time: bool,
}

/// What a run must give back however it ends. Each is put here as soon as it exists.
#[derive(Default)]
pub(super) struct Resources {
    pub(super) changes: Option<ChangeGuard>,
    /// A sandbox of its own.
    pub(super) sandbox: Option<Sandbox>,
    pub(super) background: Option<Arc<Background>>,
    model_server: Option<LlamaServer>,
    children: SubagentTasks,
}

impl ActiveRun {
    pub(super) fn new(accepted: AcceptedRun, stored: StoredRun) -> Self {
        Self {
            accepted: accepted.into(),
            stored: stored.into(),
            resources: Box::default(),
            is_out_of_time: false,
        }
    }

    /// Stores the run with its first records. This does not wait for the disk: the run's first
    /// decision carries them there, and nothing acts before that.
    pub(super) async fn record_start(
        &self,
        request: ExecutionRequest,
        pinned: Option<ProfileResolved>,
        proof: Option<ProofStarted>,
    ) -> Result<()> {
        let AcceptedRun { caller, approvals, recorder, session, .. } = &*self.accepted;
        let started = RunStarted {
            request: as_recorded(request),
            caller: caller.actor.clone(),
            channel: caller.channel.clone(),
            approvals: *approvals,
            unattended: self.accepted.unattended,
        };
        let (run, mut session) = (self.stored.clone(), session.clone());
        recorder
            .write(Durability::Ordered, move |writer| {
                let (store, owns_session) = (writer.store(), !writer.recorder().is_subagent());
                if owns_session {
                    // An earlier sandbox may have been destroyed since the session was read.
                    if session.session.sandbox.is_some() {
                        session.session.sandbox = store.session(&run.session_id)?.session.sandbox;
                    }
                    store.put_session(&session)?;
                }
                store.put_run(&run)?;
                if owns_session && started.channel == COMMAND_LINE {
                    store.mark_terminal_run(&run)?;
                }
                writer.record(&started)?;
                pinned.iter().try_for_each(|pinned| writer.record(pinned))?;
                proof.iter().try_for_each(|proof| writer.record(proof))
            })
            .await
    }

    /// Does the work, gives back what it held, and stores the evidence. An error in `ready` is why
    /// the run cannot start, and becomes its evidence's error.
    pub(super) async fn conclude(
        mut self,
        ready: Result<(Selection, StopListener)>,
    ) -> Result<ExecutionEvidence> {
        let work = Box::pin(async {
            let (selection, stop) = ready?;
            self.work(selection, stop).await
        });
        let ending = AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| {
            Err(Error::new(Code::INTERNAL, "the rein or a tool panicked")
                .hint("report it to its authors"))
        });
        let released = self.release(ending.as_ref().err()).await;
        let ending = ending.and_then(|summary| released.map(|()| summary));
        let Self { accepted, stored, resources, is_out_of_time } = self;
        let recorder = &accepted.recorder;
        let closing =
            Closing::new(accepted.storage(), Arc::clone(recorder), *stored, resources.changes)
                .leaving_approvals(is_out_of_time && accepted.kind.can_hand_over());
        let closed = Box::pin(closing.close(ending)).await;
        if closed.is_err() && accepted.series().is_some() {
            // The run will be closed as one whose process died, and so whose sandbox is gone.
            accepted.host.sandboxes.destroy_kept(recorder.session_id()).await;
        }
        closed.map_err(|error| recorder.masker().error(error))
    }

    /// Every step ends early when the run is stopped, by being dropped. Only preparing is told to
    /// stop and then awaited, since a copy or a sandbox that is half made could not be cleaned up.
    async fn work(&mut self, mut selection: Selection, mut stop: StopListener) -> Result<String> {
        let (wake, wakes) = watch::channel(());
        let stopped = stop.until_stopped(wake);
        tokio::pin!(stopped);
        if self.accepted.parent().is_none() && selection.awaits_secrets() {
            tokio::select! {
                biased;
                error = &mut stopped => return Err(error),
                read = selection.read_slow_secrets() => read?,
            }
            self.disclose_request(&selection).await?;
        }
        let seconds = selection.resolved.profile.limits.timeout_seconds;
        let limit = Duration::from_secs(seconds);
        let deadline = Instant::now() + limit;
        let ends_at = Timestamp::now().checked_add(limit).unwrap_or(Timestamp::MAX);
        self.accepted.ends_at = self.accepted.ends_at.min(ends_at);
        let (give_up, stopping) = watch::channel(false);
        let preparation =
            Preparation::new(&mut self.accepted, &mut self.stored, &mut self.resources, stopping);
        let mut preparing = Box::pin(preparation.run(&mut selection));
        let mut workspace = tokio::select! {
            biased;
            workspace = &mut preparing => workspace?,
            error = &mut stopped => {
                give_up.send_replace(true);
                let _ = preparing.await;
                return Err(error);
            }
        };
        drop(preparing);
        let entering = workdir::enter(&mut self.accepted, workspace.sandbox, &selection.resolved);
        workspace.sandbox = tokio::select! {
            biased;
            error = &mut stopped => return Err(error),
            entered = Box::pin(entering) => entered?,
        };
        tokio::select! {
            biased;
            error = stopped => return Err(error),
            () = tokio::time::sleep_until(deadline) => {}
            ending = self.drive(selection, workspace, wakes).boxed() => return ending,
        }
        self.is_out_of_time = true;
        Err(limit_exceeded("timeout_seconds", seconds))
    }

    /// Gives the agent's last message, or a proposed call's result.
    async fn drive(
        &mut self,
        selection: Selection,
        workspace: RunWorkspace,
        wakes: watch::Receiver<()>,
    ) -> Result<String> {
        let (run, Resources { model_server, children, .. }) =
            (&self.accepted, &mut *self.resources);
        let scope = async |selection, model| {
            RunScope::new(run.clone(), selection, workspace, model, children.clone(), wakes).await
        };
        if let Some(line) = &run.chat.command {
            return drive::own_command(&scope(selection, None).await?, line).await;
        }
        match &run.kind {
            RunKind::Proposal(call) => drive::proposal(&scope(selection, None).await?, call).await,
            RunKind::Top | RunKind::Proof(_) | RunKind::Subagent(_) => {
                let model = route::connect(run, &selection, model_server).await?;
                drive::rein(&scope(selection, Some(model.clone())).await?, model).await
            }
        }
    }

    /// Masks all of the selection's secrets from here on, and stores the request under that mask.
    async fn disclose_request(&mut self, selection: &Selection) -> Result<()> {
        let masker = self.accepted.storage().masker(&selection.secrets)?;
        let AcceptedRun { request, recorder, .. } = &mut *self.accepted;
        masker.string(&mut request.title);
        masker.string(&mut request.description);
        recorder.replace_masker(masker)?;
        let (mut run, request) = (self.stored.clone(), as_recorded(request.clone()));
        run.evidence.title.clone_from(&request.title);
        let stored = recorder.write(Durability::Ordered, move |writer| {
            if request.session_id.is_none() {
                writer.update_session(|stored| stored.session.title.clone_from(&request.title))?;
            }
            writer.store().put_run(&run)?;
            writer.record(&RequestMasked { request }).map(|()| run)
        });
        self.stored = stored.await?;
        Ok(())
    }

    /// Gives up the sandbox and ends the model server. A completed run has already pulled its files from the sandbox.
    async fn release(&mut self, failure: Option<&Error>) -> Result<()> {
        let AcceptedRun { host, recorder, .. } = &*self.accepted;
        // They have been told to stop, and need the sandbox and the server until they have.
        self.resources.children.join().await;
        recorder.enter(SessionState::Idle);
        if let Some(server) = self.resources.model_server.take() {
            server.stop().await;
        }
        let mut sandbox = self.resources.sandbox.take();
        if let Some(background) = self.resources.background.take()
            && let Some(own) = sandbox.take()
        {
            sandbox = background.keep(own, (&self.accepted, &self.stored), failure).await?;
        }
        let Some(sandbox) = sandbox else { return Ok(()) };
        self.accepted.series().inspect(|series| series.ports.close());
        let (workspace, completed) = (sandbox.workspace(), failure.is_none());
        // The run has an error already, and the last checkpoint stands if this fails.
        if completed || (workspace.stop_processes().await.is_ok() && workspace.pull().await.is_ok())
        {
            host.sandboxes.give_back(sandbox, &self.stored).await;
        } else {
            sandbox.destroy().await;
        }
        if self.accepted.series().is_some() {
            Sandboxes::forget_background(&self.accepted.session, recorder)?;
        }
        recorder.drain().await
    }
}
