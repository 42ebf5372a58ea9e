//! Bringing a session's changes into the source, and taking that back.

use std::path::PathBuf;

use glas_checkpoint::{SessionFiles, SnapshotScope, TransferPlan};
use glas_core::actor::Caller;
use glas_core::evidence::FileChange;
use glas_core::harness::{Applied, Undone};
use glas_core::journal::Act;
use glas_core::review::ApplyOptions;
use glas_core::{Code, Error, Result, text};
use glas_enforce::files::{SharedFiles, labels, list};
use glas_store::StoredSession;

use super::OwnedRun;
use super::review::{add_remote, checkpoint_to_apply, from_the_top, newest_applied};
use crate::sessions::standing_applies;

impl OwnedRun {
    pub(super) async fn apply(self, caller: &Caller, options: &ApplyOptions) -> Result<Applied> {
        if let Some(parent) = &self.run.evidence.parent_run_id {
            return Err(Error::new(
                Code::BAD_REQUEST,
                "a subagent's work is applied with its parent's",
            )
            .hint(format!("run `glas-harness apply {parent}`")));
        }
        let (repo, (files, checked)) = (self.repo()?, self.files().await?);
        let options = from_the_top(options, caller, &repo);
        let to = checkpoint_to_apply(
            &self.storage,
            &self.run,
            &self.session.stored,
            (&files, checked),
            &options,
        )
        .await?;
        let (to, unreviewed) = self.as_reviewed(&files, to, &options).await?;
        let mut applied = Applied::new(self.run.evidence.run_id.clone(), repo, Vec::new());
        if let Some(name) = options.branch.clone() {
            self.branch(&files, (to, name), options, &mut applied).await?;
        } else {
            let recovered = self.recover(&files).await?;
            let note = recovered.as_deref().map(recovery_note);
            let plan = files.with(move |files| files.plan_apply(to, &options)).await.map_err(
                |mut error| {
                    error.message +=
                        &note.as_ref().map(|note| format!(". {note}")).unwrap_or_default();
                    error
                },
            )?;
            applied.remarks = plan.remarks().clone();
            applied.remarks.notes.extend(note);
            let act = if plan.files().is_empty() {
                Act::Refuse
            } else {
                Act::Apply { to: plan.checkpoint() }
            };
            let withdrawn;
            (applied.files, withdrawn) =
                self.transfer(&files, plan, act, "refused some of").await?;
            applied.remarks.notes.extend(
                withdrawn
                    .map(|paths| format!("What you refused in {paths} has left the workspace.")),
            );
        }
        applied.remarks.notes.extend(unreviewed);
        add_remote(&mut applied.remarks, &self.run);
        Ok(applied)
    }

    async fn branch(
        &self,
        files: &SharedFiles,
        (to, name): (u64, String),
        options: ApplyOptions,
        applied: &mut Applied,
    ) -> Result<()> {
        // A run that changed nothing, such as a closing "thanks", does not describe the work.
        let evidence = &self.run.evidence;
        let worked = evidence.changes.as_ref().is_some_and(|changes| !changes.files.is_empty());
        let title = if worked { &evidence.title } else { &self.session.stored.session.title };
        let message = format!("{}\n\nGlas-Run: {}\n", text::visible_line(title), evidence.run_id);
        applied.branch = Some(name.clone());
        let work = async {
            let branch = files.with(move |files| files.branch(to, &options, &message)).await?;
            (applied.files, applied.remarks) = (labels(&branch.files), branch.remarks);
            applied.commit = Some(branch.commit.clone());
            Ok((Some(branch.commit), |_: &mut StoredSession| {}))
        };
        self.perform(Act::Branch { name }, (Some(files), Vec::new()), work).await
    }

    pub(super) async fn unapply(self) -> Result<Undone> {
        let run_id = self.run.evidence.run_id.clone();
        let mut undone = Undone { run_id, call_ids: Vec::new(), files: Vec::new(), output: None };
        let (standing, files) = (standing_applies(&self.journal)?.pop(), self.files().await);
        if let Ok((files, _)) = &files
            && let Some(recovered) = self.recover(files).await?
        {
            return Ok(Undone {
                output: Some(recovery_note(&recovered)),
                files: recovered,
                ..undone
            });
        }
        let Some(to) = standing else { return Err(self.nothing_to_take_back().await?) };
        let (files, _) = files?;
        let plan = files.with(move |files| files.plan_unapply(to)).await?;
        let withdrawn;
        (undone.files, withdrawn) =
            self.transfer(&files, plan, Act::Unapply { to }, "taken back").await?;
        undone.output = withdrawn.map(|_| {
            "The changes have left the workspace too, so no later run brings them back.".into()
        });
        Ok(undone)
    }

    async fn nothing_to_take_back(&self) -> Result<Error> {
        let run_id = &self.run.evidence.run_id;
        let error = Error::new(Code::CONFLICT, format!("{run_id} has no apply to take back"));
        if let Some(other) = newest_applied(&self.storage, &self.run.session_id).await? {
            return Ok(error
                .hint(format!("another run of its session has one: `glas-harness undo {other}`")));
        }
        Ok(error.hint(
            "`--call ID` reverses one of its calls; a branch is removed with `git branch -D`",
        ))
    }

    /// Takes back what an apply or undo that was cut short had written, and gives those files.
    async fn recover(&self, files: &SharedFiles) -> Result<Option<Vec<FileChange>>> {
        if !files.with(|files| Ok(files.has_cut_transfer())).await? {
            return Ok(None);
        }
        let mut reversed = Vec::new();
        let work = async {
            reversed = labels(&files.with(SessionFiles::recover_transfer).await?);
            Ok((Some(recovery_note(&reversed)), |_: &mut StoredSession| {}))
        };
        self.perform(Act::Recover, (Some(files), Vec::new()), work).await?;
        Ok(Some(reversed))
    }

    /// Gives what changed in the checkout, and names the files whose changes have left the workspace.
    /// The agent hears that the user has `done` that.
    async fn transfer(
        &self,
        files: &SharedFiles,
        plan: TransferPlan,
        act: Act,
        done: &str,
    ) -> Result<(Vec<FileChange>, Option<String>)> {
        let changed = labels(&plan.files());
        let withdrawn = Some(labels(&plan.withdrawn()))
            .filter(|files| !files.is_empty())
            .map(|files| named(&files));
        if act == Act::Refuse && withdrawn.is_none() {
            // The checkout has it all already, so only baselines move.
            files.with(|files| files.transfer(plan)).await?;
            return files.send(SnapshotScope::Checkpoints).await.map(|()| (changed, None));
        }
        let news = withdrawn.as_ref().map(|paths| {
            format!("The user has {done} your changes to {paths}, and those have left the workspace. Do not make them again unasked.")
        });
        let work = files.with(|files| {
            files.transfer(plan)?;
            let at = files.latest();
            Ok((None, move |stored: &mut StoredSession| {
                stored.undone_at = news.as_ref().map(|_| at).or(stored.undone_at);
                stored.handover.news.extend(news);
            }))
        });
        self.perform(act, (Some(files), changed.clone()), work).await?;
        Ok((changed, withdrawn))
    }

    fn repo(&self) -> Result<PathBuf> {
        self.session.stored.session.repo.clone().ok_or_else(|| {
            Error::new(Code::CONFLICT, "the run had no source checkout")
                .hint("`glas-harness diff` prints what it made")
        })
    }
}

fn recovery_note(reversed: &[FileChange]) -> String {
    match reversed {
        [] => "An earlier apply or undo was cut short. No file was still as it had left it, so none was taken back.".into(),
        files => format!("An earlier apply or undo was cut short. What it had written was taken back: {}.", named(files)),
    }
}

fn named(files: &[FileChange]) -> String {
    list(files.iter().map(|file| file.path.clone()))
}
