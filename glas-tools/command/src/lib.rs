//! Tools that an operator declares as programs. They run beside the gateway, outside the sandbox.

mod config;
mod program;

use glas_core::plan::{Effect, Part, Plan};
use glas_core::registry::{ConfigFault, Extension};
use glas_core::tool::{ToolBackend, ToolCall, ToolContext, ToolOutput, ToolSpec, UndoContext};
use glas_core::{Code, Error, Result, async_trait};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::config::{CommandTool, Config, DeclaredEffect};
use crate::program::{MAX_RESULT_BYTES, ProgramOutcome};

glas_core::register_extension!(Extension::tool(
    "command",
    "Runs programs that the catalog declares as tools",
    CommandTools::new
));

struct CommandTools {
    tools: Vec<CommandTool>,
}

impl CommandTools {
    fn new(config: Config) -> Result<Self, ConfigFault> {
        config.check()?;
        Ok(Self { tools: config.tools })
    }

    fn tool(&self, call: &ToolCall) -> Result<&CommandTool> {
        let tool = self.tools.iter().find(|tool| tool.name == call.name);
        tool.ok_or_else(|| failure(format!("the backend declares no tool `{}`", call.name)))
    }
}

#[async_trait]
impl ToolBackend for CommandTools {
    fn tools(&self) -> Vec<ToolSpec> {
        let spec = |tool: &CommandTool| ToolSpec {
            name: tool.name.clone(),
            description: tool.description.clone(),
            parameters: tool.parameters.clone(),
        };
        self.tools.iter().map(spec).collect()
    }

    fn plan(&self, call: &ToolCall) -> Result<Plan> {
        let tool = self.tool(call)?;
        let act = match tool.effect {
            DeclaredEffect::External => Some(Part::new(Effect::External)),
            DeclaredEffect::Read => Some(Part::new(Effect::Read)),
            DeclaredEffect::Network => None,
        };
        let reach = tool.host.as_ref().map(|host| Part::network(host.to_ascii_lowercase()));
        Ok(Plan::Parts {
            parts: act.into_iter().chain(reach).collect(),
            undoable: tool.undo.is_some(),
        })
    }

    async fn execute(&self, call: &ToolCall, context: &dyn ToolContext) -> Result<ToolOutput> {
        let tool = self.tool(call)?;
        let input = serde_json::to_vec(&call.arguments)?;
        // The result is recorded as text, since the journal's canonical JSON rounds long numbers.
        let (output, record) = match program::run(tool, &tool.program, input, context).await? {
            ProgramOutcome::Done { result, whole: false } if tool.undo.is_some() => {
                let why = format!("its result was larger than {} KiB", MAX_RESULT_BYTES / 1024);
                let text = format!(
                    "The call succeeded, but it cannot be undone: {why}. Do not repeat it; tell the user.\n{result}"
                );
                (ToolOutput::error(text).with_exit_status(Some(0)), json!({ "lost": why }))
            }
            ProgramOutcome::Done { result, .. } => {
                let text =
                    if result.trim().is_empty() { "[Done, with no output.]" } else { &result };
                (ToolOutput::ok(text).with_exit_status(Some(0)), json!({ "result": result }))
            }
            ProgramOutcome::Stopped { how } if tool.effect == DeclaredEffect::External => {
                let text = format!(
                    "The program {how}. The act may have happened: do not repeat it before you have checked, and tell the user."
                );
                (ToolOutput::error(text), json!({ "lost": format!("its program {how}") }))
            }
            ProgramOutcome::Stopped { how } => {
                return Ok(ToolOutput::error(format!("The program {how}.")));
            }
            ProgramOutcome::Failed { report, status } => {
                let output = ToolOutput::error(format!("The program {report}"));
                return Ok(output.with_exit_status(Some(status)));
            }
        };
        Ok(if tool.undo.is_some() { output.with_undo(record) } else { output })
    }

    async fn undo(
        &self,
        call: &ToolCall,
        record: &Value,
        context: &dyn UndoContext,
    ) -> Result<String> {
        let (tool, name) = (self.tool(call)?, &call.name);
        let argv =
            tool.undo.as_ref().ok_or_else(|| failure(format!("`{name}` has no undo program")))?;
        let Some(result) = record.get("result").and_then(Value::as_str) else {
            let why =
                record.get("lost").and_then(Value::as_str).unwrap_or("no result was recorded");
            return Err(failure(format!("this call of `{name}` cannot be undone: {why}"))
                .hint("check what it did, and reverse that by hand"));
        };
        let result = RawValue::from_string(result.to_owned()).or_else(|_| to_raw_value(result))?;
        let input = serde_json::to_vec(&UndoInput { arguments: &call.arguments, result })?;
        match program::run(tool, argv, input, context).await? {
            ProgramOutcome::Done { result, .. } if result.trim().is_empty() => {
                Ok(format!("reversed `{name}`"))
            }
            ProgramOutcome::Done { result, .. } => Ok(result.trim().to_owned()),
            ProgramOutcome::Failed { report, .. } => {
                Err(failure(format!("the undo program of `{name}` {report}")))
            }
            ProgramOutcome::Stopped { how } => {
                Err(failure(format!("the undo program of `{name}` {how}"))
                    .hint("it may have done its work; check before you try again"))
            }
        }
    }
}

#[derive(Serialize)]
struct UndoInput<'a> {
    arguments: &'a Value,
    result: Box<RawValue>,
}

fn failure(cause: String) -> Error {
    Error::new(Code::TOOL_FAILED, cause)
}
