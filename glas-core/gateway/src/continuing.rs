//! Going on after an answer to an approval that outlasted its run: for a caller who waits for that,
//! and under `serve` for every session.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use glas_core::actor::{Actor, ActorType, Caller};
use glas_core::approval::Approval;
use glas_core::digest::Digest;
use glas_core::event::Event;
use glas_core::evidence::Outcome;
use glas_core::harness::{Follower, Harness, Started};
use glas_core::journal::RecordBody;
use glas_core::{Code, Result};
use glas_enforce::approvals::is_waiting;
use glas_journal::{CONTINUATION_KEY, OpenCall};
use glas_store::{StoredApproval, StoredRun, Transaction};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use crate::run::Runs;
use crate::sandboxes::Series;
use crate::sessions::Sessions;
use crate::storage::Storage;
use crate::waiting;

/// How often a caller who waits looks for the answer.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// How often `serve` does.
const ROUND_INTERVAL: Duration = Duration::from_secs(1);
/// How long `serve` leaves a session that it cannot go on with.
const RETRY_INTERVAL: Duration = Duration::from_secs(30);
const SERVE: &str = "serve";
/// A later round may not meet these.
const PASSING: [Code; 3] = [Code::BUSY, Code::CONFLICT, Code::STORE_UNAVAILABLE];

pub(crate) struct Continuing<'a> {
    pub(crate) harness: &'a dyn Harness,
    pub(crate) storage: &'a Storage,
    pub(crate) sessions: &'a Sessions,
    pub(crate) runs: &'a Runs,
}

/// What `serve` has tried since a session became due.
#[derive(Default)]
struct Attempts {
    has_started: bool,
    /// The cause that it has warned of.
    obstacle: Option<String>,
    not_before: Option<Instant>,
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
        if !waiting::may_have_left(&run) {
            return Ok(None);
        }
        let ledger = self.storage.ledger(&run.evidence.run_id).await?;
        let left: Vec<_> =
            ledger.deferred().iter().filter_map(OpenCall::awaited_approval).cloned().collect();
        if !is_cut && left.is_empty() {
            return Ok(None);
        }
        loop {
            let held = waiting::left_in(self.storage, &run.session_id).await?;
            let later = self.runs_after(&run).await?;
            if let Some(run_id) = self.successor(&run, &left, &later).await? {
                let (sender, events) = mpsc::unbounded_channel();
                tokio::spawn(forward(self.harness.follow(caller, &run_id, 0).await?, sender));
                return Ok(Some(Started { run_id, events }));
            }
            // The session has turned to other work.
            if !later.iter().all(is_refused) && !held.iter().any(|it| left.contains(&it.id)) {
                return Ok(None);
            }
            if held.iter().any(is_waiting) {
                sleep(POLL_INTERVAL).await;
                continue;
            }
            let resumed = Box::pin(self.runs.resume(caller, &run.session_id, series)).await;
            // Otherwise another process has just come first.
            if matches!(resumed, Ok(Some(_)))
                || self.successor(&run, &left, &self.runs_after(&run).await?).await?.is_none()
            {
                return resumed;
            }
        }
    }

    /// Goes on with each session that is due, whichever process took the answer or began the run.
    pub(crate) async fn serve(&self) -> Infallible {
        let (mut seen, mut tried) = (Vec::new(), HashMap::<String, Attempts>::new());
        loop {
            let due = self.storage.store().read(answered_runs).await.unwrap_or_default();
            tried.retain(|id, _| due.iter().any(|(session_id, _)| session_id == id));
            // Waiting one round lets a chat or a caller who is at hand start the run, and so watch it.
            for (session_id, run_id) in due.iter().filter(|due| seen.contains(*due)) {
                let attempts = tried.entry(session_id.clone()).or_default();
                if attempts.not_before.is_some_and(|time| Instant::now() < time) {
                    continue;
                }
                let Err(error) = self.go_on(session_id, run_id, attempts).await else { continue };
                if PASSING.contains(&error.code) {
                    tracing::debug!(run_id, %error, "cannot go on after an answer yet");
                    continue;
                }
                attempts.not_before = Some(Instant::now() + RETRY_INTERVAL);
                if attempts.obstacle.replace(error.message.clone()).as_ref() != Some(&error.message)
                {
                    let hint = error.hint.as_deref();
                    tracing::warn!(session_id, %error, hint, "cannot go on after an answer, which is kept");
                }
            }
            seen = due;
            sleep(ROUND_INTERVAL).await;
        }
    }

    async fn go_on(&self, session_id: &str, run_id: &str, attempts: &mut Attempts) -> Result<()> {
        if !self.start_due(session_id, run_id, attempts).await? {
            return Ok(());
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

    /// Says whether nothing is left to do for the session. A run that goes on settles that as it
    /// ends, since it may yet be refused.
    async fn start_due(
        &self,
        session_id: &str,
        run_id: &str,
        attempts: &mut Attempts,
    ) -> Result<bool> {
        let session = match self.storage.session(session_id).await {
            Err(error) if error.code == Code::NOT_FOUND => return Ok(true),
            stored => stored?.session,
        };
        let last = self.storage.run(&session.last_run_id).await?;
        if last.evidence.outcome.is_none() {
            return Ok(false);
        }
        if session.last_run_id != run_id {
            return Ok(true);
        }
        // A profile that this process lacks, as from a `--catalog`, is left to one that has it.
        if self.storage.catalog()?.resolve(&session.profile_ref).is_err()
            || waiting::left_in(self.storage, session_id).await?.iter().any(is_waiting)
        {
            return Ok(false);
        }
        // Only a run shows this refusal, and each further try would store another.
        if attempts.has_started
            && is_refused(&last)
            && let Some(refusal) = last.evidence.error
        {
            return Err(refusal);
        }
        // The answer was checked against its giver's limits, and the run acts as the one before it did.
        let caller = Caller::operator(Actor { kind: ActorType::Atm, id: SERVE.into() }, SERVE);
        let started = Box::pin(self.runs.resume(&caller, session_id, None)).await?;
        attempts.has_started |= started.is_some();
        Ok(started.is_none())
    }

    /// The session's runs after `run`, subagents aside.
    async fn runs_after(&self, run: &StoredRun) -> Result<Vec<StoredRun>> {
        let run_id = &run.evidence.run_id;
        if self.storage.session(&run.session_id).await?.session.last_run_id == *run_id {
            return Ok(Vec::new());
        }
        let all = self.storage.runs_of(&run.session_id).await?.into_iter();
        let later = all.skip_while(|other| other.evidence.run_id != *run_id).skip(1);
        Ok(later.filter(|other| other.evidence.parent_run_id.is_none()).collect())
    }

    /// The first of the `later` runs that goes on after an answer to what `run` has `left`, or that
    /// has taken that over.
    async fn successor(
        &self,
        run: &StoredRun,
        left: &[String],
        later: &[StoredRun],
    ) -> Result<Option<String>> {
        if later.is_empty() {
            return Ok(None);
        }
        let ids = left.to_vec();
        let read = move |store: &Transaction<'_>| ids.iter().map(|id| store.approval(id)).collect();
        let left: Vec<StoredApproval> = self.storage.store().read(read).await?;
        let mut from = &run.evidence.run_id;
        for next in later {
            let key = Digest::of(format!("{CONTINUATION_KEY}{from}")).to_string();
            if is_refused(next) {
                from = &next.evidence.run_id;
            } else if next.idempotency_key == Some(key) || left.iter().any(|it| takes_up(next, it))
            {
                return Ok(Some(next.evidence.run_id.clone()));
            }
        }
        Ok(None)
    }
}

fn is_refused(run: &StoredRun) -> bool {
    run.evidence.outcome == Some(Outcome::Refused)
}

/// Whether the run has asked for the approval again, or had not ended when that was answered.
fn takes_up(run: &StoredRun, left: &StoredApproval) -> bool {
    let run = &run.evidence;
    let ended = run.outcome.map(|_| run.finished_at.unwrap_or(run.started_at));
    let answered = left.approval.answer.as_ref().map(|answer| answer.at);
    waiting::was_asked_by(left, &run.run_id)
        || answered.is_some_and(|at| ended.is_none_or(|end| at <= end))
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
