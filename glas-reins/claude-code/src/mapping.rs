//! Claude Code's tools, in the terms that rules are written in.

use std::path::{Component, Path, PathBuf};

use glas_core::common::{
    self, CommonTool, Delegate, EnterPlanMode, ExitPlanMode, Grep, GrepOutput, ListDir, ReadFile,
    RunTerminalCmd, SearchReplace, WriteFile,
};
use glas_core::outside::MappedCall;
use glas_core::plan::Part;
use glas_core::tool::{ToolCall, ToolSpec};
use glas_workspace::agent::map_questions;
use serde_json::{Map, Value};

pub(crate) const COMMON_NAMES: [&str; 8] = [
    CommonTool::RunTerminalCmd.name(),
    CommonTool::ReadFile.name(),
    CommonTool::WriteFile.name(),
    CommonTool::SearchReplace.name(),
    CommonTool::Grep.name(),
    CommonTool::ListDir.name(),
    CommonTool::Delegate.name(),
    CommonTool::TodoWrite.name(),
];

/// In the order of [`COMMON_NAMES`].
const OWN_TOOLS: [&str; 8] =
    ["Bash", "Read", "Write", "Edit", "Grep", "Glob", "Agent", "TodoWrite"];

/// The agent's tools for those that the profile offers. No backend stands behind `task` and
/// `todo_write`, so `offered` cannot tell about them, and policy answers their calls.
pub(crate) fn own_tools(offered: &[ToolSpec]) -> Vec<&'static str> {
    let is_offered = |common: &str| {
        matches!(CommonTool::from_name(common), Some(CommonTool::Delegate | CommonTool::TodoWrite))
            || offered.iter().any(|tool| tool.name == common)
    };
    let pairs = COMMON_NAMES.into_iter().zip(OWN_TOOLS);
    pairs.filter(|(common, _)| is_offered(common)).map(|(_, own)| own).collect()
}

/// Likewise the tools that need a person at the agent's own interface.
pub(crate) fn interface_tools(offered: &[ToolSpec]) -> Vec<&'static str> {
    let pairs = [
        (CommonTool::AskUserQuestion, "AskUserQuestion"),
        (CommonTool::EnterPlanMode, "EnterPlanMode"),
        (CommonTool::ExitPlanMode, "ExitPlanMode"),
    ];
    let is_offered = |common: CommonTool| offered.iter().any(|tool| tool.name == common.name());
    pairs.into_iter().filter(|(common, _)| is_offered(*common)).map(|(_, own)| own).collect()
}

/// Claude Code accepts aliases, such as `path` for `file_path`, so a call with any argument that is
/// not listed here is not understood.
pub(crate) fn map(call: &ToolCall, root: &Path) -> Option<MappedCall> {
    let given = call.arguments.as_object()?;
    let only = |known: &str| {
        let is_known = |name: &String| known.split(' ').any(|known| known == name);
        given.keys().all(is_known).then_some(GivenArguments { given, root })
    };
    match call.name.as_str() {
        "Bash" => {
            bash(only("command description timeout run_in_background dangerouslyDisableSandbox")?)
        }
        "Read" => read(only("file_path offset limit pages allow_large")?),
        "Write" => {
            let arguments = only("file_path content")?;
            let (path, content) = (arguments.path("file_path")?, arguments.text("content")?.into());
            MappedCall::common(WriteFile { path, content })
        }
        "Edit" => edit(only("file_path old_string new_string replace_all")?),
        "Grep" => grep(only(
            "pattern path glob type output_mode context head_limit offset multiline -A -B -C -i -n -o",
        )?),
        "Glob" => glob(only("pattern path")?),
        // With `isolation`, a subagent's commands would start in another folder.
        "Agent" | "Task" => {
            let arguments =
                only("prompt description subagent_type model effort run_in_background")?;
            let prompt = Some(arguments.text("prompt")?.into());
            let title = given.get("description").and_then(Value::as_str).map(str::to_owned);
            let call = MappedCall::common(Delegate { prompt, title, ..Delegate::default() })?;
            Some(
                call.with_arguments(
                    given,
                    &["subagent_type", "model", "effort", "run_in_background"],
                ),
            )
        }
        "TodoWrite" => only("todos")
            .map(|_| MappedCall::session(CommonTool::TodoWrite, call.arguments.clone())),
        "AskUserQuestion" => {
            let questions = only("questions answers annotations metadata")?.get("questions")?;
            let call = map_questions(questions.as_array()?)?;
            Some(call.with_arguments(given, &["answers", "annotations"]))
        }
        "EnterPlanMode" => only("").and_then(|_| MappedCall::common(EnterPlanMode {})),
        // The plan is in a file, which an earlier call wrote.
        "ExitPlanMode" => {
            let plan = only("plan allowedPrompts")?.optional_text("plan").ok()?;
            let call = MappedCall::common(ExitPlanMode { plan: plan.unwrap_or_default().into() })?;
            Some(call.with_arguments(given, &["allowedPrompts"]))
        }
        _ => None,
    }
}

fn bash(arguments: GivenArguments) -> Option<MappedCall> {
    let command = arguments.text("command")?.into();
    let timeout = arguments.count("timeout").ok()?.map(|milliseconds| milliseconds.div_ceil(1000));
    let call =
        MappedCall::common(RunTerminalCmd { command, timeout, ..RunTerminalCmd::default() })?;
    Some(call.with_arguments(arguments.given, &["run_in_background", "dangerouslyDisableSandbox"]))
}

fn read(arguments: GivenArguments) -> Option<MappedCall> {
    let path = arguments.path("file_path")?;
    let parts = [path.clone()].into_iter().chain(screenshot_twin(&path)).map(Part::read).collect();
    let (offset, limit) = (arguments.count("offset").ok()?, arguments.count("limit").ok()?);
    let call = MappedCall::with_parts(&ReadFile { path, offset, limit }.into(), parts);
    Some(call.with_arguments(arguments.given, &["pages", "allow_large"]))
}

/// Where a screenshot is missing, Claude Code reads the one with the other kind of space in its name.
fn screenshot_twin(path: &str) -> Option<String> {
    let ending = ["AM.png", "PM.png"].into_iter().find(|ending| path.ends_with(ending))?;
    let start = path.strip_suffix(ending)?;
    let swap = |(from, to)| Some(format!("{}{to}{ending}", start.strip_suffix::<char>(from)?));
    [(' ', '\u{202f}'), ('\u{202f}', ' ')].into_iter().find_map(swap)
}

fn edit(arguments: GivenArguments) -> Option<MappedCall> {
    MappedCall::common(SearchReplace {
        path: arguments.path("file_path")?,
        old: arguments.text("old_string")?.into(),
        new: arguments.text("new_string")?.into(),
        replace_all: Some(arguments.flag("replace_all")?),
    })
}

/// The gateway may answer this call with its own `grep`, which must then be the same search. The
/// options that it lacks keep Claude Code's names, so that its refusal tells the model what to drop.
fn grep(arguments: GivenArguments) -> Option<MappedCall> {
    let output = match arguments.optional_text("output_mode").ok()? {
        Some("content") => None,
        None | Some("files_with_matches") => Some(GrepOutput::Files),
        Some("count") => Some(GrepOutput::Count),
        Some(_) => return None,
    };
    let call = MappedCall::common(Grep {
        pattern: arguments.text("pattern")?.into(),
        path: Some(arguments.folder()?),
        glob: arguments.optional_text("glob").ok()?.map(Into::into),
        file_type: arguments.optional_text("type").ok()?.map(Into::into),
        ignore_case: Some(arguments.flag("-i")?),
        context: arguments.count("-C").ok()?.or(arguments.count("context").ok()?),
        before: arguments.count("-B").ok()?,
        after: arguments.count("-A").ok()?,
        output,
        offset: arguments.count("offset").ok()?,
        // To Claude Code, 0 means that there is no limit.
        limit: arguments.count("head_limit").ok()?.filter(|limit| *limit > 0),
    })?;
    let no_line_numbers =
        output.is_none() && arguments.get("-n").is_some() && !arguments.flag("-n")?;
    let call = call.with_argument("-n", no_line_numbers.then_some(false));
    Some(call.with_arguments(arguments.given, &["multiline", "-o"]))
}

/// It lists below the folders that its pattern starts with, which may be absolute.
fn glob(arguments: GivenArguments) -> Option<MappedCall> {
    let pattern = arguments.text("pattern")?;
    if pattern.contains("..") || pattern.starts_with('~') || !is_trimmed(pattern) {
        return None;
    }
    let literal = pattern.split(['*', '?', '[', '{', '\\', '!']).next()?;
    let start = literal.get(..literal.rfind('/').map_or(0, |slash| slash + 1))?;
    let path = locate(Path::new(&arguments.folder()?).join(start).to_str()?, arguments.root)?;
    MappedCall::common(ListDir { path: Some(path), pattern: Some(pattern.into()) })
}

#[derive(Clone, Copy)]
struct GivenArguments<'a> {
    given: &'a Map<String, Value>,
    root: &'a Path,
}

/// An optional argument is there, but is not of its type.
struct WrongType;

impl<'a> GivenArguments<'a> {
    /// An argument that is null counts as left out.
    fn get(self, name: &str) -> Option<&'a Value> {
        self.given.get(name).filter(|value| !value.is_null())
    }

    fn optional_text(self, name: &str) -> Result<Option<&'a str>, WrongType> {
        self.get(name).map(|value| value.as_str().ok_or(WrongType)).transpose()
    }

    /// Claude Code also takes a number as a string.
    fn count(self, name: &str) -> Result<Option<u64>, WrongType> {
        let number = |value: &Value| {
            value.as_str().map_or_else(|| common::count(value).ok()?, |text| text.parse().ok())
        };
        self.get(name).map(|value| number(value).ok_or(WrongType)).transpose()
    }

    fn text(self, name: &str) -> Option<&'a str> {
        self.given.get(name)?.as_str()
    }

    /// Claude Code also takes a flag as a string.
    fn flag(self, name: &str) -> Option<bool> {
        match self.given.get(name) {
            None | Some(Value::Null) => Some(false),
            Some(Value::String(text)) => text.parse().ok(),
            Some(other) => other.as_bool(),
        }
    }

    fn path(self, name: &str) -> Option<String> {
        locate(self.text(name)?, self.root)
    }

    fn folder(self) -> Option<String> {
        match self.given.get("path") {
            None | Some(Value::Null) => Some(".".into()),
            Some(_) => self.path("path"),
        }
    }
}

/// The path that Claude Code opens for `path`, from `root`, where it starts, if it is below that.
/// Unlike the kernel, it resolves `..` before links.
fn locate(path: &str, root: &Path) -> Option<String> {
    if !is_trimmed(path) || path.contains('\0') {
        return None;
    }
    if Path::new(path).starts_with("~") {
        // Where the home is, and so where `..` leads from it, is not known here.
        let climbs = Path::new(path).components().any(|part| part == Component::ParentDir);
        return (!climbs).then(|| path.to_owned());
    }
    let mut absolute = PathBuf::new();
    for part in root.join(path).components() {
        if part == Component::ParentDir {
            absolute.pop();
        } else {
            absolute.push(part);
        }
    }
    let inside = absolute.strip_prefix(root).ok().filter(|inside| !inside.starts_with("~"));
    let located = inside.unwrap_or(&absolute).to_str()?;
    Some(if located.is_empty() { "." } else { located }.to_owned())
}

/// Claude Code trims a path, by JavaScript's idea of white space.
fn is_trimmed(text: &str) -> bool {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}') == text
}

#[cfg(test)]
mod tests;
