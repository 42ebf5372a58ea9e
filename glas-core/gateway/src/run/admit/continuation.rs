//! Going on with a session whose run was interrupted, or ran out of time, while it waited for a person.

use glas_core::Result;
use glas_core::approval::{Approval, ApprovalMode, ApprovalStatus};
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::harness::RunOptions;
use glas_core::journal::{RunStarted, bodies};
use glas_core::request::ExecutionRequest;
use glas_core::session::SessionState;
use glas_core::tool::ToolCall;
use glas_enforce::approvals::is_waiting;
use glas_journal::CONTINUATION_KEY;
use glas_store::StoredSession;

use crate::run::accepted::{ProposedCall, RunKind};
use crate::storage::Storage;

const GO_ON: &str = "Your last run ended while a call of yours waited for a person. \
    That is now settled. Go on with the task.";

/// The run that goes on with the session, once an approval has been answered and none still waits.
/// An expiry starts no run, or an agent that asks again each time would never stop.
pub(in crate::run) async fn next_run(
    storage: &Storage,
    stored: StoredSession,
) -> Result<Option<(ExecutionRequest, RunKind)>> {
    let (session, asked) = (stored.session, stored.handover.approvals);
    if asked.is_empty() || session.state == SessionState::Dead {
        return Ok(None);
    }
    let read = move |store: &glas_store::Transaction<'_>| {
        let approvals = asked.iter().map(|id| Ok(store.approval(id)?.approval));
        let is_due = store.answered_run(&session.id)?.as_ref() == Some(&session.last_run_id);
        let last = store.run(&session.last_run_id)?.evidence;
        Ok((approvals.collect::<Result<Vec<_>>>()?, last, is_due))
    };
    let (mut approvals, last, is_due) = storage.store().read(read).await?;
    let is_answered = match last.outcome {
        None => false,
        // This also covers a run that went on after an answer, and was cut before its agent heard that.
        Some(Outcome::Interrupted) => approvals.iter().any(|approval| approval.answer.is_some()),
        Some(_) => is_due,
    };
    if !is_answered || approvals.iter().any(is_waiting) {
        return Ok(None);
    }
    if !stored.proposals {
        return Ok(Some((sequel(last), RunKind::Top)));
    }
    // A proposal has no agent to hear of a no, so only a yes starts a run.
    let approved = approvals.pop().filter(|asked| asked.status == ApprovalStatus::Approved);
    Ok(approved.map(|Approval { id, call_id, tool, arguments, .. }| {
        let call = ToolCall { id: call_id, name: tool, arguments };
        let description = format!("The call of the approval {id}, which outlived its run.");
        let kind = RunKind::Proposal(ProposedCall { call, reason: None, resumed: true });
        (ExecutionRequest { description, ..sequel(last) }, kind)
    }))
}

/// The run that goes on is attended as the one before it was.
pub(in crate::run) async fn options(storage: &Storage, last_run_id: String) -> Result<RunOptions> {
    let first = storage.store().read(move |store| store.records_after(&last_run_id, 0, 1)).await?;
    let mut options = RunOptions::from(ApprovalMode::Wait);
    options.unattended = !bodies::<RunStarted>(&first)?
        .iter()
        .any(|started| started.approvals == ApprovalMode::Wait && !started.unattended);
    Ok(options)
}

/// The key makes two answers at once start one run.
fn sequel(last: ExecutionEvidence) -> ExecutionRequest {
    let ExecutionEvidence { run_id, session_id, title, actor, refs, .. } = last;
    ExecutionRequest {
        title,
        description: GO_ON.to_owned(),
        actor: Some(actor),
        session_id,
        idempotency_key: Some(format!("{CONTINUATION_KEY}{run_id}")),
        assignment_ref: refs.assignment_ref,
        role_ref: refs.role_ref,
        duty_ref: refs.duty_ref,
        goal_refs: refs.goal_refs,
        resource_envelope_refs: refs.resource_envelope_refs,
        ..ExecutionRequest::default()
    }
}
