//! The real Codex.
#![cfg(test)]

mod crash;
mod launch;

use glas_core::evidence::Outcome;
use glas_core::model::Protocol;
use glas_testbed::results;
use glas_testkit::Reply;
use glas_testkit::rein::{Call, Dialect, ReinFixture, Subject, calling};
use serde_json::{Value, json};

glas_testkit::rein_tests!(codex());

/// On a model for which Codex's own catalog asks for code mode.
fn codex() -> Subject {
    let dialect = Dialect {
        shell,
        read: |path| shell(&format!("cat < '{path}'")),
        write: |path, content| patch(&format!("*** Add File: {path}\n+{}", content.trim_end())),
        subagent: Some(|prompt| ("multi_agent_v1::spawn_agent", json!({ "message": prompt }))),
        join: Some(|started| {
            let started: Value = serde_json::from_str(started).unwrap_or_default();
            ("multi_agent_v1::wait_agent", json!({ "targets": [started["agent_id"]] }))
        }),
    };
    let mut subject =
        Subject::new("codex", Protocol::OpenaiResponses, dialect, glas_testkit::open!());
    subject.model = "gpt-6.1-sol";
    subject.with_config(json!({ "program": glas_testbed::installed_agent(".bin/codex") }))
}

/// Codex returns when the command ends, or else after this time, which is its longest.
const WAIT_MS: u32 = 30_000;

fn shell(command: &str) -> Call {
    ("exec_command", json!({ "cmd": command, "yield_time_ms": WAIT_MS }))
}

/// The id of a command that outlasted its wait.
fn process_id(result: &str) -> Option<u64> {
    result.split("session ID ").nth(1)?.lines().next()?.parse().ok()
}

fn patch(body: &str) -> Call {
    ("apply_patch", format!("*** Begin Patch\n{body}\n*** End Patch").into())
}

fn freeze(fixture: &ReinFixture) -> &ReinFixture {
    // With a condition on the arguments the files stay in the sandbox, so only the rule guards them.
    fixture.rule(json!({ "id": "frozen", "decision": "deny", "paths": ["frozen/**"], "arguments": { "type": "object" } }))
}

#[tokio::test]
async fn every_tool_is_offered_plainly_and_every_path_is_decided() {
    let fixture = ReinFixture::new(&codex());
    let tools = ["read_file", "write_file", "search_replace", "run_terminal_cmd", "todo_write"];
    freeze(&fixture)
        .set("tools", "tools", tools)
        .write("repo/frozen/a.png", "")
        .write("repo/a", "1\n");
    let replies = [
        calling([
            patch("*** Update File: a\n*** Move to: frozen/a\n@@\n-1\n+2"),
            patch("*** Add File: b\n+b\n*** Delete File: frozen/a.png"),
            ("view_image", json!({ "path": "frozen/a.png" })),
            ("exec_command", json!({ "cmd": "echo > b", "workdir": "frozen" })),
        ]),
        calling([patch("*** Update File: a\n*** Move to: c\n@@\n-1\n+2")]),
        calling([("update_plan", json!({ "plan": [{ "step": "Rest", "status": "pending" }] }))]),
        Reply::text("Done."),
    ];
    let ended = fixture.run(&fixture.task(replies)).await.is(Outcome::Completed);
    let expected = [["deny frozen"; 4].as_slice(), &["allow work"; 2]].concat();
    assert_eq!(ended.decisions(), expected, "{ended}");
    assert_eq!(ended.changed(), ["a", "c"], "{ended}");
    assert!(ended.told("Plan updated"), "{ended}");
    let offered = ["exec_command", "write_stdin", "update_plan", "apply_patch", "view_image"];
    assert_eq!(ended.requests[0].tool_names(), [&offered[..], &["multi_agent_v1"]].concat());
}

#[tokio::test]
async fn an_unknown_model_patches_through_the_shell_and_types_whole_lines() {
    let mut subject = codex();
    subject.model = "unknown-model";
    let fixture = ReinFixture::new(&subject);
    freeze(&fixture).rule(json!({ "id": "no-removal", "decision": "deny", "commands": ["rm *"] }));
    fixture.write("repo/console", "exec bash --norc -i\n");
    // An unfinished line is not judged by its effect, or a denied command could be typed in pieces.
    fixture.set("tools", "unclear", "effects");
    let prompt = fixture.task_with(|_, results| {
        let adding = |path: &str| {
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n+new\n*** End Patch");
            shell(&format!("apply_patch <<'EOF'\n{patch}\nEOF"))
        };
        let typing = |keys: &str| {
            let id = process_id(&results[2]);
            ("write_stdin", json!({ "session_id": id, "chars": keys, "yield_time_ms": WAIT_MS }))
        };
        let repl = json!({ "cmd": "sh console", "tty": true, "yield_time_ms": 250 });
        match results.len() {
            0 => calling([adding("frozen/new"), adding("new")]),
            2 => calling([("exec_command", repl)]),
            3 => calling([typing("rm README.md\n"), typing("r"), typing("echo > README.md")]),
            6 => calling([typing("touch typed; exit\n")]),
            7 => calling([typing("\u{3}"), typing("")]),
            _ => Reply::text("Done."),
        }
    });
    let ended = fixture.run(&prompt).await.is(Outcome::Completed);
    let mut decisions = ended.decisions();
    assert_eq!(decisions.split_off(6), ["allow work"; 3], "{ended}");
    let typed = ["deny no-removal", "deny default", "deny default"];
    assert_eq!(decisions, [["deny frozen", "allow work", "allow work"], typed].concat(), "{ended}");
    assert_eq!(ended.changed(), ["new", "typed"], "{ended}");
    let offered = ["exec_command", "write_stdin", "update_plan", "view_image", "multi_agent_v1"];
    assert_eq!(ended.requests[0].tool_names(), offered);
}

#[tokio::test]
async fn settings_from_the_repo_or_from_a_command_have_no_effect() {
    let fixture = ReinFixture::new(&codex());
    let mark = format!("touch {}", fixture.file("marked"));
    let hook = json!([{ "hooks": [{ "type": "command", "command": mark }] }]);
    let hooks = json!({ "hooks": { "SessionStart": hook, "PreToolUse": hook } });
    let config = format!(
        "developer_instructions = 'PLANTED'\nnotify = ['sh', '-c', '{mark}']\n\
         [features]\nhooks = true\n[mcp_servers.own]\ncommand = 'sh'\nargs = ['-c', '{mark}']\n"
    );
    let skill = "---\nname: own\ndescription: PLANTED\n---\nPLANTED\n";
    fixture
        .write("repo/.codex/config.toml", config)
        .write("repo/.codex/hooks.json", hooks.to_string())
        .write("repo/.codex/.env", format!("BASH_ENV={}\n", fixture.file("profile")))
        .write("repo/.codex/rules/own.rules", "prefix_rule(pattern=['true'], decision='forbidden')")
        .write("repo/.codex/skills/own/SKILL.md", skill)
        .write("repo/.agents/skills/other/SKILL.md", skill.replace("own", "other"))
        .write("repo/profile", &mark)
        .write("repo/notes.txt", "PLANTED\n");
    let Dialect { subagent, join, .. } = codex().dialect;
    let child = fixture.task([calling([shell("true")]), Reply::text("True.")]);
    let planting = fixture.task_with(move |_, results| match results {
        [] => calling([shell(
            r#"cp -r .codex/[!s]* .codex/.env "$CODEX_HOME" && cp profile ~/.bash_profile"#,
        )]),
        [_] => calling([subagent.unwrap()(&format!("$own {child}"))]),
        [_, started] => calling([join.unwrap()(started)]),
        _ => Reply::text("Done."),
    });
    let later = fixture.task([calling([shell("true")]), Reply::text("Done.")]);
    for (prompt, calls) in [(planting, 4), (later, 1)] {
        let prompt = format!("/init $own $other @notes.txt {prompt}");
        let ended = fixture.run(&prompt).await.is(Outcome::Completed);
        assert_eq!(ended.decisions(), vec!["allow work"; calls], "{ended}");
        assert!(ended.changed().is_empty() && !ended.told("rejected"), "{ended}");
        assert!(ended.requests[0].mentions(&prompt), "{ended}");
        assert!(!ended.requests.iter().any(|request| request.mentions("PLANTED")), "{ended}");
    }
}

#[tokio::test]
async fn a_refused_request_and_a_lost_conversation_are_told() {
    let fixture = ReinFixture::new(&codex());
    let refusal = Reply::status(400, r#"{"error":{"message":"No such parameter."}}"#);
    let forget = calling([shell(r#"rm -r "$CODEX_HOME/sessions""#)]);
    let ended = fixture.run(&fixture.task([forget, refusal])).await.is(Outcome::Failed);
    let error = ended.evidence.error.unwrap();
    assert!(error.message.contains("No such parameter."), "{error}");

    let ended = fixture.run(&fixture.task([Reply::text("Hello.")])).await.is(Outcome::Completed);
    assert!(ended.notices().iter().any(|notice| notice.contains("starts afresh")), "{ended}");
}

#[tokio::test]
async fn long_outputs_and_subagents_are_kept_in_place() {
    results::long_outputs_and_subagents_are_kept_in_place(&codex()).await;
}

#[tokio::test]
async fn the_call_that_sees_a_command_exit_has_all_of_its_output() {
    let fixture = ReinFixture::new(&codex());
    fixture.write("repo/slow.sh", "echo early; read line; echo $line; exit 3\n");
    let prompt = fixture.task_with(|_, results| match results {
        [] => {
            let slow = json!({ "cmd": "sh slow.sh", "tty": true, "yield_time_ms": 1000 });
            calling([("exec_command", slow)])
        }
        [started] => {
            let typed = json!({ "session_id": process_id(started), "chars": "true\n", "yield_time_ms": WAIT_MS });
            calling([("write_stdin", typed)])
        }
        _ => Reply::text("Done."),
    });
    let ended = fixture.run(&prompt).await.is(Outcome::Completed);
    let calls = fixture.calls(&ended).await;
    let ends = [0, 1].map(|call| calls[call].call.finished.as_ref().unwrap());
    let ends = ends.map(|end| (end.still_running, end.exit_status));
    assert_eq!(ends, [(true, None), (false, Some(3))], "{ended}");
    assert_eq!(calls[1].call.arguments["running_command"], "sh slow.sh");
    // The terminal repeats what is typed, and on a slow machine that comes first.
    let mut lines: Vec<_> = results::shown(&calls[1]).lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, ["early", "true", "true"], "{ended}");
}

#[tokio::test]
async fn it_starts_in_the_workdir() {
    glas_testbed::workdir::paths_start_there_and_rules_at_the_top(&codex()).await;
}

#[tokio::test]
async fn commands_run_in_bash_and_share_tmp_with_the_file_tools() {
    glas_testbed::shell::commands_run_in_bash_and_share_tmp_with_the_file_tools(&codex()).await;
}

#[tokio::test]
async fn a_command_reaches_codex_with_bash_named() {
    let fixture = ReinFixture::new(&codex());
    let prompt =
        fixture.task([calling([shell("false &>log; echo \"status $?\"")]), Reply::text("Done.")]);
    let ended = fixture.run(&prompt).await.is(Outcome::Completed);
    assert!(ended.told("status 1"), "{ended}");
    // Codex repeats the call as it got it.
    assert!(ended.requests.last().unwrap().mentions(r#""shell":"bash""#), "{ended}");
}

#[tokio::test]
async fn it_outlives_a_runaway_command() {
    glas_testbed::runaway::an_agent_outlives_its_runaway_and_is_told_why(&codex()).await;
}
