//! Policy on what really changed: a path that a rule names is guarded however it was written.

mod attribution;
mod check;
mod running_call;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, Weak};

use glas_checkpoint::{ScanMode, SessionFiles, SnapshotScope, Source, Synced};
use glas_core::Result;
use glas_core::journal::{ToolDecided, ToolFinished, WorkspaceCheckpointed};
use glas_core::plan::Part;
use glas_core::text::path_label;
use glas_core::tool::ToolCall;
use glas_core::transcript::MAX_KEPT_DIFF_BYTES;
use glas_journal::{OpenCall, Recorder, lock};

pub(crate) use self::check::LiveRun;
use self::check::{Check, CheckedChanges};
pub(crate) use self::running_call::{CallChanges, RunningCall};
use crate::PolicyStack;
use crate::files::SharedFiles;

const LOST_CHECKPOINTS: &str = "the session's newest checkpoints were lost, as by a power cut; \
    their changes are checked again, and their calls can no longer be undone one by one";

/// Room for the last lines of a diff, which say what did not fit.
const DIFF_NOTES_BYTES: usize = 8192;

/// Checks one run's changes to the files that it shares with its subagents.
#[derive(Clone)]
pub struct ChangeGuard {
    recorder: Arc<Recorder>,
    tree: Arc<RunTreeFiles>,
    /// Whether this run may change nothing. That does not bind the runs above it.
    read_only: bool,
    were_lost: bool,
}

/// What a run and all its subagents share.
struct RunTreeFiles {
    files: SharedFiles,
    /// The newest checkpoint that policy has passed. Its lock lets one check run at a time.
    checked: tokio::sync::Mutex<u64>,
    /// The calls that may be changing files.
    running: Mutex<Vec<Weak<RunningCall>>>,
    /// The policies of every run so far.
    policies: Mutex<PolicyStack>,
}

impl ChangeGuard {
    /// For files that have just been copied.
    pub fn new(recorder: Arc<Recorder>, files: SharedFiles, policies: PolicyStack) -> Self {
        Self::at(recorder, files, policies, 0)
    }

    /// For files of which the store says that policy has passed the checkpoint `checked`.
    ///
    /// The store is synced to disk and the log of checkpoints is not, so a power cut can leave a log
    /// that ends before `checked`. The next scan would then reuse a number that counts as passed, and
    /// its changes would never be judged. So the lost numbers are first filled with empty checkpoints.
    pub async fn reopen(
        recorder: Arc<Recorder>,
        files: SharedFiles,
        policies: PolicyStack,
        checked: u64,
    ) -> Result<Self> {
        let (were_lost, checked) = files
            .with(move |files| Ok((files.pad_to(checked)?, files.past_rewrites(checked))))
            .await?;
        if were_lost {
            recorder.notice(LOST_CHECKPOINTS);
        }
        Ok(Self { were_lost, ..Self::at(recorder, files, policies, checked) })
    }

    /// What the user must be told, if [`reopen`](Self::reopen) found that checkpoints were lost.
    pub fn loss(&self) -> Option<&'static str> {
        self.were_lost.then_some(LOST_CHECKPOINTS)
    }

    fn at(
        recorder: Arc<Recorder>,
        files: SharedFiles,
        policies: PolicyStack,
        checked: u64,
    ) -> Self {
        let read_only = policies.is_read_only();
        let (checked, running, policies) = (checked.into(), Mutex::default(), policies.into());
        Self {
            recorder,
            tree: Arc::new(RunTreeFiles { files, checked, running, policies }),
            read_only,
            were_lost: false,
        }
    }

    /// The same files for a subagent. The ignored paths that its rules name are tracked from now on.
    pub async fn share(&self, recorder: Arc<Recorder>, policies: &PolicyStack) -> Result<Self> {
        let _checking = self.tree.checked.lock().await;
        let before = self.all_policies();
        let all = before.clone().within(policies);
        if all.iter().count() > before.iter().count() {
            let guarded = all.guarded_paths();
            // What the present rules name is checkpointed first, or it would join the baseline.
            self.files()
                .with(|files| files.checkpoint(ScanMode::Full).and_then(|_| files.guard(guarded)))
                .await?;
            *lock(&self.tree.policies) = all;
        }
        Ok(Self { read_only: policies.is_read_only(), ..self.recorded_by(recorder) })
    }

    /// The same files and policies, with records that go to another run's chain.
    pub fn recorded_by(&self, recorder: Arc<Recorder>) -> Self {
        Self { recorder, ..self.clone() }
    }

    pub fn files(&self) -> &SharedFiles {
        &self.tree.files
    }

    /// The newest checkpoint that policy has passed.
    pub async fn checked(&self) -> u64 {
        *self.tree.checked.lock().await
    }

    /// Brings in the checkout's changes. They are the user's, so policy has no say in them.
    pub async fn sync(&self, source: Source, live_since: Option<u64>) -> Result<Option<Synced>> {
        let mut checked = self.tree.checked.lock().await;
        let from = *checked;
        let (synced, to) = self
            .files()
            .with(move |files| Ok((files.sync(source, live_since), files.past_rewrites(from))))
            .await?;
        if to != from {
            self.files().send(SnapshotScope::Everything).await?;
        }
        *checked = to;
        synced
    }

    /// Checks and records changes that belong to no call, at a time when nobody can be asked.
    pub async fn check_unclaimed(&self, mode: ScanMode) -> Result<()> {
        self.check_unclaimed_in(mode, None).await
    }

    /// Checks what changed since the last checkpoint of a run that was stopped. The changes belong to
    /// those of its `open` calls that could have made them, which are then closed as `unknown`.
    pub async fn check_after_stop(&self, open: &[OpenCall]) -> Result<()> {
        let track = |open: &OpenCall| {
            let ToolDecided { call_id: id, tool: name, arguments, parts, .. } =
                open.decided.clone();
            let (call, approved) = (ToolCall { id, name, arguments }, open.approval_id.is_some());
            (self.track(call, parts, approved, self.all_policies()), open.cut_short())
        };
        let has_acted = |open: &&OpenCall| open.permitted && open.awaited_approval().is_none();
        let cut: Vec<_> = open.iter().filter(has_acted).map(track).collect();
        if !cut.iter().any(|(call, _)| call.mutates()) {
            // A subagent leaves what is not its own to the run above it.
            if self.recorder.is_subagent() {
                return Ok(());
            }
            return self.check_unclaimed(ScanMode::Full).await;
        }
        self.keep_planned().await?;
        let checked = self.check(ScanMode::Full, None).await?;
        let mut ends = Vec::new();
        for (call, record) in cut {
            let changes = call.take_changes();
            let texts = self.recorder.call_texts(
                &record.call_id,
                None,
                None,
                self.diff(&changes, |_| true).await?,
            );
            let CallChanges { checkpoint, files, shared_with, .. } = changes;
            ends.push((ToolFinished { checkpoint, files, shared_with, ..record }, texts));
        }
        self.recorder
            .commit(move |writer| {
                checked.iter().try_for_each(|checked| checked.save(writer))?;
                ends.into_iter().try_for_each(|(record, texts)| writer.finish_call(record, texts))
            })
            .await
    }

    /// What a call changed in the `wanted` files, for people to read.
    pub(crate) async fn diff(
        &self,
        changes: &CallChanges,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Option<String>> {
        let Some(first) = changes.checkpoint.filter(|_| !changes.files.is_empty()) else {
            return Ok(None);
        };
        let paths = changes.files.iter().map(|file| file.path.clone());
        let own: HashSet<_> = paths.filter(|path| wanted(path)).collect();
        let span = (first - 1, changes.through);
        let diff = move |files: &mut SessionFiles| {
            let limit = MAX_KEPT_DIFF_BYTES - DIFF_NOTES_BYTES;
            let diff = files.brief_diff(span, |path| own.contains(&path_label(path)), limit);
            // The call has been made, so its end is recorded whatever becomes of its diff.
            Ok(diff.unwrap_or_else(|error| format!("# The diff cannot be made: {error}\n")))
        };
        self.files().with(diff).await.map(Some)
    }

    pub(crate) async fn check_unclaimed_in(
        &self,
        mode: ScanMode,
        live: Option<LiveRun<'_>>,
    ) -> Result<()> {
        let Some(checked) = self.check(mode, live).await? else { return Ok(()) };
        self.recorder
            .commit(move |writer| {
                checked.save(writer)?;
                let CheckedChanges { checkpoint, files, .. } = checked;
                writer.record(&WorkspaceCheckpointed { checkpoint, files })
            })
            .await
    }

    /// Counts a call among the running ones for as long as the result lives.
    pub(crate) fn track(
        &self,
        call: ToolCall,
        parts: Vec<Part>,
        approved: bool,
        policies: PolicyStack,
    ) -> Arc<RunningCall> {
        let call =
            Arc::new(RunningCall::new(self.recorder.run_id(), call, parts, approved, policies));
        let mut running = lock(&self.tree.running);
        running.retain(|call| call.strong_count() > 0);
        running.extend(call.mutates().then(|| Arc::downgrade(&call)));
        call
    }

    /// Tells checkpoints what the running file tools write, since that is delivered even if ignored.
    pub(crate) async fn keep_planned(&self) -> Result<()> {
        let paths: Vec<_> = self.running().iter().flat_map(|call| call.written_files()).collect();
        if paths.is_empty() {
            return Ok(());
        }
        self.files().with(move |files| files.keep(&paths)).await
    }

    /// Checkpoints, rolls back what policy does not let stay, and credits the running calls with the
    /// rest. Without `live` nobody can be asked, so what an `ask` rule names is rolled back too.
    pub(crate) async fn check(
        &self,
        mode: ScanMode,
        live: Option<LiveRun<'_>>,
    ) -> Result<Option<CheckedChanges>> {
        let mut checked = self.tree.checked.lock().await;
        let found = Check::new(self, live, *checked).run(mode).await?;
        *checked = found.as_ref().map_or(*checked, |found| found.through);
        Ok(found)
    }

    fn running(&self) -> Vec<Arc<RunningCall>> {
        lock(&self.tree.running).iter().filter_map(Weak::upgrade).collect()
    }

    fn all_policies(&self) -> PolicyStack {
        lock(&self.tree.policies).clone().read_only(self.read_only)
    }
}
