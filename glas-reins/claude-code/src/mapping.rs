//! Claude Code's tools, in the terms that rules are written in.

use std::path::{Component, Path, PathBuf};

use glas_core::outside::MappedCall;
use glas_core::plan::Part;
use glas_core::tool::{ToolCall, ToolSpec};
use serde_json::{Map, Value, json};

pub(crate) const COMMON_TOOLS: [&str; 8] = [
    "run_terminal_cmd",
    "read_file",
    "write_file",
    "search_replace",
    "grep",
    "list_dir",
    "task",
    "todo_write",
];

/// In the order of [`COMMON_TOOLS`].
const OWN_TOOLS: [&str; 8] =
    ["Bash", "Read", "Write", "Edit", "Grep", "Glob", "Agent", "TodoWrite"];

/// The agent's tools for those that the profile offers. No backend stands behind `task` and
/// `todo_write`, so `offered` cannot tell about them, and policy answers their calls.
pub(crate) fn own_tools(offered: &[ToolSpec]) -> Vec<&'static str> {
    let is_offered = |common: &str| {
        matches!(common, "task" | "todo_write") || offered.iter().any(|tool| tool.name == common)
    };
    let pairs = COMMON_TOOLS.into_iter().zip(OWN_TOOLS);
    pairs.filter(|(common, _)| is_offered(common)).map(|(_, own)| own).collect()
}

/// Claude Code accepts aliases, such as `path` for `file_path`, so a call with any argument that is
/// not listed here is not understood.
pub(crate) fn map(call: &ToolCall, root: &Path) -> Option<MappedCall> {
    let given = call.arguments.as_object()?;
    let only = |known: &str| {
        let is_known = |name: &String| known.split(' ').any(|known| known == name);
        given.keys().all(is_known).then_some(Arguments { given, root })
    };
    match call.name.as_str() {
        "Bash" => {
            let arguments =
                only("command description timeout run_in_background dangerouslyDisableSandbox")?;
            Some(MappedCall::shell(arguments.text("command")?, None))
        }
        "Read" => read(only("file_path offset limit pages allow_large")?),
        "Write" => {
            let arguments = only("file_path content")?;
            let path = arguments.path("file_path")?;
            let common = json!({ "path": path, "content": arguments.text("content")? });
            Some(MappedCall::new("write_file", common, vec![Part::write(path)]))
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
            Some(MappedCall::session("task", json!({ "prompt": arguments.text("prompt")? })))
        }
        "TodoWrite" => {
            only("todos").map(|_| MappedCall::session("todo_write", call.arguments.clone()))
        }
        _ => None,
    }
}

fn read(arguments: Arguments) -> Option<MappedCall> {
    let path = arguments.path("file_path")?;
    let common =
        arguments.carry(json!({ "path": path }), &[("offset", "offset"), ("limit", "limit")]);
    let twin = screenshot_twin(&path);
    Some(MappedCall::new(
        "read_file",
        common,
        [path].into_iter().chain(twin).map(Part::read).collect(),
    ))
}

/// Where a screenshot is missing, Claude Code reads the one with the other kind of space in its name.
fn screenshot_twin(path: &str) -> Option<String> {
    let ending = ["AM.png", "PM.png"].into_iter().find(|ending| path.ends_with(ending))?;
    let start = path.strip_suffix(ending)?;
    let swap = |(from, to)| Some(format!("{}{to}{ending}", start.strip_suffix::<char>(from)?));
    [(' ', '\u{202f}'), ('\u{202f}', ' ')].into_iter().find_map(swap)
}

fn edit(arguments: Arguments) -> Option<MappedCall> {
    let path = arguments.path("file_path")?;
    let (old, new) = (arguments.text("old_string")?, arguments.text("new_string")?);
    let common = json!({ "path": path, "old": old, "new": new, "replace_all": arguments.flag("replace_all")? });
    Some(MappedCall::new("search_replace", common, vec![Part::read(&path), Part::write(path)]))
}

fn grep(arguments: Arguments) -> Option<MappedCall> {
    let path = arguments.folder()?;
    let common = json!({ "pattern": arguments.text("pattern")?, "path": path, "ignore_case": arguments.flag("-i")? });
    let common =
        arguments.carry(common, &[("glob", "glob"), ("context", "context"), ("-C", "context")]);
    Some(MappedCall::new("grep", common, vec![Part::read(path)]).sweeping())
}

/// It lists below the folders that its pattern starts with, which may be absolute.
fn glob(arguments: Arguments) -> Option<MappedCall> {
    let pattern = arguments.text("pattern")?;
    if pattern.contains("..") || pattern.starts_with('~') || !is_trimmed(pattern) {
        return None;
    }
    let literal = pattern.split(['*', '?', '[', '{', '\\', '!']).next()?;
    let start = literal.get(..literal.rfind('/').map_or(0, |slash| slash + 1))?;
    let path = locate(Path::new(&arguments.folder()?).join(start).to_str()?, arguments.root)?;
    let common = json!({ "path": path, "pattern": pattern });
    Some(MappedCall::new("list_dir", common, vec![Part::read(path)]))
}

#[derive(Clone, Copy)]
struct Arguments<'a> {
    given: &'a Map<String, Value>,
    root: &'a Path,
}

impl<'a> Arguments<'a> {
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

    /// Adds those of the optional arguments that were given, under their common names.
    fn carry(self, mut common: Value, names: &[(&str, &str)]) -> Value {
        for (own, name) in names {
            if let (Some(value), Some(fields)) = (self.given.get(*own), common.as_object_mut()) {
                fields.insert((*name).into(), value.clone());
            }
        }
        common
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
