//! Policy on what really changed: a path that a rule names is guarded however it was written.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use glas_checkpoint::{Change, ScanMode, SessionFiles, SnapshotScope, Source, Synced};
use glas_core::evidence::FileChange;
use glas_core::journal::RolledBack;
use glas_core::plan::Decision;
use glas_core::tool::ToolCall;
use glas_core::workspace::Workspace;
use glas_core::{Code, Error, Result};
use serde_json::json;

use super::asking::{Asker, Question, Reply};
use super::authority::Authority;
use super::cause::Cause;
use super::objection::{Objection, objections};
use crate::files::{Files, guarded_by, labels};
use crate::lock;
use crate::recorder::{Recorder, Writer};
use glas_core::journal::WorkspaceCheckpointed;

/// How often one check rolls back before it gives up on a process that keeps writing.
const MAX_ROLLBACKS: usize = 8;

/// One run's hold on the files that it shares with its subagents.
#[derive(Clone)]
pub(crate) struct Effects {
    recorder: Arc<Recorder>,
    watch: Arc<Watch>,
    /// Whether this run may change nothing. That does not bind the runs above it.
    read_only: bool,
}

struct Watch {
    files: Files,
    /// The newest checkpoint that policy has passed. Its lock lets one check run at a time.
    checked: tokio::sync::Mutex<u64>,
    /// The calls of the whole run tree that may be changing files.
    running: Mutex<Vec<Weak<Cause>>>,
    /// Of every run so far, for a change that no running call explains.
    everyone: Mutex<Authority>,
}

/// Who can be asked, and the sandbox that must hear of a rollback. An ended run has neither.
type Live<'a> = Option<(&'a Asker, &'a dyn Workspace)>;

/// A check that found changes. It must be saved in one transaction with the record of them.
#[must_use]
pub(crate) struct Checked {
    /// The checkpoint that first held them.
    checkpoint: u64,
    /// The newest checkpoint, after any rollback.
    through: u64,
    /// Those that stayed.
    files: Vec<FileChange>,
}

impl Effects {
    pub(crate) fn new(
        recorder: Arc<Recorder>,
        files: Files,
        authority: Authority,
        checked: u64,
    ) -> Self {
        let read_only = authority.is_read_only();
        let watch = Watch {
            files,
            checked: checked.into(),
            running: Mutex::default(),
            everyone: Mutex::new(authority),
        };
        Self { recorder, watch: Arc::new(watch), read_only }
    }

    /// The same files for a subagent. The ignored paths that its rules name are tracked from now on.
    pub(crate) async fn share(
        &self,
        recorder: Arc<Recorder>,
        authority: &Authority,
    ) -> Result<Self> {
        let _checking = self.watch.checked.lock().await;
        let before = self.everyone();
        let everyone = before.clone().within(authority);
        if everyone.policies().count() > before.policies().count() {
            let guarded = guarded_by(&everyone);
            // What the present rules name is checkpointed first, or it would join the baseline.
            self.watch
                .files
                .with(|files| files.checkpoint(ScanMode::Full).and_then(|_| files.guard(guarded)))
                .await?;
            *lock(&self.watch.everyone) = everyone;
        }
        Ok(Self { read_only: authority.is_read_only(), ..self.recorded_by(recorder) })
    }

    pub(crate) fn recorded_by(&self, recorder: Arc<Recorder>) -> Self {
        Self { recorder, ..self.clone() }
    }

    /// The policies of every run that has worked on the files in this run tree.
    pub(crate) fn everyone(&self) -> Authority {
        lock(&self.watch.everyone).clone().read_only(self.read_only)
    }

    pub(crate) fn files(&self) -> &Files {
        &self.watch.files
    }

    pub(crate) async fn checked(&self) -> u64 {
        *self.watch.checked.lock().await
    }

    /// Counts a call among the running ones for as long as the result lives.
    pub(crate) fn watch(&self, cause: Cause) -> Arc<Cause> {
        let cause = Arc::new(cause);
        let mut running = lock(&self.watch.running);
        running.retain(|call| call.strong_count() > 0);
        running.extend(cause.mutates().then(|| Arc::downgrade(&cause)));
        cause
    }

    /// Tells checkpoints what the running file tools write, since that is delivered even if ignored.
    pub(crate) async fn keep_planned(&self) -> Result<()> {
        let running: Vec<_> = lock(&self.watch.running).iter().filter_map(Weak::upgrade).collect();
        let paths: Vec<_> = running.iter().flat_map(|cause| cause.written_files()).collect();
        if paths.is_empty() {
            return Ok(());
        }
        self.watch.files.with(move |files| files.keep(&paths)).await
    }

    /// Brings in the checkout's changes. They are the user's, so policy has no say in them.
    pub(crate) async fn sync(&self, source: Source) -> Result<Option<Synced>> {
        let (files, mut checked) = (&self.watch.files, self.watch.checked.lock().await);
        let from = *checked;
        let (synced, to) =
            files.with(move |files| Ok((files.sync(source), files.past_rewrites(from)))).await?;
        if to != from {
            files.send(SnapshotScope::Everything).await?;
        }
        *checked = to;
        synced
    }

    /// Checkpoints, rolls back what policy does not let stay, and tells each running call its share.
    /// With nobody to ask, what an `ask` rule names is rolled back too.
    pub(crate) async fn settle(&self, look: ScanMode, live: Live<'_>) -> Result<Option<Checked>> {
        let (files, mut checked) = (&self.watch.files, self.watch.checked.lock().await);
        let from = *checked;
        let (mut to, changes, warning) = files
            .with(move |files| {
                files.checkpoint(look)?;
                Ok((files.latest(), files.changes(from, files.latest())?, files.take_warning()))
            })
            .await?;
        if let Some(warning) = warning {
            self.recorder.notice(&warning);
        }
        if to == from {
            return Ok(None);
        }
        let (mut staying, mut unjudged) = (changes.clone(), changes);
        for _ in 0..MAX_ROLLBACKS {
            let causes: Vec<_> =
                lock(&self.watch.running).iter().filter_map(Weak::upgrade).collect();
            let doomed = self.condemn(unjudged, &causes, live, from, to).await?;
            if doomed.is_empty() {
                files.send(SnapshotScope::Checkpoints).await?;
                *checked = to;
                let found = Checked { checkpoint: from + 1, through: to, files: labels(&staying) };
                found.share_among(&causes);
                return Ok(Some(found));
            }
            let paths = doomed.clone();
            (to, staying, unjudged) =
                files.with(move |files| roll_back(files, paths, from, to)).await?;
            if let Some((_, workspace)) = live {
                workspace.push(Some(&doomed)).await?;
            }
        }
        Err(Error::new(Code::AGENT_FAILED, "a process keeps changing paths that a rule guards"))
    }

    /// Records which of `changes` may not stay, and gives their paths.
    async fn condemn(
        &self,
        changes: Vec<Change>,
        causes: &[Arc<Cause>],
        live: Live<'_>,
        from: u64,
        to: u64,
    ) -> Result<Vec<PathBuf>> {
        let mut doomed = Vec::new();
        for objection in objections(changes, causes, &self.everyone(), &self.recorder.actor) {
            let (approval_id, why) = match (objection.ruling.decision, live) {
                (Decision::Ask, Some((asker, _))) => {
                    match self.ask(asker, &objection, from, to).await? {
                        Reply::Granted { .. } => continue,
                        Reply::Refused { approval_id, why } => (Some(approval_id), why),
                    }
                }
                _ => (None, objection.reason()),
            };
            doomed.extend(objection.paths());
            let note = format!("\n\nRolled back your change to {}: {why}", objection.summary());
            for cause in objection.cause.as_ref().map_or(causes, std::slice::from_ref) {
                lock(&cause.found).notes.push_str(&note);
            }
            self.record_rollback(objection, approval_id).await?;
        }
        Ok(doomed)
    }

    /// Settles and records changes that no call has claimed by ending.
    pub(crate) async fn settle_strays(&self, look: ScanMode, live: Live<'_>) -> Result<()> {
        let Some(checked) = self.settle(look, live).await? else { return Ok(()) };
        self.recorder
            .commit(move |writer| {
                checked.save(writer)?;
                writer.record(&WorkspaceCheckpointed {
                    checkpoint: checked.checkpoint,
                    files: checked.files,
                })
            })
            .await
    }

    async fn ask(&self, asker: &Asker, objection: &Objection, from: u64, to: u64) -> Result<Reply> {
        let paths = objection.paths();
        let diff = Some(self.watch.files.with(move |files| files.diff_of(from, to, &paths)).await?);
        let stray = ToolCall {
            id: format!("checkpoint-{to}"),
            name: "background".into(),
            arguments: json!({ "files": labels(&objection.changes) }),
        };
        let (call, ruling) =
            (objection.cause.as_ref().map_or(&stray, |cause| &cause.call), &objection.ruling);
        asker.ask(Question { call, ruling, elevated: false, after_the_fact: true, diff }).await
    }

    /// In the chain of the run whose call it was.
    async fn record_rollback(
        &self,
        objection: Objection,
        approval_id: Option<String>,
    ) -> Result<()> {
        let Objection { ruling, cause, changes } = objection;
        let run_id = cause.as_ref().map_or(&self.recorder.run_id, |cause| &cause.run_id).clone();
        let call_id = cause.map(|cause| cause.call.id.clone());
        let record =
            RolledBack { call_id, rule: ruling.rule, files: labels(&changes), approval_id };
        self.recorder
            .commit(move |writer| writer.record_in(&run_id, &writer.recorder.actor, &record))
            .await
    }
}

/// A rollback ends in a checkpoint, which also holds whatever else has changed since `judged`. Gives
/// that checkpoint, all changes since `from`, and those of them that policy has not seen.
fn roll_back(
    files: &mut SessionFiles,
    paths: Vec<PathBuf>,
    from: u64,
    judged: u64,
) -> Result<(u64, Vec<Change>, Vec<Change>)> {
    let after = files.roll_back(&paths, from)?;
    let since = files.changes(judged, after)?.into_iter().map(|change| change.path);
    let unjudged: HashSet<_> = since.chain(paths).collect();
    let all = files.changes(from, after)?;
    let late = all.iter().filter(|change| unjudged.contains(&change.path)).cloned().collect();
    Ok((after, all, late))
}

impl Checked {
    pub(crate) fn save(&self, writer: &Writer<'_>) -> Result<()> {
        let (session_id, through) = (&writer.recorder.session_id, Some(self.through));
        writer
            .store
            .update_session(session_id, |stored| stored.checked = stored.checked.max(through))
            .map(drop)
    }

    /// Each call gets the changes that it could have made, and those that none explains, less what
    /// only a call of another run planned.
    fn share_among(&self, causes: &[Arc<Cause>]) {
        let explained =
            |file: &FileChange| causes.iter().any(|cause| cause.could_change(&file.path));
        for cause in causes {
            let mut strangers = causes.iter().filter(|other| other.run_id != cause.run_id);
            let is_own = |file: &&FileChange| {
                cause.planned(&file.path)
                    || ((cause.could_change(&file.path) || !explained(file))
                        && !strangers.clone().any(|other| other.planned(&file.path)))
            };
            let own: Vec<_> = self.files.iter().filter(is_own).cloned().collect();
            // Undoing this call by a checkpoint of another run's work would take that work back.
            if own.is_empty() && !self.files.is_empty() && strangers.next().is_some() {
                continue;
            }
            let mut found = lock(&cause.found);
            found.checkpoint.get_or_insert(self.checkpoint);
            found.files.extend(own);
        }
    }
}
