//! What a call does, in plain words.

use glas_core::common::{CommonCall, or_here};
use glas_core::outside::{INPUT_TO, RUNNING_COMMAND};
use serde_json::Value;

/// What is shown below a call that went well.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Nothing, as for a read.
    Quiet,
    /// The end of what it printed.
    Command,
    /// Its diff.
    Edit,
    /// The to-do list.
    Todos,
    /// Nothing in brief, since the subagent has shown its own work.
    Subagent,
    /// The start of its result.
    Other,
}

pub(crate) struct Words {
    pub(crate) kind: Kind,
    /// Such as `run`, `Running` and `Ran`.
    pub(super) verb: [&'static str; 3],
    /// Whole, and not yet painted.
    pub(crate) subject: String,
}

const RUN: [&str; 3] = ["run", "Running", "Ran"];
const READ: [&str; 3] = ["read", "Reading", "Read"];
const EDIT: [&str; 3] = ["edit", "Editing", "Edited"];
const SEARCH: [&str; 3] = ["search", "Searching", "Searched"];
const START: [&str; 3] = ["start", "Starting", "Started"];

pub(crate) fn words(tool: &str, arguments: &Value) -> Words {
    let known = match CommonCall::parse(tool, arguments) {
        Some(CommonCall::RunTerminalCmd(call)) if arguments.get(INPUT_TO).is_some() => {
            Some(input(&call.command, arguments))
        }
        call => call.and_then(common),
    };
    let (kind, verb, subject) = known.unwrap_or_else(|| {
        (Kind::Other, ["call", "Calling", "Called"], format!("{tool} {arguments}"))
    });
    Words { kind, verb, subject }
}

/// A call that gives `keys` to a command which an earlier call left running.
fn input(keys: &str, arguments: &Value) -> (Kind, [&'static str; 3], String) {
    let running = arguments.get(RUNNING_COMMAND).and_then(Value::as_str);
    let running = running.unwrap_or("a running command");
    let (verb, subject) = match keys {
        "" => (["wait for", "Waiting for", "Waited for"], running.to_owned()),
        "\u{3}" => (["interrupt", "Interrupting", "Interrupted"], running.to_owned()),
        _ => {
            let keys = keys.strip_suffix('\n').unwrap_or(keys);
            (["type", "Typing", "Typed"], format!("`{keys}` into {running}"))
        }
    };
    (Kind::Command, verb, subject)
}

/// What a call would do, less its arguments. Only a tool that is not a common one is named.
pub(crate) fn action(tool: &str, arguments: &Value) -> String {
    let action = match CommonCall::parse(tool, arguments) {
        Some(CommonCall::RunTerminalCmd(_)) => "run a command",
        Some(CommonCall::StartCommand(_)) => "start a background command",
        Some(CommonCall::CommandOutput(_)) => "check a background command",
        Some(CommonCall::StopCommand(_)) => "stop a background command",
        Some(CommonCall::ReadFile(_)) => "read a file",
        Some(CommonCall::Grep(_)) => "search files",
        Some(CommonCall::ListDir(_)) => "list files",
        Some(CommonCall::WriteFile(_)) => "write a file",
        Some(CommonCall::SearchReplace(_)) => "edit a file",
        Some(CommonCall::Patch(_)) => "apply a patch",
        Some(CommonCall::WebFetch(_)) => "fetch a web page",
        Some(CommonCall::WebSearch(_)) => "search the web",
        Some(CommonCall::Delegate(_)) => "use a subagent",
        Some(CommonCall::TodoWrite(_)) => "update the to-do list",
        Some(CommonCall::UpdateGoal(_)) => "change the goal",
        Some(CommonCall::AskUserQuestion(_)) => "ask a question",
        Some(CommonCall::EnterPlanMode(_)) => "start plan mode",
        Some(CommonCall::ExitPlanMode(_)) => "leave plan mode",
        Some(CommonCall::Skill(_)) => "read a skill",
        Some(CommonCall::MemorySearch(_)) => "search the notes",
        Some(CommonCall::MemoryGet(_)) => "read a note",
        Some(CommonCall::MemoryPut(_)) => "save a note",
        Some(CommonCall::MemoryDelete(_)) => "delete a note",
        _ => return format!("call the tool {tool}"),
    };
    action.to_owned()
}

fn common(call: CommonCall) -> Option<(Kind, [&'static str; 3], String)> {
    use Kind::{Command, Edit, Other, Quiet, Subagent, Todos};
    let within = |place: Option<String>| {
        let place = place.filter(|place| or_here(Some(place)) != ".");
        place.map(|place| format!(" in {place}")).unwrap_or_default()
    };
    let background = |id: Option<u64>| match id {
        Some(id) => format!("background command {id}"),
        None => "a background command".to_owned(),
    };
    Some(match call {
        CommonCall::RunTerminalCmd(call) => (Command, RUN, call.command),
        CommonCall::StartCommand(call) => (Command, START, call.command),
        CommonCall::CommandOutput(call) => {
            (Command, ["check", "Checking", "Checked"], background(call.id))
        }
        CommonCall::StopCommand(call) => {
            (Command, ["stop", "Stopping", "Stopped"], background(call.id))
        }
        CommonCall::ReadFile(call) => (Quiet, READ, call.path),
        CommonCall::Grep(call) => {
            (Quiet, SEARCH, format!("for {}{}", call.pattern, within(call.path)))
        }
        CommonCall::ListDir(call) => {
            let subject = match call.pattern {
                Some(pattern) => pattern + &within(call.path),
                None => or_here(call.path.as_deref()).to_owned(),
            };
            (Quiet, ["list", "Listing", "Listed"], subject)
        }
        CommonCall::WriteFile(call) => (Edit, ["write", "Writing", "Wrote"], call.path),
        CommonCall::SearchReplace(call) => (Edit, EDIT, call.path),
        CommonCall::Patch(call) => (Edit, EDIT, call.path),
        CommonCall::WebFetch(call) => (Quiet, ["fetch", "Fetching", "Fetched"], call.url),
        CommonCall::WebSearch(call) => (Quiet, SEARCH, format!("the web for {}", call.query)),
        CommonCall::Delegate(call) => {
            match call.title.filter(|title| !title.trim().is_empty()).or(call.prompt) {
                Some(work) => (Subagent, ["delegate", "Delegating", "Delegated"], work),
                None => (Subagent, ["check", "Checking", "Checked"], "a subagent".into()),
            }
        }
        CommonCall::TodoWrite(_) => {
            (Todos, ["update", "Updating", "Updated"], "the to-do list".into())
        }
        CommonCall::UpdateGoal(call) if call.goal.is_empty() => {
            (Quiet, ["clear", "Clearing", "Cleared"], "the goal".into())
        }
        CommonCall::UpdateGoal(call) => {
            (Quiet, ["set", "Setting", "Set"], format!("the goal: {}", call.goal))
        }
        CommonCall::AskUserQuestion(call) => (Other, ["ask", "Asking", "Asked"], call.question),
        CommonCall::EnterPlanMode(_) => (Quiet, START, "plan mode".into()),
        CommonCall::ExitPlanMode(_) => (Other, ["leave", "Leaving", "Left"], "plan mode".into()),
        CommonCall::Skill(call) => {
            let file = call.file.map(|file| format!("{file} of ")).unwrap_or_default();
            (Quiet, READ, format!("{file}the skill {}", call.name))
        }
        CommonCall::MemorySearch(call) => (Quiet, SEARCH, format!("the notes for {}", call.query)),
        CommonCall::MemoryGet(call) => (Quiet, READ, format!("the note {}", call.name)),
        CommonCall::MemoryPut(call) => {
            (Quiet, ["save", "Saving", "Saved"], format!("the note {}", call.name))
        }
        CommonCall::MemoryDelete(call) => {
            (Quiet, ["delete", "Deleting", "Deleted"], format!("the note {}", call.name))
        }
        _ => return None,
    })
}
