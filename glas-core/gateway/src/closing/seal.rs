//! A run's last transaction.

use glas_core::approval::ApprovalStatus;
use glas_core::event::Event;
use glas_core::evidence::{Enforcement, ExecutionEvidence, Outcome};
use glas_core::session::SessionState;
use glas_core::{Code, Error, Result, Timestamp};
use glas_store::{Chain, StoredRun};

use glas_core::journal::{RunFinished, SubagentFinished};
use glas_enforce::approvals::{is_grant, retire};
use glas_journal::{CarryOver, JournalWriter, Ledger, OpenCall, evidence_digest};

/// One transaction closes what is open, ends the chain, and stores the evidence that seals it. The
/// ledger catches up inside it, so the evidence is the sum of exactly the records that it seals.
pub(super) fn seal(
    writer: &mut JournalWriter<'_>,
    mut run: StoredRun,
    mut ledger: Ledger,
) -> Result<ExecutionEvidence> {
    let (store, run_id) = (writer.store(), writer.recorder().run_id());
    let outcome = run.evidence.outcome.unwrap_or(Outcome::Failed);
    ledger.catch_up(store, run_id)?;
    let outliving = close_approvals(writer, &run, &ledger)?;
    for finished in ledger.open_calls().iter().map(OpenCall::cut_short) {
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
        None => hand_over(writer, &run, ledger.into_carry_over(), outliving)?,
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

/// Frees the session, and leaves in it what its next run must tell the agent.
fn hand_over(
    writer: &mut JournalWriter<'_>,
    run: &StoredRun,
    mut left: CarryOver,
    outliving: Vec<String>,
) -> Result<()> {
    if left.replied {
        retire_inherited(writer, &outliving)?;
    }
    writer.store().update_session(&run.session_id, |stored| {
        (stored.busy, stored.session.updated_at) = (None, Timestamp::now());
        stored.checked = stored.checked.max(run.span.map(|span| span.to));
        let handover = &mut stored.handover;
        if left.replied {
            *handover = glas_store::Handover::default();
        }
        let settled_now =
            |call_id: &str| left.unanswered.iter().any(|call| call.call_id == call_id);
        handover.calls.retain(|call| !settled_now(&call.call_id));
        handover.calls.append(&mut left.unanswered);
        handover
            .approvals
            .retain(|id| !left.used_approvals.contains(id) && !outliving.contains(id));
        handover.approvals.extend(outliving);
        if run.evidence.session_id.is_none() {
            (stored.listed, stored.session.state) = (false, SessionState::Dead);
        }
    })?;
    Ok(())
}

/// An approval from an earlier run that this one's agent was told of, and did not use, ends here.
fn retire_inherited(writer: &mut JournalWriter<'_>, outliving: &[String]) -> Result<()> {
    let store = writer.store();
    for id in store.session(writer.recorder().session_id())?.handover.approvals {
        let stored = store.approval(&id)?;
        if stored.live && !is_grant(&stored.approval) && !outliving.contains(&id) {
            retire(writer, &id, ApprovalStatus::Withdrawn)?;
        }
    }
    Ok(())
}

/// An approval ends with its run, but for a grant, and one whose call was still waiting when the
/// gateway died. Returns those.
fn close_approvals(
    writer: &mut JournalWriter<'_>,
    run: &StoredRun,
    ledger: &Ledger,
) -> Result<Vec<String>> {
    let waiting = ledger
        .open_calls()
        .iter()
        .filter(|call| !call.permitted)
        .filter_map(|call| call.approval_id.clone());
    let outliving: Vec<_> = waiting
        .filter(|_| {
            run.evidence.outcome == Some(Outcome::Interrupted)
                && run.evidence.parent_run_id.is_none()
        })
        .collect();
    let status = match run.evidence.outcome {
        Some(Outcome::LimitExceeded) => ApprovalStatus::Expired,
        _ => ApprovalStatus::Withdrawn,
    };
    for stored in writer.store().live_approvals(Some(&run.session_id))? {
        let approval = stored.approval;
        if approval.run_id == run.evidence.run_id
            && !outliving.contains(&approval.id)
            && !is_grant(&approval)
        {
            retire(writer, &approval.id, status)?;
            // A subagent can complete with such a question open, and its caller's prompt must close.
            if approval.status == ApprovalStatus::Pending && approval.host().is_some() {
                let settled = writer.store().approval(&approval.id)?.approval;
                writer.emit(Event::ApprovalSettled(Box::new(settled)));
            }
        }
    }
    Ok(outliving)
}
