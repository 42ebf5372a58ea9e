//! A run's last transaction.

use glas_core::approval::{Approval, ApprovalStatus};
use glas_core::event::Event;
use glas_core::evidence::{Enforcement, ExecutionEvidence, Outcome};
use glas_core::{Code, Error, Result};
use glas_store::{Chain, Retention, StoredRun};

use glas_core::journal::{RunFinished, SubagentFinished};
use glas_enforce::approvals::{is_grant, is_waiting, retire};
use glas_journal::{JournalWriter, Ledger, OpenCall, evidence_digest};

use super::handover::hand_over;

/// One transaction closes what is open, ends the chain, and stores the evidence that seals it. The
/// ledger catches up inside it, so the evidence is the sum of exactly the records that it seals.
pub(super) fn seal(
    writer: &mut JournalWriter<'_>,
    mut run: StoredRun,
    mut ledger: Ledger,
    leaves_approvals: bool,
    retention: Retention,
) -> Result<ExecutionEvidence> {
    let (store, run_id) = (writer.store(), writer.recorder().run_id());
    let outcome = run.evidence.outcome.unwrap_or(Outcome::Failed);
    ledger.catch_up(store, run_id)?;
    let outliving = close_approvals(writer, &run, &ledger, leaves_approvals)?;
    if let (Outcome::LimitExceeded, Some(error)) = (outcome, &mut run.evidence.error) {
        for approval in &outliving {
            tell_of_waiting(error, approval);
        }
    }
    for call in ledger.open_calls() {
        let waits = outliving.iter().any(|left| Some(&left.id) == call.awaited_approval());
        let finished = if waits { call.deferred() } else { call.cut_short() };
        let texts = writer.recorder().call_texts(&finished.call_id, None, None, None);
        writer.finish_call(finished, texts)?;
    }
    ledger.catch_up(store, run_id)?;
    let observed =
        run.evidence.rein.as_ref().is_some_and(|rein| rein.enforcement == Enforcement::Observed);
    if observed && outcome == Outcome::Completed {
        // Its replies are never seen, but an agent that completed has heard everything.
        ledger.assume_reply();
    }
    ledger.fill(&mut run.evidence);
    if run.evidence.parent_run_id.is_none() {
        let runs = store.runs_of(&run.session_id)?;
        require_ended_subagents(&runs)?;
        // A session whose only run was refused has nothing in it, so nothing names it.
        run.evidence.session_id.take_if(|_| outcome == Outcome::Refused && runs.len() == 1);
    }
    let evidence_digest = Some(evidence_digest(serde_json::to_value(&run.evidence)?)?);
    writer.record(&RunFinished { outcome, error: run.evidence.error.clone(), evidence_digest })?;
    run.evidence.journal = store.seal(run_id, Chain::Own)?;

    match run.evidence.parent_run_id.clone() {
        None => hand_over(writer, &run, ledger.into_carry_over(), &outliving, retention)?,
        Some(parent) => {
            let ExecutionEvidence { run_id, usage, changes, journal, actor, .. } =
                run.evidence.clone();
            let files = changes.map(|changes| changes.files).unwrap_or_default();
            writer.record_in(
                &parent,
                &actor,
                &SubagentFinished { child_run_id: run_id, outcome, usage, files, journal },
            )?;
        }
    }
    writer.store().put_run(&run)?;
    Ok(run.evidence)
}

/// After an error the session stays busy, so the next command closes the whole tree.
fn require_ended_subagents(runs: &[StoredRun]) -> Result<()> {
    if runs.iter().any(|run| run.evidence.parent_run_id.is_some() && run.evidence.outcome.is_none())
    {
        return Err(Error::new(
            Code::STORE_UNAVAILABLE,
            "a subagent's evidence could not be stored",
        ));
    }
    Ok(())
}

/// An approval ends with its run, but for a grant, and those that the run leaves waiting. Returns
/// the latter, some of which may have been answered as the run ended.
fn close_approvals(
    writer: &mut JournalWriter<'_>,
    run: &StoredRun,
    ledger: &Ledger,
    leaves_approvals: bool,
) -> Result<Vec<Approval>> {
    let mut outliving = Vec::new();
    if leaves_approvals {
        for id in ledger.open_calls().iter().filter_map(OpenCall::awaited_approval) {
            let approval = writer.store().approval(id)?.approval;
            if is_waiting(&approval) || approval.answer.is_some() {
                outliving.push(approval);
            }
        }
    }
    for stored in writer.store().live_approvals(Some(&run.session_id))? {
        let approval = stored.approval;
        if approval.run_id == run.evidence.run_id
            && outliving.iter().all(|left| left.id != approval.id)
            && !is_grant(&approval)
        {
            // One whose deadline was the run's is past it now, and so expires.
            retire(writer, &approval.id, ApprovalStatus::Withdrawn)?;
            // A subagent can end with a question open, and its caller's prompt must close.
            if approval.status == ApprovalStatus::Pending {
                let settled = writer.store().approval(&approval.id)?.approval;
                writer.emit(Event::ApprovalSettled(Box::new(settled)));
            }
        }
    }
    Ok(outliving)
}

/// Adds to the error of a run that ran out of time what it leaves waiting. The evidence is sealed,
/// so this says nothing that an answer would make untrue.
fn tell_of_waiting(error: &mut Error, approval: &Approval) {
    error.message = format!("{}; a call was left waiting for {}", error.message, approval.id);
    error.hint = Some(
        "look that approval up, and answer it if it is pending: an answer lets the session go on"
            .into(),
    );
}
