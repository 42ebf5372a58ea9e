//! What a backend may use during a call.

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
use glas_policy::Ruling;

use super::asking::{Question, Reply};
use super::{Door, denial};
use glas_core::journal::ToolReached;

pub(super) struct CallContext<'a> {
    pub(super) door: &'a Door,
    pub(super) tool: &'a OfferedTool,
    pub(super) call: &'a ToolCall,
}

impl CallContext<'_> {
    async fn ask(&self, call: &ToolCall, ruling: &Ruling) -> Result<Reply> {
        let question =
            Question { call, ruling, elevated: false, after_the_fact: false, diff: None };
        let reply = self.door.asker.ask(question).await?;
        self.door.recorder.enter(SessionState::Executing);
        Ok(reply)
    }

    async fn ask_under(&self, rule: &str) -> Result<Reply> {
        self.ask(self.call, &Ruling { decision: Decision::Ask, rule: rule.into(), reason: None })
            .await
    }
}

impl UndoContext for CallContext<'_> {
    fn credential(&self, route: &str) -> Result<SecretString> {
        self.door.secrets.get(route, &self.tool.credential_routes)
    }
}

impl ToolContext for CallContext<'_> {
    fn workspace(&self) -> &Arc<dyn Workspace> {
        &self.door.workspace
    }

    fn may_read(&self, path: &str) -> bool {
        let ruling = self.door.judge.rule(self.call, &[Part::read(path)], true).ruling;
        // A person who approved this call did so under one rule, and lifted no other.
        ruling.decision == Decision::Allow
            || (ruling.decision == Decision::Ask
                && self.door.asker.has_granted(self.call, &ruling.rule))
    }

    fn run(&self) -> Result<&dyn RunContext> {
        Ok(self)
    }
}

#[async_trait]
impl RunContext for CallContext<'_> {
    fn has_vision(&self) -> bool {
        self.door.vision
    }

    fn pin(&self, key: &str, text: Option<&str>) -> Result<()> {
        self.door.notes.pin(key, text)
    }

    fn memory(&self) -> Result<(&dyn Memory, &Scope)> {
        self.door.notes.memory()
    }

    async fn ask_user(&self) -> Result<Result<String, String>> {
        Ok(match self.ask_under(Approval::QUESTION).await? {
            Reply::Granted { comment, .. } => Ok(comment.unwrap_or_else(|| "Yes.".into())),
            Reply::Refused { why, .. } => Err(why),
        })
    }

    fn enter_plan_mode(&self) -> Result<()> {
        self.door.notes.set_planning(true)
    }

    async fn propose_plan(&self) -> Result<Result<(), String>> {
        if !self.door.notes.is_planning() {
            return Err(
                Error::new(Code::TOOL_FAILED, "plan mode is not on").hint("go on with the work")
            );
        }
        match self.ask_under(Approval::PLAN).await? {
            Reply::Granted { .. } => self.door.notes.set_planning(false).map(Ok),
            Reply::Refused { why, .. } => Ok(Err(why)),
        }
    }

    async fn reach(&self, host: &str) -> Result<Result<(), String>> {
        let ruling = self.door.judge.rule(self.call, &[Part::network(host)], true).ruling;
        let reached = ToolReached {
            call_id: self.call.id.clone(),
            host: host.to_owned(),
            decision: ruling.decision,
            rule: ruling.rule.clone(),
        };
        self.door.recorder.commit(move |writer| writer.record(&reached)).await?;
        let arguments = serde_json::json!({ "reaches": host, "during": self.call.arguments });
        Ok(match ruling.decision {
            Decision::Allow => Ok(()),
            Decision::Deny => Err(denial(&ruling)),
            Decision::Ask => {
                match self.ask(&ToolCall { arguments, ..self.call.clone() }, &ruling).await? {
                    Reply::Granted { .. } => Ok(()),
                    Reply::Refused { why, .. } => Err(why),
                }
            }
        })
    }

    async fn delegate(&self, delegation: Delegation) -> Result<ExecutionEvidence> {
        self.door.parent.delegate(&self.call.id, delegation).await
    }

    async fn ask_caller(&self) -> Result<ToolOutput> {
        let (request, answer) = CallRequest::new(self.call.clone());
        self.door.recorder.emit(Event::CallRequested(request));
        answer.await.map_err(|_| {
            Error::new(
                Code::TOOL_FAILED,
                "the program that started this run did not answer the call",
            )
        })
    }
}
