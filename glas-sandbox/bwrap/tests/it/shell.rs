//! The shell that agents take for their commands.

use glas_testkit::sandbox::{SandboxFixture, output, programs};
use serde_json::json;

use crate::bwrap;

#[tokio::test]
async fn the_shell_is_bash_and_a_login_keeps_the_path() {
    let provider = bwrap(json!({ "env": { "PATH": "/own/bin:/usr/bin:/bin" } }));
    programs::the_shell_is_bash_and_a_login_keeps_the_path(&provider).await;
}

#[tokio::test]
async fn the_accounts_shell_is_bash() {
    let fixture = SandboxFixture::default();
    let workspace = &*fixture.open(&bwrap(json!({}))).await;
    let line = r#""$(cut -d: -f7 /etc/passwd)" -c 'false &>log; echo $?'"#;
    assert_eq!(output(workspace, line).await, "1\n");
}
