//! The tools as the model is told of them. None names another, since a profile may offer any few.

use glas_core::common::CommonTool;
use glas_core::tool::ToolSpec;
use serde_json::{Map, Value, json};

pub(crate) fn all(numbers_lines: bool) -> Vec<ToolSpec> {
    let read = if numbers_lines {
        "Read a text file. Each line comes after its number and →, which are not in the file."
    } else {
        "Read a text file exactly as it is, without line numbers."
    };
    vec![
        spec(
            CommonTool::ReadFile,
            &format!("{read} A long file comes in pages; a closing note gives the next offset."),
            &["path"],
            json!({
                "path": { "type": "string" },
                "offset": { "type": ["integer", "null"], "minimum": 0, "description": "First line, from 1." },
                "limit": { "type": ["integer", "null"], "minimum": 1, "description": "Number of lines." },
            }),
        ),
        spec(
            CommonTool::WriteFile,
            "Create a file, with any missing folders, or replace all of its content.",
            &["path", "content"],
            json!({ "path": { "type": "string" }, "content": { "type": "string" } }),
        ),
        spec(
            CommonTool::SearchReplace,
            "Replace text in a file. `old` must match exactly one place, whitespace included: copy it from the file, without line numbers and with enough lines to be unique.",
            &["path", "old", "new"],
            json!({
                "path": { "type": "string" },
                "old": { "type": "string" },
                "new": { "type": "string" },
                "replace_all": { "type": ["boolean", "null"], "description": "Replace every match." },
            }),
        ),
        spec(
            CommonTool::Grep,
            "Search files for lines that match a regular expression. Gives path:line:text. Skips ignored and binary files.",
            &["pattern"],
            json!({
                "pattern": { "type": "string", "description": "Rust regex syntax; no look-around." },
                "path": { "type": ["string", "null"], "description": "File or folder; default is your working folder." },
                "glob": { "type": ["string", "null"], "description": "Only these files, such as *.rs or src/**/*.{ts,tsx}." },
                "ignore_case": { "type": ["boolean", "null"] },
                "context": { "type": ["integer", "null"], "minimum": 0, "description": "Lines to show around each match." },
                "before": { "type": ["integer", "null"], "minimum": 0, "maximum": 50, "description": "Lines before each match." },
                "after": { "type": ["integer", "null"], "minimum": 0, "maximum": 50, "description": "Lines after each match." },
                "file_type": { "type": ["string", "null"], "description": "A ripgrep type, such as rust." },
                "output": { "type": ["string", "null"], "enum": ["lines", "files", "count", null], "description": "Matching lines (default), only the files' names, or a count for each file." },
                "offset": { "type": ["integer", "null"], "minimum": 0, "description": "Output lines to skip." },
                "limit": { "type": ["integer", "null"], "minimum": 1, "description": "The most output lines." },
            }),
        ),
        spec(
            CommonTool::ListDir,
            "List what is directly in a folder; \".\" is your working folder. Folders end in /, links in @. With `pattern`, find files by name at any depth instead.",
            &[],
            json!({
                "path": { "type": ["string", "null"] },
                "pattern": { "type": ["string", "null"], "description": "A glob, such as *.rs, *config* or src/**/test_*.py. Skips ignored files." },
            }),
        ),
        spec(
            CommonTool::RunTerminalCmd,
            "Run a bash command and get its output. Each call starts in your working folder, in a new shell with no input or terminal. Long output is cut to its start and end.",
            &["command"],
            json!({
                "command": { "type": "string" },
                "timeout": { "type": ["integer", "null"], "minimum": 1, "description": "Seconds; default 120, at most 3600." },
                "elevated": { "type": ["boolean", "null"], "description": "Run one simple command outside the sandbox. Only when your instructions permit it." },
            }),
        ),
    ]
}

pub(crate) fn spec(
    tool: CommonTool,
    description: &str,
    required: &[&str],
    properties: Value,
) -> ToolSpec {
    let parameters = Map::from_iter([
        ("type".into(), "object".into()),
        ("properties".into(), properties),
        ("required".into(), required.into()),
        ("additionalProperties".into(), false.into()),
    ]);
    ToolSpec { name: tool.into(), description: description.into(), parameters: parameters.into() }
}
