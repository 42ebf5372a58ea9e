//! Closing a run, and its subagents, whose process died.

use std::sync::Arc;

use glas_core::{Code, Error, Result};
use glas_store::{StoredRun, StoredSession};

use super::closing::Closing;
use crate::Gateway;
use crate::door::authority::Authority;
use crate::door::effects::Effects;
use crate::files::guarded_by;
use crate::ledger::Ledger;
use crate::recorder::Recorder;
use glas_core::journal::SandboxDestroyed;

impl Gateway {
    pub(crate) async fn close_interrupted(
        &self,
        recorder: Arc<Recorder>,
        run: StoredRun,
        session: &StoredSession,
    ) -> Result<()> {
        let mut ending =
            Error::new(Code::INTERRUPTED, "the process that owned the run died").hint(format!(
                "its finished work is kept; go on with `glas-harness run --session {}`",
                run.session_id
            ));
        let session_id = run.session_id.clone();
        let runs = self.store.read(move |store| store.runs_of(&session_id)).await?;
        // The run is its session's newest without a parent, so all after it are its subagents.
        let subagents: Vec<_> =
            runs.into_iter().rev().take_while(|run| run.evidence.parent_run_id.is_some()).collect();
        let mut effects = None;
        if let (Some(_), Some(checked)) = (run.span, session.checked) {
            match self.reopen(&recorder, &run, &subagents, checked).await {
                Ok(reopened) => effects = Some(reopened),
                Err(error) => {
                    ending.message =
                        format!("{}, and its files cannot be read: {error}", ending.message);
                }
            }
        }
        for child in subagents.into_iter().filter(|child| child.evidence.outcome.is_none()) {
            let recorder = self.recorder_for(&child, &child.evidence.actor)?;
            let effects =
                effects.as_ref().map(|effects| effects.recorded_by(Arc::clone(&recorder)));
            self.close_dead(recorder, child, effects, ending.clone()).await?;
        }
        self.close_dead(recorder, run, effects, ending).await
    }

    /// Opens a dead run's files under the policies that were frozen for it and its subagents.
    async fn reopen(
        &self,
        recorder: &Arc<Recorder>,
        run: &StoredRun,
        subagents: &[StoredRun],
        checked: u64,
    ) -> Result<Effects> {
        let bind = |all: Authority, child| Ok::<_, Error>(all.within(&Authority::frozen(child)?));
        let mut authority = subagents.iter().try_fold(Authority::frozen(run)?, bind)?;
        for cut in subagents.iter().filter(|child| child.evidence.outcome.is_none()).chain([run]) {
            if self.ledger_of(cut).await?.read_only {
                authority = authority.read_only(true);
            }
        }
        let (files, guarded) = (self.open_files(&run.session_id).await?, guarded_by(&authority));
        let checked = files
            .with(move |files| {
                files.keep_guarding(guarded);
                files.occupy(None).map(|()| files.past_rewrites(checked))
            })
            .await?;
        Ok(Effects::new(Arc::clone(recorder), files, authority, checked))
    }

    async fn ledger_of(&self, run: &StoredRun) -> Result<Ledger> {
        let run_id = run.evidence.run_id.clone();
        self.store.read(move |store| Ledger::read(store, &run_id)).await
    }

    async fn close_dead(
        &self,
        recorder: Arc<Recorder>,
        run: StoredRun,
        effects: Option<Effects>,
        ending: Error,
    ) -> Result<()> {
        let sandbox = self.ledger_of(&run).await?.sandbox.filter(|sandbox| !sandbox.destroyed);
        let sandbox_id = sandbox.map(|sandbox| sandbox.id);
        let gone = self.died_with(&run.evidence.run_id, sandbox_id.as_deref()).await?;
        if let Some(sandbox_id) = sandbox_id.filter(|_| gone) {
            recorder.post_record(SandboxDestroyed { sandbox_id })?;
        }
        Closing { gateway: self.clone(), recorder, run, effects }.close(Err(ending)).await.map(drop)
    }
}
