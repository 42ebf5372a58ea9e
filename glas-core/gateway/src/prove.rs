//! Proving a profile: a small run through it, whose signed bundle is kept if it passes the checks.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use glas_core::actor::Caller;
use glas_core::approval::{Answer, Approval, Choice};
use glas_core::event::Event;
use glas_core::evidence::ExecutionEvidence;
use glas_core::harness::{Harness, Started};
use glas_core::journal::{ToolDecided, bodies};
use glas_core::{Code, Error, Result};
use serde::Serialize;

use crate::folders::keys;
use crate::proofs::{self, ProofCheck, Trial, only_reads, run_checks};
use crate::run::Runs;
use crate::sessions::Sessions;

/// How an attempt to prove a profile went.
#[derive(Debug, Serialize)]
pub struct ProofReport {
    pub passed: bool,
    pub checks: Vec<ProofCheck>,
    /// Where the proof is, when it passed.
    pub file: Option<PathBuf>,
    pub evidence: ExecutionEvidence,
}

/// Runs the proof's task on the profile `reference`, and keeps the proof in `data` if it passes.
pub(crate) async fn prove(
    harness: &dyn Harness,
    runs: &Runs,
    sessions: &Sessions,
    data: &Path,
    caller: &Caller,
    reference: &str,
    stop: impl Future<Output = ()>,
) -> Result<ProofReport> {
    // The scratch repo goes with the trial, which must outlast the run's session.
    let trial = Arc::new(Trial::new()?);
    let started = runs.start_proof(caller, reference, Arc::clone(&trial)).await?;
    let evidence = attend(harness, caller, started, stop).await?;
    if let Some(id) = &evidence.session_id {
        sessions.end(&sessions.own(id).await?, Some(&caller.actor), "its proof is over").await?;
    }

    let records = harness.journal(caller, &evidence.run_id).await?.records;
    let checks = run_checks(&evidence, &records)?;
    let passed = checks.iter().all(|check| check.passed);
    let reference = &evidence.profile.reference;
    if checks.iter().any(ProofCheck::disproves) {
        proofs::remove(data, reference)?;
    }
    let keep = || proofs::put(data, reference, &keys(data).sign(&evidence, &records)?);
    let file = passed.then(keep).transpose()?;
    Ok(ProofReport { passed, checks, file, evidence })
}

/// Follows the run to its end, and answers its asks: yes only to reading the scratch files.
async fn attend(
    harness: &dyn Harness,
    caller: &Caller,
    Started { run_id, mut events }: Started,
    stop: impl Future<Output = ()>,
) -> Result<ExecutionEvidence> {
    tokio::pin!(stop);
    let mut harmless = HashSet::new();
    loop {
        let event = tokio::select! {
            biased;
            () = &mut stop => return harness.cancel(caller, &run_id).await,
            event = events.recv() => event,
        };
        match event {
            Some(Event::Record(record)) => {
                let decided = bodies::<ToolDecided>([&*record])?.into_iter();
                harmless.extend(decided.filter(only_reads).map(|call| call.call_id));
            }
            Some(Event::ApprovalRequested(asked)) => {
                let approve = harmless.remove(&asked.call_id) && !asked.after_the_fact;
                if let Err(error) = reply(harness, caller, &asked, approve).await {
                    harness.cancel(caller, &run_id).await?;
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

async fn reply(
    harness: &dyn Harness,
    caller: &Caller,
    asked: &Approval,
    approve: bool,
) -> Result<()> {
    let choice = if approve { Choice::Approve } else { Choice::Deny };
    let comment = Some("Answered by `prove`, which approves only reading its files.".into());
    match harness.decide(caller, &asked.id, Answer { choice, comment }).await {
        // It was settled first, as by the run's end.
        Err(error) if error.code == Code::CONFLICT => Ok(()),
        answered => answered.map(drop),
    }
}
