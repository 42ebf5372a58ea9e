//! The start of a call: recording its decision, and asking a person where that says so.

use std::sync::Arc;
use std::time::Instant;

use glas_checkpoint::ScanMode;
use glas_core::Result;
use glas_core::approval::Approval;
use glas_core::journal::{CallStatus, ToolDecided, ToolFinished, ToolUnasked};
use glas_core::plan::{Decision, Effect};
use glas_core::session::SessionState;
use glas_core::tool::{ToolCall, ToolOutput, ToolResult};
use glas_core::transcript::MAX_KEPT_OUTPUT_BYTES;
use glas_journal::{lock, milliseconds};
use glas_policy::Ruling;

use super::call_context::CallContext;
use super::{JudgedCall, PipelineParts, ToolPipeline};
use crate::approvals::{ApprovalOutcome, CallFiles, PreparedQuestion, Question};
use crate::changes::RunningCall;
use crate::{Judgement, rules};

/// Whether a call may run. Either way its record is on the disk.
pub enum Authorization {
    Authorized(AuthorizedCall),
    /// What the model is told.
    Denied(ToolResult),
}

/// A call that may run. Only [`ToolPipeline::authorize`] makes one, after it has committed the record.
pub struct AuthorizedCall {
    running: Arc<RunningCall>,
    elevated_command: Option<Vec<String>>,
    approval_id: Option<String>,
    pub(super) parent_call_id: Option<String>,
    began: Instant,
}

impl AuthorizedCall {
    pub(super) fn running(&self) -> &RunningCall {
        &self.running
    }

    /// The call, under its common name.
    pub fn call(&self) -> &ToolCall {
        self.running.call()
    }

    /// What runs outside the sandbox, for an elevated call.
    pub(super) fn elevated_command(&self) -> Option<&[String]> {
        self.elevated_command.as_deref()
    }

    pub(super) fn approval_id(&self) -> Option<String> {
        self.approval_id.clone()
    }

    pub(super) fn latency_ms(&self) -> f64 {
        milliseconds(self.began)
    }
}

impl ToolPipeline {
    /// Records the decision, and asks a person where it says so.
    pub async fn authorize(&self, judged: JudgedCall) -> Result<Authorization> {
        let PipelineParts { recorder, changes, judge, workspace, .. } = &self.parts;
        let JudgedCall { call, agent_call, route, judgement, began } = judged;
        let judgement = self.check_live(judgement, agent_call.as_ref().unwrap_or(&call));
        let ruling = &judgement.verdict.ruling;
        let parent_call_id = lock(&self.parent_calls).remove(&call.id);
        let decided = ToolDecided {
            call_id: call.id.clone(),
            tool: call.name.clone(),
            arguments: call.arguments.clone(),
            agent_call,
            parent_call_id: parent_call_id.clone(),
            parts: judgement.parts.clone(),
            decision: ruling.decision,
            rule: ruling.rule.clone(),
            reason: ruling.reason.clone(),
            route,
            sandbox_id: Some(workspace.info().id.clone()),
            elevated: judgement.elevated,
            undoable: judgement.undoable,
            latency_ms: milliseconds(began),
        };
        let approval_id = match ruling.decision {
            Decision::Deny => return self.deny(&call, denial(ruling), Some(decided), None).await,
            Decision::Allow => {
                recorder.enter(SessionState::Executing);
                recorder.commit(move |writer| writer.record(&decided)).await?;
                None
            }
            Decision::Ask => {
                let question = Box::pin(self.question(&call, &judgement)).await?;
                let decided = ToolDecided { reason: question.reason(), ..decided };
                recorder.commit(move |writer| writer.record(&decided)).await?;
                match Box::pin(self.parts.approver.put(question)).await? {
                    ApprovalOutcome::Granted { approval_id, .. } => Some(approval_id),
                    ApprovalOutcome::Refused { approval_id, why } => {
                        let text = format!("Denied, and not run: {why}");
                        return self.deny(&call, text, None, Some(approval_id)).await;
                    }
                }
            }
        };
        recorder.enter(SessionState::Executing);
        let running =
            changes.track(call, judgement.parts, approval_id.is_some(), judge.policies().clone());
        let (elevated_command, began) = (judgement.command, Instant::now());
        Ok(Authorization::Authorized(AuthorizedCall {
            running,
            elevated_command,
            approval_id,
            parent_call_id,
            began,
        }))
    }

    /// Closes a call as not run, because the reply that holds it never reached its outside agent.
    pub fn close_unreleased(&self, call: &AuthorizedCall) -> Result<()> {
        let (recorder, id) = (&self.parts.recorder, &call.call().id);
        let finished = ToolFinished::new(id.clone(), CallStatus::Denied, call.approval_id());
        let texts = recorder.call_texts(id, None, None, None);
        recorder.post(move |writer| writer.finish_call(finished, texts))
    }

    /// Records a call that an observed agent ran without permission, and checks what it changed.
    pub async fn record_unasked(
        &self,
        judged: JudgedCall,
        result: String,
        was_denied: bool,
    ) -> Result<()> {
        let JudgedCall { call, judgement, .. } = judged;
        let Ruling { decision, rule, .. } = judgement.verdict.ruling;
        let how = if was_denied { "although it was denied" } else { "without asking" };
        let ToolCall { id: call_id, name: tool, arguments } = call;
        let recorder = &self.parts.recorder;
        recorder.notice(&format!("the agent ran `{tool}` {how}; rule `{rule}` says {decision}"));
        let (parts, result) = (judgement.parts, recorder.keepable(result, MAX_KEPT_OUTPUT_BYTES));
        let unasked =
            ToolUnasked { call_id, tool, arguments, parts, decision, rule, result_digest: None };
        recorder.commit(move |writer| writer.record_unasked(unasked, result)).await?;
        self.check_unclaimed_changes(ScanMode::Incremental).await?;
        self.parts.approver.take_turn().await;
        Ok(())
    }

    /// The checks that depend on the state of the run, and so cannot be the [`Judge`](crate::Judge)'s.
    /// They only ever make a decision stricter.
    fn check_live(&self, mut judgement: Judgement, call: &ToolCall) -> Judgement {
        let PipelineParts { recorder, judge, notes, elevation, proposal, .. } = &self.parts;
        if judgement.verdict.ruling.decision == Decision::Deny {
            return judgement;
        }
        let changes = |effect| matches!(effect, Effect::Write | Effect::Execute | Effect::External);
        if notes.is_planning() && judgement.parts.iter().any(|part| changes(part.effect)) {
            let why = "In plan mode nothing is changed and no command runs, until a person accepts a plan.";
            return judgement.denied(Approval::PLAN, why.into());
        }
        if judgement.parts.iter().any(|part| part.effect != Effect::Read)
            && let Some(marker) = recorder.masker().marker_in(&call.arguments)
        {
            let why = format!(
                "{marker} stands for a secret that you were not shown, and using it would destroy the real one. \
                 Edit only the text around it."
            );
            return judgement.denied(rules::MASKED_SECRET, why);
        }
        if let Some(command) = &mut judgement.command
            && let Err(why) = elevation.pin_program(command)
        {
            return judgement.denied(rules::ELEVATION, why);
        }
        match proposal {
            Some(terms) => terms.apply(judgement, judge.is_shell(call), recorder.masker()),
            None => judgement,
        }
    }

    async fn question(&self, call: &ToolCall, judgement: &Judgement) -> Result<PreparedQuestion> {
        let mut diff = None;
        if let Some(tool) = self.parts.judge.tool(&call.name) {
            diff =
                tool.backend.preview(call, &CallContext::new(&self.parts, tool, call, None)).await;
        }
        let (ruling, elevated) = (&judgement.verdict.ruling, judgement.elevated);
        let files = Some(CallFiles::of(self.parts.changes.files(), &judgement.parts).await?);
        self.parts
            .approver
            .prepare(Question { call, ruling, elevated, after_the_fact: false, diff, files })
            .await
    }

    /// Closes a call that does not run. A decision that is not yet recorded goes in the same commit.
    async fn deny(
        &self,
        call: &ToolCall,
        text: String,
        unrecorded: Option<ToolDecided>,
        approval_id: Option<String>,
    ) -> Result<Authorization> {
        let is_invalid = unrecorded.as_ref().is_some_and(|it| it.rule == rules::INVALID_ARGUMENTS);
        // A proposal's client tells by this status that nothing has run.
        let is_mistake = is_invalid && self.parts.proposal.is_none();
        let status = if is_mistake { CallStatus::Error } else { CallStatus::Denied };
        let finished = ToolFinished::new(call.id.clone(), status, approval_id);
        let finished = ToolFinished { latency_ms: Some(0.0), ..finished };
        let (result, texts) = self.conclude(&finished, ToolOutput::error(text), None, None);
        let recorded = self.parts.recorder.commit(move |writer| {
            unrecorded.iter().try_for_each(|decided| writer.record(decided))?;
            writer.finish_call(finished, texts)
        });
        recorded.await.map(|()| Authorization::Denied(result))
    }
}

/// What the model is told of a rule's denial.
pub(super) fn denial(ruling: &Ruling) -> String {
    let reason = ruling.reason.as_ref().map(|reason| format!(" {reason}")).unwrap_or_default();
    if ruling.rule == rules::INVALID_ARGUMENTS {
        return format!("Invalid arguments, so the call did not run.{reason}");
    }
    format!("Denied by rule `{}`, and not run.{reason}", ruling.rule)
}
