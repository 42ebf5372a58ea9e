//! Small scripts in the agent's place, and selections that never reach it.
#![cfg(test)]

mod dialect;

use glas_core::Code;
use glas_core::evidence::Outcome;
use glas_core::model::Protocol;
use glas_testkit::rein::{ReinFixture, Subject};
use serde_json::json;

const RESULT: &str = r#"echo '{"type":"result","is_error":false,"result":"'"$said"'"}'"#;

/// A fixture whose agent is `script`, in the file `program`.
fn stand_in(program: &str, script: &str) -> ReinFixture {
    let subject = Subject::new(
        "claude-code",
        Protocol::AnthropicMessages,
        dialect::DIALECT,
        glas_testkit::open!(),
    );
    let fixture = ReinFixture::new(&subject);
    // A file that this process wrote could still be open in a fork, and then cannot be executed.
    fixture.write("script", format!("#!/bin/bash\n{script}\n"));
    let mut install = std::process::Command::new("install");
    assert!(
        install
            .args(["-D", "script", program])
            .current_dir(fixture.path(""))
            .status()
            .unwrap()
            .success()
    );
    fixture.set("reins", "config.program", fixture.path(program).to_str());
    fixture
}

#[tokio::test]
async fn an_agent_that_misbehaves_ends_its_run_with_evidence() {
    let malformed = r#"exec 3<>"/dev/tcp/127.0.0.1/${ANTHROPIC_BASE_URL##*:}"
printf 'POST /v1/messages HTTP/1.1\r\nhost: relay\r\nx-api-key: %s\r\ncontent-length: 5\r\n\r\n{"mes' "$ANTHROPIC_API_KEY" >&3
sleep 600"#;
    for (script, words) in [
        (
            "echo out of memory >&2; exit 7",
            "ended (exit status 7) before it finished: out of memory",
        ),
        ("kill -SEGV $$", "killed by signal 11"),
        ("sleep 600 & exit 0", "ended (exit status 0) before it finished"),
        ("yes", "flooded its output"),
        ("yes >&2", "flooded its output"),
        ("cat /dev/zero", "flooded its output"),
        (r#"echo '{"type":"result","is_error":"no"}'"#, "a result that cannot be read"),
        (r#"echo '{"type":"result","is_error":true,"errors":["No\u001b[2J"]}'"#, "gave up: No"),
        (malformed, "the request is malformed"),
    ] {
        let fixture = stand_in("bin/claude", &format!("echo begun > begun.txt\n{script}"));
        let ended = fixture.run("Work.").await.is(Outcome::Failed);
        assert_eq!(ended.changed(), ["begun.txt"], "{script}");
        assert!(ended.requests.is_empty(), "{script}");
        let error = ended.evidence.error.unwrap();
        assert_eq!(error.code, Code::AGENT_FAILED, "{script}: {error}");
        assert!(
            error.message.contains(words) && !error.message.contains('\u{1b}'),
            "{script}: {error}"
        );
    }
}

#[tokio::test]
async fn an_agent_that_hangs_runs_out_of_time() {
    let fixture = stand_in("bin/claude", "trap '' TERM INT; sleep 600");
    fixture.set("profiles", "limits.timeout_seconds", 1);
    // The prompt is more than a pipe holds, and nothing reads it.
    fixture.run(&"Work.\n".repeat(50_000)).await.is(Outcome::LimitExceeded);
}

#[tokio::test]
async fn an_agent_that_does_nothing_is_ended_before_the_time_limit() {
    let fixture = stand_in("bin/claude", "sleep 600");
    fixture.set("routes", "stall_timeout_seconds", 1);
    let error = fixture.run("Work.").await.is(Outcome::Failed).evidence.error.unwrap();
    assert!(error.code == Code::AGENT_FAILED && error.message.contains("hangs"), "{error}");
}

#[tokio::test]
async fn the_agent_starts_in_the_sandbox_and_its_version_is_recorded() {
    let init = r#"echo '{"type":"system","subtype":"init","claude_code_version":"3.0.1"}'"#;
    let script = format!("{init}\nsaid=\"$PWD $(test -e ../key || echo hidden)\"\n{RESULT}");
    for (program, version) in [("bin/claude", "3.0.1"), ("share/claude/versions/3.0.2", "3.0.2")] {
        let fixture = stand_in(program, &script);
        let evidence = fixture.run("Work.").await.is(Outcome::Completed).evidence;
        assert_eq!(evidence.summary, Some(format!("{} hidden", fixture.file(""))));
        assert_eq!(evidence.rein.unwrap().version.as_deref(), Some(version));
    }
}

#[tokio::test]
async fn a_selection_that_cannot_run_is_refused_before_a_sandbox_exists() {
    for (folder, path, value, words) in [
        (
            "reins",
            "config.program",
            json!("/no/such/claude"),
            "npm install -g @anthropic-ai/claude-code",
        ),
        ("routes", "protocol", json!("openai-chat"), "anthropic-messages"),
        ("profiles", "rein.requires", json!(["mcp"]), "mcp"),
        ("profiles", "rein.enforcement", json!("mediated"), "gives only `gated`"),
    ] {
        let fixture = stand_in("bin/claude", RESULT);
        let evidence =
            fixture.set(folder, path, value).run("Work.").await.is(Outcome::Refused).evidence;
        assert_eq!(evidence.sandbox, None, "{path}");
        let error = evidence.error.unwrap();
        assert_eq!(error.code, Code::PROFILE_INCOMPATIBLE, "{error}");
        let said = format!("{error} {}", error.hint.as_ref().unwrap());
        assert!(said.contains(words), "{said}");
    }
}
