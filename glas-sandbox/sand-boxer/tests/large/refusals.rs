//! Settings and answers that cannot be used.

use glas_core::registry::ConfigFault;
use glas_core::sandbox::SandboxProvider as _;
use glas_core::{Code, Error};
use glas_sandbox_sand_boxer::SandBoxer;
use serde_json::{Value, json};

use super::{TOKEN, TestContext, provider, service};

async fn refusal(config: Value, more: Value, words: &str) -> Error {
    let (_, fixture) = TestContext::with_fixture();
    let error = provider(config, more).create(fixture.request.clone()).await.err().unwrap();
    assert_eq!(error.code, Code::SANDBOX_UNAVAILABLE, "{error}");
    assert!(error.message.contains(words), "no {words:?} in: {error}");
    assert!(!error.message.contains(char::is_control) && error.message.len() < 1000, "{error:?}");
    error
}

#[tokio::test]
async fn a_sandbox_that_cannot_be_used_is_destroyed_before_any_login() {
    let service = service();
    let at =
        |ssh: &str, folder: &str| json!({ "reachability": { "ssh": ssh, "remote_dir": folder } });
    let targets = [
        "-V",
        "worker@-V",
        "-l@remote",
        "a b",
        "$(true)@remote",
        "remote:0",
        "remote:+22",
        "[x]",
        "%h",
    ];
    let folders = ["", "/", "work", "~", "/tmp/../etc", "/tmp//a", "/tmp/a\nb"];
    let failed =
        json!({ "state": "failed", "error": format!("\x1b[2Jno host{}", "!".repeat(9999)) });
    let others = [
        (json!({ "reachability": { "pid": 7 } }), "its own exec call is not supported"),
        (failed, "no host"),
        (json!({ "state": "expired" }), "`expired`, not ready"),
        (json!({ "state": "dozing" }), "cannot read sand-boxer's answer"),
    ];
    let cases = (targets.map(|target| (at(target, "/tmp/a"), "unusable SSH target")).into_iter())
        .chain(folders.map(|folder| (at("remote", folder), "unusable remote_dir")))
        .chain(others);
    for (done, (lies, words)) in cases.enumerate() {
        service.behave(|it| (it.states, it.lies) = (vec!["ready"], lies));
        refusal(service.http_config(), json!({}), words).await;
        assert_eq!(service.states(), vec!["destroyed"; done + 1]);
    }
    for id in ["", "../snapshots", "--all", "a/b", "a?b", &"a".repeat(200)] {
        service.behave(|it| it.lies = json!({ "sandbox_id": id }));
        refusal(service.http_config(), json!({}), "unusable id").await;
    }
    assert_eq!(service.sshd.log(), "");
}

#[tokio::test]
async fn an_unknown_host_key_stays_refused() {
    let service = service();
    std::fs::write(service.sshd.known_hosts(), "").unwrap();
    refusal(service.http_config(), json!({}), "key").await;
    assert_eq!(service.states(), ["destroyed"]);
    assert!(!service.sshd.log().contains("Accepted"));
}

#[tokio::test]
async fn a_failed_order_is_explained_in_the_service_s_words() {
    let service = service();
    for config in [service.http_config(), service.program_config()] {
        refusal(config, json!({ "profile": "profile.other" }), "no profile").await;
    }
    service.behave(|it| it.token = Some("another".into()));
    let error = refusal(service.http_config(), json!({ "credential": "a" }), "401").await;
    assert!(!error.message.contains(TOKEN) && error.hint.unwrap().contains("`credential`"));
    for (script, seconds, words) in [("echo Made.", 100, "`Made.`"), ("sleep 99", 1, "within 1 s")]
    {
        let more = json!({ "command": ["sh", "-c", script], "ready_seconds": seconds });
        refusal(service.program_config(), more, words).await;
    }
    assert_eq!(service.states(), [""; 0]);
}

#[test]
fn a_bad_setting_is_named() {
    for (mut config, field) in [
        (json!({}), ""),
        (json!({ "url": "https://boxer.test", "command": ["sandboxer"] }), ""),
        (json!({ "url": "boxer.test:8000" }), "url"),
        (json!({ "url": "https://me:secret@boxer.test" }), "url"),
        (json!({ "url": "http://boxer.test", "credential": "a" }), "url"),
        (json!({ "command": [] }), "command"),
        (json!({ "command": ["a"], "credential": "a" }), "credential"),
        (json!({ "command": ["a"], "profile": "--help" }), "profile"),
        (json!({ "command": ["a"], "inputs": { "a=b": "c" } }), "inputs"),
        (json!({ "command": ["a"], "send_repo": true, "inputs": { "repo": "/" } }), "inputs.repo"),
        (json!({ "command": ["a"], "extend_seconds": 0 }), "extend_seconds"),
        (json!({ "command": ["a"], "env": { "A=B": "" } }), "env"),
    ] {
        config.as_object_mut().unwrap().entry("profile").or_insert(json!("profile.agent-dev"));
        let fault = SandBoxer::new(serde_json::from_value(config.clone()).unwrap()).err();
        let Some(ConfigFault::Value { path, .. }) = fault else { panic!("{config} passed") };
        assert_eq!(path.join("."), field, "{config}");
    }
}
