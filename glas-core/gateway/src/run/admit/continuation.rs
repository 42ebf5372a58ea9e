//! Going on with a session whose run was interrupted, or ran out of time, while it waited for a person.

use glas_core::Result;
use glas_core::approval::{Approval, ApprovalMode, ApprovalStatus};
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::harness::RunOptions;
use glas_core::journal::{Record, RequestMasked, RunStarted, bodies};
use glas_core::request::ExecutionRequest;
use glas_core::session::SessionState;
use glas_core::tool::ToolCall;
use glas_enforce::approvals::is_waiting;
use glas_journal::CONTINUATION_KEY;
use glas_store::{StoredApproval, StoredSession, Transaction};

use crate::run::accepted::{ProposedCall, RunKind};
use crate::storage::Storage;

const GO_ON: &str = "Your last run ended while a call of yours waited for a person. \
    That is now settled. Go on with the task.";
/// A run's request is among this many of its first records.
const OPENING_RECORDS: u32 = 16;

/// The run that goes on with the session, once an approval has been answered and none still waits.
/// An expiry starts no run, or an agent that asks again each time would never stop.
pub(in crate::run) async fn next_run(
    storage: &Storage,
    stored: StoredSession,
) -> Result<Option<(ExecutionRequest, RunOptions, RunKind)>> {
    let (session, asked) = (stored.session, stored.handover.approvals);
    if asked.is_empty() || session.state == SessionState::Dead {
        return Ok(None);
    }
    // It makes two answers at once start one run.
    let key = format!("{CONTINUATION_KEY}{}", session.last_run_id);
    let read = move |store: &Transaction<'_>| {
        let approvals = asked.iter().map(|id| store.approval(id)).collect::<Result<Vec<_>>>()?;
        let is_due = store.answered_run(&session.id)?.as_ref() == Some(&session.last_run_id);
        let last = last_unrefused(store, &session.id, &session.last_run_id)?;
        let opening = store.records_after(&last.run_id, 0, OPENING_RECORDS)?;
        Ok((approvals, last, opening, is_due))
    };
    let (mut approvals, last, opening, is_due) = storage.store().read(read).await?;
    let is_answered = match last.outcome {
        None => false,
        // This also covers a run that went on after an answer, and was cut before its agent heard that.
        Some(Outcome::Interrupted) => approvals.iter().any(has_standing_answer),
        Some(_) => is_due,
    };
    if !is_answered || approvals.iter().any(|stored| is_waiting(&stored.approval)) {
        return Ok(None);
    }
    let (request, options) = (sequel(last, &opening, key)?, options(&opening)?);
    if !stored.proposals {
        return Ok(Some((request, options, RunKind::Top)));
    }
    // A proposal has no agent to hear of a no, so only a yes starts a run.
    let newest = approvals.pop().map(|stored| stored.approval);
    let approved = newest.filter(|asked| asked.status == ApprovalStatus::Approved);
    Ok(approved.map(|Approval { id, call_id, tool, arguments, .. }| {
        let call = ToolCall { id: call_id, name: tool, arguments };
        let description = format!("The call of the approval {id}, which outlived its run.");
        let kind = RunKind::Proposal(ProposedCall { call, reason: None, resumed: true });
        (ExecutionRequest { description, ..request }, options, kind)
    }))
}

/// A no, or a yes that can still be used.
fn has_standing_answer(stored: &StoredApproval) -> bool {
    stored.approval.answer.is_some()
        && (stored.live || stored.approval.status == ApprovalStatus::Denied)
}

/// A refused run has done nothing, so the session goes on from the one before it.
fn last_unrefused(
    store: &Transaction<'_>,
    session_id: &str,
    last_run_id: &str,
) -> Result<ExecutionEvidence> {
    let last = store.run(last_run_id)?.evidence;
    if last.outcome != Some(Outcome::Refused) {
        return Ok(last);
    }
    let mut runs = store.runs_of(session_id)?.into_iter().map(|run| run.evidence);
    let found =
        runs.rfind(|run| run.parent_run_id.is_none() && run.outcome != Some(Outcome::Refused));
    Ok(found.unwrap_or(last))
}

/// The run that goes on is attended as the one before it was.
fn options(opening: &[Record]) -> Result<RunOptions> {
    let mut options = RunOptions::from(ApprovalMode::Wait);
    options.unattended = !bodies::<RunStarted>(opening)?
        .iter()
        .any(|started| started.approvals == ApprovalMode::Wait && !started.unattended);
    Ok(options)
}

fn sequel(last: ExecutionEvidence, opening: &[Record], key: String) -> Result<ExecutionRequest> {
    let ExecutionEvidence { session_id, title, actor, refs, .. } = last;
    let started = bodies::<RunStarted>(opening)?.pop().map(|started| started.request);
    let request = bodies::<RequestMasked>(opening)?.pop().map(|masked| masked.request).or(started);
    Ok(ExecutionRequest {
        title,
        description: GO_ON.to_owned(),
        actor: Some(actor),
        session_id,
        idempotency_key: Some(key),
        sync: request.and_then(|request| request.sync),
        assignment_ref: refs.assignment_ref,
        role_ref: refs.role_ref,
        duty_ref: refs.duty_ref,
        goal_refs: refs.goal_refs,
        resource_envelope_refs: refs.resource_envelope_refs,
        ..ExecutionRequest::default()
    })
}
