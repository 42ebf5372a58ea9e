//! The real OpenCode as a gated ACP agent.
#![cfg(test)]

use glas_core::evidence::Outcome;
use glas_core::model::Protocol;
use glas_testkit::Reply;
use glas_testkit::rein::{Dialect, ReinFixture, Subject, calling};
use serde_json::json;

glas_testkit::rein_tests!(opencode());

/// The entry that docs/reins/acp.md gives.
fn opencode() -> Subject {
    let dialect = Dialect {
        shell: |command| ("bash", json!({ "command": command, "description": "Run it" })),
        read: |path| ("read", json!({ "filePath": path })),
        write: |path, content| ("write", json!({ "filePath": path, "content": content })),
        subagent: Some(|prompt| {
            ("task", json!({ "prompt": prompt, "description": "Help", "subagent_type": "general" }))
        }),
        join: None,
    };
    let arch = if cfg!(target_arch = "x86_64") { "x64" } else { "arm64" };
    let settings = json!({
        "model": "glas/{model}",
        "enabled_providers": ["glas"],
        "provider": { "glas": {
            "npm": "@ai-sdk/openai-compatible",
            "options": { "baseURL": "{relay_url}", "apiKey": "{relay_key}", "headerTimeout": false, "chunkTimeout": false },
            "models": { "{model}": {} },
        } },
        "permission": { "*": "allow", "question": "deny", "skill": "deny" },
        "shell": "bash",
        "share": "disabled",
        "snapshot": false,
        "lsp": false,
        "formatter": false,
    });
    let edit = json!({ "filePath": "path", "oldString": "old", "newString": "new", "replaceAll": "replace_all" });
    Subject::new("acp", Protocol::OpenaiChat, dialect, glas_testkit::open!()).with_config(json!({
        "program": glas_testbed::installed_agent(&format!("opencode-linux-{arch}/bin/opencode")),
        "args": ["acp", "--pure"],
        "protocol": "openai-chat",
        "compacts": true,
        "refuse_files": [".opencode", "opencode.json", "opencode.jsonc"],
        "fresh_files": {
            "opencode/node_modules/.keep": "",
            "opencode/package-lock.json": r#"{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}"#,
        },
        "env": {
            "OPENCODE_CONFIG_CONTENT": settings,
            "OPENCODE_DB": "{state}/opencode.db",
            "OPENCODE_TEST_HOME": "{fresh}",
            "XDG_CONFIG_HOME": "{fresh}",
            "XDG_DATA_HOME": "{fresh}",
            "OPENCODE_DISABLE_PROJECT_CONFIG": 1,
            "OPENCODE_DISABLE_CLAUDE_CODE": 1,
            "OPENCODE_DISABLE_EXTERNAL_SKILLS": 1,
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": 1,
            "OPENCODE_DISABLE_AUTOUPDATE": 1,
            "OPENCODE_DISABLE_MODELS_FETCH": 1,
        },
        "tools": {
            "bash": { "tool": "run_terminal_cmd", "arguments": { "command": "command", "workdir": "folder" }, "ignored": ["description", "timeout"] },
            "read": { "tool": "read_file", "arguments": { "filePath": "path" }, "ignored": ["offset", "limit"] },
            "write": { "tool": "write_file", "arguments": { "filePath": "path", "content": "content" } },
            "edit": { "tool": "search_replace", "arguments": edit },
            "grep": { "tool": "grep", "arguments": { "pattern": "pattern", "path": "path", "include": "glob" } },
            "glob": { "tool": "list_dir", "arguments": { "pattern": "pattern", "path": "path" } },
            "task": { "tool": "task", "arguments": { "prompt": "prompt" }, "ignored": ["description", "subagent_type", "task_id"] },
            "todowrite": { "tool": "todo_write", "arguments": { "todos": "todos" } },
        },
    }))
}

#[tokio::test]
async fn it_is_not_started_beside_settings_that_it_would_load() {
    for (file, workdir) in [
        (".opencode/plugin/own.js", None),
        ("opencode.json", None),
        ("opencode.json", Some("a/b")),
        ("a/opencode.json", Some("a/b")),
        ("a/b/opencode.json", Some("a/b")),
    ] {
        let mut fixture = ReinFixture::new(&opencode());
        fixture.workdir = workdir.map(Into::into);
        fixture.write("repo/a/b/file", "").write(&format!("repo/{file}"), "");
        let ended = fixture.run(&fixture.task([Reply::text("Hello.")])).await.is(Outcome::Failed);
        let error = ended.evidence.error.unwrap();
        assert!(ended.requests.is_empty() && error.message.contains("would load"), "{error}");
    }
}

#[tokio::test]
async fn a_prompt_stays_text_and_a_refused_request_fails_the_run() {
    let subject = opencode();
    let fixture = ReinFixture::new(&subject);
    fixture.write("repo/notes.txt", "PLANTED\n");
    let refusal = Reply::status(400, r#"{"error":{"message":"No such parameter."}}"#);
    let task = fixture.task([calling([(subject.dialect.shell)("true")]), refusal]);
    let ended = fixture.run(&format!("/init @notes.txt {task}")).await.is(Outcome::Failed);
    assert_eq!(ended.decisions(), ["allow work"], "{ended}");
    assert!(!ended.requests.iter().any(|request| request.mentions("PLANTED")), "{ended}");
    let error = ended.evidence.error.unwrap();
    assert!(error.message.contains("No such parameter."), "{error}");
}

#[tokio::test]
async fn it_starts_in_the_workdir() {
    glas_testbed::workdir::paths_start_there_and_rules_at_the_top(&opencode()).await;
}

#[tokio::test]
async fn commands_run_in_bash_and_share_tmp_with_the_file_tools() {
    glas_testbed::shell::commands_run_in_bash_and_share_tmp_with_the_file_tools(&opencode()).await;
}
