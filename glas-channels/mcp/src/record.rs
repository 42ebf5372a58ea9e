//! What a client is told of a proposal. All of it is read from the journal and the evidence.

use glas_core::actor::Actor;
use glas_core::approval::{Approval, ApprovalStatus};
use glas_core::calls::{self, CallState, RunCall};
use glas_core::evidence::{ExecutionEvidence, FileChange, JournalSeal, Outcome};
use glas_core::harness::Journal;
use glas_core::journal::CallStatus;
use glas_core::plan::Decision;
use glas_core::{Error, Result, Timestamp};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum InvocationStatus {
    Running,
    WaitingApproval,
    Succeeded,
    /// It ran and failed, or its run did before it could.
    Failed,
    /// Policy, or the profile, does not let it run.
    Refused,
    /// A person said no, or nobody said yes.
    Denied,
    /// It was cut short, and may have taken effect.
    Unknown,
}

#[derive(Serialize)]
pub(crate) struct InvocationRecord {
    #[serde(rename = "invocation_id")]
    id: String,
    pub(crate) status: InvocationStatus,
    tool: Option<String>,
    /// The call's output, or why there is none.
    result: Option<String>,
    error: Option<Error>,
    decision: Option<Decision>,
    rule: Option<String>,
    approval: Option<ApprovalSummary>,
    files: Vec<FileChange>,
    undone: bool,
    /// It is set only if the session can be continued.
    session_id: Option<String>,
    /// It differs from `id` when the first run ended and a later one took the approved call over.
    pub(crate) run_id: String,
    call_id: Option<String>,
    journal: Option<JournalSeal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
    /// How far the journal was read, while the run goes on.
    #[serde(skip)]
    pub(crate) live_after: Option<u64>,
}

#[derive(Serialize)]
struct ApprovalSummary {
    id: String,
    status: ApprovalStatus,
    expires_at: Timestamp,
    answered_by: Option<Actor>,
    comment: Option<String>,
}

pub(crate) fn is_proposal(run: &ExecutionEvidence) -> bool {
    run.rein.is_none() && run.model.is_none()
}

impl InvocationRecord {
    /// `continues` says that the proposal named a session to continue, and `can_go_on` that a later
    /// run may still make its call.
    pub(crate) fn new(
        id: String,
        continues: bool,
        evidence: ExecutionEvidence,
        journal: &Journal,
        approval: Option<Approval>,
        can_go_on: bool,
    ) -> Result<Self> {
        let call = proposed_call(journal)?;
        let answer = approval.as_ref().map(|approval| approval.status);
        let status = match (evidence.outcome, call.as_ref().map(|call| call.state)) {
            _ if answer == Some(ApprovalStatus::Pending) => InvocationStatus::WaitingApproval,
            (None, _) => InvocationStatus::Running,
            (_, Some(CallState::Succeeded)) => InvocationStatus::Succeeded,
            (_, Some(CallState::Interrupted)) => InvocationStatus::Unknown,
            (Some(Outcome::Refused), _) | (_, Some(CallState::Denied)) => InvocationStatus::Refused,
            (_, Some(CallState::HandedOver | CallState::Waiting)) if can_go_on => {
                InvocationStatus::Running
            }
            (_, Some(CallState::NotApproved)) => InvocationStatus::Denied,
            _ => InvocationStatus::Failed,
        };
        let outlived = approval.is_some() && ended_while_waiting(&evidence, call.as_ref());
        let was_approved = evidence.tool_calls.is_some_and(|calls| calls.approved > 0);
        let files = evidence.changes.map(|changes| changes.files).unwrap_or_default();
        let next = match (status, &approval) {
            (InvocationStatus::WaitingApproval, Some(Approval { id, .. })) => Some(format!(
                "A person decides, in the console or with `glas-harness approve {id}`. Tell the user, and follow it with get_invocation. Do not propose it again."
            )),
            (InvocationStatus::Running, _) => Some("Follow it with get_invocation.".into()),
            (InvocationStatus::Unknown, _) => {
                Some("It may have taken effect. Check before you repeat it.".into())
            }
            (InvocationStatus::Succeeded, _) if !files.is_empty() => Some(format!(
                "The change is in this session's copy: give `session_id` to build on it. A person brings it into the repo with `glas-harness apply {}`.",
                evidence.run_id
            )),
            _ => None,
        };
        Ok(Self {
            id,
            status,
            tool: call.as_ref().map(|call| call.tool.clone()),
            result: evidence.summary,
            // The approval can still be answered, so the run's end is no error to the client.
            error: evidence.error.filter(|_| !outlived),
            decision: call.as_ref().map(|call| call.decision),
            rule: call.as_ref().map(|call| call.rule.clone()),
            approval: approval.map(ApprovalSummary::from),
            files,
            undone: call.as_ref().is_some_and(|call| call.undone),
            session_id: evidence.session_id.filter(|_| continues || was_approved),
            run_id: evidence.run_id,
            call_id: call.map(|call| call.call_id),
            journal: evidence.journal,
            next,
            live_after: evidence.outcome.is_none().then_some(journal.records.len() as u64),
        })
    }
}

impl From<Approval> for ApprovalSummary {
    fn from(Approval { id, status, expires_at, answer, .. }: Approval) -> Self {
        let (answered_by, comment) = answer.map(|answer| (answer.by, answer.comment)).unzip();
        Self { id, status, expires_at, answered_by, comment: comment.flatten() }
    }
}

/// The one call of a proposal's run, once it has been decided.
pub(crate) fn proposed_call(journal: &Journal) -> Result<Option<RunCall>> {
    Ok(calls::of_run(journal)?.into_iter().next())
}

/// Whether the run ended before its call could start, and left that to a later one.
pub(crate) fn ended_while_waiting(run: &ExecutionEvidence, call: Option<&RunCall>) -> bool {
    let is_cut = run.outcome == Some(Outcome::Interrupted);
    let end = call.and_then(|call| call.finished.as_ref());
    end.is_some_and(|end| end.deferred || is_cut && end.status == CallStatus::Denied)
}
