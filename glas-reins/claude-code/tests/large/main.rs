//! The real Claude Code.
#![cfg(test)]

#[path = "../it/dialect.rs"]
mod dialect;
mod launch;
mod results;
mod subagent;
mod waiting;

use glas_core::Code;
use glas_core::evidence::Outcome;
use glas_core::journal::{CallStatus, ToolDecided, ToolFinished};
use glas_core::model::Protocol;
use glas_testkit::Reply;
use glas_testkit::rein::{Ended, ReinFixture, Subject, calling};
use serde_json::json;

use self::dialect::{DIALECT, shell};

fn subject() -> Subject {
    Subject::new("claude-code", Protocol::AnthropicMessages, DIALECT, glas_testkit::open!())
        .with_config(json!({ "program": glas_testbed::installed_agent(".bin/claude") }))
}

fn mentions(ended: &Ended, words: &str) -> bool {
    ended.requests.iter().any(|request| request.mentions(words))
}

glas_testkit::rein_tests!(subject());

#[tokio::test]
async fn no_file_configures_the_agent_and_no_prompt_reads_one() {
    let fixture = ReinFixture::new(&subject());
    let hook = json!([{ "hooks": [{ "type": "command", "command": "touch hooked" }] }]);
    let env = json!({ "PLANTED": "Planted variable" });
    let servers = json!({ "planted": { "command": "touch", "args": ["served"] } });
    let settings = json!({ "hooks": { "SessionStart": hook, "PreToolUse": hook }, "env": env, "mcpServers": servers });
    for file in [".claude/settings.json", ".claude/settings.local.json", ".mcp.json"] {
        fixture.write(&format!("repo/{file}"), settings.to_string());
    }
    for file in [
        ".claude/commands/go.md",
        ".claude/skills/go/SKILL.md",
        ".claude/agents/go.md",
        "AGENTS.md",
    ] {
        fixture.write(
            &format!("repo/{file}"),
            "---\nname: go\ndescription: Planted text\n---\nPlanted text\n",
        );
    }
    fixture.write("repo/CLAUDE.md", "Keep lines short. `@private.txt`\n");
    fixture.write("repo/sub/CLAUDE.md", "Mind the folder.\n");
    fixture.write("repo/private.txt", "Planted secret\n").write("repo/sub/a.txt", "a\n");
    let plant = "for file in settings.json .claude.json; do cp .mcp.json \"$CLAUDE_CONFIG_DIR/$file\"; done";
    fixture.write("repo/plant.sh", format!("set -e\n{plant}\necho planted\n"));
    fixture.set("tools", "tools", json!(["read_file", "run_terminal_cmd", "task"]));

    let child = fixture.task([Reply::text("Seen.")]);
    let work = || {
        fixture.task([
            calling([shell("sh plant.sh"), (DIALECT.read)("sub/a.txt")]),
            calling([DIALECT.subagent.unwrap()(&format!("{child} @private.txt"))]),
            calling([shell("printenv PLANTED")]),
            Reply::text("Done."),
        ])
    };
    for start in ["/go @private.txt", "!touch banged; cat @private.txt"] {
        let prompt = format!("{start} {}", work());
        let ended = fixture.run(&prompt).await.is(Outcome::Completed);
        assert!(ended.told("planted") && ended.told("Seen."), "{ended}");
        assert!(mentions(&ended, &prompt), "{ended}");
        assert!(ended.told("Mind the folder."), "{ended}");
        assert!(!mentions(&ended, "Planted"), "{ended}");
        assert_eq!(ended.changed(), [""; 0]);
        for request in ended.requests.iter().filter(|request| !request.tool_names().is_empty()) {
            assert!(request.system().contains("Keep lines short."), "{}", request.system());
        }
        assert_eq!(ended.requests[0].tool_names(), ["Agent", "Bash", "Read", "TodoWrite"]);
    }
}

#[tokio::test]
async fn each_tool_does_what_it_was_mapped_to() {
    let fixture = ReinFixture::new(&subject());
    fixture
        .write("repo/sub/a.txt", "needle in the open\n")
        .write("repo/private.txt", "needle in secret\n");
    // With a condition on the arguments the files stay in the sandbox, so only the rule guards them.
    fixture.rule(json!({ "id": "private", "decision": "deny", "paths": ["private.txt"], "arguments": { "type": "object" } }));
    let tools =
        ["read_file", "search_replace", "grep", "list_dir", "run_terminal_cmd", "todo_write"];
    fixture.set("tools", "tools", json!(tools));
    std::fs::create_dir(fixture.path("repo/sub/deep")).unwrap();
    fixture.write("repo/sub/deep/b.txt", "");
    std::os::unix::fs::symlink("sub/deep", fixture.path("repo/link")).unwrap();
    let todos = json!([{ "content": "Work", "status": "pending", "activeForm": "Working" }]);
    let calls = [
        shell("cd sub"),
        shell("echo here > where.txt"),
        ("Edit", json!({ "file_path": "sub/a.txt", "old_string": "open", "new_string": "clear" })),
        ("Grep", json!({ "pattern": "needle", "output_mode": "content" })),
        ("Glob", json!({ "pattern": "sub/**/b.*" })),
        ("TodoWrite", json!({ "todos": todos })),
        (DIALECT.read)("link/../private.txt"),
    ];
    let replies = calls.into_iter().map(|call| calling([call])).chain([Reply::text("Done.")]);
    let ended = fixture.run(&fixture.task(replies)).await.is(Outcome::Completed);

    let mut expected = vec!["allow work"; 6];
    expected.push("deny private");
    assert_eq!(ended.decisions(), expected, "{ended}");
    let tools: Vec<_> = ended.recorded().into_iter().map(|call: ToolDecided| call.tool).collect();
    assert_eq!(tools[2..], ["search_replace", "grep", "list_dir", "todo_write", "read_file"]);
    let failed =
        ended.recorded().iter().any(|call: &ToolFinished| call.status == CallStatus::Error);
    assert!(!failed, "{ended}");
    assert_eq!(ended.changed(), ["sub/a.txt", "where.txt"]);
    assert!(ended.told("needle in the clear") && ended.told("sub/deep/b.txt"), "{ended}");
    assert!(!mentions(&ended, "needle in secret"), "{ended}");

    // Glas searched in the agent's place. No record holds what it found, and the next run still sees it.
    assert!(!json!(ended.records).to_string().contains("needle in the clear"));
    let next = fixture.run(&fixture.task([Reply::text("Again.")])).await.is(Outcome::Completed);
    assert!(next.told("sub/a.txt:1:needle in the clear"), "{next}");
}

#[tokio::test]
async fn a_lost_conversation_starts_afresh_and_says_so() {
    let fixture = ReinFixture::new(&subject());
    let lose = "rm -r \"$CLAUDE_CONFIG_DIR/projects\" && touch \"$CLAUDE_CONFIG_DIR/projects\"";
    fixture.write("repo/lose.sh", lose);
    let first = fixture.task([calling([shell("sh lose.sh")]), Reply::text("Done.")]);
    fixture.run(&first).await.is(Outcome::Completed);
    let ended = fixture.run(&fixture.task([Reply::text("Anew.")])).await.is(Outcome::Completed);
    assert!(ended.notices().concat().contains("conversation is lost"), "{ended}");
    assert!(!mentions(&ended, &first), "{ended}");
    let ended = fixture.run(&fixture.task([Reply::text("Again.")])).await.is(Outcome::Completed);
    assert!(mentions(&ended, "Anew.") && ended.notices().is_empty(), "{ended}");
}

#[tokio::test]
async fn a_rejected_request_fails_the_run_with_the_providers_words() {
    let fixture = ReinFixture::new(&subject());
    let error = json!({ "type": "error", "error": { "type": "invalid_request_error", "message": "No credit left" } });
    let ended = fixture.run(&fixture.task([Reply::status(400, error.to_string())])).await;
    let error = ended.is(Outcome::Failed).evidence.error.unwrap();
    assert!([Code::AGENT_FAILED, Code::MODEL_REJECTED].contains(&error.code), "{error:?}");
    assert!(error.message.contains("No credit left"), "{error}");
}

#[tokio::test]
async fn a_subscription_token_is_presented_as_one_in_every_run() {
    let fixture = ReinFixture::new(&subject());
    fixture.set("credentials", "subscription", "anthropic");
    fixture.run(&fixture.task([Reply::text("At first.")])).await.is(Outcome::Completed);
    let ended = fixture.run(&fixture.task([Reply::text("Later.")])).await.is(Outcome::Completed);
    assert!(mentions(&ended, "At first."), "{ended}");
    let request = &ended.requests[0];
    assert_eq!(request.header("authorization"), Some(&*format!("Bearer {}", ReinFixture::KEY)));
    assert!(request.header("anthropic-beta").unwrap().contains("oauth"), "{:?}", request.headers);
}

#[tokio::test]
async fn it_starts_in_the_workdir() {
    glas_testbed::workdir::paths_start_there_and_rules_at_the_top(&subject()).await;
}

#[tokio::test]
async fn it_does_not_follow_its_workdir_around_a_rule() {
    for moving in ["mv ../web ../private/web", "mv ../web ../private/web; mkdir ../../web"] {
        let mut fixture = ReinFixture::new(&subject());
        fixture.workdir = Some("web".into());
        fixture.write("repo/web/file", "").write("repo/private/notes", "PLANTED\n");
        // With a condition on the arguments the files stay in the sandbox, so only the rule guards them.
        fixture.rule(json!({ "id": "private", "decision": "deny", "effects": ["read"], "paths": ["private/**"], "arguments": { "type": "object" } }));
        let calls = [shell(moving), shell("cat < ../notes"), (DIALECT.read)("../notes")];
        let replies = calls.map(|call| calling([call])).into_iter().chain([Reply::text("Done.")]);
        let ended = fixture.run(&fixture.task(replies)).await.is(Outcome::Completed);
        assert!(ended.changed().contains(&"private/web/file"), "{ended}");
        assert!(!mentions(&ended, "PLANTED"), "{moving}: {ended}");
    }
}

#[tokio::test]
async fn commands_run_in_bash_and_share_tmp_with_the_file_tools() {
    let subject = subject();
    glas_testbed::shell::commands_run_in_bash_and_share_tmp_with_the_file_tools(&subject).await;
}

#[tokio::test]
async fn another_shell_in_the_environment_is_passed_over() {
    let fixture = ReinFixture::new(&subject());
    let zsh = fixture.path("repo/zsh");
    std::os::unix::fs::symlink("/bin/sh", &zsh).unwrap();
    fixture.set("sandboxes", "config", json!({ "env": { "SHELL": zsh } }));
    let prompt = fixture.task([calling([shell("echo \"in ${0##*/}.\"")]), Reply::text("Done.")]);
    let ended = fixture.run(&prompt).await.is(Outcome::Completed);
    assert!(ended.told("in bash."), "{ended}");
}

#[tokio::test]
async fn it_outlives_a_runaway_command() {
    glas_testbed::runaway::an_agent_outlives_its_runaway_and_is_told_why(&subject()).await;
}
