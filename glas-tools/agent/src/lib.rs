//! The tools with which an agent plans, asks and delegates.

mod pins;
mod specs;
mod task;

use glas_core::common::{CommonCall, CommonTool};
use glas_core::plan::{Effect, Part, Plan};
use glas_core::registry::{Extension, NoConfig};
use glas_core::tool::{
    OpenContext, Opened, Place, ToolBackend, ToolCall, ToolContext, ToolOutput, ToolSpec,
};
use glas_core::{Code, Error, Result, async_trait};

glas_core::register_extension!(
    Extension::tool(
        "agent",
        "Keeps a goal and a to-do list, asks questions, plans, and starts subagents",
        |_: NoConfig| { Ok(AgentTools::default()) }
    )
    .tools(
        const {
            &[
                CommonTool::TodoWrite.name(),
                CommonTool::UpdateGoal.name(),
                CommonTool::AskUserQuestion.name(),
                CommonTool::EnterPlanMode.name(),
                CommonTool::ExitPlanMode.name(),
                CommonTool::Delegate.name(),
            ]
        }
    )
);

#[derive(Default)]
struct AgentTools {
    /// The other profiles that `task` may name, each with its description.
    delegates: Vec<(String, String)>,
}

#[async_trait]
impl ToolBackend for AgentTools {
    fn tools(&self) -> Vec<ToolSpec> {
        specs::all(&self.delegates)
    }

    async fn open(&self, _place: &Place, context: &dyn OpenContext) -> Result<Opened> {
        let delegates = context.delegates();
        if delegates.is_empty() {
            return Ok(Opened::default());
        }
        Ok(Opened::by(Self { delegates }))
    }

    fn is_concurrent(&self, tool: &str) -> bool {
        tool == CommonTool::Delegate.name()
    }

    fn plan(&self, _call: &ToolCall) -> Result<Plan> {
        Ok(Plan::one(Part::new(Effect::Session)))
    }

    async fn execute(&self, call: &ToolCall, context: &dyn ToolContext) -> Result<ToolOutput> {
        let run = context.run()?;
        match CommonCall::of(call)? {
            CommonCall::TodoWrite(list) => pins::write_todos(&list, run),
            CommonCall::UpdateGoal(goal) => pins::update_goal(&goal, run),
            CommonCall::AskUserQuestion(_) => Ok(match run.ask_user().await? {
                Ok(answer) => ToolOutput::ok(format!("The user answered: {answer}")),
                Err(why) => ToolOutput::error(format!("There is no answer: {why}")),
            }),
            CommonCall::EnterPlanMode(_) => {
                run.enter_plan_mode()?;
                Ok(ToolOutput::ok("Plan mode is on: only read until the user accepts your plan."))
            }
            CommonCall::ExitPlanMode(_) => Ok(match run.propose_plan().await? {
                Ok(()) => ToolOutput::ok("The plan was accepted. Carry it out."),
                Err(why) => ToolOutput::error(format!("The plan was not accepted: {why}")),
            }),
            CommonCall::Delegate(task) => task::delegate(task, run).await,
            _ => Err(failure(format!("`{}` is not an agent tool", call.name))),
        }
    }
}

fn failure(cause: impl Into<String>) -> Error {
    Error::new(Code::TOOL_FAILED, cause)
}
