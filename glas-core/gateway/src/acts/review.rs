//! What applying a run means: which checkpoint, which paths, and what that would write.

use std::path::{Component, Path, PathBuf};

use glas_checkpoint::SessionFiles;
use glas_core::actor::Caller;
use glas_core::harness::{Harness as _, Journal};
use glas_core::journal::Act;
use glas_core::journal::CallStatus;
use glas_core::review::{ApplyOptions, LeftBecause, Remarks, Review};
use glas_core::{Code, Error, Result};
use glas_store::{StoredRun, StoredSession};

use crate::Gateway;
use crate::door::authority::Authority;
use crate::files::{Files, blocking, guarded_by};
use glas_core::journal::ActFinished;

impl Gateway {
    /// It does not own the session, so a later run may go on meanwhile.
    pub(crate) async fn review_run(
        &self,
        caller: &Caller,
        run: &str,
        options: &ApplyOptions,
    ) -> Result<Review> {
        let run = self.ended_run(caller, run).await?;
        let session = self.stored_session(&run.session_id).await?;
        let (files, checked, repo) = match self.files_to_review(caller, &run, &session).await? {
            Ok(found) => found,
            Err(why) => return self.sealed_review(caller, run, options, why).await,
        };
        let applied = standing_applies(&self.checked_journal(&run).await?);
        let to = match self.reach(&run, &session, (&files, checked), options).await {
            Err(error) if error.code == Code::CONFLICT && !applied.is_empty() => None,
            to => Some(to?),
        };
        let options = from_the_top(options, caller, &repo);
        let mut review = files.with(move |files| files.review(to, &applied, &options)).await?;
        add_remote(&mut review.remarks, &run);
        (review.run_id, review.repo) = (run.evidence.run_id, Some(repo));
        Ok(review)
    }

    /// With the newest checkpoint that policy has passed, and the checkout. The inner error says
    /// why there is nothing to apply to, unless that is plain from the run itself.
    async fn files_to_review(
        &self,
        caller: &Caller,
        run: &StoredRun,
        session: &StoredSession,
    ) -> Result<Result<(Files, u64, PathBuf), Option<Error>>> {
        let is_own = run.span.is_some() && run.evidence.parent_run_id.is_none();
        let (Some(checked), Some(repo), true) = (session.checked, &session.session.repo, is_own)
        else {
            return Ok(Err(None));
        };
        if let Err(error) = self.check_reach_of(caller, &run.session_id).await {
            return Ok(Err(Some(error)));
        }
        let folder = self.folders.session(&run.session_id);
        if session.snapshot.is_some() && SessionFiles::snapshot_in(&folder) != session.snapshot {
            match self.try_own(&run.session_id).await? {
                Some(_owned) if repo.is_dir() => drop(self.fetch_files(&run.session_id).await?),
                _ if folder.exists() && session.busy.is_some() => {}
                _ => {
                    return Ok(Err(Some(Error::new(
                        Code::CONFLICT,
                        "the session's files are on another machine",
                    ))));
                }
            }
        }
        let read = move || {
            let files = SessionFiles::read(&folder)?;
            Ok(match files.checkout() {
                Ok(repo) => Ok((files.past_rewrites(checked), repo, files)),
                Err(error) => Err(files.has_checkout().then_some(error)),
            })
        };
        Ok(blocking(read)
            .await?
            .map(|(checked, repo, files)| (Files::new(files, None), checked, repo)))
    }

    async fn sealed_review(
        &self,
        caller: &Caller,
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
        let patch = self.patch(caller, &evidence.run_id).await?;
        let mut review = Review::sealed(evidence, patch);
        review.remarks.notes.extend(why.map(|Error { message, hint, .. }| {
            format!(
                "It cannot be applied: {message}{}.",
                hint.map(|hint| format!("; {hint}")).unwrap_or_default()
            )
        }));
        Ok(review)
    }

    /// The session's newest run that has an apply to take back.
    pub(crate) async fn newest_applied(&self, session_id: &str) -> Result<Option<String>> {
        let id = session_id.to_owned();
        for run in self.store.read(move |store| store.runs_of(&id)).await?.into_iter().rev() {
            if !standing_applies(&self.checked_journal(&run).await?).is_empty() {
                return Ok(Some(run.evidence.run_id));
            }
        }
        Ok(None)
    }

    /// The checkpoint that applying `run` means. An undo counts at once, but a later run's work is
    /// not brought along unasked. Where commits are taken, `files` get the rules that they must pass.
    pub(super) async fn reach(
        &self,
        run: &StoredRun,
        session: &StoredSession,
        (files, checked): (&Files, u64),
        options: &ApplyOptions,
    ) -> Result<u64> {
        let id = run.session_id.clone();
        let runs = self.store.read(move |store| store.runs_of(&id)).await?;
        if options.branch.is_some() || options.from.is_some() {
            let mut ruled: Vec<_> = runs.iter().filter(|run| run.span.is_some()).collect();
            ruled.dedup_by_key(|run| &run.tool_profile);
            let bind = |all: Authority, run| Ok::<_, Error>(all.within(&Authority::frozen(run)?));
            let guarded = guarded_by(&ruled.into_iter().try_fold(Authority::frozen(run)?, bind)?);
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
}

/// The checkpoints up to which a run was applied and not taken back, oldest first.
pub(super) fn standing_applies(journal: &Journal) -> Vec<u64> {
    let mut standing = Vec::new();
    for record in &journal.later {
        match record.body_as() {
            Some(ActFinished { act: Act::Apply { to }, status: CallStatus::Ok, .. }) => {
                standing.push(to);
            }
            Some(ActFinished { act: Act::Unapply { .. }, status: CallStatus::Ok, .. }) => {
                standing.pop();
            }
            _ => {}
        }
    }
    standing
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
