//! One check of a workspace: a checkpoint, and rollbacks until policy has nothing to object to.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use glas_checkpoint::{Change, ScanMode, SessionFiles, SnapshotScope};
use glas_core::evidence::FileChange;
use glas_core::journal::RolledBack;
use glas_core::plan::Decision;
use glas_core::tool::ToolCall;
use glas_core::workspace::Workspace;
use glas_core::{Code, Error, Result};
use glas_journal::JournalWriter;
use serde_json::json;

use super::attribution::{Objection, credit, objections};
use super::{ChangeGuard, RunningCall};
use crate::Approver;
use crate::approvals::{ApprovalOutcome, Question};
use crate::files::labels;

/// How often one check rolls back before it gives up on a process that keeps writing.
const MAX_ROLLBACKS: usize = 8;

/// What a run has only while it goes on: someone to ask, and a sandbox that must hear of a rollback.
#[derive(Clone, Copy)]
pub(crate) struct LiveRun<'a> {
    pub(crate) approver: &'a Approver,
    pub(crate) workspace: &'a dyn Workspace,
}

/// Changes that policy has passed. It must be saved in one transaction with the record of them.
#[must_use]
pub(crate) struct CheckedChanges {
    /// The checkpoint that first held them.
    pub(super) checkpoint: u64,
    /// The newest checkpoint, after any rollback.
    pub(super) through: u64,
    /// Those that stayed.
    pub(super) files: Vec<FileChange>,
}

impl CheckedChanges {
    pub(crate) fn save(&self, writer: &JournalWriter<'_>) -> Result<()> {
        let through = Some(self.through);
        writer.update_session(|stored| stored.checked = stored.checked.max(through)).map(drop)
    }
}

pub(super) struct Check<'a> {
    guard: &'a ChangeGuard,
    live: Option<LiveRun<'a>>,
    /// The newest checkpoint that policy had passed before.
    from: u64,
}

/// The workspace at one checkpoint during a check.
struct Scanned {
    checkpoint: u64,
    /// All changes since the check's `from`.
    changes: Vec<Change>,
    /// Those of them that policy has yet to see.
    unjudged: Vec<Change>,
}

impl<'a> Check<'a> {
    pub(super) fn new(guard: &'a ChangeGuard, live: Option<LiveRun<'a>>, from: u64) -> Self {
        Self { guard, live, from }
    }

    /// `None` if nothing has changed.
    pub(super) async fn run(self, mode: ScanMode) -> Result<Option<CheckedChanges>> {
        let (files, from) = (self.guard.files(), self.from);
        let (mut scanned, warning) = files.with(move |files| scan(files, mode, from)).await?;
        if let Some(warning) = warning {
            self.guard.recorder.notice(&warning);
        }
        if scanned.checkpoint == from {
            return Ok(None);
        }
        for _ in 0..MAX_ROLLBACKS {
            let Scanned { checkpoint: to, changes, unjudged } = scanned;
            let running = self.guard.running();
            let forbidden = self.judge(unjudged, &running, to).await?;
            if forbidden.is_empty() {
                files.send(SnapshotScope::Checkpoints).await?;
                let files = labels(&changes);
                credit(&running, &(from + 1..=to), &files);
                return Ok(Some(CheckedChanges { checkpoint: from + 1, through: to, files }));
            }
            let paths = forbidden.clone();
            scanned = files.with(move |files| roll_back(files, paths, from, to)).await?;
            if let Some(live) = self.live {
                live.workspace.push(Some(&forbidden)).await?;
            }
        }
        Err(Error::new(Code::AGENT_FAILED, "a process keeps changing paths that a rule guards"))
    }

    /// Gives the paths of those `changes` that may not stay, once their rollback is recorded.
    async fn judge(
        &self,
        changes: Vec<Change>,
        running: &[Arc<RunningCall>],
        to: u64,
    ) -> Result<Vec<PathBuf>> {
        let (mut forbidden, actor) = (Vec::new(), self.guard.recorder.actor());
        for objection in objections(changes, running, &self.guard.all_policies(), actor) {
            let (approval_id, why) = match (objection.ruling.decision, self.live) {
                (Decision::Ask, Some(live)) => match self.ask(live.approver, &objection, to).await?
                {
                    ApprovalOutcome::Granted { .. } => continue,
                    ApprovalOutcome::Refused { approval_id, why } => (Some(approval_id), why),
                },
                _ => (None, objection.reason()),
            };
            forbidden.extend(objection.paths());
            let note = format!("\n\nRolled back your change to {}: {why}", objection.summary());
            for call in objection.call.as_ref().map_or(running, std::slice::from_ref) {
                call.add_note(&note);
            }
            self.record_rollback(objection, approval_id).await?;
        }
        Ok(forbidden)
    }

    async fn ask(
        &self,
        approver: &Approver,
        objection: &Objection,
        to: u64,
    ) -> Result<ApprovalOutcome> {
        let (paths, from) = (objection.paths(), self.from);
        let diff =
            Some(self.guard.files().with(move |files| files.diff_of(from, to, &paths)).await?);
        let background = ToolCall {
            id: format!("checkpoint-{to}"),
            name: "background".into(),
            arguments: json!({ "files": labels(&objection.changes) }),
        };
        let call = objection.call.as_ref().map_or(&background, |running| running.call());
        let ruling = &objection.ruling;
        let question =
            Question { call, ruling, elevated: false, after_the_fact: true, diff, files: None };
        Box::pin(approver.ask(question)).await
    }

    /// The record goes to the chain of the run whose call it was.
    async fn record_rollback(
        &self,
        objection: Objection,
        approval_id: Option<String>,
    ) -> Result<()> {
        let (Objection { ruling, call, changes }, recorder) = (objection, &self.guard.recorder);
        let run_id = call.as_ref().map_or(recorder.run_id(), |running| running.run_id()).to_owned();
        let call_id = call.map(|running| running.call().id.clone());
        let record =
            RolledBack { call_id, rule: ruling.rule, files: labels(&changes), approval_id };
        recorder
            .commit(move |writer| writer.record_in(&run_id, writer.recorder().actor(), &record))
            .await
    }
}

/// Takes a checkpoint. It may come with a warning for the user.
fn scan(files: &mut SessionFiles, mode: ScanMode, from: u64) -> Result<(Scanned, Option<String>)> {
    files.checkpoint(mode)?;
    let (checkpoint, changes) = (files.latest(), files.changes(from, files.latest())?);
    Ok((Scanned { checkpoint, unjudged: changes.clone(), changes }, files.take_warning()))
}

/// Puts `paths` back as they were at `from`. That ends in a checkpoint, which also holds whatever a
/// process has changed since `judged`, so those changes must be judged next.
fn roll_back(
    files: &mut SessionFiles,
    paths: Vec<PathBuf>,
    from: u64,
    judged: u64,
) -> Result<Scanned> {
    let checkpoint = files.roll_back(&paths, from)?;
    let since = files.changes(judged, checkpoint)?.into_iter().map(|change| change.path);
    let suspect: HashSet<_> = since.chain(paths).collect();
    let changes = files.changes(from, checkpoint)?;
    let unjudged =
        changes.iter().filter(|change| suspect.contains(&change.path)).cloned().collect();
    Ok(Scanned { checkpoint, changes, unjudged })
}
