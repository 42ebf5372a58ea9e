//! The host provider, against real processes.

#![cfg(test)]

use glas_core::check::Health;
use glas_core::sandbox::SandboxProvider;
use glas_sandbox_host::HostProvider;
use glas_testkit::sandbox::{SandboxFixture, files, output, programs, run};
use serde_json::{Value, json};

fn host(config: Value) -> HostProvider {
    HostProvider::new(serde_json::from_value(config).unwrap()).unwrap()
}

glas_testkit::sandbox_tests!(host(json!({})));

#[tokio::test]
async fn git_finds_no_repository_above_the_files() {
    let fixture = SandboxFixture::default();
    let workspace = &*fixture.open(&host(json!({}))).await;
    output(workspace, "git init -q ..").await;
    for folder in [".", "~", "$TMPDIR"] {
        let found = run(workspace, &format!("git -C {folder} rev-parse --git-dir")).await.stdout;
        assert!(found.contains("not a git repository"), "{found}");
    }
    assert_eq!(
        output(workspace, "git init -q; mkdir a; git -C a rev-parse --show-prefix").await,
        "a/\n"
    );
}

#[tokio::test]
async fn the_config_sets_variables_and_toolchains_still_work() {
    let fixture = SandboxFixture::default();
    let workspace = &*fixture.open(&host(json!({ "env": { "CI": "no" } }))).await;
    assert!(output(workspace, "echo $CI; cargo --version").await.starts_with("no\ncargo 1."));
}

#[tokio::test]
async fn the_check_runs_a_command() {
    assert!(!host(json!({})).describe().isolated);
    assert_eq!(host(json!({})).check().await[0].status, Health::Ok);
    assert_eq!(
        host(json!({ "env": { "PATH": "/nowhere" } })).check().await[0].status,
        Health::Failed
    );
}

#[tokio::test]
async fn the_temporary_folder_is_shared_with_programs() {
    files::the_temporary_folder_is_shared_with_programs(&host(json!({}))).await;
}

#[tokio::test]
async fn the_shell_is_bash_and_a_login_keeps_the_path() {
    programs::the_shell_is_bash_and_a_login_keeps_the_path(&host(
        json!({ "env": { "PATH": "/own/bin:/usr/bin:/bin" } }),
    ))
    .await;
}
