//! Reviewing, applying and undoing while background commands go on writing.

use std::collections::HashSet;
use std::path::PathBuf;

use glas_checkpoint::SessionFiles;
use glas_core::journal::{Act, WorkspaceCheckpointed};
use glas_core::review::ApplyOptions;
use glas_core::{Code, Error, Result};
use glas_enforce::files::{SharedFiles, labels, list};
use glas_store::{Shown, StoredSession, Transaction};

use super::OwnedRun;
use crate::sandboxes::{background_policies, how_to_stop};
use crate::storage::Storage;

/// Files that were left behind are read from the working folder, and not from a checkpoint.
pub(super) fn refuse_live_files(session: &StoredSession, options: &ApplyOptions) -> Result<()> {
    if session.background.is_none() || options.include.is_empty() {
        return Ok(());
    }
    let cause =
        "files that were left behind cannot be taken while background commands may change them";
    Err(Error::new(Code::CONFLICT, cause).hint(how_to_stop(session.background.as_ref())))
}

/// Notes that a person is shown the session as it is at `checkpoint`.
pub(super) async fn note_shown(
    storage: &Storage,
    session: &StoredSession,
    checkpoint: u64,
) -> Result<()> {
    let (id, run_id) = (session.session.id.clone(), session.session.last_run_id.clone());
    let shown = session.background.as_ref().map(|_| Shown { run_id, checkpoint });
    // A run that is going on will add work that this review does not hold.
    let has_run = session.busy.as_ref().is_some_and(|busy| busy.act == Act::Run);
    if has_run || shown == session.shown {
        return Ok(());
    }
    let note = move |store: &Transaction<'_>| store.update_session(&id, |it| it.shown = shown);
    storage.store().write(&session.session.id, note).await.map(drop)
}

impl OwnedRun {
    /// The checkpoint to apply in place of `to`: the one that the newest review showed, if only
    /// background commands have changed anything since. The note names what that leaves out.
    pub(super) async fn as_reviewed(
        &self,
        files: &SharedFiles,
        to: u64,
        options: &ApplyOptions,
    ) -> Result<(u64, Option<String>)> {
        let session = &self.session.stored;
        refuse_live_files(session, options)?;
        let shown = session.shown.as_ref().filter(|shown| {
            shown.run_id == session.session.last_run_id
                && session.undone_at.is_none_or(|undone_at| undone_at <= shown.checkpoint)
        });
        let Some(at) = shown.map(|shown| shown.checkpoint).filter(|at| *at < to) else {
            return Ok((to, None));
        };
        let since = move |files: &mut SessionFiles| {
            let at = files.past_rewrites(at).min(to);
            Ok((at, labels(&files.changes(at, to)?)))
        };
        let (at, since) = files.with(since).await?;
        if at < to && !options.include.is_empty() {
            let cause = "background commands have changed the workspace since the review";
            return Err(Error::new(Code::CONFLICT, cause)
                .hint("nothing was written; look at the changes again"));
        }
        let note = (!since.is_empty()).then(|| {
            let paths = list(since.into_iter().map(|file| file.path));
            format!("What background commands have changed in {paths} since the last diff stays unapplied. A further diff shows it.")
        });
        Ok((at, note))
    }

    /// The checkpoint that counts as checked once a call is undone.
    ///
    /// The undo took the workspace from `checked` to `at`, by putting `reverted` back as they were at
    /// `restored`. Whatever else differs is a background command's. If a rule names any of that,
    /// nothing counts as checked, and the next check judges it all.
    pub(super) async fn checked_after_undo(
        &self,
        files: &SharedFiles,
        (checked, at): (u64, u64),
        (restored, mut reverted): (u64, HashSet<PathBuf>),
    ) -> Result<u64> {
        let Some(background) = &self.session.stored.background else { return Ok(at) };
        let run = self.storage.run(&background.run_id).await?;
        let policies = background_policies(&self.storage, &run).await?;
        let others = move |files: &mut SessionFiles| {
            for written_again in files.changes(restored, at)? {
                reverted.remove(&written_again.path);
            }
            let mut changes = files.changes(checked, at)?;
            changes.retain(|change| !reverted.contains(&change.path));
            Ok(labels(&changes))
        };
        let (others, actor) = (files.with(others).await?, &run.evidence.actor);
        if others.iter().any(|file| policies.decide_change(&file.path, actor, None).is_some()) {
            return Ok(checked);
        }
        if !others.is_empty() {
            let found = WorkspaceCheckpointed { checkpoint: checked + 1, files: others };
            self.storage.recorder_for(&run, actor)?.post_record(found)?;
        }
        Ok(at)
    }
}
