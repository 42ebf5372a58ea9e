//! A call in one line, for people.

use serde_json::Value;

use super::CommonCall;
use crate::outside::RUNNING_COMMAND;
use crate::text;

const MAX_BYTES: usize = 80;

/// The arguments that say most about a call of a tool that is not a common one, best first.
const MAIN_ARGUMENTS: [&str; 9] =
    ["command", "pattern", "path", "prompt", "url", "query", "question", "plan", "goal"];

/// Any call's tool and [`subject`], such as `run_terminal_cmd cargo test`. It is short, and safe to
/// print on a terminal. It leaves things out, so it is not enough to approve a call by.
pub fn one_line(tool: &str, arguments: &Value) -> String {
    format!("{} {}", shortened(tool), subject(tool, arguments)).trim_end().to_owned()
}

/// The start of the argument that says most about a call, or else of all arguments as JSON. It ends
/// with `…` where it was cut, and control characters are written as escapes.
pub fn subject(tool: &str, arguments: &Value) -> String {
    // A wait for a running command has no input to show.
    let waits = tool == super::CommonTool::RunTerminalCmd.name()
        && arguments.get("command").is_some_and(|input| input == "");
    if let Some(running) = arguments.get(RUNNING_COMMAND).and_then(Value::as_str).filter(|_| waits)
    {
        return format!("(waiting for) {}", shortened(running));
    }
    if let Some(main) = CommonCall::parse(tool, arguments).and_then(main_argument) {
        return shortened(&main);
    }
    match MAIN_ARGUMENTS.into_iter().find_map(|name| arguments.get(name)?.as_str()) {
        Some(main) => shortened(main),
        None => shortened(&arguments.to_string()),
    }
}

fn main_argument(call: CommonCall) -> Option<String> {
    Some(match call {
        CommonCall::ReadFile(call) => call.path,
        CommonCall::WriteFile(call) => call.path,
        CommonCall::SearchReplace(call) => call.path,
        CommonCall::Patch(call) => call.path,
        CommonCall::Grep(call) => call.pattern,
        CommonCall::ListDir(call) => call.pattern.or(call.path)?,
        CommonCall::RunTerminalCmd(call) => call.command,
        CommonCall::StartCommand(call) => call.command,
        CommonCall::CommandOutput(call) => call.id?.to_string(),
        CommonCall::StopCommand(call) => call.id?.to_string(),
        CommonCall::WebFetch(call) => call.url,
        CommonCall::WebSearch(call) => call.query,
        CommonCall::Delegate(call) => call.prompt?,
        CommonCall::TodoWrite(call) => {
            let todos = call.todos?;
            let done = todos.iter().filter(|todo| todo.status == "completed").count();
            format!("{done} of {} completed", todos.len())
        }
        CommonCall::UpdateGoal(call) => call.goal,
        CommonCall::AskUserQuestion(call) => call.question,
        CommonCall::EnterPlanMode(_) => String::new(),
        CommonCall::ExitPlanMode(call) => call.plan,
        CommonCall::Skill(call) => call.name,
        CommonCall::MemorySearch(call) => call.query,
        CommonCall::MemoryGet(call) => call.name,
        CommonCall::MemoryPut(call) => call.name,
        CommonCall::MemoryDelete(call) => call.name,
    })
}

fn shortened(text: &str) -> String {
    text::visible_line(&text::preview(text, MAX_BYTES)).into_owned()
}
