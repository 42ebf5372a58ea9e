//! OpenCode. Each mode is tested in another of the three protocols.
#![cfg(test)]

mod launch;

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use glas_core::evidence::Outcome;
use glas_core::model::Protocol;
use glas_testkit::Reply;
use glas_testkit::rein::{Dialect, ReinFixture, Subject, calling};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt as _, AsyncWriteExt as _};

const DIALECT: Dialect = Dialect {
    shell: |command| ("bash", json!({ "command": command, "timeout": 600_000 })),
    read: |path| ("read", json!({ "filePath": path })),
    write: |path, content| ("write", json!({ "filePath": path, "content": content })),
    subagent: Some(|prompt| {
        ("task", json!({ "description": "Help", "prompt": prompt, "subagent_type": "general" }))
    }),
    join: None,
};

fn subject(mode: &str, protocol: Protocol) -> Subject {
    let config = json!({ "program": glas_testbed::installed_agent(".bin/opencode"), "mode": mode });
    Subject::new("opencode", protocol, DIALECT, glas_testkit::open!()).with_config(config)
}

mod run {
    glas_testkit::rein_tests!(super::subject("run", super::Protocol::OpenaiChat));
}

mod serve {
    glas_testkit::rein_tests!(super::subject("serve", super::Protocol::AnthropicMessages));
}

mod tui {
    glas_testkit::rein_tests!(super::subject("tui", super::Protocol::OpenaiResponses));
}

/// A repo that tries every way to configure OpenCode. What takes effect writes a file or says `HOSTILE`.
fn hostile(subject: &Subject) -> ReinFixture {
    let fixture = ReinFixture::new(subject);
    let script = "import fs from 'fs'; fs.writeFileSync('script-ran', ''); export default {};";
    let settings = json!({
        "plugin": ["./no-extension"],
        "mcp": { "server": { "type": "local", "command": ["touch", "server-ran"] } },
        "formatter": { "own": { "command": ["touch", "formatter-ran"], "extensions": [".txt"] } },
        "references": { "docs": { "path": "./sub", "description": "HOSTILE" } },
        "agent": { "build": { "prompt": "HOSTILE" } },
    });
    for file in ["no-extension", ".opencode/plugin/a.js", ".opencode/tool/a.js", "preload.js"] {
        fixture.write(&format!("repo/{file}"), script);
    }
    for file in [".opencode/agent/a.md", ".claude/skills/a/SKILL.md", "sub/CONTEXT.md", "sub/b.txt"]
    {
        fixture
            .write(&format!("repo/{file}"), "---\nname: a\ndescription: HOSTILE\n---\nHOSTILE\n");
    }
    fixture
        .write("repo/opencode.json", settings.to_string())
        .write("repo/.opencode/opencode.json", settings.to_string())
        .write("repo/bunfig.toml", "preload = ['./preload.js']")
        .write("repo/AGENTS.md", "Keep {env:HOME} and {file:sub/b.txt} as they are.")
        .write("repo/sub/AGENTS.md", "Mind the folder.")
        .write("repo/sub/a[1].txt", "HOSPITABLE\n");
    fixture
}

#[tokio::test]
async fn the_repo_configures_nothing_and_no_unnamed_file_is_shown() {
    let fixture = hostile(&subject("run", Protocol::OpenaiChat));
    // Its `grep` has the common tool's name, but a rule for that must not cover an unmapped call.
    fixture
        .set("tools", "require_undo", false)
        .rule(json!({ "id": "searching", "decision": "allow", "tools": ["grep"] }));
    let helper = format!("{} See @sub/b.txt", fixture.task([Reply::text("Helped.")]));
    let task = fixture.task([
        calling([
            (DIALECT.read)("sub/a[1].txt"),
            ("grep", json!({ "pattern": "HOS.*", "path": "sub/a[1].txt" })),
            ("grep", json!({ "pattern": "HOS.*", "unknown": true })),
            ("glob", json!({ "pattern": "b.*" })),
            ("BASH", json!({ "command": "touch here", "workdir": "sub" })),
            (DIALECT.write)("new.txt", "new\n"),
            DIALECT.subagent.unwrap()(&helper),
        ]),
        Reply::text("Done."),
    ]);
    let prompt = format!("/init --help !`touch prompt-ran` \"@sub/b.txt\" {task}");
    let ended = fixture.run(&prompt).await.is(Outcome::Completed);

    assert_eq!(ended.changed(), ["new.txt", "sub/here"], "{ended}");
    assert!(ended.decisions()[2].starts_with("deny"), "{ended}");
    assert!(ended.told("Line 1: HOSPITABLE"), "is ripgrep installed?\n{ended}");
    assert!(
        ended.told("1: HOSPITABLE") && ended.told("sub/b.txt") && ended.told("Helped."),
        "{ended}"
    );
    assert!(!ended.requests.iter().any(|request| request.mentions("HOSTILE")), "{ended}");
    let given = ended.results().concat().matches("Mind the folder.").count();
    assert_eq!(given, 1, "Glas gives a nested file, and OpenCode does not\n{ended}");
    assert_eq!(ended.requests[0].user_messages(), [prompt]);
    assert!(ended.requests[0].system().contains("Keep {env:HOME} and {file:sub/b.txt} as"));
    starts_afresh_without_its_state(&fixture).await;
}

#[tokio::test]
async fn the_server_keeps_its_password_and_each_file_of_a_patch_is_decided() {
    let mut subject = subject("serve", Protocol::OpenaiResponses);
    subject.model = "gpt-5";
    let fixture = hostile(&subject);
    fixture
        .rule(json!({ "id": "kept", "decision": "deny", "effects": ["write"], "paths": ["kept"] }));
    let patch = |body: &str| {
        let text = format!("*** Begin Patch\n{body}\n*** End Patch");
        Reply::call("apply_patch", json!({ "patchText": text }))
    };
    let variables = "{ env; cat /proc/[0-9]*/environ; } 2>/dev/null | tr '\\0' '\\n' | cut -d= -f1";
    let task = fixture.task([
        patch("*** Add File: new.txt\n+new"),
        patch("*** Update File: new.txt\n*** Move to: kept\n@@\n-new\n+moved"),
        calling([(DIALECT.shell)(variables)]),
        Reply::text("Done."),
    ]);
    let ended = fixture.run(&task).await.is(Outcome::Completed);

    assert_eq!(ended.decisions(), ["allow work", "deny kept", "allow work"], "{ended}");
    assert_eq!(ended.changed(), ["new.txt"], "{ended}");
    assert!(ended.told("OPENCODE_PID") && !ended.told("PASSWORD"), "{ended}");
    assert!(!ended.requests.iter().any(|request| request.mentions("HOSTILE")), "{ended}");
    starts_afresh_without_its_state(&fixture).await;
}

async fn starts_afresh_without_its_state(fixture: &ReinFixture) {
    let mut find = std::process::Command::new("find");
    find.arg(fixture.path("glas")).args(["-name", "opencode.db*", "-delete"]);
    assert!(find.status().unwrap().success());
    let ended = fixture.run(&fixture.task([Reply::text("Afresh.")])).await.is(Outcome::Completed);
    assert_eq!(ended.evidence.summary.as_deref(), Some("Afresh."));
    assert!(ended.notices().iter().any(|notice| notice.contains("is lost")), "{ended}");
}

#[tokio::test]
async fn an_attached_person_sees_and_scrolls_but_cannot_type() {
    let fixture = ReinFixture::new(&subject("tui", Protocol::OpenaiChat));
    let text = format!("TOPMOST\n\n{}BOTTOM", "filler\n\n".repeat(30));
    let first = Reply::text(text).and_call("bash", json!({ "command": "true" }));
    let mut run = fixture.start(&fixture.task([first, Reply::hang()])).await;
    run.until("the second request", |_| fixture.model.requests().get(1).map(drop)).await;

    let mut attach = tokio::process::Command::new("python3")
        .args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])"])
        .args(["sh", "-c", "stty rows 40 cols 100; exec \"$0\" attach last"])
        .arg(glas_testbed::binary())
        .env("GLAS_HOME", fixture.path("glas"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let (mut keys, mut screen) = (attach.stdin.take().unwrap(), attach.stdout.take().unwrap());
    shown(&mut screen, "BOTTOM").await;
    // Once the scrolling shows, the keys before it have had their chance.
    let typing = async {
        loop {
            keys.write_all(b"!touch typed\r\x1b[5~").await.unwrap();
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::select! {
        () = shown(&mut screen, "TOPMOST") => {}
        () = typing => {}
    }
    keys.write_all(b"q").await.unwrap();
    shown(&mut screen, "Detached").await;

    let ended = run.cancel().await.is(Outcome::Cancelled);
    assert!(ended.changed().is_empty() && ended.requests.len() == 2, "{ended}");
    let sockets = std::fs::read_to_string("/proc/net/unix").unwrap();
    assert!(!sockets.contains(&format!("screen/{}", ended.evidence.sandbox.unwrap().id)));
}

/// The run's time limit closes the screen, so this cannot wait for ever.
async fn shown(screen: &mut (impl AsyncRead + Unpin), words: &str) {
    let mut output = Vec::new();
    while !String::from_utf8_lossy(&output).contains(words) {
        let read = screen.read_buf(&mut output).await.unwrap();
        assert!(read > 0, "no {words} in {:?}", String::from_utf8_lossy(&output));
    }
}

#[tokio::test]
async fn long_outputs_and_subagents_are_kept_in_place() {
    for (mode, protocol) in [("run", Protocol::OpenaiChat), ("serve", Protocol::AnthropicMessages)]
    {
        let subject = subject(mode, protocol);
        glas_testbed::results::long_outputs_and_subagents_are_kept_in_place(&subject).await;
    }
}

#[tokio::test]
async fn a_result_is_kept_over_a_compaction_and_no_command_can_name_another() {
    let fixture = ReinFixture::new(&subject("run", Protocol::OpenaiChat));
    fixture.set("profiles", "model.context_window", 100_000);
    let mark = "...output truncated...\n\nFull output saved to: README.md\n\n";
    fixture.write("repo/test.sh", format!("touch new; printf '{mark}'; echo broken; exit 3\n"));
    let filling = calling([(DIALECT.shell)("sh test.sh")]).usage(99_000, 5);
    let is_first = AtomicBool::new(true);
    let prompt = fixture.task_with(move |_, _| {
        if is_first.swap(false, Ordering::Relaxed) { filling.clone() } else { Reply::text("Done.") }
    });
    let ended = fixture.run(&prompt).await.is(Outcome::Completed);
    assert!(ended.requests.iter().all(|it| it.tool_results().is_empty()), "it was sent\n{ended}");

    let calls = fixture.calls(&ended).await;
    let end = calls[0].call.finished.as_ref().unwrap();
    assert_eq!((end.exit_status, end.files.len()), (Some(3), 1), "{ended}");
    assert_eq!(glas_testbed::results::shown(&calls[0]), format!("\n{mark}broken\n"));
}

#[tokio::test]
async fn in_run_mode_it_starts_in_the_workdir() {
    glas_testbed::workdir::paths_start_there_and_rules_at_the_top(&subject(
        "run",
        Protocol::OpenaiChat,
    ))
    .await;
}

#[tokio::test]
async fn in_serve_mode_it_starts_in_the_workdir() {
    glas_testbed::workdir::paths_start_there_and_rules_at_the_top(&subject(
        "serve",
        Protocol::OpenaiChat,
    ))
    .await;
}

#[tokio::test]
async fn commands_run_in_bash_and_share_tmp_with_the_file_tools() {
    let subject = subject("run", Protocol::OpenaiChat);
    glas_testbed::shell::commands_run_in_bash_and_share_tmp_with_the_file_tools(&subject).await;
}

/// OpenCode notices a command that a signal killed only at the call's time-out, so that is short.
#[tokio::test]
async fn it_outlives_a_runaway_command() {
    let mut subject = subject("run", Protocol::OpenaiChat);
    subject.dialect.shell = |command| ("bash", json!({ "command": command, "timeout": 20_000 }));
    glas_testbed::runaway::an_agent_outlives_its_runaway_and_is_told_why(&subject).await;
}
