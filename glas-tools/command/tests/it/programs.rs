//! What a program gets, and what becomes of its result.

use glas_core::tool::ToolOutput;
use glas_core::{Code, Result};
use serde_json::{Value, json};

use crate::{Secret, backend, call};

async fn run(changes: &Value) -> Result<ToolOutput> {
    backend(changes).unwrap().execute(&call("act", json!({ "a": "$(b)" })), &Secret("s3")).await
}

async fn undo(changes: &Value, output: ToolOutput) -> Result<String> {
    let call = call("act", json!({ "a": 1 }));
    backend(changes).unwrap().undo(&call, &output.undo.unwrap(), &Secret("s3")).await
}

fn undoable(script: &str) -> Value {
    json!({ "program": ["/bin/sh", "-c", script], "undo": ["/bin/cat"] })
}

#[tokio::test]
async fn a_program_gets_only_what_is_declared() {
    assert_eq!(
        run(&json!({})).await.unwrap(),
        ToolOutput::ok(r#"{"a":"$(b)"}"#).with_exit_status(Some(0))
    );

    let env = json!({ "program": ["/usr/bin/env"], "env": { "A": "b" }, "credentials": { "KEY": "credential.booking" } });
    assert_eq!(run(&env).await.unwrap().text, "A=b\nKEY=s3\nPATH=/usr/local/bin:/usr/bin:/bin\n");

    let folder = run(&undoable("pwd; ls -A")).await.unwrap().text;
    assert!(folder.lines().count() == 1 && !std::path::Path::new(folder.trim()).exists());
}

#[tokio::test]
async fn a_missing_secret_or_program_is_an_error() {
    let error = run(&json!({ "credentials": { "KEY": "credential.other" } })).await.unwrap_err();
    assert_eq!(error.code, Code::CREDENTIAL_UNAVAILABLE);
    let error = run(&json!({ "program": ["/no/such/program"] })).await.unwrap_err();
    assert!(error.message.contains("/no/such/program"), "{error}");
}

#[tokio::test]
async fn undo_gets_the_arguments_and_the_exact_result() {
    for (script, result) in [
        ("echo '[12345678901234567890123]'", "[12345678901234567890123]"),
        ("echo booked; head -c 400000 /dev/zero >&2", r#""booked\n""#),
    ] {
        let tool = undoable(script);
        let input = undo(&tool, run(&tool).await.unwrap()).await.unwrap();
        assert_eq!(input, format!(r#"{{"arguments":{{"a":1}},"result":{result}}}"#));
    }
}

#[tokio::test]
async fn a_failure_is_reported_and_leaves_nothing_to_undo() {
    let output = run(&undoable("echo full >&2; exit 2")).await.unwrap();
    assert_eq!(
        output,
        ToolOutput::error("The program failed with exit status 2\nfull").with_exit_status(Some(2))
    );
}

#[tokio::test]
async fn a_lost_undo_is_told_to_the_model_and_to_whoever_undoes() {
    let mut slow = undoable("sleep 600");
    slow["timeout_seconds"] = 1.into();
    for (tool, told, why) in [
        (undoable("yes | head -c 262145"), "cannot be undone", "larger than 256 KiB"),
        (undoable("kill -9 $$"), "may have happened", "signal 9"),
        (slow, "may have happened", "timed out"),
    ] {
        let output = run(&tool).await.unwrap();
        assert!(output.is_error && output.text.contains(told));
        assert!(undo(&tool, output).await.unwrap_err().message.contains(why));
    }
}
