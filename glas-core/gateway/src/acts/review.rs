//! What applying a run means: which checkpoint, which paths, and what that would write.

use std::path::{Component, Path, PathBuf};

use glas_checkpoint::SessionFiles;
use glas_core::actor::Caller;
use glas_core::review::{ApplyOptions, LeftBecause, Remarks, Review};
use glas_core::{Code, Error, Result};
use glas_enforce::PolicyStack;
use glas_enforce::files::{SharedFiles, blocking};
use glas_store::{Background, StoredRun, StoredSession};

use super::background::{note_shown, refuse_live_files};
use super::past_checked;
use crate::sessions::{Sessions, standing_applies};
use crate::storage::Storage;

pub(super) struct Reviewer<'a> {
    storage: &'a Storage,
    sessions: &'a Sessions,
}

/// What a run's review is made from.
enum ReviewSource {
    /// Its session's files, the newest checkpoint that policy has passed, and the checkout.
    Files { files: SharedFiles, checked: u64, repo: PathBuf },
    /// Its sealed patch, since there is nothing to apply to. The error says why, unless that is
    /// plain from the run itself.
    Patch(Option<Error>),
}

impl<'a> Reviewer<'a> {
    pub(super) fn new(storage: &'a Storage, sessions: &'a Sessions) -> Self {
        Self { storage, sessions }
    }

    /// It owns the session only to check what background commands have changed, so a later run may
    /// go on meanwhile.
    pub(super) async fn review(
        &self,
        caller: &Caller,
        run: &str,
        options: &ApplyOptions,
    ) -> Result<Review> {
        let run = self.sessions.names().ended_run(caller, run).await?;
        let (session, notes) = self.checked_session(caller, &run.session_id).await?;
        let (files, checked, repo) = match self.source(caller, &run, &session).await? {
            ReviewSource::Files { files, checked, repo } => (files, checked, repo),
            ReviewSource::Patch(why) => return self.sealed_review(run, options, why).await,
        };
        refuse_live_files(&session, options)?;
        let applied = standing_applies(&self.storage.checked_journal(&run).await?)?;
        let to = match checkpoint_to_apply(self.storage, &run, &session, (&files, checked), options)
            .await
        {
            Err(error) if error.code == Code::CONFLICT && !applied.is_empty() => None,
            to => Some(to?),
        };
        let (options, is_seen) = (from_the_top(options, caller, &repo), !options.unseen);
        let mut review = files.with(move |files| files.review(to, &applied, &options)).await?;
        if is_seen && to == Some(checked) {
            note_shown(self.storage, &session, checked).await?;
        }
        review.remarks.notes.extend(notes);
        add_remote(&mut review.remarks, &run);
        (review.run_id, review.repo) = (run.evidence.run_id, Some(repo));
        Ok(review)
    }

    /// A run that is going on has checked those changes, and another machine cannot see them.
    async fn checked_session(
        &self,
        caller: &Caller,
        id: &str,
    ) -> Result<(StoredSession, Vec<String>)> {
        let session = self.storage.session(id).await?;
        let is_here = |kept: &Background| kept.machine == self.storage.machine();
        if !session.background.as_ref().is_some_and(is_here)
            || session.busy.is_some()
            || self.sessions.check_reach(caller, id).await.is_err()
        {
            return Ok((session, Vec::new()));
        }
        let mut owned = self.sessions.own(id).await?;
        let notes = self.sessions.check_background(&mut owned).await?;
        Ok((owned.stored, notes))
    }

    async fn source(
        &self,
        caller: &Caller,
        run: &StoredRun,
        session: &StoredSession,
    ) -> Result<ReviewSource> {
        let is_own = run.span.is_some() && run.evidence.parent_run_id.is_none();
        let (Some(checked), Some(repo), true) = (session.checked, &session.session.repo, is_own)
        else {
            return Ok(ReviewSource::Patch(None));
        };
        if let Err(error) = self.sessions.check_reach(caller, &run.session_id).await {
            return Ok(ReviewSource::Patch(Some(error)));
        }
        let folder = self.storage.folders().session(&run.session_id);
        if session.snapshot.is_some() && SessionFiles::snapshot_in(&folder) != session.snapshot {
            match self.sessions.try_own(&run.session_id).await? {
                Some(_owned) if repo.is_dir() => {
                    self.storage.fetch_files(&run.session_id).await?;
                }
                _ if folder.exists() && session.busy.is_some() => {}
                _ => {
                    return Ok(ReviewSource::Patch(Some(Error::new(
                        Code::CONFLICT,
                        "the session's files are on another machine",
                    ))));
                }
            }
        }
        let read = move || {
            let files = SessionFiles::read(&folder)?;
            let found =
                files.checkout().and_then(|repo| Ok((past_checked(&files, checked)?, repo)));
            Ok(match found {
                Ok((checked, repo)) => {
                    ReviewSource::Files { files: SharedFiles::new(files, None), checked, repo }
                }
                Err(error) => ReviewSource::Patch(files.has_checkout().then_some(error)),
            })
        };
        blocking(read).await
    }

    async fn sealed_review(
        &self,
        run: StoredRun,
        options: &ApplyOptions,
        why: Option<Error>,
    ) -> Result<Review> {
        let evidence = run.evidence;
        if *options != ApplyOptions::default() {
            return Err(why.unwrap_or_else(|| {
                Error::new(
                    Code::BAD_REQUEST,
                    format!(
                        "{} has nothing to apply to, so its patch comes whole",
                        evidence.run_id
                    ),
                )
                .hint("leave the paths and the choices out")
            }));
        }
        let patch = self.storage.patch(&evidence).await?;
        let mut review = Review::sealed(evidence, patch);
        review.remarks.notes.extend(why.map(|Error { message, hint, .. }| {
            format!(
                "It cannot be applied: {message}{}.",
                hint.map(|hint| format!("; {hint}")).unwrap_or_default()
            )
        }));
        Ok(review)
    }
}

/// The session's newest run that has an apply to take back.
pub(super) async fn newest_applied(storage: &Storage, session_id: &str) -> Result<Option<String>> {
    for run in storage.runs_of(session_id).await?.into_iter().rev() {
        if !standing_applies(&storage.checked_journal(&run).await?)?.is_empty() {
            return Ok(Some(run.evidence.run_id));
        }
    }
    Ok(None)
}

/// The checkpoint that applying `run` means. An undo counts at once, but a later run's work is
/// not brought along unasked. Where commits are taken, `files` get the rules that they must pass.
pub(super) async fn checkpoint_to_apply(
    storage: &Storage,
    run: &StoredRun,
    session: &StoredSession,
    (files, checked): (&SharedFiles, u64),
    options: &ApplyOptions,
) -> Result<u64> {
    let runs = storage.runs_of(&run.session_id).await?;
    if options.branch.is_some() || options.from.is_some() {
        let mut ruled: Vec<_> = runs.iter().filter(|run| run.span.is_some()).collect();
        ruled.dedup_by_key(|run| &run.tool_profile);
        let guarded = PolicyStack::frozen_for_all(run, ruled)?.guarded_paths();
        files
            .with(|files| {
                files.keep_guarding(guarded);
                Ok(())
            })
            .await?;
    }
    let later = runs.iter().skip_while(|it| it.evidence.run_id != run.evidence.run_id).skip(1);
    let mut later = later.filter(|it| it.evidence.parent_run_id.is_none());
    let has_worked = |it: &StoredRun| {
        it.span.filter(|span| span.from != span.to || it.evidence.outcome.is_none())
    };
    let Some(next) = later.find_map(has_worked) else { return Ok(checked) };
    if session.undone_at.is_some_and(|undone_at| undone_at > next.from) {
        let newest = &session.session.last_run_id;
        return Err(Error::new(Code::CONFLICT, "work was undone or refused after the session's later runs")
                .hint(format!("take the session as it now is, by naming {newest}; `diff --sealed` prints this run's own patch")));
    }
    Ok(next.from)
}

/// Only the run itself saw what stayed on another machine.
pub(super) fn add_remote(remarks: &mut Remarks, run: &StoredRun) {
    let remote = run.evidence.left_behind.iter().filter(|left| left.reason == LeftBecause::Remote);
    remarks.left_behind.extend(remote.cloned());
}

/// `options` with each path from the checkout's top. One that leads out of it stays absolute.
pub(super) fn from_the_top(options: &ApplyOptions, caller: &Caller, repo: &Path) -> ApplyOptions {
    let here = caller.folder.as_ref().and_then(|folder| folder.canonicalize().ok());
    let locate = |path: &PathBuf| {
        let from_here = here.as_ref().map(|here| without_dots(&here.join(path)));
        let is_inside =
            |path: &Option<PathBuf>| path.as_ref().is_some_and(|path| path.starts_with(repo));
        let whole = from_here.clone().filter(|_| is_inside(&here) || is_inside(&from_here));
        let whole = whole.unwrap_or_else(|| without_dots(&repo.join(path)));
        whole.strip_prefix(repo).map_or_else(|_| whole.clone(), Path::to_owned)
    };
    let mut options = options.clone();
    options.paths = options.paths.iter().map(locate).collect();
    options.include = options.include.iter().map(locate).collect();
    options
}

/// The path need not exist, so no link is followed.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    plain
}
