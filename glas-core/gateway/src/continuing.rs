//! Going on after an answer to an approval that outlasted its run: for a caller who waits for that,
//! and under `serve` for every session.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use glas_core::actor::{Actor, ActorType, Caller};
use glas_core::approval::Approval;
use glas_core::event::Event;
use glas_core::evidence::Outcome;
use glas_core::harness::{Follower, Harness, Started};
use glas_core::journal::RecordBody;
use glas_core::{Code, Result};
use glas_enforce::approvals::is_waiting;
use glas_store::{StoredRun, Transaction};
use tokio::sync::mpsc;
use tokio::time::sleep;

use crate::run::Runs;
use crate::sandboxes::Series;
use crate::sessions::Sessions;
use crate::storage::Storage;
use crate::waiting;

/// How often a caller who waits looks for the answer.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// How often `serve` does.
const ROUND_INTERVAL: Duration = Duration::from_secs(1);
const SERVE: &str = "serve";
/// A later round may not meet these.
const PASSING: [Code; 3] = [Code::BUSY, Code::CONFLICT, Code::STORE_UNAVAILABLE];

pub(crate) struct Continuing<'a> {
    pub(crate) harness: &'a dyn Harness,
    pub(crate) storage: &'a Storage,
    pub(crate) sessions: &'a Sessions,
    pub(crate) runs: &'a Runs,
}

impl Continuing<'_> {
    /// See [`Harness::continuation`].
    pub(crate) async fn after(
        &self,
        caller: &Caller,
        run: &str,
        series: Option<&Arc<Series>>,
    ) -> Result<Option<Started>> {
        let run = self.sessions.names().ended_run(caller, run).await?;
        let is_cut = run.evidence.outcome == Some(Outcome::Interrupted);
        if !waiting::may_have_left(&run)
            || !is_cut && !self.storage.ledger(&run.evidence.run_id).await?.has_deferred()
        {
            return Ok(None);
        }
        loop {
            if let Some(run_id) = self.successor(&run).await? {
                let (sender, events) = mpsc::unbounded_channel();
                tokio::spawn(forward(self.harness.follow(caller, &run_id, 0).await?, sender));
                return Ok(Some(Started { run_id, events }));
            }
            if waiting::left_in(self.storage, &run.session_id).await?.iter().any(is_waiting) {
                sleep(POLL_INTERVAL).await;
                continue;
            }
            let resumed = Box::pin(self.runs.resume(caller, &run.session_id, series)).await;
            // Otherwise another process has just come first.
            if matches!(resumed, Ok(Some(_))) || self.successor(&run).await?.is_none() {
                return resumed;
            }
        }
    }

    /// Goes on with each session that is due, whichever process took the answer or began the run.
    pub(crate) async fn serve(&self) -> Infallible {
        let mut seen = Vec::new();
        loop {
            let due = self.storage.store().read(answered_runs).await.unwrap_or_default();
            // Waiting one round lets a chat or a caller who is at hand start the run, and so watch it.
            for (session_id, run_id) in due.iter().filter(|due| seen.contains(*due)) {
                if let Err(error) = self.go_on(session_id, run_id).await {
                    tracing::debug!(run_id, %error, "cannot go on after an answer yet");
                }
            }
            seen = due;
            sleep(ROUND_INTERVAL).await;
        }
    }

    async fn go_on(&self, session_id: &str, run_id: &str) -> Result<()> {
        match self.start_due(session_id, run_id).await {
            Ok(false) => return Ok(()),
            Ok(true) => {}
            Err(error) if PASSING.contains(&error.code) => return Err(error),
            Err(error) => tracing::warn!(run_id, %error, "cannot go on after an answer"),
        }
        let (id, run_id) = (session_id.to_owned(), run_id.to_owned());
        let done = move |store: &Transaction<'_>| {
            if store.answered_run(&id)? == Some(run_id) {
                store.set_answered_run(&id, None)?;
            }
            Ok(())
        };
        self.storage.store().write(session_id, done).await
    }

    /// Says whether nothing is left to do for the session.
    async fn start_due(&self, session_id: &str, run_id: &str) -> Result<bool> {
        let session = self.storage.session(session_id).await?.session;
        if session.last_run_id != run_id {
            return Ok(true);
        }
        // A profile that this process lacks, as from a `--catalog`, is left to one that has it.
        if self.storage.catalog()?.resolve(&session.profile_ref).is_err()
            || self.storage.run(run_id).await?.evidence.outcome.is_none()
            || waiting::left_in(self.storage, session_id).await?.iter().any(is_waiting)
        {
            return Ok(false);
        }
        // The answer was checked against its giver's limits, and the run acts as the one before it did.
        let caller = Caller::operator(Actor { kind: ActorType::Atm, id: SERVE.into() }, SERVE);
        Box::pin(self.runs.resume(&caller, session_id, None)).await.map(|_| true)
    }

    /// The session's first run after `run`, subagents aside.
    async fn successor(&self, run: &StoredRun) -> Result<Option<String>> {
        let run_id = &run.evidence.run_id;
        if self.storage.session(&run.session_id).await?.session.last_run_id == *run_id {
            return Ok(None);
        }
        let all = self.storage.runs_of(&run.session_id).await?.into_iter().map(|run| run.evidence);
        let mut later = all.skip_while(|other| other.run_id != *run_id).skip(1);
        Ok(later.find(|other| other.parent_run_id.is_none()).map(|next| next.run_id))
    }
}

fn answered_runs(store: &Transaction<'_>) -> Result<Vec<(String, String)>> {
    store.answered_runs()
}

/// Passes a run's events on. From another process only records arrive, so the events of approvals
/// are made from those.
async fn forward(mut follower: Box<dyn Follower>, sender: mpsc::UnboundedSender<Event>) {
    let mut open: HashMap<String, Approval> = HashMap::new();
    loop {
        let event = tokio::select! {
            Some(event) = follower.next() => event,
            () = sender.closed() => return,
        };
        let made = match &event {
            Event::Record(record) => match record.parse() {
                Ok(RecordBody::ApprovalRequested(asked)) => {
                    open.insert(asked.approval.id.clone(), asked.approval.clone());
                    Some(Event::ApprovalRequested(Box::new(asked.approval)))
                }
                Ok(RecordBody::ApprovalSettled(end)) => {
                    open.remove(&end.approval_id).map(|asked| {
                        let settled = Approval { status: end.status, answer: end.answer, ..asked };
                        Event::ApprovalSettled(Box::new(settled))
                    })
                }
                _ => None,
            },
            _ => None,
        };
        let is_last = matches!(event, Event::Finished(_) | Event::Aborted(_));
        for event in std::iter::once(event).chain(made) {
            let _ = sender.send(event);
        }
        if is_last {
            return;
        }
    }
}
