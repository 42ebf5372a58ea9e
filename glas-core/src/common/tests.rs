//! Calls as JSON, as types and as lines.

use serde_json::json;

use super::*;

#[test]
fn a_call_is_written_as_it_was_read() {
    for (tool, arguments) in [
        ("read_file", json!({ "path": "a", "limit": 2 })),
        ("write_file", json!({ "path": "a", "content": "" })),
        ("write_file", json!({ "path": "a", "patch": "p", "folder": "src" })),
        ("search_replace", json!({ "path": "a", "old": "x", "new": "y", "replace_all": false })),
        ("search_replace", json!({ "path": "a", "patch": "p" })),
        ("grep", json!({ "pattern": "x", "output": "files" })),
        ("run_terminal_cmd", json!({ "command": "ls", "folder": "src" })),
        ("todo_write", json!({ "todos": [{ "content": "Test", "status": "pending" }] })),
        ("enter_plan_mode", json!({})),
        ("memory_put", json!({ "name": "a", "text": "b" })),
    ] {
        let call = CommonCall::parse(tool, &arguments).unwrap();
        assert_eq!((call.tool().name(), call.arguments()), (tool, arguments));
    }
}

#[test]
fn only_a_required_argument_must_be_in_order() {
    let odd = json!({ "path": "[masked]", "offset": "[masked]", "limit": 2.0, "pages": "1" });
    let read = ReadFile { path: "[masked]".into(), offset: None, limit: Some(2) };
    assert_eq!(CommonCall::parse("read_file", &odd), Some(read.into()));
    for (tool, arguments) in [
        ("read_file", json!({ "path": 1 })),
        ("read_file", json!(["a"])),
        ("grep", json!({ "path": "a", "patch": "p" })),
        ("Read", json!({ "path": "a" })),
    ] {
        assert_eq!(CommonCall::parse(tool, &arguments), None, "{tool} {arguments}");
    }
}

#[test]
fn any_call_is_one_harmless_line() {
    for (tool, arguments, expected) in [
        ("run_terminal_cmd", json!({ "command": "ls\nrm a" }), "run_terminal_cmd ls…"),
        ("grep", json!({ "pattern": "\u{1b}[2J\r!", "path": "a" }), r"grep \u{1b}[2J\r!"),
        ("memory_get", json!({ "name": "a", "command": "b" }), "memory_get a"),
        ("enter_plan_mode", json!({}), "enter_plan_mode"),
        ("write_file", json!({ "path": "a" }), "write_file a"),
        ("bo\u{202e}ok", json!({ "seats": [1] }), r#"bo\u{202e}ok {"seats":[1]}"#),
    ] {
        assert_eq!(one_line(tool, &arguments), expected);
    }
    assert_eq!(subject("task", &json!({ "prompt": "é".repeat(99) })), "é".repeat(40) + "…");
}
