//! What is done about a run after it has ended. Each act is recorded first, in the run's later chain.

mod apply;
mod background;
mod relocate;
mod review;
mod undo;

use std::path::Path;
use std::sync::Arc;

use glas_checkpoint::{SessionFiles, SnapshotScope};
use glas_core::actor::Caller;
use glas_core::evidence::FileChange;
use glas_core::harness::{Applied, Journal, Undone};
use glas_core::journal::{Act, ActFinished, ActStarted, CallStatus};
use glas_core::review::{ApplyOptions, Review};
use glas_core::{Code, Error, Result};
use glas_enforce::files::SharedFiles;
use glas_journal::Recorder;
use glas_store::{Busy, StoredRun, StoredSession};

pub(crate) use self::relocate::relocate_session;
use self::review::{Reviewer, newest_applied};
use crate::access;
use crate::sessions::{OwnedSession, Sessions, finish_act, is_last};
use crate::storage::Storage;

pub(crate) struct Acts {
    storage: Arc<Storage>,
    sessions: Arc<Sessions>,
}

/// An ended run whose session this process owns, so that it can be applied or undone.
struct OwnedRun {
    storage: Arc<Storage>,
    recorder: Arc<Recorder>,
    run: StoredRun,
    /// Checked, so that nothing is done about a run whose records were changed.
    journal: Journal,
    session: OwnedSession,
    channel: String,
    /// What the check of background commands' changes has to tell.
    notes: Vec<String>,
}

impl Acts {
    pub(crate) fn new(storage: &Arc<Storage>, sessions: &Arc<Sessions>) -> Self {
        Self { storage: storage.clone(), sessions: sessions.clone() }
    }

    pub(crate) async fn review(
        &self,
        caller: &Caller,
        run: &str,
        options: &ApplyOptions,
    ) -> Result<Review> {
        Reviewer::new(&self.storage, &self.sessions).review(caller, run, options).await
    }

    pub(crate) async fn apply(
        &self,
        caller: &Caller,
        run: &str,
        options: &ApplyOptions,
    ) -> Result<Applied> {
        let mut owned = self.own(caller, run).await?;
        let notes = std::mem::take(&mut owned.notes);
        let mut applied = owned.apply(caller, options).await?;
        applied.remarks.notes.extend(notes);
        Ok(applied)
    }

    /// Without `call_id`, `last` means its session's newest run that has an apply to take back.
    pub(crate) async fn undo(
        &self,
        caller: &Caller,
        run: &str,
        call_id: Option<&str>,
    ) -> Result<Undone> {
        let mut run = run.to_owned();
        if call_id.is_none() && is_last(&run) {
            let last = self.sessions.names().run_to_change(caller, &run).await?;
            run = newest_applied(&self.storage, &last.session_id)
                .await?
                .unwrap_or(last.evidence.run_id);
        }
        let mut owned = self.own(caller, &run).await?;
        let notes = std::mem::take(&mut owned.notes);
        let mut undone = match call_id {
            Some(call_id) => owned.undo_call(call_id).await?,
            None => owned.unapply().await?,
        };
        undone.output = undone.output.into_iter().chain(notes).reduce(|a, b| a + "\n" + &b);
        Ok(undone)
    }

    pub(crate) async fn relocate(&self, caller: &Caller, run: &str, repo: &Path) -> Result<()> {
        access::check_repo(caller, Some(repo))?;
        let session_id = self.sessions.names().run_to_change(caller, run).await?.session_id;
        let mut owned = self.sessions.own(&session_id).await?;
        relocate_session(&self.storage, caller, &mut owned, access::find_repo(repo)?).await
    }

    async fn own(&self, caller: &Caller, run: &str) -> Result<OwnedRun> {
        let names = self.sessions.names();
        let id = names.run_to_change(caller, run).await?.evidence.run_id;
        let run = names.ended_run(caller, &id).await?;
        self.sessions.check_reach(caller, &run.session_id).await?;
        let mut session = self.sessions.own(&run.session_id).await?;
        Ok(OwnedRun {
            notes: self.sessions.check_background(&mut session).await?,
            storage: self.storage.clone(),
            recorder: self.storage.recorder_for(&run, &caller.actor)?,
            journal: self.storage.checked_journal(&run).await?,
            session,
            channel: caller.channel.clone(),
            run,
        })
    }
}

impl OwnedRun {
    /// Records `act`, does `work`, and records how that went. `work` gives a detail for the record,
    /// and what to change in the session. If it works `on` the session's files, those
    /// are sent to other machines afterwards.
    async fn perform<Change: FnOnce(&mut StoredSession) + Send + 'static>(
        &self,
        act: Act,
        (on, files): (Option<&SharedFiles>, Vec<FileChange>),
        work: impl Future<Output = Result<(Option<String>, Change)>>,
    ) -> Result<()> {
        let started = ActStarted { act: act.clone(), channel: self.channel.clone(), files };
        let writes_checkout = matches!(act, Act::Apply { .. } | Act::Unapply { .. });
        let machine = self.storage.machine().filter(|_| writes_checkout);
        self.recorder
            .commit(move |writer| {
                writer.update_session(|stored| {
                    stored.busy = Some(Busy {
                        run_id: writer.recorder().run_id().to_owned(),
                        act: started.act.clone(),
                        machine,
                    });
                })?;
                writer.record(&started)
            })
            .await?;
        let worked = work.await;
        if let Some(files) = on {
            files.send(SnapshotScope::Everything).await?;
        }
        match worked.map_err(|error| self.recorder.masker().error(error)) {
            Ok((detail, change)) => {
                finish_act(
                    &self.recorder,
                    ActFinished { act, status: CallStatus::Ok, detail },
                    change,
                )
                .await
            }
            Err(error) => {
                let failed = ActFinished {
                    act,
                    status: CallStatus::Error,
                    detail: Some(error.message.clone()),
                };
                finish_act(&self.recorder, failed, |_| {}).await?;
                Err(error)
            }
        }
    }

    /// The session's files, and the newest checkpoint of them that policy has passed.
    async fn files(&self) -> Result<(SharedFiles, u64)> {
        let id = &self.run.evidence.run_id;
        match (self.run.span, self.session.stored.checked) {
            (Some(_), Some(checked)) => {
                let files = self.storage.open_files(&self.run.session_id).await?;
                let checked = files.with(move |files| past_checked(files, checked)).await?;
                Ok((files, checked))
            }
            (Some(_), None) => {
                Err(Error::new(Code::CONFLICT, format!("`gc` has removed the files of {id}")).hint(
                    format!("its patch is still there: `glas-harness diff {id} | git apply`"),
                ))
            }
            (None, _) => Err(Error::new(Code::CONFLICT, format!("{id} never had a workspace"))
                .hint("`glas-harness runs` lists the other runs")),
        }
    }
}

/// The newest checkpoint that needs no check, given that policy has passed `checked`.
///
/// It fails if the log has lost that checkpoint. Work would be missing from the act without a word,
/// and the act's own scan would take a number that counts as passed.
fn past_checked(files: &SessionFiles, checked: u64) -> Result<u64> {
    if files.latest() < checked {
        let cause = "the session's newest checkpoints were lost, as by a power cut";
        return Err(Error::new(Code::CONFLICT, cause).hint(
            "continue the session, which checks its files again; `diff --sealed` still prints each run's patch",
        ));
    }
    Ok(files.past_rewrites(checked))
}
