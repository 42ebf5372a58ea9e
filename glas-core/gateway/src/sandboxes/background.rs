//! A sandbox that a chat keeps between runs: keeping it, taking it up again, and ending it.
//!
//! The stored session names such a sandbox, and its holder has a claim, which is taken and tried
//! only by the session's owner. A name without the claim means that the sandbox has ended, and that
//! its last changes have yet to be checked.

use std::sync::{Arc, Weak};

use glas_core::journal::{RecordBody, SandboxDestroyed, SandboxKept};
use glas_core::series::SeriesOptions;
use glas_core::text;
use glas_core::workspace::ProcessTree;
use glas_core::{Code, Error, Result};
use glas_enforce::files;
use glas_journal::{Recorder, lock};
use glas_store::{Background, StoredRun, StoredSession};

use super::background_check::{self, Findings};
use super::series::{KeptSandbox, SandboxTerms, Series};
use super::tracker::DESTROY_FAILED;
use super::{Sandbox, Sandboxes, remove_scratch};

const NAMED_COMMANDS: usize = 20;
const COMMAND_BYTES: usize = 200;

impl Sandboxes {
    pub(crate) async fn open_series(&self, options: &SeriesOptions) -> Result<Arc<Series>> {
        let series = Arc::new(Series::open(options).await?);
        let mut all = lock(&self.series);
        all.retain(|series| series.strong_count() > 0);
        all.push(Arc::downgrade(&series));
        Ok(series)
    }

    /// Has `series` keep the sandbox of `run`, in which `running` go on. If that cannot be
    /// recorded, the sandbox is destroyed.
    pub(crate) async fn keep_running(
        &self,
        (series, terms): (&Series, SandboxTerms),
        sandbox: Sandbox,
        (run, recorder): (&StoredRun, &Arc<Recorder>),
        running: &[ProcessTree],
    ) -> Result<()> {
        let background = self.background(series, &sandbox, recorder);
        let (sandbox_id, commands) = (background.sandbox_id.clone(), labels(recorder, running));
        let earlier_limits = sandbox.limit_log().count();
        let claimed = async {
            let claim = self.storage.store().try_claim(&claim_name(&run.session_id)).await?;
            let taken = || Error::new(Code::INTERNAL, "the session keeps a sandbox already");
            let claim = claim.ok_or_else(taken)?;
            let saving = recorder.commit(move |writer| {
                writer.update_session(|stored| stored.background = Some(background))?;
                writer.record(&SandboxKept { sandbox_id, commands })
            });
            saving.await?;
            sandbox.tracker.outlive_run(run).map(|()| claim)
        };
        match claimed.await {
            Ok(claim) => {
                let session_id = run.session_id.clone();
                series.keep(KeptSandbox {
                    sandbox,
                    session_id,
                    terms,
                    earlier_limits,
                    _claim: claim,
                });
                Ok(())
            }
            Err(error) => {
                series.ports.close();
                sandbox.destroy().await;
                Err(error)
            }
        }
    }

    /// Gives a run the sandbox that was kept for its session. The run's own claim then guards it.
    pub(crate) async fn resume(
        &self,
        series: &Series,
        recorder: &Arc<Recorder>,
    ) -> Result<Option<Sandbox>> {
        let Some(KeptSandbox { sandbox, .. }) = series.take(recorder.session_id()) else {
            return Ok(None);
        };
        sandbox.record_state("reused", Some(recorder.run_id().to_owned()));
        let background = Some(self.background(series, &sandbox, recorder));
        recorder.post(|writer| writer.update_session(|it| it.background = background).map(drop))?;
        sandbox.tracker.pass_to(recorder).await?;
        Ok(Some(Sandbox { reused: true, ..sandbox }))
    }

    /// Notes that a run has destroyed the sandbox that it took up, if it took one up. Closing the
    /// run checks the last changes.
    pub(crate) fn forget_background(began: &StoredSession, recorder: &Arc<Recorder>) -> Result<()> {
        if began.background.is_none() {
            return Ok(());
        }
        recorder.post(|writer| writer.update_session(|stored| stored.background = None).map(drop))
    }

    /// Checks what background commands have changed in an owned session, and reads `stored` again.
    /// Commands that keep writing where they may not are stopped.
    pub(crate) async fn check_background(&self, stored: &mut StoredSession) -> Result<Findings> {
        let Some(background) = &stored.background else { return Ok(Findings::default()) };
        if background.machine != self.storage.machine() {
            return Err(in_use(&stored.session.id, background));
        }
        match background_check::check(&self.storage, stored).await {
            Err(error) if error.code == Code::AGENT_FAILED => {
                if self.keeper(&stored.session.id).is_none() {
                    return Err(error.hint(how_to_stop(stored.background.as_ref())));
                }
                self.stop_background(stored, Some(&error.message)).await
            }
            checked => checked,
        }
    }

    /// Ends the sandbox that this process keeps for an owned session, checks its last changes, and
    /// reads `stored` again. Without `why`, the user has asked for it or has left the chat.
    pub(crate) async fn stop_background(
        &self,
        stored: &mut StoredSession,
        why: Option<&str>,
    ) -> Result<Findings> {
        let Some(running) = self.destroy_kept(&stored.session.id).await else {
            return Ok(Findings::default());
        };
        let mut findings = self.settle(stored).await?;
        if running != Some(0) {
            let because = why.map(|why| format!(", because {why}")).unwrap_or_default();
            let stopped = format!("The background commands were stopped{because}.");
            background_check::tell_agent(&self.storage, stored, vec![stopped.clone()]).await?;
            findings.stopped = Some(stopped);
        }
        Ok(findings)
    }

    /// Destroys what this process keeps for a session, and leaves the check to its next owner. Gives
    /// how many commands were running, if that is known.
    pub(crate) async fn destroy_kept(&self, session_id: &str) -> Option<Option<usize>> {
        let series = self.keeper(session_id)?;
        let kept = series.take(session_id)?;
        series.ports.close();
        let running = match kept.sandbox.workspace.background() {
            Some(processes) => processes.list().await.ok().map(|running| running.len()),
            None => None,
        };
        kept.sandbox.destroy().await;
        Some(running)
    }

    /// For a session's new owner: closes the account of a kept sandbox whose holder has died.
    pub(crate) async fn recover_background(&self, stored: &mut StoredSession) -> Result<()> {
        let id = stored.session.id.clone();
        if stored.background.as_ref().is_none_or(|it| it.machine != self.storage.machine()) {
            // If this process still has one, it has lost its lease, and another machine has gone on.
            self.destroy_kept(&id).await;
        }
        if stored.background.is_none()
            || self.storage.store().try_claim(&claim_name(&id)).await?.is_none()
        {
            return Ok(());
        }
        let holder = if stored.background.as_ref().is_some_and(|it| it.launched) {
            "launch"
        } else {
            "chat"
        };
        if let Err(error) = self.settle(stored).await {
            // What was not checked is not delivered, and the session's next run checks it.
            tracing::warn!(session = id, %error, "could not check what background commands changed");
        }
        let news = vec![format!("The background commands have ended with their {holder}.")];
        background_check::tell_agent(&self.storage, stored, news).await
    }

    /// Fails if a sandbox lives on an owned session's files, unless `series` is what keeps it.
    pub(crate) fn require_no_background(
        stored: &StoredSession,
        series: Option<&Series>,
    ) -> Result<()> {
        let id = &stored.session.id;
        match &stored.background {
            Some(kept) if series.and_then(Series::kept_for).as_ref() != Some(id) => {
                Err(in_use(id, kept))
            }
            _ => Ok(()),
        }
    }

    /// Does all that is left once a kept sandbox has ended. If the check fails, the rest is still done.
    async fn settle(&self, stored: &mut StoredSession) -> Result<Findings> {
        let Some(Background { run_id, sandbox_id, name, .. }) = stored.background.clone() else {
            return Ok(Findings::default());
        };
        let (storage, id) = (&*self.storage, stored.session.id.clone());
        let findings = background_check::check(storage, stored).await;
        let run = storage.run(&run_id).await?;
        let journal = storage.checked_journal(&run).await?;
        let is_recorded = journal.records.iter().chain(&journal.later).any(|it| match it.parse() {
            Ok(RecordBody::SandboxDestroyed(_)) => true,
            Ok(RecordBody::SandboxChanged(changed)) => changed.state == DESTROY_FAILED,
            _ => false,
        });
        remove_scratch(storage.folders(), &name).await;
        // A run that is starting has already put its tools' files there.
        if stored.busy.is_none() {
            let _ = files::remove(storage.folders().scratch(&id)).await;
        }
        let recorder = storage.recorder_for(&run, &run.evidence.actor)?;
        let forget = recorder.commit(move |writer| {
            if !is_recorded {
                writer.record(&SandboxDestroyed { sandbox_id })?;
            }
            writer.update_session(|stored| stored.background = None)
        });
        *stored = forget.await?;
        if let (Some(cache), None, Ok(_)) =
            (storage.cache(&stored.session), &stored.busy, &findings)
        {
            let offer = move |files: &mut glas_checkpoint::SessionFiles| {
                files.offer(&cache);
                Ok(())
            };
            storage.open_files(&id).await?.with(offer).await?;
        }
        findings
    }

    fn keeper(&self, session_id: &str) -> Option<Arc<Series>> {
        let all = lock(&self.series);
        all.iter().filter_map(Weak::upgrade).find(|it| it.kept_for().as_deref() == Some(session_id))
    }

    fn background(&self, series: &Series, sandbox: &Sandbox, recorder: &Recorder) -> Background {
        Background {
            run_id: recorder.run_id().to_owned(),
            sandbox_id: sandbox.workspace.info().id.clone(),
            name: sandbox.tracker.name().to_owned(),
            machine: self.storage.machine(),
            launched: series.launched.get().is_some(),
        }
    }
}

/// The commands as people and the model are told of them. They are masked before they are cut.
pub(crate) fn labels(recorder: &Recorder, running: &[ProcessTree]) -> Vec<String> {
    let label = |tree: &ProcessTree| {
        let masked = recorder.masker().text(&tree.command);
        text::visible_line(&text::preview(&masked, COMMAND_BYTES)).into_owned()
    };
    let mut labels: Vec<_> = running.iter().take(NAMED_COMMANDS).map(label).collect();
    let more = running.len() - labels.len();
    labels.extend((more > 0).then(|| format!("… and {more} more")));
    labels
}

pub(crate) fn how_to_stop(kept: Option<&Background>) -> &'static str {
    if kept.is_some_and(|kept| kept.launched) {
        "leave the agent that `launch` has started"
    } else {
        "type `/stop` in the chat that runs them, or leave it"
    }
}

fn in_use(session_id: &str, kept: &Background) -> Error {
    let what =
        if kept.launched { "a launch has its agent" } else { "a chat has background commands" };
    let cause = format!("{what} running in the session {session_id}");
    Error::new(Code::CONFLICT, cause).hint(how_to_stop(Some(kept)))
}

fn claim_name(session_id: &str) -> String {
    format!("{session_id}-background")
}
