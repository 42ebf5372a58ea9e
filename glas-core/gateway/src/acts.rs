//! What is done about a run after it has ended. Each act is recorded first, in the run's later chain.

mod apply;
mod end;
pub(crate) mod gc;
mod relocate;
mod review;
mod undo;

use std::sync::Arc;

use glas_checkpoint::SnapshotScope;
use glas_core::actor::Caller;
use glas_core::evidence::FileChange;
use glas_core::harness::Journal;
use glas_core::journal::Act;
use glas_core::journal::CallStatus;
use glas_core::{Code, Error, Result, Timestamp};
use glas_store::{Busy, StoredRun, StoredSession};

use crate::Gateway;
use crate::files::Files;
use crate::ownership::Owned;
use crate::recorder::Recorder;
use glas_core::journal::{ActFinished, ActStarted};

/// An ended run, with its session owned.
pub(crate) struct Subject {
    gateway: Gateway,
    recorder: Arc<Recorder>,
    run: StoredRun,
    /// Checked, so that nothing is done about a run whose records were changed.
    journal: Journal,
    session: Owned,
    channel: String,
}

impl Gateway {
    pub(crate) async fn subject(&self, caller: &Caller, run: &str) -> Result<Subject> {
        let id = self.run_to_act_on(caller, run).await?.evidence.run_id;
        let run = self.ended_run(caller, &id).await?;
        self.check_reach_of(caller, &run.session_id).await?;
        let session = self.own(&run.session_id).await?;
        Ok(Subject {
            gateway: self.clone(),
            recorder: self.recorder_for(&run, &caller.actor)?,
            journal: self.checked_journal(&run).await?,
            session,
            channel: caller.channel.clone(),
            run,
        })
    }

    /// Closes an act whose process died. Any command may do that, so it writes to no checkout.
    pub(crate) async fn close_cut_act(&self, recorder: &Arc<Recorder>, act: Act) -> Result<()> {
        let (mut status, mut detail) = (CallStatus::Unknown, "its process died");
        if let Act::Apply { .. } | Act::Unapply { .. } = act {
            let files = self.open_files(&recorder.session_id).await?;
            files.send(SnapshotScope::Everything).await?;
            let (is_cut, standing) =
                files.with(|files| Ok((files.has_cut_transfer(), files.applied().len()))).await?;
            let id = recorder.session_id.clone();
            let mut in_journals = 0;
            for run in self.store.read(move |store| store.runs_of(&id)).await? {
                in_journals += review::standing_applies(&self.checked_journal(&run).await?).len();
            }
            (status, detail) = if is_cut {
                let run = &recorder.run_id;
                tracing::warn!("an apply of {run} was cut short; `apply` or `undo` settles it");
                (CallStatus::Unknown, "its process died, and the checkout may hold a part of it")
            } else if standing == in_journals {
                (CallStatus::Error, "its process died, and nothing was changed")
            } else {
                (CallStatus::Ok, "its process died after the last write")
            };
        }
        finish(recorder, ActFinished { act, status, detail: Some(detail.into()) }, |_| {}).await
    }
}

impl Subject {
    /// Records `act`, does `work`, and records how that went. `work` gives a detail for the record,
    /// and what to change in the session. It may be `on` the session's files.
    async fn perform<Change: FnOnce(&mut StoredSession) + Send + 'static>(
        &self,
        act: Act,
        (on, files): (Option<&Files>, Vec<FileChange>),
        work: impl Future<Output = Result<(Option<String>, Change)>>,
    ) -> Result<()> {
        let started = ActStarted { act: act.clone(), channel: self.channel.clone(), files };
        let writes_checkout = matches!(act, Act::Apply { .. } | Act::Unapply { .. });
        let machine = self.gateway.machine().filter(|_| writes_checkout);
        self.recorder
            .commit(move |writer| {
                writer.store.update_session(&writer.recorder.session_id, |stored| {
                    stored.busy = Some(Busy {
                        run_id: writer.recorder.run_id.clone(),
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
        match worked.map_err(|error| self.recorder.masker.error(error)) {
            Ok((detail, change)) => {
                finish(&self.recorder, ActFinished { act, status: CallStatus::Ok, detail }, change)
                    .await
            }
            Err(error) => {
                let failed = ActFinished {
                    act,
                    status: CallStatus::Error,
                    detail: Some(error.message.clone()),
                };
                finish(&self.recorder, failed, |_| {}).await?;
                Err(error)
            }
        }
    }

    /// The session's files, and the newest checkpoint of them that policy has passed.
    async fn files(&self) -> Result<(Files, u64)> {
        let id = &self.run.evidence.run_id;
        match (self.run.span, self.session.stored.checked) {
            (Some(_), Some(checked)) => {
                let files = self.gateway.open_files(&self.run.session_id).await?;
                let checked = files.with(move |files| Ok(files.past_rewrites(checked))).await?;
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

async fn finish(
    recorder: &Arc<Recorder>,
    finished: ActFinished,
    change: impl FnOnce(&mut StoredSession) + Send + 'static,
) -> Result<()> {
    recorder
        .commit(move |writer| {
            writer.store.update_session(&writer.recorder.session_id, |stored| {
                (stored.busy, stored.session.updated_at) = (None, Timestamp::now());
                change(stored);
            })?;
            writer.record(&finished)
        })
        .await
}
