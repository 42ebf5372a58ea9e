//! The one path of every tool call: judge, record, ask, execute, check the changes, record.

mod authorize;
mod call_context;
mod finish;
mod resume;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use glas_checkpoint::ScanMode;
use glas_core::common::CommonTool;
use glas_core::evidence::{ExecutionEvidence, FileChange};
use glas_core::outside::MappedCall;
use glas_core::plan::{Decision, Effect, Part};
use glas_core::run::Delegation;
use glas_core::tool::{ToolCall, ToolOutput, ToolResult};
use glas_core::workspace::Workspace;
use glas_core::{Code, Error, Result, SecretString, async_trait};
use glas_journal::{Recorder, lock, plain_text};

pub use self::authorize::{Authorization, AuthorizedCall};
use self::call_context::CallContext;
pub use self::finish::{EndedCall, FinishedCall};
pub use self::resume::Executor;
use crate::changes::LiveRun;
use crate::judge::with_hint;
use crate::{
    Approver, ChangeGuard, Elevation, Judge, Judgement, PathResolver, ProposalTerms, SessionNotes,
};

/// What tools need of their run that the pipeline cannot do itself.
#[async_trait]
pub trait RunServices: Send + Sync {
    /// The secret of a credential route, if that is among the `allowed` ones.
    fn credential(&self, route: &str, allowed: &[String]) -> Result<SecretString>;

    /// Runs a subagent for the call `call_id`. Dropping the future stops the subagent.
    async fn delegate(
        self: Arc<Self>,
        call_id: &str,
        delegation: Delegation,
    ) -> Result<ExecutionEvidence>;

    /// What the model has yet to hear of questions about hosts, as lines to add to a result. A
    /// command that `failed` may have given up on a connection, so then this waits for the answers.
    async fn host_news(&self, _failed: bool) -> String {
        String::new()
    }

    /// What the sandbox's limits have stopped and an outside agent's `outputs` do not say, as lines
    /// to add to a result.
    fn limit_news(&self, _outputs: &[&str]) -> String {
        String::new()
    }

    /// The instructions for the folders and files that a call is the first to touch, to add to its result.
    async fn instructions_for(&self, _touch: Touch<'_>) -> Result<String> {
        Ok(String::new())
    }
}

/// Where a call has worked.
pub struct Touch<'a> {
    pub call_id: &'a str,
    /// The call that started the outside agent's subagent which made it.
    pub parent_call_id: Option<&'a str>,
    /// What it was planned to do.
    pub parts: &'a [Part],
    /// What it changed.
    pub files: &'a [FileChange],
}

/// What a [`ToolPipeline`] is made of.
pub struct PipelineParts {
    pub recorder: Arc<Recorder>,
    pub judge: Judge,
    pub approver: Approver,
    pub changes: ChangeGuard,
    pub elevation: Elevation,
    pub notes: SessionNotes,
    pub workspace: Arc<dyn Workspace>,
    pub services: Arc<dyn RunServices>,
    /// Whether results may hold images.
    pub vision: bool,
    /// Set when the run is a proposal, whose terms then hold beside the policies.
    pub proposal: Option<ProposalTerms>,
}

/// Governs the tool calls of one run. An error from any method ends the run. Whatever the model can
/// act on, such as a denial or a tool's failure, is a result.
pub struct ToolPipeline {
    parts: PipelineParts,
    /// By the id of a call that is yet to be recorded, the call that started its subagent.
    parent_calls: Mutex<HashMap<String, String>>,
}

/// A call that has been judged, and not yet recorded.
pub struct JudgedCall {
    /// Under its common name.
    call: ToolCall,
    /// The call as an outside agent spells it.
    agent_call: Option<ToolCall>,
    /// What would perform it.
    route: Option<String>,
    judgement: Judgement,
    began: Instant,
}

impl JudgedCall {
    /// Denies it by one of the [`rules`](crate::rules) of Glas's own.
    pub fn denied(self, rule: &str, why: String) -> Self {
        Self { judgement: self.judgement.denied(rule, why), ..self }
    }
}

impl ToolPipeline {
    pub fn new(parts: PipelineParts) -> Self {
        Self { parts, parent_calls: Mutex::default() }
    }

    /// Says that the coming call `call_id` is made by the subagent that an outside agent started
    /// with `parent_call_id`. That goes into its record, and has no bearing on its decision.
    pub fn set_parent(&self, call_id: &str, parent_call_id: &str) {
        lock(&self.parent_calls).insert(call_id.to_owned(), parent_call_id.to_owned());
    }

    /// Takes a call through every step, with a tool backend to perform it.
    pub async fn call(&self, call: &ToolCall) -> Result<ToolResult> {
        self.perform(self.judge(call.clone(), None).await, None).await
    }

    /// Performs an outside agent's call with the backend of its common tool, in the agent's place.
    /// If the backend lacks an option that the call uses, the call fails. It is not denied for that,
    /// since the agent has broken no rule.
    pub async fn call_for_agent(
        &self,
        agent_call: &ToolCall,
        mapped: MappedCall,
        route: &str,
    ) -> Result<ToolResult> {
        let (id, name) = (agent_call.id.clone(), mapped.tool.clone());
        let call = ToolCall { id, name, arguments: mapped.arguments.clone() };
        let Some(why) = self.parts.judge.obstacle(&call) else {
            return self.perform(self.judge(call, Some(agent_call.clone())).await, None).await;
        };
        let failure = format!(
            "Not run. A rule withholds some files, so Glas performs this call for your tool, and it cannot. {why} \
             Leave out the option that it lacks."
        );
        self.perform(self.judge_mapped(agent_call, mapped, route).await, Some(failure)).await
    }

    async fn judge(&self, call: ToolCall, agent_call: Option<ToolCall>) -> JudgedCall {
        let (began, judge) = (Instant::now(), &self.parts.judge);
        let judgement = judge.judge(&call, self.paths()).await;
        let route = judge.tool(&call.name).map(|tool| tool.route.clone());
        JudgedCall { call, agent_call, route, judgement, began }
    }

    /// The steps after judging. With a `failure`, that is the result in place of executing the call.
    async fn perform(&self, judged: JudgedCall, failure: Option<String>) -> Result<ToolResult> {
        let call = match self.authorize(judged).await? {
            Authorization::Authorized(call) => call,
            Authorization::Denied(denial) => return Ok(denial),
        };
        let executed = match failure {
            Some(failure) => Ok(ToolOutput::error(failure)),
            None => self.execute(&call).await,
        };
        let mut output = match executed {
            Err(error) if error.code == Code::SANDBOX_LOST => return Err(error),
            Err(error) => ToolOutput::error(with_hint(error)),
            Ok(output) => output,
        };
        if output.text.contains('\x1b') && !shows_files(&call.call().name) {
            // What looks like the end of a code may be the start of a secret, so it is masked first.
            output.text = plain_text(&self.parts.recorder.masker().text(&output.text));
        }
        let finished =
            self.finish(vec![EndedCall { call, output, reported: false, bare: None }]).await?;
        let result = finished.into_iter().next().map(|finished| finished.result);
        result.ok_or_else(|| Error::new(Code::INTERNAL, "a call has no result"))
    }

    /// Judges a call that an outside agent would perform itself, by what its rein mapped it to.
    /// [`authorize`](Self::authorize) and [`finish`](Self::finish) are the further steps.
    pub async fn judge_mapped(
        &self,
        agent_call: &ToolCall,
        mapped: MappedCall,
        route: &str,
    ) -> JudgedCall {
        let began = Instant::now();
        let MappedCall { tool, arguments, plan, folder, .. } = mapped;
        let call = ToolCall { id: agent_call.id.clone(), name: tool, arguments };
        let judgement =
            self.parts.judge.judge_mapped(&call, plan, folder.as_deref(), self.paths()).await;
        let (agent_call, route) = (Some(agent_call.clone()), Some(route.to_owned()));
        JudgedCall { call, agent_call, route, judgement, began }
    }

    /// Stops what still runs in the sandbox, and checks whatever that has changed.
    pub async fn stop_processes(&self) -> Result<()> {
        self.parts.workspace.stop_processes().await?;
        self.check_unclaimed_changes(ScanMode::Full).await
    }

    /// Checks whatever has changed outside any call, and leaves the sandbox's processes running.
    pub async fn check_background(&self) -> Result<()> {
        self.check_unclaimed_changes(ScanMode::Full).await
    }

    /// Whether a tool that the model's provider runs, with this effect, may be offered.
    pub fn allows_hosted(&self, name: &str, effect: Effect) -> bool {
        let call =
            ToolCall { id: String::new(), name: name.to_owned(), arguments: serde_json::json!({}) };
        let undoable = effect != Effect::External;
        let verdict = self.parts.judge.decide(&call, &[Part::new(effect)], undoable);
        verdict.ruling.decision == Decision::Allow && (undoable || !self.parts.notes.is_planning())
    }

    /// Whether a backend performs a tool of this name.
    pub fn offers(&self, tool: &str) -> bool {
        self.parts.judge.tool(tool).is_some()
    }

    /// Whether calls of this tool may run beside each other.
    pub fn is_concurrent(&self, tool: &str) -> bool {
        self.parts.judge.tool(tool).is_some_and(|offered| offered.backend.is_concurrent(tool))
    }

    pub fn notes(&self) -> &SessionNotes {
        &self.parts.notes
    }

    async fn check_unclaimed_changes(&self, mode: ScanMode) -> Result<()> {
        self.parts.workspace.pull().await?;
        self.parts.changes.check_unclaimed_in(mode, Some(self.live())).await
    }

    async fn execute(&self, authorized: &AuthorizedCall) -> Result<ToolOutput> {
        let (call, recorder) = (authorized.call(), &self.parts.recorder);
        let printed = recorder.output_of(&call.id);
        let work = async {
            if let Some(command) = authorized.elevated_command() {
                return self.parts.elevation.run(command, &printed).await;
            }
            let tool = self.parts.judge.tool(&call.name);
            let tool = tool.ok_or_else(|| Error::new(Code::INTERNAL, "the tool is gone"))?;
            let approved = authorized.running().approved_parts();
            let context = CallContext::new(&self.parts, tool, call, approved).printing_to(&printed);
            tool.backend.execute(call, &context).await
        };
        tokio::select! {
            biased;
            output = work => output,
            never = recorder.show_output(&call.id, &printed) => match never {},
        }
    }

    fn paths(&self) -> PathResolver<'_> {
        PathResolver::Sandbox(&*self.parts.workspace)
    }

    fn live(&self) -> LiveRun<'_> {
        LiveRun { approver: &self.parts.approver, workspace: &*self.parts.workspace }
    }
}

/// Whether a tool's result is a file's text, which the model must get exactly in order to edit it.
fn shows_files(tool: &str) -> bool {
    use CommonTool::{Grep, MemoryGet, ReadFile, SearchReplace, Skill};
    matches!(CommonTool::from_name(tool), Some(ReadFile | Grep | SearchReplace | MemoryGet | Skill))
}
