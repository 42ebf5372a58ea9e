//! Picking up the calls that a session's previous run left without an answer.

use glas_core::Result;
use glas_core::approval::{Approval, ApprovalStatus};
use glas_core::digest::Digest;
use glas_core::text;
use glas_core::tool::{ToolCall, ToolResult};
use glas_store::{Handover, Store, StoredApproval};

use super::ToolPipeline;
use crate::approvals::{is_grant, is_overdue, refusal, retire, settle};

const STOPPED: &str = "Not run: the run was stopped while this call waited for approval.";
/// How much of a call's arguments an outside agent is reminded of.
const REMINDER_BYTES: usize = 16 << 10;

/// Who performs the calls of a run's agent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Executor {
    /// The tool backends.
    Glas,
    /// The agent itself, whose tools can do things that the backends of the same name cannot.
    Agent,
}

impl ToolPipeline {
    /// The results that the agent has yet to hear. A call whose approval outlived its run goes
    /// through the pipeline again, which finds that approval and does not ask twice.
    pub async fn resume_calls(
        &self,
        store: &Store,
        handover: &Handover,
        executor: Executor,
    ) -> Result<Vec<ToolResult>> {
        let mut results = handover.calls.clone();
        for id in handover.approvals.clone() {
            let mut stored = store.read(move |store| store.approval(&id)).await?;
            let Approval { id, session_id, call_id, tool, arguments, .. } = stored.approval.clone();
            if is_overdue(&stored.approval) {
                let expired = self.parts.recorder.commit(move |writer| {
                    settle(writer, &id, ApprovalStatus::Expired, None)?;
                    writer.store().approval(&id)
                });
                stored = expired.await?;
            }
            // An earlier run may have picked it up, and handed its result on.
            if !store.read(move |store| store.may_have_run(&session_id, &call_id)).await?
                && let Some(mut result) = self.resume(stored, executor).await?
            {
                // The reply with the call was held back, so such an agent has never seen it.
                if executor == Executor::Agent {
                    let arguments = text::preview(&arguments.to_string(), REMINDER_BYTES);
                    result.text = format!("You called `{tool}` with {arguments}\n{}", result.text);
                }
                results.retain(|earlier| earlier.call_id != result.call_id);
                results.push(result);
            }
        }
        Ok(results)
    }

    async fn resume(
        &self,
        stored: StoredApproval,
        executor: Executor,
    ) -> Result<Option<ToolResult>> {
        let StoredApproval { approval, live, .. } = stored;
        let Approval { call_id: id, tool: name, arguments, .. } = approval.clone();
        let call = ToolCall { id, name, arguments };
        let not_run = |text: &str| ToolResult::new(&call.id, text, true);
        // Arguments in which a secret was masked are no longer the call that was asked about.
        let is_intact = Digest::of_json(&call.arguments)? == approval.arguments_digest;
        let result = match approval.status {
            ApprovalStatus::Approved if !live => return Ok(None),
            _ if !live => not_run(&format!("Denied, and not run: {}", refusal(&approval))),
            _ if !is_intact => not_run(STOPPED),
            // The approval stays live for this run, so that it answers the agent's repeat.
            status if executor == Executor::Agent && self.parts.judge.obstacle(&call).is_some() => {
                let then = if status == ApprovalStatus::Approved {
                    "A person has approved it since. Make exactly the same call again, and it runs."
                } else {
                    "Make the same call again if you still need it."
                };
                return Ok(Some(not_run(&format!("{STOPPED} {then}"))));
            }
            _ => self.call(&call).await?,
        };
        let retired = self.parts.recorder.commit(move |writer| {
            if is_grant(&writer.store().approval(&approval.id)?.approval) {
                return Ok(());
            }
            retire(writer, &approval.id, ApprovalStatus::Withdrawn)
        });
        retired.await.map(|()| Some(result))
    }
}
