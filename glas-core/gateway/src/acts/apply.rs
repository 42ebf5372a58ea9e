//! Bringing a session's changes into the source, and taking that back.

use std::path::PathBuf;

use glas_checkpoint::Transfer;
use glas_core::digest::Digest;
use glas_core::evidence::FileChange;
use glas_core::harness::{Applied, Undone};
use glas_core::journal::CallStatus;
use glas_core::{Code, Error, Result, text};
use glas_store::{Act, Claim, StoredSession};

use super::Subject;
use crate::files::{Files, labels};
use crate::records::ActFinished;

impl Subject {
    pub(crate) async fn apply(self) -> Result<Applied> {
        let (repo, _claim) = self.claim_repo()?;
        let (files, to) = self.reach().await?;
        let plan = files.with(move |files| files.plan_apply(to)).await?;
        let run_id = self.run.evidence.run_id.clone();
        let changed = self.transfer(&files, plan, Act::Apply { to }).await?;
        Ok(Applied::new(run_id, repo, changed))
    }

    pub(crate) async fn branch(self, name: &str) -> Result<Applied> {
        let (repo, _claim) = self.claim_repo()?;
        let (files, to) = self.reach().await?;
        let run_id = self.run.evidence.run_id.clone();
        // A run that changed nothing, such as a closing "thanks", does not describe the work.
        let evidence = &self.run.evidence;
        let worked = evidence.changes.as_ref().is_some_and(|changes| !changes.files.is_empty());
        let title = if worked { &evidence.title } else { &self.session.stored.session.title };
        let message = format!("{}\n\nGlas-Run: {run_id}\n", text::visible_line(title));
        let act = Act::Branch { name: name.to_owned() };
        let mut applied = Applied::new(run_id, repo, Vec::new());
        applied.branch = Some(name.to_owned());
        let work = async {
            let name = name.to_owned();
            let branched = files.with(move |files| files.branch(to, &name, &message)).await?;
            (applied.files, applied.commit) =
                (labels(&branched.files), Some(branched.commit.clone()));
            Ok((Some(branched.commit), |_: &mut StoredSession| {}))
        };
        self.perform(act, (Some(&files), Vec::new()), work).await?;
        Ok(applied)
    }

    pub(crate) async fn unapply(self) -> Result<Undone> {
        let run_id = self.run.evidence.run_id.clone();
        let Some(to) = self.standing_applies().pop() else {
            return Err(Error::new(Code::CONFLICT, format!("{run_id} has no apply to take back"))
                .hint("`--call ID` reverses one of its calls; a branch is removed with `git branch -D`"));
        };
        let (_, _claim) = self.claim_repo()?;
        let (files, _) = self.files().await?;
        let plan = files.with(move |files| files.plan_unapply(to)).await?;
        let changed = self.transfer(&files, plan, Act::Unapply { to }).await?;
        Ok(Undone { run_id, call_ids: Vec::new(), files: changed, output: None })
    }

    async fn transfer(&self, files: &Files, plan: Transfer, act: Act) -> Result<Vec<FileChange>> {
        let changed = labels(&plan.files());
        if !changed.is_empty() {
            let work = files
                .with(|files| files.transfer(plan).map(|()| (None, |_: &mut StoredSession| {})));
            self.perform(act, (Some(files), changed.clone()), work).await?;
        }
        Ok(changed)
    }

    /// The checkpoints up to which this run was applied and not taken back, oldest first.
    fn standing_applies(&self) -> Vec<u64> {
        let mut standing = Vec::new();
        for record in &self.journal.later {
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

    /// The checkpoint that applying this run means. An undo counts at once, but a later run's work
    /// is not brought along unasked.
    async fn reach(&self) -> Result<(Files, u64)> {
        if let Some(parent) = &self.run.evidence.parent_run_id {
            return Err(Error::new(
                Code::BAD_REQUEST,
                "a subagent's work is applied with its parent's",
            )
            .hint(format!("run `glas-harness apply {parent}`")));
        }
        let (files, checked) = self.files().await?;
        let (session, session_id) = (&self.session.stored, self.run.session_id.clone());
        let runs = self.gateway.store.read(move |store| store.runs_of(&session_id)).await?;
        let later =
            runs.iter().skip_while(|run| run.evidence.run_id != self.run.evidence.run_id).skip(1);
        let Some(next) = later
            .filter(|run| run.evidence.parent_run_id.is_none())
            .filter_map(|run| run.span)
            .find(|span| span.from != span.to)
        else {
            return Ok((files, checked));
        };
        if session.undone_at.is_some_and(|undone_at| undone_at > next.from) {
            let newest = &session.session.last_run_id;
            return Err(Error::new(
                Code::CONFLICT,
                "a call was undone after the session's later runs",
            )
            .hint(format!("apply the session as it now is: `glas-harness apply {newest}`")));
        }
        Ok((files, next.from))
    }

    /// Two sessions never write one source at the same time.
    fn claim_repo(&self) -> Result<(PathBuf, Claim)> {
        let repo = self.session.stored.session.repo.clone().ok_or_else(|| {
            Error::new(Code::CONFLICT, "the run had no source checkout")
                .hint("`glas-harness diff` prints what it made")
        })?;
        let claim = self
            .gateway
            .store
            .try_claim_here(Digest::of(repo.as_os_str().as_encoded_bytes()).hex())?;
        let claim = claim.ok_or_else(|| {
            Error::new(Code::CONFLICT, format!("another command is writing to {}", repo.display()))
                .hint("try again when that has ended")
        })?;
        Ok((repo, claim))
    }
}
