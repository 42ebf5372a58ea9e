//! How a model spells calls of Claude Code's tools.

use glas_testkit::rein::{Call, Dialect};
use serde_json::json;

pub(crate) const DIALECT: Dialect = Dialect {
    shell,
    read: |path| ("Read", json!({ "file_path": path })),
    write: |path, content| ("Write", json!({ "file_path": path, "content": content })),
    subagent: Some(|prompt| ("Agent", json!({ "description": "Help", "prompt": prompt }))),
    join: None,
};

pub(crate) fn shell(command: &str) -> Call {
    ("Bash", json!({ "command": command }))
}
