//! Tables of calls, and what they map to.

use glas_core::plan::Plan;

use super::*;

fn mapped(name: &str, arguments: &Value) -> Option<MappedCall> {
    map(&ToolCall { id: "call".into(), name: name.into(), arguments: arguments.clone() })
}

/// The common tool, and each effect with its target.
fn summary(call: &MappedCall) -> String {
    let effects: Vec<_> = match &call.plan {
        Plan::Parts { parts, .. } => parts
            .iter()
            .map(|part| {
                let target = part.path.as_ref().or(part.host.as_ref());
                format!("{} {}", part.effect, target.map_or("-", String::as_str))
            })
            .collect(),
        Plan::Shell(line) => vec![format!("{line} in {}", call.folder.as_deref().unwrap_or("."))],
        other => panic!("{other:?}"),
    };
    format!("{}: {}", call.tool, effects.join(", "))
}

#[test]
fn each_tool_has_its_effects() {
    let patch = "*** Begin Patch\r\n*** Update File: a\r\n*** Move to: b\n@@\n+*** Add File: no\n\
                 *** Delete File: c\n*** End Patch";
    let table = [
        (
            "bash",
            json!({"command": "ls", "timeout": 5, "description": "x"}),
            "run_terminal_cmd: ls in .",
        ),
        (
            "question",
            json!({"questions": [{"question": "Which?"}]}),
            "ask_user_question: session -",
        ),
        ("BaSh", json!({"command": "ls", "workdir": "a"}), "run_terminal_cmd: ls in a"),
        ("bash", json!({"command": "ls", "workdir": ""}), "run_terminal_cmd: ls in ."),
        ("read", json!({"filePath": "/repo/a", "offset": 2}), "read_file: read /repo/a"),
        ("write", json!({"filePath": "a", "content": ""}), "write_file: write a"),
        (
            "edit",
            json!({"filePath": "a", "oldString": "a", "newString": "b"}),
            "search_replace: read a, write a",
        ),
        (
            "apply_patch",
            json!({"patchText": patch}),
            "write_file: read a, write a, write b, write c",
        ),
        ("apply_patch", json!({"patchText": "*** Add File: a\n+b"}), "write_file: write a"),
        ("grep", json!({"pattern": "x"}), "grep: read ."),
        ("glob", json!({"pattern": "*", "path": "src"}), "list_dir: read src"),
        (
            "tas\u{212a}",
            json!({"prompt": "p", "subagent_type": "general", "command": "c"}),
            "task: session -",
        ),
        ("todowrite", json!({"todos": []}), "todo_write: session -"),
        (
            "webfetch",
            json!({"url": "https://a@B.example\\@c/"}),
            "web_fetch: network b.example:443",
        ),
    ];
    for (name, arguments, expected) in table {
        assert_eq!(mapped(name, &arguments).as_ref().map(summary).as_deref(), Some(expected));
    }
}

#[test]
fn a_search_sweeps_with_the_arguments_of_the_common_grep() {
    let call = mapped("grep", &json!({"pattern": "x", "include": "*.rs"})).unwrap();
    assert!(call.sweeps);
    assert_eq!(call.arguments, json!({"pattern": "x", "path": ".", "glob": "*.rs"}));
}

#[test]
fn what_is_not_understood_is_not_mapped() {
    let table = [
        ("skill", json!({"name": "a"})),
        ("bash", json!("ls")),
        ("bash", json!(["ls", null])),
        ("bash", json!({"command": ["ls"]})),
        ("bash", json!({"command": "ls", "cwd": "a"})),
        ("bash", json!({"command": "ls", "workdir": "link/.."})),
        ("read", json!({"filePath": "a", "path": "b"})),
        ("read", json!({"filePath": ""})),
        ("read", json!({"filePath": "~/a"})),
        ("apply_patch", json!({"patchText": "*** Delete File: c\u{85}"})),
        ("apply_patch", json!({"patchText": "*** Update File: a\n*** Move to:\u{feff}b"})),
        ("write", json!({"filePath": "/repo/link/../a", "content": ""})),
        ("apply_patch", json!({"patchText": "*** Begin Patch\n*** End Patch"})),
        ("task", json!({"prompt": "p", "subagent_type": "general", "background": true})),
        ("webfetch", json!({"url": "file:///etc/passwd"})),
    ];
    for (name, arguments) in table {
        assert_eq!(mapped(name, &arguments), None, "{name} {arguments}");
    }
}
