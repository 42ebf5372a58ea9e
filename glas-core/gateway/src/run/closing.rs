//! Ending a run with evidence. A run whose gateway died is closed by the same steps.

use std::path::Path;
use std::sync::{Arc, Mutex};

use glas_checkpoint::{ScanMode, SessionFiles, SnapshotScope};
use glas_core::evidence::{Changes, ExecutionEvidence, Outcome};
use glas_core::journal::{CallStatus, ToolDecided, ToolFinished};
use glas_core::session::SessionState;
use glas_core::text::path_label;
use glas_core::tool::ToolCall;
use glas_core::{Code, Result, Timestamp};
use glas_store::{CheckpointRange, StoredRun};

use super::seal::seal;
use crate::Gateway;
use crate::door::cause::{Cause, Found};
use crate::door::effects::Effects;
use crate::files::{self, labels};
use crate::ledger::{Ledger, OpenCall};
use crate::recorder::Recorder;

/// A run in which nothing runs any more.
pub(super) struct Closing {
    pub(super) gateway: Gateway,
    pub(super) recorder: Arc<Recorder>,
    pub(super) run: StoredRun,
    pub(super) effects: Option<Effects>,
}

impl Closing {
    /// `ending` is the agent's last message, or why the run stopped.
    pub(super) async fn close(mut self, mut ending: Result<String>) -> Result<ExecutionEvidence> {
        let drained = self.recorder.drain().await;
        let run_id = self.recorder.run_id.clone();
        let mut ledger = self.gateway.store.read(move |store| Ledger::read(store, &run_id)).await?;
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

        let Self { recorder, mut run, .. } = self;
        let outcome = outcome(&ending, &ledger);
        run.evidence.outcome = Some(outcome);
        run.evidence.finished_at = (outcome != Outcome::Interrupted).then(Timestamp::now);
        match ending {
            Ok(summary) if summary.trim().is_empty() => {}
            Ok(summary) => run.evidence.summary = Some(recorder.masker.text(&summary).into_owned()),
            Err(error) => run.evidence.error = Some(recorder.masker.error(error)),
        }
        recorder.enter(match outcome {
            Outcome::Failed | Outcome::Interrupted => SessionState::Error,
            _ => SessionState::Idle,
        });
        recorder.commit(move |writer| seal(writer, run, ledger)).await
    }

    async fn gather_changes(&mut self, ledger: &mut Ledger, completed: bool) -> Result<()> {
        let (Some(effects), Some(CheckpointRange { from, .. })) = (&self.effects, self.run.span)
        else {
            return Ok(());
        };
        if !completed {
            self.settle_cut_work(effects, ledger).await?;
        }
        let to = effects.checked().await;
        // A subagent's siblings work on the same files.
        let only = self.recorder.is_subagent().then(|| ledger.touched.clone());
        let gather = move |files: &mut SessionFiles| {
            let own =
                |path: &Path| only.as_ref().is_none_or(|only| only.contains(&path_label(path)));
            let beside = only.is_none().then(|| (files.left_behind(to), files.other_refs(to)));
            Ok((files.patch(from, to, own)?, files.commits(from, to), beside))
        };
        let (made, commits, beside) = effects.files().with(gather).await?;
        self.run.span = Some(CheckpointRange { from, to });
        if let Some(text) = made.text {
            self.gateway.store.put_patch(&self.recorder.run_id, &made.digest, text).await?;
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
            self.recorder.masker.string(&mut other.title);
        }
        effects.files().send(SnapshotScope::Everything).await?;
        let cache =
            self.gateway.cache(&self.gateway.stored_session(&self.run.session_id).await?.session);
        effects
            .files()
            .with(move |files| {
                if let Some(cache) = &cache {
                    files.offer(cache);
                }
                Ok(())
            })
            .await
    }

    /// What changed since the last checkpoint belongs to the calls that were cut, if any could have done it.
    async fn settle_cut_work(&self, effects: &Effects, ledger: &mut Ledger) -> Result<()> {
        let watch = |open: &OpenCall| {
            let ToolDecided { call_id: id, tool: name, arguments, parts, .. } =
                open.decided.clone();
            let cause = Cause {
                run_id: self.recorder.run_id.clone(),
                call: ToolCall { id, name, arguments },
                parts,
                approved: open.approval_id.is_some(),
                authority: effects.everyone(),
                found: Mutex::default(),
            };
            (effects.watch(cause), cut_short(open))
        };
        let cut: Vec<_> = ledger.open.iter().filter(|open| open.permitted).map(watch).collect();
        if !cut.iter().any(|(cause, _)| cause.mutates()) {
            return if self.recorder.is_subagent() {
                Ok(())
            } else {
                effects.settle_strays(ScanMode::Full, None).await
            };
        }
        effects.keep_planned().await?;
        let checked = effects.settle(ScanMode::Full, None).await?;
        let mut records = Vec::new();
        for (cause, record) in cut {
            let Found { checkpoint, files, .. } = cause.take_found();
            let record = ToolFinished { checkpoint, files, ..record };
            ledger.finish(&record);
            records.push(record);
        }
        self.recorder
            .commit(move |writer| {
                checked.iter().try_for_each(|checked| checked.save(writer))?;
                records.iter().try_for_each(|record| writer.record(record))
            })
            .await
    }

    /// `gc` finds whatever cannot be removed now.
    async fn remove_leftovers(&self) {
        let folders = &self.gateway.folders;
        let _ = files::remove(folders.scratch(&self.recorder.run_id)).await;
        if self.recorder.is_subagent() {
            return;
        }
        let _ = files::remove(folders.scratch(&self.run.session_id)).await;
        if self.effects.is_none()
            && self
                .gateway
                .stored_session(&self.run.session_id)
                .await
                .is_ok_and(|session| session.checked.is_none())
        {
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
        Err(code) if code.is_refusal() && ledger.sandbox.is_none() => Outcome::Refused,
        Err(code) if *code == Code::LIMIT_EXCEEDED => Outcome::LimitExceeded,
        Err(code) if *code == Code::CANCELLED => Outcome::Cancelled,
        Err(code) if *code == Code::INTERRUPTED => Outcome::Interrupted,
        Err(_) => Outcome::Failed,
    }
}

pub(super) fn cut_short(call: &OpenCall) -> ToolFinished {
    ToolFinished {
        call_id: call.decided.call_id.clone(),
        status: if call.permitted { CallStatus::Unknown } else { CallStatus::Denied },
        latency_ms: None,
        approval_id: call.approval_id.clone(),
        result_digest: None,
        checkpoint: None,
        files: Vec::new(),
        undo: None,
        reported_by_agent: false,
    }
}
