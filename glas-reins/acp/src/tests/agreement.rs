//! A rule means the same under every agent only if all reins map the same action to the same call.

use std::path::Path;

use glas_core::outside::MappedCall;
use glas_core::registry::{Instance, Kind, Registry};
use glas_core::rein::Rein;
use glas_core::tool::ToolCall;
use serde_json::{Value, json};
use {glas_rein_claude_code as _, glas_rein_codex as _, glas_rein_opencode as _};

use super::{entry, gated, shown};

fn map(rein: &str, name: &str, arguments: Value) -> Option<MappedCall> {
    let call = ToolCall { id: "call".into(), name: name.into(), arguments };
    if rein == "acp" {
        let same = |names: &[&str]| names.iter().map(|name| (*name, *name)).collect::<Value>();
        let tools = json!({
            "sh": { "tool": "run_terminal_cmd", "arguments": same(&["command", "folder"]) },
            "read": { "tool": "read_file", "arguments": same(&["path"]) },
            "write": { "tool": "write_file", "arguments": same(&["path", "content"]) },
            "edit": { "tool": "search_replace", "arguments": same(&["path", "old", "new", "replace_all"]) },
        });
        return entry(gated(&tools)).unwrap().map_call(&call, Path::new("/w"));
    }
    let built = Registry::linked().unwrap().get(Kind::Rein, rein).unwrap().build(None);
    let Ok(Instance::Rein(rein)) = built else { panic!("{rein} is no rein") };
    rein.map_call(&call, Path::new("/w"))
}

fn patch(body: &str) -> [Option<MappedCall>; 2] {
    let text = format!("*** Begin Patch\n{body}\n*** End Patch");
    [
        map("codex", "apply_patch", json!({ "input": text })),
        map("opencode", "apply_patch", json!({ "patchText": text })),
    ]
}

fn check(expected: &str, arguments: &Value, calls: impl IntoIterator<Item = Option<MappedCall>>) {
    for (number, call) in calls.into_iter().enumerate() {
        assert_eq!(shown(call.clone()), expected, "call {number}");
        assert_eq!(&call.unwrap().arguments, arguments, "call {number}");
    }
}

#[test]
fn a_patch_that_does_more_than_edit_in_place_is_a_write_file() {
    let update = "*** Update File: a\n@@\n-x\n+y";
    for (body, expected) in [
        (update.to_owned(), "search_replace: read a, write a"),
        (format!("{update}\n*** Add File: b\n+z"), "write_file: read a, write a, write b"),
        (format!("*** Add File: b\n+z\n{update}"), "write_file: write b, read a, write a"),
        (format!("{update}\n*** Delete File: b"), "write_file: read a, write a, write b"),
        (update.replace("@@", "*** Move to: b\n@@"), "write_file: read a, write a, write b"),
        ("*** Delete File: b".to_owned(), "write_file: write b"),
        (format!("{update}\n*** Add File:b\n+z"), "external"),
    ] {
        let [codex, opencode] = patch(&body);
        assert_eq!(shown(opencode.clone()), expected, "{body}");
        assert_eq!(codex, opencode, "{body}");
    }
}

#[test]
fn making_a_file_is_a_write_file_by_whatever_tool() {
    let calls = [
        map("claude-code", "Write", json!({ "file_path": "/w/a", "content": "x\n" })),
        map(
            "claude-code",
            "Edit",
            json!({ "file_path": "a", "old_string": "", "new_string": "x\n" }),
        ),
        map("opencode", "write", json!({ "filePath": "a", "content": "x\n" })),
        map("opencode", "edit", json!({ "filePath": "a", "oldString": "", "newString": "x\n" })),
        map("acp", "write", json!({ "path": "a", "content": "x\n" })),
        map("acp", "edit", json!({ "path": "a", "old": "", "new": "x\n" })),
    ];
    let calls = calls.into_iter().chain(patch("*** Add File: a\n+x"));
    check("write_file: write a", &json!({ "path": "a", "content": "x\n" }), calls);
}

#[test]
fn reads_edits_and_commands_are_alike() {
    let read = json!({ "path": "a.png" });
    let calls = [
        map("claude-code", "Read", json!({ "file_path": "a.png" })),
        map("codex", "view_image", read.clone()),
        map("opencode", "read", json!({ "filePath": "a.png" })),
        map("acp", "read", read.clone()),
    ];
    check("read_file: read a.png", &read, calls);

    let edit = json!({ "path": "a", "old": "x", "new": "y", "replace_all": true });
    let calls = [
        map(
            "claude-code",
            "Edit",
            json!({ "file_path": "a", "old_string": "x", "new_string": "y", "replace_all": true }),
        ),
        map(
            "opencode",
            "edit",
            json!({ "filePath": "a", "oldString": "x", "newString": "y", "replaceAll": true }),
        ),
        map("acp", "edit", edit.clone()),
    ];
    check("search_replace: read a, write a", &edit, calls);

    let command = json!({ "command": "ls", "folder": "src" });
    let calls = [
        map("codex", "exec_command", json!({ "cmd": "ls", "workdir": "src" })),
        map("opencode", "bash", json!({ "command": "ls", "workdir": "src" })),
        map("acp", "sh", command.clone()),
    ];
    check("run_terminal_cmd in src: ls", &command, calls);
}

#[test]
fn no_argument_that_changes_a_call_is_dropped() {
    let grep = json!({ "pattern": "x" });
    let lines = json!({ "pattern": "x", "output_mode": "content" });
    let (line, prompt) = (json!({ "command": "ls" }), json!({ "prompt": "p" }));
    let mut dropped = Vec::new();
    for (rein, tool, plain, changes) in [
        (
            "claude-code",
            "Grep",
            &grep,
            json!({ "output_mode": "count", "type": "rust", "head_limit": 5, "offset": 5 }),
        ),
        (
            "claude-code",
            "Grep",
            &grep,
            json!({ "output_mode": "content", "multiline": true, "-i": true, "glob": "a" }),
        ),
        (
            "claude-code",
            "Grep",
            &lines,
            json!({ "-A": 1, "-B": 1, "-C": 1, "context": 1, "-o": true, "-n": false }),
        ),
        (
            "claude-code",
            "Bash",
            &line,
            json!({ "timeout": 5000, "run_in_background": true, "dangerouslyDisableSandbox": true }),
        ),
        (
            "claude-code",
            "Read",
            &json!({ "file_path": "a" }),
            json!({ "offset": 2, "limit": 2, "pages": "1-2", "allow_large": true }),
        ),
        (
            "claude-code",
            "Agent",
            &prompt,
            json!({ "subagent_type": "Plan", "model": "m", "effort": "low", "run_in_background": true }),
        ),
        (
            "codex",
            "exec_command",
            &json!({ "cmd": "ls" }),
            json!({ "tty": true, "login": true, "sandbox_permissions": "require_escalated" }),
        ),
        ("codex", "view_image", &json!({ "path": "a" }), json!({ "detail": "original" })),
        ("opencode", "bash", &line, json!({ "timeout": 5000, "workdir": "src" })),
        (
            "opencode",
            "webfetch",
            &json!({ "url": "http://a" }),
            json!({ "timeout": 5, "format": "html" }),
        ),
    ] {
        let before = map(rein, tool, plain.clone()).unwrap().arguments;
        for (name, value) in changes.as_object().unwrap() {
            let mut changed = plain.clone();
            changed[name] = value.clone();
            if map(rein, tool, changed).unwrap().arguments == before {
                dropped.push(format!("{rein} {tool} {name}"));
            }
        }
    }
    assert!(dropped.is_empty(), "{dropped:?}");
}
