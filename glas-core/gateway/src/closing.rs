//! Ending a run with evidence. A run whose gateway died is closed by the same steps.

mod handover;
mod seal;

use std::path::Path;
use std::sync::Arc;

use glas_checkpoint::{SessionFiles, SnapshotScope};
use glas_core::evidence::{Changes, ExecutionEvidence, Outcome};
use glas_core::session::SessionState;
use glas_core::text::path_label;
use glas_core::{Code, Result, Timestamp};
use glas_enforce::ChangeGuard;
use glas_enforce::files::{self, labels};
use glas_journal::{Ledger, Recorder};
use glas_store::{CheckpointRange, StoredRun, Transaction};

use self::seal::seal;
use crate::storage::Storage;

/// A run in which nothing runs any more, but for the background commands that a chat keeps.
pub(crate) struct Closing<'a> {
    storage: &'a Storage,
    recorder: Arc<Recorder>,
    run: StoredRun,
    /// `None` if the run never had files.
    guard: Option<ChangeGuard>,
    leaves_approvals: bool,
}

impl<'a> Closing<'a> {
    pub(crate) fn new(
        storage: &'a Storage,
        recorder: Arc<Recorder>,
        run: StoredRun,
        guard: Option<ChangeGuard>,
    ) -> Self {
        Self { storage, recorder, run, guard, leaves_approvals: false }
    }

    /// Whether a call that waits for a person goes on waiting. After a crash it always does.
    pub(crate) fn leaving_approvals(self, leaves_approvals: bool) -> Self {
        Self { leaves_approvals, ..self }
    }

    /// `ending` is the agent's last message, or why the run stopped.
    pub(crate) async fn close(mut self, mut ending: Result<String>) -> Result<ExecutionEvidence> {
        let drained = self.recorder.drain().await;
        let mut ledger = self.storage.ledger(self.recorder.run_id()).await?;
        let gathered = self.gather_changes(&mut ledger, ending.is_ok()).await;
        if let Err(error) = drained.and(gathered) {
            match &mut ending {
                Ok(_) => ending = Err(error),
                Err(first) if *first == error => {}
                Err(first) => {
                    first.message =
                        format!("{}; then, while closing the run: {error}", first.message);
                }
            }
        }
        self.remove_leftovers().await;

        let Self { storage, recorder, mut run, leaves_approvals, .. } = self;
        let outcome = outcome(&ending, &ledger);
        run.evidence.outcome = Some(outcome);
        run.evidence.finished_at = (outcome != Outcome::Interrupted).then(Timestamp::now);
        match ending {
            Ok(summary) if summary.trim().is_empty() => {}
            Ok(summary) => {
                run.evidence.summary = Some(recorder.masker().text(&summary).into_owned());
            }
            Err(error) => run.evidence.error = Some(recorder.masker().error(error)),
        }
        recorder.enter(match outcome {
            Outcome::Failed | Outcome::Interrupted => SessionState::Error,
            _ => SessionState::Idle,
        });
        let leaves_approvals =
            leaves_approvals || outcome == Outcome::Interrupted && !recorder.is_subagent();
        let retention = storage.store().retention();
        recorder.commit(move |writer| seal(writer, run, ledger, leaves_approvals, retention)).await
    }

    /// Stores the run's patch, and puts what it changed and left behind into its evidence.
    async fn gather_changes(&mut self, ledger: &mut Ledger, completed: bool) -> Result<()> {
        let (Some(guard), Some(CheckpointRange { from, .. })) = (&self.guard, self.run.span) else {
            return Ok(());
        };
        if !completed {
            guard.check_after_stop(ledger.open_calls()).await?;
            let (mut behind, id) = (std::mem::take(ledger), self.recorder.run_id().to_owned());
            let read = move |store: &Transaction<'_>| behind.catch_up(store, &id).map(|()| behind);
            *ledger = self.storage.store().read(read).await?;
        }
        let to = guard.checked().await;
        // A subagent's siblings work on the same files.
        let only = self.recorder.is_subagent().then(|| ledger.touched().clone());
        let gather = move |files: &mut SessionFiles| {
            let own =
                |path: &Path| only.as_ref().is_none_or(|only| only.contains(&path_label(path)));
            let beside = only.is_none().then(|| (files.left_behind(to), files.other_refs(to)));
            Ok((files.patch(from, to, own)?, files.commits(from, to), beside))
        };
        let (made, commits, beside) = guard.files().with(gather).await?;
        self.run.span = Some(CheckpointRange { from, to });
        if let Some(text) = made.text {
            self.storage.store().put_patch(self.recorder.run_id(), &made.digest, text).await?;
        }
        let evidence = &mut self.run.evidence;
        evidence.changes = Some(Changes {
            files: labels(&made.files),
            commits: or_none(&self.recorder, "the agent's commits", commits),
            patch_digest: made.digest.clone(),
        });
        evidence.not_in_patch.clone_from(&made.omitted);
        let Some((left_behind, other_refs)) = beside else { return Ok(()) };
        evidence.left_behind = or_none(&self.recorder, "the ignored files", left_behind);
        evidence.other_refs = or_none(&self.recorder, "the agent's other branches", other_refs);
        for other in &mut evidence.other_refs {
            self.recorder.masker().string(&mut other.title);
        }
        guard.files().send(SnapshotScope::Everything).await?;
        let stored = self.storage.session(&self.run.session_id).await?;
        // A working folder in which commands still run is not idle.
        let cache = self.storage.cache(&stored.session).filter(|_| stored.background.is_none());
        guard
            .files()
            .with(move |files| {
                if let Some(cache) = &cache {
                    files.offer(cache);
                }
                Ok(())
            })
            .await
    }

    /// `gc` finds whatever cannot be removed now.
    async fn remove_leftovers(&self) {
        let folders = self.storage.folders();
        let _ = files::remove(folders.scratch(self.recorder.run_id())).await;
        if self.recorder.is_subagent() {
            return;
        }
        let stored = self.storage.session(&self.run.session_id).await.ok();
        // A sandbox that is kept has mounted some of it.
        if stored.as_ref().is_none_or(|stored| stored.background.is_none()) {
            let _ = files::remove(folders.scratch(&self.run.session_id)).await;
        }
        if self.guard.is_none() && stored.is_some_and(|stored| stored.checked.is_none()) {
            let _ = files::remove(folders.session(&self.run.session_id)).await;
        }
    }
}

/// The agent can make these unreadable, and that must not cost the run its patch.
fn or_none<T>(recorder: &Recorder, what: &str, read: Result<Vec<T>>) -> Vec<T> {
    read.unwrap_or_else(|error| {
        recorder.notice(&format!("{what} cannot be read, so the evidence lists none: {error}"));
        Vec::new()
    })
}

fn outcome(ending: &Result<String>, ledger: &Ledger) -> Outcome {
    match ending.as_ref().map_err(|error| &error.code) {
        Ok(_) => Outcome::Completed,
        Err(code) if code.is_refusal() && ledger.sandbox().is_none() => Outcome::Refused,
        Err(code) if *code == Code::LIMIT_EXCEEDED => Outcome::LimitExceeded,
        Err(code) if *code == Code::CANCELLED => Outcome::Cancelled,
        Err(code) if *code == Code::INTERRUPTED => Outcome::Interrupted,
        Err(_) => Outcome::Failed,
    }
}
