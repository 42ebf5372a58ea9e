//! Tables of entries and calls, and what is made of them.

mod agreement;

use std::path::Path;

use glas_core::outside::MappedCall;
use glas_core::plan::Plan;
use glas_core::registry::ConfigFault;
use glas_core::rein::{Capability, Rein};
use glas_core::tool::ToolCall;
use serde_json::{Value, json};

use crate::config::AcpRein;
use crate::{placeholders, reported};

fn entry(mut config: Value) -> Result<AcpRein, ConfigFault> {
    config["program"] = "agent".into();
    serde_json::from_value::<AcpRein>(config).unwrap().checked()
}

fn gated(tools: &Value) -> Value {
    json!({ "protocol": "openai-chat", "args": ["--url={relay_url}"], "tools": tools })
}

/// The common tool and its plan in one line, or `external`.
fn shown(call: Option<MappedCall>) -> String {
    let Some(call) = call else {
        return "external".into();
    };
    let plan = match call.plan {
        Plan::Parts { parts, .. } => parts
            .into_iter()
            .map(|part| format!("{} {}", part.effect, part.path.or(part.host).unwrap_or_default()))
            .collect::<Vec<_>>()
            .join(", "),
        Plan::Shell(line) => line,
        other => panic!("{other:?}"),
    };
    let folder = call.folder.map(|folder| format!(" in {folder}")).unwrap_or_default();
    format!("{}{folder}: {}", call.tool, plan.trim_end())
}

#[test]
fn an_entry_that_would_not_be_gated_as_written_is_refused() {
    let task = json!({ "t": { "tool": "task", "arguments": { "text": "prompt" } } });
    for (config, field, words) in [
        (json!({ "protocol": "openai-chat", "tools": task }), "protocol", "{relay_url}"),
        (json!({ "env": { "URL": "{relay_url}" } }), "env", "needs a `protocol`"),
        (json!({ "meta": { "a": ["{stat}"] } }), "meta", "not one of"),
        (json!({ "tools": task }), "tools", "go together"),
        (gated(&json!({})), "protocol", "go together"),
        (gated(&json!({ "t": { "tool": "read_file" } })), "tools.t", "lead to `path`"),
        (gated(&json!({ "t": { "tool": "task", "arguments": { "a": "b" } } })), "tools.t", "only"),
        (json!({ "read_only": ["lib"] }), "read_only.0", "absolute"),
    ] {
        let Err(ConfigFault::Value { path, cause }) = entry(config.clone()) else {
            panic!("{config} is accepted");
        };
        assert!(path.join(".") == field && cause.contains(words), "{config}: {path:?} {cause}");
    }
    let asks =
        |config| entry(config).unwrap().describe().capabilities.contains(&Capability::AsksFirst);
    assert_eq!((asks(gated(&task)), asks(json!({}))), (true, false));
}

#[test]
fn a_placeholder_is_filled_once_and_other_braces_stay() {
    let template = json!({ "{model}": ["{{model}} ${model} {env:X} {} {"] });
    let filled = placeholders::fill(&template, &mut |_| "\"{state}".into());
    assert_eq!(filled, json!({ "\"{state}": ["{\"{state}} ${model} {env:X} {} {"] }));
}

#[test]
fn a_gated_call_maps_only_as_declared() {
    let entry = entry(gated(&json!({
        "sh": {
            "tool": "run_terminal_cmd",
            "arguments": { "line": "command", "cmd": "command", "dir": "folder" },
            "ignored": ["label"],
        },
        "edit": { "tool": "search_replace", "arguments": { "f": "path", "a": "old", "b": "new" } },
        "glob": { "tool": "list_dir", "arguments": { "p": "pattern" } },
        "get": { "tool": "web_fetch", "arguments": { "url": "url" } },
    })))
    .unwrap();
    for (name, arguments, expected) in [
        ("sh", json!({ "line": "ls", "label": "List", "dir": null }), "run_terminal_cmd: ls"),
        ("sh", json!({ "cmd": "ls", "dir": "src" }), "run_terminal_cmd in src: ls"),
        ("sh", json!({ "line": "ls", "cmd": "rm a" }), "external"),
        ("sh", json!({ "line": "ls", "env": { "A": "b" } }), "external"),
        ("sh", json!({ "line": "ls", "dir": ["src"] }), "external"),
        ("sh", json!({ "line": ["ls"] }), "external"),
        ("Sh", json!({ "line": "ls" }), "external"),
        ("edit", json!({ "f": "a", "a": "x", "b": "" }), "search_replace: read a, write a"),
        ("edit", json!({ "f": " a", "a": "", "b": "" }), "external"),
        ("edit", json!({ "f": "link/../a", "a": "", "b": "" }), "external"),
        ("edit", json!({ "a": "", "b": "" }), "external"),
        ("glob", json!({ "p": "**/*.rs" }), "list_dir: read ."),
        ("glob", json!({ "p": "{..,a}/*" }), "external"),
        ("get", json!({ "url": "https://a@Example.org/b" }), "web_fetch: network example.org:443"),
    ] {
        let call = ToolCall { id: String::new(), name: name.into(), arguments };
        assert_eq!(shown(entry.map_call(&call, Path::new("/w"))), expected, "{call:?}");
    }
}

#[test]
fn an_observed_call_maps_by_its_kind() {
    let at = |path| json!([{ "path": path }]);
    let diff = json!([{ "type": "diff", "path": "/w/a", "oldText": "x", "newText": "y" }]);
    for (fields, expected) in [
        (json!({ "kind": "execute", "rawInput": { "command": "ls" } }), "run_terminal_cmd: ls"),
        (
            json!({ "kind": "read", "rawInput": { "command": ["cat", "a b"], "cwd": "/w" } }),
            "run_terminal_cmd in /w: cat 'a b'",
        ),
        (json!({ "kind": "execute", "title": "ls" }), "external"),
        (json!({ "kind": "read", "locations": at("/w/a") }), "read_file: read /w/a"),
        (json!({ "kind": "edit", "content": diff }), "search_replace: read /w/a, write /w/a"),
        (
            json!({ "kind": "edit", "locations": at("/w/a"), "rawInput": { "filePath": "b" } }),
            "write_file: write /w/a, write b",
        ),
        (json!({ "kind": "edit", "title": "Edit a" }), "external"),
        (json!({ "kind": "move", "locations": at("/w/a") }), "external"),
        (json!({ "kind": "search" }), "grep: read ."),
        (json!({ "kind": "fetch", "rawInput": { "url": "http://a" } }), "web_fetch: network a:80"),
        (json!({ "kind": "launch", "locations": at("/w/a") }), "external"),
    ] {
        let call = reported::call("", fields.as_object().unwrap());
        assert_eq!(shown(reported::map(&call)), expected, "{fields}");
    }
}

#[test]
fn an_observed_command_keeps_the_input_that_has_no_common_name() {
    let arguments = |input: &Value| {
        let fields = json!({ "kind": "execute", "rawInput": input });
        reported::map(&reported::call("", fields.as_object().unwrap())).unwrap().arguments
    };
    assert_eq!(
        arguments(&json!({ "cmd": "ls", "description": "List" })),
        json!({ "command": "ls" })
    );
    let input = json!({ "cmd": "ls", "env": { "PATH": "." } });
    assert_eq!(arguments(&input), json!({ "command": "ls", "input": input }));
}
