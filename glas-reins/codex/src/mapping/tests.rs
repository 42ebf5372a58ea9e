//! Tables of calls and what they are taken for.

use glas_core::plan::Plan;
use serde_json::{Value, json};

/// The common tool and its plan in one line, or `external`.
fn mapped(tool: &str, arguments: &Value) -> String {
    let Some(call) = super::map(tool, arguments) else {
        return "external".into();
    };
    let plan = match call.plan {
        Plan::Parts { parts, .. } => parts
            .into_iter()
            .map(|part| format!("{} {}", part.effect, part.path.unwrap_or_default()))
            .collect::<Vec<_>>()
            .join(", "),
        Plan::Shell(line) => {
            line.replace("$unknown\n", "unclear ").replace(">&'$unknown'\n", "unreadable ")
        }
        other => panic!("{other:?}"),
    };
    let folder = call.folder.map(|folder| format!(" in {folder}")).unwrap_or_default();
    format!("{}{folder}: {}", call.tool, plan.trim_end())
}

fn patch(body: &str) -> String {
    format!("*** Begin Patch\n{body}\n*** End Patch")
}

#[test]
fn calls_map_only_when_every_argument_is_understood() {
    let spawn = "multi_agent_v1::spawn_agent";
    for (tool, arguments, expected) in [
        (
            "exec_command",
            json!({"cmd": "ls", "workdir": null, "tty": true}),
            "run_terminal_cmd: ls",
        ),
        ("exec_command", json!({"cmd": "ls", "workdir": "src"}), "run_terminal_cmd in src: ls"),
        ("exec_command", json!({"cmd": "ls", "workdir": "link/.."}), "external"),
        ("exec_command", json!({"cmd": "ls", "workdir": 1}), "external"),
        ("exec_command", json!({"cmd": "ls", "shell": "./bash"}), "external"),
        ("exec_command", json!({"cmd": "ls", "environment_id": "far"}), "external"),
        ("exec_command", json!({"cmd": ["ls"]}), "external"),
        ("exec_command", json!("ls"), "external"),
        ("view_image", json!({"path": "a.png"}), "read_file: read a.png"),
        ("view_image", json!({"path": "file:///a.png"}), "external"),
        ("update_plan", json!({"plan": []}), "todo_write: session"),
        (
            "message_user::request_user_input",
            json!({"questions": [{"id": "a", "question": "Which?"}]}),
            "ask_user_question: session",
        ),
        (spawn, json!({"message": "Look."}), "task: session"),
        (spawn, json!({"message": "Look.", "items": [{"path": "a.png"}]}), "external"),
        ("multi_agent_v1::wait_agent", json!({"targets": ["a"]}), "task: session"),
        ("other::exec_command", json!({"cmd": "ls"}), "external"),
        ("exec", json!({"input": "tools.exec_command({cmd: 'ls'})"}), "external"),
    ] {
        assert_eq!(mapped(tool, &arguments), expected, "{tool} {arguments}");
    }
}

#[test]
fn a_patch_has_a_part_for_every_path() {
    for (body, expected) in [
        ("*** Add File: a b\n+*** Add File: text", "write_file: write a b"),
        ("*** Update File: a\n@@\n *** stars: here\n-x\n+y", "search_replace: read a, write a"),
        ("*** Update File: a\n*** Move to: b\n-x\n+y", "write_file: read a, write a, write b"),
        ("*** Delete File: a\r\n \t*** Delete File: /b\r", "write_file: write a, write /b"),
        ("*** Delete File: a\n*** End Patch\n*** Delete File: b", "write_file: write a, write b"),
        ("*** Delete File: a ", "external"),
        ("*** Delete File:  a", "external"),
        ("*** Delete File: ~/a", "external"),
        ("*** Delete File: link/../a", "external"),
        ("*** Environment ID: far\n*** Delete File: a", "external"),
        ("*** Copy File: a", "external"),
        ("", "external"),
    ] {
        assert_eq!(mapped("apply_patch", &json!({ "input": patch(body) })), expected, "{body}");
    }
    let added = super::map("apply_patch", &json!({ "input": patch("*** Add File: a\n+x\n+y") }));
    assert_eq!(added.unwrap().arguments, json!({ "path": "a", "content": "x\ny\n" }));
}

#[test]
fn a_patch_in_a_shell_line_is_a_patch_or_unclear() {
    let body = patch("*** Add File: a\n+$(id)");
    let in_src = |line: String| mapped("exec_command", &json!({ "cmd": line, "workdir": "src" }));
    assert_eq!(in_src(format!("apply_patch <<'EOF'\n{body}\nEOF\n")), "write_file: write src/a");
    assert_eq!(
        in_src(format!("cd b && applypatch << \"P\"\n{body}\nP")),
        "write_file: write src/b/a"
    );
    for line in [
        format!("apply_patch <<EOF\n{body}\nEOF"),
        format!("apply_patch <<'EOF'\n{body}\nEOF\nrm b\nEOF"),
        format!("apply_patch <<'EOF' && rm b\n{body}\nEOF"),
        format!("cd $X && apply_patch <<'EOF'\n{body}\nEOF"),
        format!("apply_patch '{body}'"),
    ] {
        assert_eq!(in_src(line.clone()), format!("run_terminal_cmd in src: unclear {line}"));
    }
    assert_eq!(in_src("rg apply_patch".into()), "run_terminal_cmd in src: rg apply_patch");
}

#[test]
fn input_is_clear_only_as_whole_lines() {
    let typed = |keys: &str| mapped("write_stdin", &json!({ "session_id": 1, "chars": keys }));
    for (keys, expected) in [
        ("", "session"),
        ("\u{3}", "session"),
        ("git commit -m 'One'\n", "git commit -m 'One'"),
        ("ls\rgit push\r\n", "ls\ngit push"),
        ("echo x > a\n", "unclear echo x > a"),
    ] {
        assert_eq!(typed(keys), format!("run_terminal_cmd: {expected}"));
    }
    for keys in [
        "git pu",
        "git \\\n",
        "git pus\t\n",
        "echo \u{3}git push\n",
        "!git\n",
        "^status^push\n",
        "echo '\ngit push\n'\n",
    ] {
        assert!(typed(keys).starts_with("run_terminal_cmd: unreadable "), "{keys:?}");
    }
}

#[test]
fn a_command_that_names_no_shell_gets_bash() {
    let completed = |arguments| super::in_bash("exec_command", &arguments);
    let in_bash = Some(json!({ "cmd": "ls", "shell": "bash" }));
    assert_eq!(completed(json!({ "cmd": "ls" })), in_bash);
    assert_eq!(completed(json!({ "cmd": "ls", "shell": null })), in_bash);
    assert_eq!(completed(json!({ "cmd": "ls", "shell": "" })), in_bash);
    assert_eq!(completed(json!({ "cmd": "ls", "shell": "zsh" })), None);
    assert_eq!(super::in_bash("write_stdin", &json!({ "chars": "" })), None);
}
