//! What each call is taken for.

use std::path::Path;

use glas_core::outside::MappedCall;
use glas_core::plan::Part;
use glas_core::tool::ToolCall;
use serde_json::{Value, json};

fn map(name: &str, arguments: Value) -> Option<MappedCall> {
    super::map(&ToolCall { id: "1".into(), name: name.into(), arguments }, Path::new("/ws"))
}

#[test]
fn each_tool_has_its_common_form() {
    let file = |tool, arguments, parts: &[Part]| MappedCall::new(tool, arguments, parts.to_vec());
    for (name, arguments, expected) in [
        (
            "Bash",
            json!({ "command": "ls", "timeout": 4500 }),
            MappedCall::shell("ls", None).with_argument("timeout", 5),
        ),
        (
            "Read",
            json!({ "file_path": "/ws/a", "limit": 2 }),
            file("read_file", json!({ "path": "a", "limit": 2 }), &[Part::read("a")]),
        ),
        (
            "Read",
            json!({ "file_path": "1 PM.png" }),
            file(
                "read_file",
                json!({ "path": "1 PM.png" }),
                &[Part::read("1 PM.png"), Part::read("1\u{202f}PM.png")],
            ),
        ),
        (
            "Write",
            json!({ "file_path": "a", "content": "x" }),
            file("write_file", json!({ "path": "a", "content": "x" }), &[Part::write("a")]),
        ),
        (
            "Edit",
            json!({ "file_path": "a", "old_string": "x", "new_string": "y", "replace_all": "true" }),
            file(
                "search_replace",
                json!({ "path": "a", "old": "x", "new": "y", "replace_all": true }),
                &[Part::read("a"), Part::write("a")],
            ),
        ),
        (
            "Agent",
            json!({ "prompt": "p", "description": "d" }),
            MappedCall::session("task", json!({ "prompt": "p", "title": "d" })),
        ),
        (
            "TodoWrite",
            json!({ "todos": [] }),
            MappedCall::session("todo_write", json!({ "todos": [] })),
        ),
    ] {
        assert_eq!(map(name, arguments), Some(expected), "{name}");
    }
}

#[test]
fn a_search_keeps_every_option() {
    for (mut given, mut expected) in [
        (json!({}), json!({ "output": "files" })),
        (json!({ "output_mode": "count", "head_limit": 0 }), json!({ "output": "count" })),
        (
            json!({ "output_mode": "content", "glob": "*.rs", "-C": "2", "-A": 3, "-B": 1, "-n": true }),
            json!({ "glob": "*.rs", "context": 2, "after": 3, "before": 1 }),
        ),
        (
            json!({ "output_mode": "content", "type": "py", "head_limit": 5, "offset": 10, "-o": false }),
            json!({ "file_type": "py", "limit": 5, "offset": 10 }),
        ),
        (
            json!({ "output_mode": "content", "multiline": true, "-o": true, "-n": false }),
            json!({ "multiline": true, "-o": true, "-n": false }),
        ),
    ] {
        (given["pattern"], given["-i"]) = ("x".into(), true.into());
        (expected["pattern"], expected["ignore_case"]) = ("x".into(), true.into());
        expected["path"] = ".".into();
        let call = map("Grep", given).unwrap();
        assert_eq!((call.tool.as_str(), call.sweeps, call.arguments), ("grep", true, expected));
    }
}

#[test]
fn paths_lead_where_the_agent_takes_them() {
    let path =
        |name, arguments| map(name, arguments).unwrap().arguments.get("path").cloned().unwrap();
    for (given, located) in [
        ("link/../a", "a"),
        ("/ws/./b//c/", "b/c"),
        ("/ws", "."),
        ("../ws2/a", "/ws2/a"),
        ("/../../etc/passwd", "/etc/passwd"),
        ("~/a", "~/a"),
        ("./~/a", "/ws/~/a"),
    ] {
        assert_eq!(path("Read", json!({ "file_path": given })), located, "{given}");
    }
    for (pattern, folder, located) in [
        ("**/*.rs", None, "."),
        ("src/a*/b", None, "src"),
        ("b/*", Some("/ws/a"), "a/b"),
        ("/etc/host*", Some("src"), "/etc"),
        ("/*", None, "/"),
    ] {
        assert_eq!(
            path("Glob", json!({ "pattern": pattern, "path": folder })),
            located,
            "{pattern}"
        );
    }
}

#[test]
fn what_could_run_otherwise_than_it_reads_is_not_understood() {
    for (name, arguments) in [
        ("bash", json!({ "command": "ls" })),
        ("Bash", json!("ls")),
        ("Bash", json!({ "command": ["ls"] })),
        ("Bash", json!({ "command": "ls", "cwd": "sub" })),
        ("Read", json!({ "file_path": " secret" })),
        ("Read", json!({ "file_path": "secret\u{feff}" })),
        ("Read", json!({ "file_path": "~/../ws/secret" })),
        ("Write", json!({ "path": "a", "content": "" })),
        ("Write", json!({ "file_path": "a", "path": "b", "content": "" })),
        (
            "Edit",
            json!({ "file_path": "a", "old_string": "x", "new_string": "y", "replace_all": 1 }),
        ),
        ("Grep", json!({ "pattern": "x", "path": ["a"] })),
        ("Grep", json!({ "pattern": "x", "output_mode": "json" })),
        ("Grep", json!({ "pattern": "x", "-A": "many" })),
        ("Glob", json!({ "pattern": "/ws/*/../../*" })),
        ("Agent", json!({ "prompt": "p", "isolation": "worktree" })),
        ("WebFetch", json!({ "url": "https://example.test" })),
    ] {
        assert_eq!(map(name, arguments.clone()), None, "{name} {arguments}");
    }
}
