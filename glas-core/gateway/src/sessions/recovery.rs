//! Closing what a session's owner left open when its process died: a run with its subagents, or an act.

use std::sync::Arc;

use glas_checkpoint::SnapshotScope;
use glas_core::journal::{Act, ActFinished, CallStatus, SandboxDestroyed};
use glas_core::{Code, Error, Result};
use glas_enforce::{ChangeGuard, PolicyStack};
use glas_journal::Recorder;
use glas_store::{Busy, StoredRun, StoredSession};

use super::{finish_act, standing_applies};
use crate::closing::Closing;
use crate::sandboxes::Reaper;
use crate::storage::Storage;

pub(super) struct Recovery<'a> {
    storage: &'a Storage,
    reaper: &'a Reaper,
}

impl<'a> Recovery<'a> {
    pub(super) fn new(storage: &'a Storage, reaper: &'a Reaper) -> Self {
        Self { storage, reaper }
    }

    /// The caller holds the session's claim, so whoever made it `busy` is dead.
    pub(super) async fn close(&self, session: &StoredSession, busy: Busy) -> Result<()> {
        let Busy { run_id, act, machine } = busy;
        if let Some(machine) =
            machine.filter(|there| Some(there) != self.storage.machine().as_ref())
        {
            let id = &session.session.id;
            let cause = format!("a write to the checkout of {id} was cut, on {machine}");
            return Err(Error::new(Code::CONFLICT, cause)
                .hint("run any command there, such as `glas-harness runs`, to settle it"));
        }
        let run = self.storage.run(&run_id).await?;
        let recorder = self.storage.recorder_for(&run, &run.evidence.actor)?;
        match act {
            Act::Run => Box::pin(self.close_run_tree(recorder, run, session.checked)).await,
            act => self.close_act(&recorder, act).await,
        }
    }

    async fn close_run_tree(
        &self,
        recorder: Arc<Recorder>,
        run: StoredRun,
        checked: Option<u64>,
    ) -> Result<()> {
        let kept = self.storage.session(&run.session_id).await?.background;
        let command = if kept.is_some_and(|kept| kept.launched) { "launch" } else { "run" };
        let mut ending =
            Error::new(Code::INTERRUPTED, "the process that owned the run died").hint(format!(
                "its finished work is kept; go on with `glas-harness {command} --session {}`",
                run.session_id
            ));
        let runs = self.storage.runs_of(&run.session_id).await?;
        // The run is its session's newest without a parent, so all after it are its subagents.
        let subagents: Vec<_> =
            runs.into_iter().rev().take_while(|run| run.evidence.parent_run_id.is_some()).collect();
        let mut changes = None;
        if let (Some(_), Some(checked)) = (run.span, checked) {
            match self.reopen_files(&recorder, &run, &subagents, checked).await {
                Ok(reopened) => {
                    // Nobody hears the notices of a recovery, so the evidence must say this.
                    if let Some(loss) = reopened.loss() {
                        ending.message = format!("{}, and {loss}", ending.message);
                    }
                    changes = Some(reopened);
                }
                Err(error) => {
                    ending.message =
                        format!("{}, and its files cannot be read: {error}", ending.message);
                }
            }
        }
        for child in subagents.into_iter().filter(|child| child.evidence.outcome.is_none()) {
            let recorder = self.storage.recorder_for(&child, &child.evidence.actor)?;
            let changes =
                changes.as_ref().map(|changes| changes.recorded_by(Arc::clone(&recorder)));
            self.close_run(recorder, child, changes, ending.clone()).await?;
        }
        self.close_run(recorder, run, changes, ending).await
    }

    /// Opens a dead run's files under the policies that were frozen for it and its subagents.
    async fn reopen_files(
        &self,
        recorder: &Arc<Recorder>,
        run: &StoredRun,
        subagents: &[StoredRun],
        checked: u64,
    ) -> Result<ChangeGuard> {
        let mut policies = PolicyStack::frozen_for_all(run, subagents)?;
        for cut in subagents.iter().filter(|child| child.evidence.outcome.is_none()).chain([run]) {
            if self.storage.ledger(&cut.evidence.run_id).await?.is_read_only() {
                policies = policies.read_only(true);
            }
        }
        let (files, guarded) =
            (self.storage.open_files(&run.session_id).await?, policies.guarded_paths());
        let occupy = files.with(move |files| {
            files.keep_guarding(guarded);
            files.occupy(None)
        });
        occupy.await?;
        ChangeGuard::reopen(Arc::clone(recorder), files, policies, checked).await
    }

    async fn close_run(
        &self,
        recorder: Arc<Recorder>,
        run: StoredRun,
        changes: Option<ChangeGuard>,
        ending: Error,
    ) -> Result<()> {
        let ledger = self.storage.ledger(&run.evidence.run_id).await?;
        let sandbox = ledger.sandbox().filter(|sandbox| !sandbox.destroyed);
        let sandbox_id = sandbox.map(|sandbox| sandbox.id.clone());
        let gone = self.reaper.died_with(&run.evidence.run_id, sandbox_id.as_deref()).await?;
        if let Some(sandbox_id) = sandbox_id.filter(|_| gone) {
            recorder.post_record(SandboxDestroyed { sandbox_id })?;
        }
        Closing::new(self.storage, recorder, run, changes).close(Err(ending)).await.map(drop)
    }

    /// Any command may do this, so it writes to no checkout. Whether an apply or its undo took effect
    /// shows in whether the checkpoints count as many standing applies as the journals do.
    async fn close_act(&self, recorder: &Arc<Recorder>, act: Act) -> Result<()> {
        let (mut status, mut detail) = (CallStatus::Unknown, "its process died");
        if let Act::Apply { .. } | Act::Unapply { .. } = act {
            let files = self.storage.open_files(recorder.session_id()).await?;
            files.send(SnapshotScope::Everything).await?;
            let (is_cut, standing) =
                files.with(|files| Ok((files.has_cut_transfer(), files.applied().len()))).await?;
            let mut in_journals = 0;
            for run in self.storage.runs_of(recorder.session_id()).await? {
                in_journals += standing_applies(&self.storage.checked_journal(&run).await?)?.len();
            }
            (status, detail) = if is_cut {
                let run = recorder.run_id();
                tracing::warn!("an apply of {run} was cut short; `apply` or `undo` settles it");
                (CallStatus::Unknown, "its process died, and the checkout may hold a part of it")
            } else if standing == in_journals {
                (CallStatus::Error, "its process died, and nothing was changed")
            } else {
                (CallStatus::Ok, "its process died after the last write")
            };
        }
        finish_act(recorder, ActFinished { act, status, detail: Some(detail.into()) }, |_| {}).await
    }
}
