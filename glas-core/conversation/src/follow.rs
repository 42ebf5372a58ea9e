//! Following a message's run until there is something to reply. It survives a restart.

use std::convert::Infallible;
use std::time::Duration;

use glas_core::calls::RunCall;
use glas_core::event::Event;
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::journal::{Record, RecordBody};
use glas_core::{Code, Error, Result};
use tokio::time::{sleep, timeout};

use crate::Transport;
use crate::jobs::explain;
use crate::queue::{ThreadAddress, ThreadJob};
use crate::service::ChatService;

const TYPING_INTERVAL: Duration = Duration::from_secs(4);
/// How often to poll for changes that send no event: an answer from another process to a run that
/// has ended, or a subagent's approval.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const STOPPED: &str = "Stopped.";

impl<T: Transport> ChatService<T> {
    /// Waits for the run to end and returns the reply, or `None` when the job has moved on to
    /// another run.
    pub(crate) async fn follow_run(
        &self,
        address: &ThreadAddress,
        job: &ThreadJob,
        run: &str,
    ) -> Result<Option<String>> {
        let evidence = tokio::select! {
            evidence = self.watch(address, job, run) => evidence?,
            never = self.keep_typing(address) => match never {},
        };
        let stopped = match evidence.outcome {
            Some(Outcome::Interrupted) => Some("I was restarted before I had finished"),
            Some(Outcome::LimitExceeded) => {
                let calls = self.harness.calls(&self.caller(address), run).await?;
                calls
                    .iter()
                    .any(RunCall::is_deferred)
                    .then_some("I ran out of time, and got no answer")
            }
            _ => None,
        };
        if let Some(stopped) = stopped {
            return self.resume(address, job, run, stopped).await;
        }
        self.sync_approvals(&self.queue(address).await?, job).await?;
        Ok(Some(reply::<T>(&evidence)))
    }

    async fn keep_typing(&self, address: &ThreadAddress) -> Infallible {
        loop {
            if self.queue(address).await.is_ok_and(|queue| queue.asked.is_empty()) {
                self.transport.typing(&address.thread).await;
            }
            sleep(TYPING_INTERVAL).await;
        }
    }

    async fn watch(
        &self,
        address: &ThreadAddress,
        job: &ThreadJob,
        run: &str,
    ) -> Result<ExecutionEvidence> {
        let (caller, mut updates) = (self.caller(address), self.updates.subscribe());
        let mut events = self.harness.follow(&caller, run, 0).await?;
        loop {
            let queue = self.queue(address).await?;
            if queue.jobs.front().is_some_and(|job| job.stopped) {
                return self.harness.cancel(&caller, run).await;
            }
            self.sync_approvals(&queue, job).await?;
            let mut poll = std::pin::pin!(timeout(POLL_INTERVAL, updates.changed()));
            loop {
                let event = tokio::select! {
                    event = events.next() => event,
                    _ = &mut poll => break,
                };
                match event {
                    Some(Event::Finished(evidence)) => return Ok(*evidence),
                    Some(Event::Aborted(error)) => return Err(error),
                    Some(Event::ApprovalRequested(_) | Event::ApprovalSettled(_)) => break,
                    Some(Event::Record(record)) if may_change_approvals(&record) => break,
                    Some(_) => {}
                    None => return Err(Error::new(Code::BUSY, "the run's events broke off")),
                }
            }
        }
    }

    /// A run that was waiting for approvals goes on once they are answered. Any other is not run
    /// again, since it may have acted, and the thread is told how it `stopped`.
    async fn resume(
        &self,
        address: &ThreadAddress,
        job: &ThreadJob,
        run: &str,
        stopped: &str,
    ) -> Result<Option<String>> {
        let (caller, mut updates) = (self.caller(address), self.updates.subscribe());
        loop {
            let queue = self.queue(address).await?;
            let pending = self.sync_approvals(&queue, job).await?;
            if queue.jobs.front().is_some_and(|job| job.stopped) {
                self.harness.cancel(&caller, run).await?;
                return Ok(Some(STOPPED.into()));
            }
            if pending.is_empty() {
                break;
            }
            let _ = timeout(POLL_INTERVAL, updates.changed()).await;
        }
        let Some(next) = self.harness.continuation(&caller, run).await?.map(|next| next.run_id)
        else {
            return Ok(Some(format!(
                "{stopped} ({run}). The work so far is kept: write again to go on."
            )));
        };
        self.change_job(address, |job| job.run = Some(next.clone())).await?;
        Ok(None)
    }
}

/// A record that cannot be read may be about an approval, so the approvals are then read again too.
fn may_change_approvals(record: &Record) -> bool {
    match record.parse() {
        Ok(body) => {
            matches!(body, RecordBody::ApprovalRequested(_) | RecordBody::ApprovalSettled(_))
        }
        Err(error) => {
            tracing::warn!(%error, "a record of the run cannot be read");
            true
        }
    }
}

fn reply<T: Transport>(evidence: &ExecutionEvidence) -> String {
    let summary = evidence.summary.as_deref().filter(|summary| !summary.trim().is_empty());
    let ending = match (evidence.outcome, &evidence.error) {
        (Some(Outcome::Cancelled), _) => return STOPPED.into(),
        (_, Some(error)) => {
            Some(format!("The run did not complete ({}): {}", evidence.run_id, explain(error)))
        }
        (_, None) => summary.is_none().then(|| "Done, with nothing to say.".into()),
    };
    let changed = match evidence.changes.as_ref().map_or(0, |changes| changes.files.len()) {
        0 => None,
        1 => Some("1 file".to_owned()),
        count => Some(format!("{count} files")),
    };
    let changed = changed.map(|files| format!("Changed {files}: see {}diff.", T::PREFIX));
    let parts = [summary, ending.as_deref(), changed.as_deref()];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}
