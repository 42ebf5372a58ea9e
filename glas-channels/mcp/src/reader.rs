//! Finding a proposal's record, waiting for it, and following it past the end of its run.

use std::time::Duration;

use glas_core::actor::Caller;
use glas_core::approval::{Approval, ApprovalStatus};
use glas_core::event::Event;
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::harness::{Harness, Journal, Page, RunFilter};
use glas_core::journal::{RecordBody, RunStarted, bodies};
use glas_core::session::SessionState;
use glas_core::{Code, Error, Result};
use tokio::time::Instant;

use crate::record::{
    InvocationRecord, InvocationStatus, ended_while_waiting, is_proposal, proposed_call,
};

/// How often to poll an approval whose run has ended, since no event then tells of an answer.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// One caller's view of the store.
pub(crate) struct InvocationReader<'a> {
    pub(crate) harness: &'a dyn Harness,
    pub(crate) caller: &'a Caller,
}

impl InvocationReader<'_> {
    /// The record once it is `settled`, or as it stands when `timeout` is spent.
    pub(crate) async fn wait(
        &self,
        id: &str,
        timeout: Duration,
        settled: fn(InvocationStatus) -> bool,
    ) -> Result<InvocationRecord> {
        let deadline = Instant::now() + timeout;
        loop {
            let invocation = self.read(id).await?;
            if settled(invocation.status) || Instant::now() >= deadline {
                return Ok(invocation);
            }
            tokio::time::timeout_at(deadline, self.next_change_of(&invocation))
                .await
                .unwrap_or(Ok(()))?;
        }
    }

    async fn next_change_of(&self, invocation: &InvocationRecord) -> Result<()> {
        let Some(after) = invocation.live_after else {
            tokio::time::sleep(POLL_INTERVAL).await;
            return Ok(());
        };
        let mut events = self.harness.follow(self.caller, &invocation.run_id, after).await?;
        loop {
            match events.next().await {
                Some(Event::Record(record)) => {
                    if let RecordBody::ApprovalRequested(_) = record.parse()? {
                        return Ok(());
                    }
                }
                Some(Event::Aborted(error)) => return Err(error),
                Some(_) => {}
                None => return Ok(()),
            }
        }
    }

    async fn read(&self, id: &str) -> Result<InvocationRecord> {
        let Self { harness, caller } = *self;
        let mut evidence = harness.evidence(caller, id).await?;
        if !is_proposal(&evidence) {
            return Err(Error::new(Code::NOT_FOUND, format!("{} is no proposal", evidence.run_id))
                .hint("give an `invocation_id` that propose_action returned"));
        }
        let mut journal = harness.journal(caller, &evidence.run_id).await?;
        let (id, continues) = (evidence.run_id.clone(), names_session(&journal)?);
        let mut approval = self.approval_of(&journal).await?;
        let mut can_go_on = false;
        let left = ended_while_waiting(&evidence, proposed_call(&journal)?.as_ref());
        if let Some(outlived) = approval.take_if(|_| left) {
            let session = harness.session(caller, &outlived.session_id).await?;
            if let Some(later) = self.successor(&evidence, &outlived).await? {
                (evidence, journal) = later;
            }
            can_go_on = session.state != SessionState::Dead;
            approval = self.approval_of(&journal).await?.or(Some(outlived));
        }
        InvocationRecord::new(id, continues, evidence, &journal, approval, can_go_on)
    }

    /// The newest approval that the proposed call needed, as it stands now.
    async fn approval_of(&self, journal: &Journal) -> Result<Option<Approval>> {
        match proposed_call(journal)?.and_then(|call| call.approval) {
            Some(asked) => self.harness.approval(self.caller, &asked.id).await.map(Some),
            None => Ok(None),
        }
    }

    /// The run that took the call over from `cut`. One is started if a person has said yes since.
    async fn successor(
        &self,
        cut: &ExecutionEvidence,
        approval: &Approval,
    ) -> Result<Option<(ExecutionEvidence, Journal)>> {
        let Self { harness, caller } = *self;
        if approval.status != ApprovalStatus::Approved {
            return Ok(None);
        }
        let session_id = approval.session_id.clone();
        match harness.resume(caller, &session_id).await {
            // Another process has already resumed the session, or a later look finds room to.
            Err(error) if [Code::CONFLICT, Code::BUSY].contains(&error.code) => {}
            resumed => drop(resumed?),
        }
        let of_session = RunFilter { session_id: Some(session_id), ..RunFilter::default() };
        let runs = harness.runs(caller, of_session, Page::default()).await?;
        let later: Vec<_> = runs.into_iter().take_while(|run| run.run_id != cut.run_id).collect();
        let mut last_try = None;
        // A session takes no other proposal until this call has been tried, so the first run of
        // another call ends the search.
        for run in later.into_iter().rev() {
            let journal = harness.journal(caller, &run.run_id).await?;
            let decided = proposed_call(&journal)?;
            if decided.as_ref().is_some_and(|decided| decided.call_id != approval.call_id) {
                break;
            }
            let cut_early = decided.is_none() && run.outcome == Some(Outcome::Interrupted);
            if !cut_early && !ended_while_waiting(&run, decided.as_ref()) {
                return Ok(Some((run, journal)));
            }
            last_try = Some((run, journal));
        }
        Ok(last_try)
    }
}

fn names_session(journal: &Journal) -> Result<bool> {
    let started = bodies::<RunStarted>(&journal.records)?;
    Ok(started.first().is_some_and(|started| started.request.session_id.is_some()))
}
