//! Proving a profile: a small run through it, whose signed bundle is kept if it passes the checks.

mod checks;
mod shelf;
mod trial;

use std::collections::HashSet;
use std::path::PathBuf;

use glas_core::actor::Caller;
use glas_core::approval::{Answer, Approval, ApprovalMode, Choice};
use glas_core::event::Event;
use glas_core::evidence::ExecutionEvidence;
use glas_core::harness::{Harness as _, RunOptions, Started};
use glas_core::journal::ToolDecided;
use glas_core::{Code, Error, Result};
use serde::Serialize;

pub use self::checks::ProofCheck;
pub(crate) use self::shelf::require_proof;
pub use self::shelf::{ProofState, proof_state};
pub(crate) use self::trial::Trial;
use crate::Gateway;

/// How an attempt to prove a profile went.
#[derive(Debug, Serialize)]
pub struct ProofReport {
    pub passed: bool,
    pub checks: Vec<ProofCheck>,
    /// Where the proof is, when it passed.
    pub file: Option<PathBuf>,
    pub evidence: ExecutionEvidence,
}

impl Gateway {
    /// Runs the proof's task on the profile `reference`. The run is cancelled when `stop` is ready.
    pub async fn prove(
        &self,
        caller: &Caller,
        reference: &str,
        stop: impl Future<Output = ()>,
    ) -> Result<ProofReport> {
        let trial = Trial::new()?;
        let request = trial.request(reference, &caller.actor)?;
        let options = RunOptions::from(ApprovalMode::Wait);
        let started =
            Box::pin(self.begin(caller, &caller.actor, &request, options, Some(&trial), None))
                .await?;
        let evidence = self.attend(caller, started, stop).await?;
        if let Some(id) = &evidence.session_id {
            self.end(&self.own(id).await?, Some(&caller.actor), "its proof is over").await?;
        }

        let records = self.journal(caller, &evidence.run_id).await?.records;
        let checks = checks::all(&evidence, &records)?;
        let passed = checks.iter().all(|check| check.passed);
        let (data, reference) = (self.folders.data(), &evidence.profile.reference);
        if checks.iter().any(ProofCheck::disproves) {
            shelf::remove(data, reference)?;
        }
        let keep = || shelf::put(data, reference, &crate::keys(data).sign(&evidence, &records)?);
        let file = passed.then(keep).transpose()?;
        Ok(ProofReport { passed, checks, file, evidence })
    }

    /// Follows the run to its end, and answers its asks: yes only to reading the scratch files.
    async fn attend(
        &self,
        caller: &Caller,
        Started { run_id, mut events }: Started,
        stop: impl Future<Output = ()>,
    ) -> Result<ExecutionEvidence> {
        tokio::pin!(stop);
        let mut harmless = HashSet::new();
        loop {
            let event = tokio::select! {
                biased;
                () = &mut stop => return self.cancel(caller, &run_id).await,
                event = events.recv() => event,
            };
            match event {
                Some(Event::Record(record)) => {
                    let decided = record.body_as::<ToolDecided>();
                    harmless.extend(decided.filter(trial::only_reads).map(|call| call.call_id));
                }
                Some(Event::ApprovalRequested(asked)) => {
                    let approve = harmless.remove(&asked.call_id) && !asked.after_the_fact;
                    if let Err(error) = self.reply(caller, &asked, approve).await {
                        self.cancel(caller, &run_id).await?;
                        return Err(error);
                    }
                }
                Some(Event::Finished(evidence)) => return Ok(*evidence),
                Some(Event::Aborted(error)) => return Err(error),
                Some(_) => {}
                None => return Err(Error::new(Code::INTERNAL, "the run ended without evidence")),
            }
        }
    }

    async fn reply(&self, caller: &Caller, asked: &Approval, approve: bool) -> Result<()> {
        let choice = if approve { Choice::Approve } else { Choice::Deny };
        let comment = Some("Answered by `prove`, which approves only reading its files.".into());
        match self.decide(caller, &asked.id, Answer { choice, comment }).await {
            // It was settled first, as by the run's end.
            Err(error) if error.code == Code::CONFLICT => Ok(()),
            answered => answered.map(drop),
        }
    }
}
