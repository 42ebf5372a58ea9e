//! What a backend may use during a call.

use std::path::PathBuf;
use std::sync::Arc;

use glas_catalog::OfferedTool;
use glas_core::approval::Approval;
use glas_core::event::Event;
use glas_core::evidence::ExecutionEvidence;
use glas_core::memory::{Memory, Scope};
use glas_core::plan::{Decision, Part};
use glas_core::run::{CallRequest, Delegation, RunContext};
use glas_core::session::SessionState;
use glas_core::tool::{ToolCall, ToolContext, ToolOutput, UndoContext};
use glas_core::workspace::Workspace;
use glas_core::{Code, Error, Result, SecretString, async_trait};
use glas_journal::PrintedOutput;
use glas_policy::Ruling;

use glas_core::journal::ToolReached;

use super::PipelineParts;
use super::authorize::denial;
use crate::approvals::{ApprovalOutcome, Question};

pub(super) struct CallContext<'a> {
    run: &'a PipelineParts,
    tool: &'a OfferedTool,
    call: &'a ToolCall,
    /// What the call was planned to do, if a person has approved that.
    approved: Option<&'a [Part]>,
    printed: Option<&'a PrintedOutput>,
}

impl<'a> CallContext<'a> {
    pub(super) fn new(
        run: &'a PipelineParts,
        tool: &'a OfferedTool,
        call: &'a ToolCall,
        approved: Option<&'a [Part]>,
    ) -> Self {
        Self { run, tool, call, approved, printed: None }
    }

    pub(super) fn printing_to(self, printed: &'a PrintedOutput) -> Self {
        Self { printed: Some(printed), ..self }
    }

    async fn ask(&self, call: &ToolCall, ruling: &Ruling) -> Result<ApprovalOutcome> {
        let question = Question {
            call,
            ruling,
            elevated: false,
            after_the_fact: false,
            diff: None,
            files: None,
        };
        let reply = Box::pin(self.run.approver.ask(question)).await?;
        self.run.recorder.enter(SessionState::Executing);
        Ok(reply)
    }

    async fn ask_under(&self, rule: &str) -> Result<ApprovalOutcome> {
        self.ask(self.call, &Ruling { decision: Decision::Ask, rule: rule.into(), reason: None })
            .await
    }
}

impl UndoContext for CallContext<'_> {
    fn credential(&self, route: &str) -> Result<SecretString> {
        self.run.services.credential(route, &self.tool.credential_routes)
    }
}

impl ToolContext for CallContext<'_> {
    fn workspace(&self) -> &Arc<dyn Workspace> {
        &self.run.workspace
    }

    fn may_read(&self, path: &str) -> bool {
        self.run.judge.lets_read(self.call, self.approved, path)
    }

    fn printed(&self, bytes: &[u8]) {
        self.printed.iter().for_each(|printed| printed.push(bytes));
    }

    fn run(&self) -> Result<&dyn RunContext> {
        Ok(self)
    }
}

#[async_trait]
impl RunContext for CallContext<'_> {
    fn has_vision(&self) -> bool {
        self.run.vision
    }

    async fn tracked_files(&self) -> Result<Vec<PathBuf>> {
        self.run.changes.files().with(|files| files.tracked_files()).await
    }

    fn pin(&self, key: &str, text: Option<&str>) -> Result<()> {
        self.run.notes.pin(key, text)
    }

    fn memory(&self) -> Result<(&dyn Memory, &Scope)> {
        self.run.notes.memory()
    }

    async fn ask_user(&self) -> Result<Result<String, String>> {
        Ok(match self.ask_under(Approval::QUESTION).await? {
            ApprovalOutcome::Granted { comment, .. } => {
                Ok(comment.unwrap_or_else(|| "Yes.".into()))
            }
            ApprovalOutcome::Refused { why, .. } => Err(why),
        })
    }

    fn enter_plan_mode(&self) -> Result<()> {
        self.run.notes.set_planning(true)
    }

    async fn propose_plan(&self) -> Result<Result<(), String>> {
        if !self.run.notes.is_planning() {
            return Err(
                Error::new(Code::TOOL_FAILED, "plan mode is not on").hint("go on with the work")
            );
        }
        match self.ask_under(Approval::PLAN).await? {
            ApprovalOutcome::Granted { .. } => self.run.notes.set_planning(false).map(Ok),
            ApprovalOutcome::Refused { why, .. } => Ok(Err(why)),
        }
    }

    async fn reach(&self, host: &str) -> Result<Result<(), String>> {
        let ruling = self.run.judge.decide(self.call, &[Part::network(host)], true).ruling;
        let reached = ToolReached {
            call_id: self.call.id.clone(),
            host: host.to_owned(),
            decision: ruling.decision,
            rule: ruling.rule.clone(),
        };
        self.run.recorder.commit(move |writer| writer.record(&reached)).await?;
        let arguments = serde_json::json!({ "reaches": host, "during": self.call.arguments });
        Ok(match ruling.decision {
            Decision::Allow => Ok(()),
            Decision::Deny => Err(denial(&ruling)),
            Decision::Ask => {
                match self.ask(&ToolCall { arguments, ..self.call.clone() }, &ruling).await? {
                    ApprovalOutcome::Granted { .. } => Ok(()),
                    ApprovalOutcome::Refused { why, .. } => Err(why),
                }
            }
        })
    }

    async fn delegate(&self, delegation: Delegation) -> Result<ExecutionEvidence> {
        Arc::clone(&self.run.services).delegate(&self.call.id, delegation).await
    }

    async fn ask_caller(&self) -> Result<ToolOutput> {
        let (request, answer) = CallRequest::new(self.call.clone());
        self.run.recorder.emit(Event::CallRequested(request));
        answer.await.map_err(|_| {
            Error::new(
                Code::TOOL_FAILED,
                "the program that started this run did not answer the call",
            )
        })
    }
}
