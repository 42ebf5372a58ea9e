//! An observed agent's account of a call, in the common terms.

use glas_core::common::CommonTool;
use glas_core::outside::MappedCall;
use glas_core::plan::Part;
use glas_core::tool::ToolCall;
use glas_workspace::agent::plain_path;
use serde_json::{Map, Value, json};

use crate::common::TargetTool;

const KINDS: [&str; 9] =
    ["read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode"];
/// The protocol leaves the raw input to each agent; these are the names in use.
const PATH_NAMES: [&str; 4] = ["path", "file_path", "filePath", "filepath"];
const COMMAND_NAMES: [&str; 2] = ["command", "cmd"];
const FOLDER_NAMES: [&str; 2] = ["cwd", "workdir"];

/// A call named `acp_KIND`, from the fields of the protocol's tool call.
pub(crate) fn call(id: &str, fields: &Map<String, Value>) -> ToolCall {
    let kind = fields.get("kind").and_then(Value::as_str).filter(|kind| KINDS.contains(kind));
    let list = |name| fields.get(name).and_then(Value::as_array).into_iter().flatten();
    let diffs: Vec<_> =
        list("content").filter(|item| item.get("type").is_some_and(|is| is == "diff")).collect();
    let input = fields.get("rawInput");
    let located = list("locations").chain(diffs.iter().copied()).filter_map(|one| one.get("path"));
    let named = PATH_NAMES.iter().filter_map(|name| input?.get(name));
    let paths: Vec<_> = located.chain(named).collect();
    ToolCall {
        id: id.to_owned(),
        name: format!("acp_{}", kind.unwrap_or("other")),
        arguments: json!({ "title": fields.get("title"), "paths": paths, "input": input, "diffs": diffs }),
    }
}

pub(crate) fn map(call: &ToolCall) -> Option<MappedCall> {
    let input = call.arguments.get("input")?;
    let first = |names: &[&str]| {
        names.iter().find_map(|name| input.get(name).filter(|value| !value.is_null()))
    };
    match call.name.strip_prefix("acp_")? {
        "execute" => {
            let mut fields =
                Map::from_iter([("command".into(), line(first(&COMMAND_NAMES)?)?.into())]);
            fields.extend(first(&FOLDER_NAMES).map(|folder| ("folder".into(), folder.clone())));
            let call = TargetTool::RunTerminalCmd.call(&fields)?;
            Some(with_rest(call, input, &[COMMAND_NAMES, FOLDER_NAMES].concat()))
        }
        "fetch" => {
            let fields = Map::from_iter([("url".into(), first(&["url"])?.clone())]);
            Some(with_rest(TargetTool::WebFetch.call(&fields)?, input, &["url"]))
        }
        "think" => Some(MappedCall::session(CommonTool::TodoWrite, call.arguments.clone())),
        // Some agents report a command by what they take it to do.
        _ if first(&COMMAND_NAMES).is_some() => {
            map(&ToolCall { name: "acp_execute".into(), ..call.clone() })
        }
        kind => on_files(kind, &call.arguments),
    }
}

/// Adds the raw input to the arguments, if it holds more than a label and the `mapped` fields.
fn with_rest(call: MappedCall, input: &Value, mapped: &[&str]) -> MappedCall {
    let mut names = input.as_object().into_iter().flat_map(Map::keys);
    let has_more = names.any(|name| name != "description" && !mapped.contains(&name.as_str()));
    call.with_argument("input", has_more.then(|| input.clone()))
}

fn on_files(kind: &str, account: &Value) -> Option<MappedCall> {
    let paths = account.get("paths")?.as_array()?.iter().map(|path| plain_path(path.as_str()?));
    let mut paths: Vec<_> = paths.collect::<Option<_>>()?;
    paths.sort_unstable();
    paths.dedup();
    if paths.is_empty() && kind == "search" {
        paths.push(".");
    }
    let diffs = account.get("diffs")?.as_array()?;
    let has_old = |diff: &Value| {
        diff.get("oldText").and_then(Value::as_str).is_some_and(|old| !old.is_empty())
    };
    let (tool, reads, writes) = match kind {
        "read" => (CommonTool::ReadFile, true, false),
        "search" => (CommonTool::Grep, true, false),
        "edit" if !diffs.is_empty() && diffs.iter().all(has_old) => {
            (CommonTool::SearchReplace, true, true)
        }
        "edit" | "delete" => (CommonTool::WriteFile, false, true),
        // With one path, either the source or the target is not told.
        "move" if paths.len() > 1 => (CommonTool::WriteFile, true, true),
        _ => return None,
    };
    let read = paths.iter().filter(|_| reads).map(|path| Part::read(*path));
    let written = paths.iter().filter(|_| writes).map(|path| Part::write(*path));
    let mut arguments = account.as_object()?.clone();
    arguments.insert("path".into(), (*paths.first()?).into());
    Some(MappedCall::new(tool, arguments.into(), read.chain(written).collect()))
}

/// A command is a shell line, or a program and its arguments.
fn line(command: &Value) -> Option<String> {
    let Some(words) = command.as_array() else {
        return command.as_str().map(str::to_owned);
    };
    shlex::try_join(words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?).ok()
}
