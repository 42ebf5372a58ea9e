//! Going on with a session whose run was interrupted while it waited for a person.

use glas_core::Result;
use glas_core::actor::Caller;
use glas_core::approval::{ApprovalMode, ApprovalStatus};
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::harness::{RunOptions, Started};
use glas_core::request::ExecutionRequest;
use glas_core::session::SessionState;

use crate::Gateway;
use crate::approvals::is_overdue;

const GO_ON: &str = "The gateway was restarted while a call of yours waited for a person. \
    That is now settled. Go on with the task.";

impl Gateway {
    pub(crate) async fn continue_after_restart(
        &self,
        caller: &Caller,
        session_id: &str,
    ) -> Result<Option<Started>> {
        self.recover_all().await?;
        let stored = self.session_to_act_on(caller, session_id).await?;
        let (session, asked) = (stored.session, stored.handover.approvals);
        if asked.is_empty() || session.state == SessionState::Dead {
            return Ok(None);
        }
        let read = move |store: &glas_store::Transaction<'_>| {
            let approvals = asked.iter().map(|id| Ok(store.approval(id)?.approval));
            Ok((approvals.collect::<Result<Vec<_>>>()?, store.run(&session.last_run_id)?.evidence))
        };
        let (approvals, last) = self.store.read(read).await?;
        let waits = approvals
            .iter()
            .any(|approval| approval.status == ApprovalStatus::Pending && !is_overdue(approval));
        if waits || last.outcome != Some(Outcome::Interrupted) {
            return Ok(None);
        }
        if stored.proposals {
            return self.resume_proposal(caller, sequel(last), approvals.last()).await;
        }
        let options = RunOptions::from(ApprovalMode::Wait);
        self.admit(caller, sequel(last), options, None).await.map(Some)
    }
}

/// The key makes two answers at once start one run.
fn sequel(last: ExecutionEvidence) -> ExecutionRequest {
    let ExecutionEvidence { run_id, session_id, title, actor, refs, .. } = last;
    ExecutionRequest {
        title,
        description: GO_ON.to_owned(),
        actor: Some(actor),
        session_id,
        idempotency_key: Some(format!("glas.resume:{run_id}")),
        assignment_ref: refs.assignment_ref,
        role_ref: refs.role_ref,
        duty_ref: refs.duty_ref,
        goal_refs: refs.goal_refs,
        resource_envelope_refs: refs.resource_envelope_refs,
        ..ExecutionRequest::default()
    }
}
