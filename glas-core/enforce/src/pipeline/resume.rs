//! Picking up the calls that a session's previous run left without an answer.

use glas_core::Result;
use glas_core::approval::{Approval, ApprovalStatus};
use glas_core::digest::Digest;
use glas_core::journal::{CallStatus, ToolDecided};
use glas_core::plan::Effect;
use glas_core::text;
use glas_core::tool::{ToolCall, ToolResult};
use glas_journal::Ledger;
use glas_store::{Handover, Store, StoredApproval, Transaction};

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

/// The reply with a waiting call, which an outside agent has never seen because it was held back.
#[derive(Default)]
struct HeldReply {
    /// The waiting call as the agent spells it.
    agent_call: Option<ToolCall>,
    /// A sentence for each call before it that would have changed something, and has no result.
    skipped: Vec<String>,
}

impl HeldReply {
    fn read(store: &Transaction<'_>, approval: &Approval) -> Result<Self> {
        let ledger = Ledger::read(store, &approval.run_id)?;
        let waiting = ledger.deferred().iter().find(|it| it.decided.call_id == approval.call_id);
        let mut skipped = Vec::new();
        for (ToolDecided { tool, arguments, agent_call, parts, .. }, status) in ledger.unreported()
        {
            if parts.iter().all(|part| matches!(part.effect, Effect::Read | Effect::Session)) {
                continue;
            }
            let call = reminder(agent_call.as_ref(), tool, arguments);
            let fate = match status {
                CallStatus::Denied => "It did not run either.",
                _ => "It may not have run; check that first.",
            };
            skipped.push(format!("Before it, you called {call}\n{fate}"));
        }
        Ok(Self { agent_call: waiting.and_then(|call| call.decided.agent_call.clone()), skipped })
    }
}

/// A call in the agent's own spelling, where it has one.
fn reminder(agent_call: Option<&ToolCall>, tool: &str, arguments: &serde_json::Value) -> String {
    let (tool, arguments) = agent_call.map_or((tool, arguments), |it| (&it.name, &it.arguments));
    format!("`{tool}` with {}", text::preview(&arguments.to_string(), REMINDER_BYTES))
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
            let (asked, mut held) = (stored.approval.clone(), HeldReply::default());
            if executor == Executor::Agent {
                held = store.read(move |store| HeldReply::read(store, &asked)).await?;
            }
            // An earlier run may have picked it up, and handed its result on.
            if !store.read(move |store| store.may_have_run(&session_id, &call_id)).await?
                && let Some(mut result) = Box::pin(self.resume(stored, executor, &held)).await?
            {
                if executor == Executor::Agent {
                    let call = reminder(held.agent_call.as_ref(), &tool, &arguments);
                    let told = [format!("You called {call}"), result.text];
                    result.text = [&told[..], &held.skipped].concat().join("\n");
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
        held: &HeldReply,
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
            // In these two cases the approval stays live for this run, and answers the agent's repeat.
            status if !held.skipped.is_empty() => {
                let since = match status {
                    ApprovalStatus::Approved => " A person has approved it since.",
                    _ => "",
                };
                return Ok(Some(not_run(&format!(
                    "{STOPPED}{since} It may depend on the calls below. \
                     Make those, and then exactly the same call again, in one reply."
                ))));
            }
            status if executor == Executor::Agent && self.parts.judge.obstacle(&call).is_some() => {
                let then = if status == ApprovalStatus::Approved {
                    "A person has approved it since. Make exactly the same call again, and it runs."
                } else {
                    "Make the same call again if you still need it."
                };
                return Ok(Some(not_run(&format!("{STOPPED} {then}"))));
            }
            _ => {
                self.perform(self.judge(call.clone(), held.agent_call.clone()).await, None).await?
            }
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
