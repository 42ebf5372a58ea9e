//! A run's last transaction.

use glas_core::approval::ApprovalStatus;
use glas_core::evidence::{Enforcement, ExecutionEvidence, Outcome};
use glas_core::session::SessionState;
use glas_core::{Code, Error, Result, Timestamp};
use glas_store::{Chain, StoredRun};

use super::closing::cut_short;
use crate::approvals::is_grant;
use crate::ledger::Ledger;
use crate::recorder::Writer;
use glas_core::journal::{RunFinished, SubagentFinished};

/// One transaction closes what is open, ends the chain, and stores the evidence that seals it.
pub(super) fn seal(
    writer: &mut Writer<'_>,
    mut run: StoredRun,
    mut ledger: Ledger,
) -> Result<ExecutionEvidence> {
    let outcome = run.evidence.outcome.unwrap_or(Outcome::Failed);
    let observed =
        run.evidence.rein.as_ref().is_some_and(|rein| rein.enforcement == Enforcement::Observed);
    if observed && outcome == Outcome::Completed {
        // Its replies are never seen, but an agent that completed has heard everything.
        ledger.replied = true;
        ledger.unanswered.clear();
    }
    let outliving = close_approvals(writer, &run, &ledger)?;
    for finished in ledger.open.iter().map(cut_short).collect::<Vec<_>>() {
        writer.record(&finished)?;
        ledger.finish(&finished);
    }
    writer.record(&RunFinished { outcome, error: run.evidence.error.clone() })?;
    ledger.fill(&mut run.evidence);
    run.evidence.journal = writer.store.seal(&run.evidence.run_id, Chain::Own)?;

    match run.evidence.parent_run_id.clone() {
        None => hand_over(writer, &mut run, ledger, outliving)?,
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
    writer.store.put_run(&run)?;
    Ok(run.evidence)
}

/// Frees the session, and leaves in it what its next run must tell the agent.
fn hand_over(
    writer: &Writer<'_>,
    run: &mut StoredRun,
    mut ledger: Ledger,
    outliving: Vec<String>,
) -> Result<()> {
    let runs = writer.store.runs_of(&run.session_id)?;
    if runs
        .iter()
        .any(|other| other.evidence.parent_run_id.is_some() && other.evidence.outcome.is_none())
    {
        // The session stays busy, so the next command closes the whole tree.
        return Err(Error::new(
            Code::STORE_UNAVAILABLE,
            "a subagent's evidence could not be stored",
        ));
    }
    let stillborn = run.evidence.outcome == Some(Outcome::Refused) && runs.len() == 1;
    writer.store.update_session(&run.session_id, |stored| {
        (stored.busy, stored.session.updated_at) = (None, Timestamp::now());
        stored.checked = stored.checked.max(run.span.map(|span| span.to));
        let handover = &mut stored.handover;
        if ledger.replied {
            *handover = glas_store::Handover::default();
        }
        let settled_now =
            |call_id: &str| ledger.unanswered.iter().any(|call| call.call_id == call_id);
        handover.calls.retain(|call| !settled_now(&call.call_id));
        handover.calls.append(&mut ledger.unanswered);
        handover
            .approvals
            .retain(|id| !ledger.used_approvals.contains(id) && !outliving.contains(id));
        handover.approvals.extend(outliving);
        if stillborn {
            (stored.listed, stored.session.state) = (false, SessionState::Dead);
        }
    })?;
    if stillborn {
        run.evidence.session_id = None;
    }
    Ok(())
}

/// An approval ends with its run, but for a grant, and one whose call was still waiting when the
/// gateway died. Returns those.
fn close_approvals(
    writer: &mut Writer<'_>,
    run: &StoredRun,
    ledger: &Ledger,
) -> Result<Vec<String>> {
    let waiting = ledger
        .open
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
    for stored in writer.store.live_approvals(Some(&run.session_id))? {
        let approval = stored.approval;
        if approval.run_id == run.evidence.run_id
            && !outliving.contains(&approval.id)
            && !is_grant(&approval)
        {
            writer.retire(&approval.id, status)?;
        }
    }
    Ok(outliving)
}
