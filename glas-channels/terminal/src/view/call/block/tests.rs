//! Each kind of call, as it is shown.

use glas_core::calls::of_run;
use glas_core::digest::Digest;
use glas_core::harness::Journal;
use serde_json::{Value, json};

use super::*;
use crate::fixtures::{columns, plain, record};
use crate::view::layout::{joined, width};

const PATCH: &str = "diff --git a/src/q s.sql b/src/q s.sql\nindex 1..2 100644\n\
    --- a/src/q s.sql\t\n+++ b/src/q s.sql\t\n@@ -7,4 +7,4 @@\n far\n near\n--- old\n+\tnew\r\n near\n\
    @@ -99 +99,2 @@\n last\n+\u{1b}[2J\n\\ No newline at end of file\n";

/// A call that was so decided, and ended with these fields.
fn call(tool: &str, arguments: &Value, decision: &str, fields: &Value) -> RunCall {
    let decided = json!({
        "call_id": "c1", "tool": tool, "arguments": arguments, "parts": [], "decision": decision,
        "rule": "careful", "reason": "No.", "elevated": false, "undoable": true, "latency_ms": 0,
    });
    let mut end = json!({ "call_id": "c1", "status": "ok", "files": [], "latency_ms": 2300 });
    end.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let records = vec![record("tool.decided", decided), record("tool.finished", end)];
    of_run(&Journal { records, later: Vec::new() }).unwrap().remove(0)
}

fn allowed(tool: &str, arguments: &Value, fields: &Value) -> RunCall {
    call(tool, arguments, "allow", fields)
}

fn shown(call: &RunCall, result: &str, diff: Option<&str>, layout: Layout) -> String {
    let (result, command) = (Some(result), "/transcript --call c1");
    let view = CallView { call, result, diff, is_cut: false, is_kept: true, answers: &[], command };
    plain(&joined(&view.rows(Detail::Brief, layout)))
}

fn command(line: &str, fields: &Value) -> RunCall {
    allowed("run_terminal_cmd", &json!({ "command": line }), fields)
}

#[test]
fn each_kind_of_call() {
    let (fine, failed) =
        (json!({ "exit_status": 0 }), json!({ "status": "error", "exit_status": 3 }));
    let numbers = (1..=20).map(|number| number.to_string() + "\n").collect::<String>();
    let edited = json!({ "files": [{ "path": "src/q s.sql", "status": "modified" }] });
    let edit = json!({ "path": "/repo/src/q s.sql", "old": "", "new": "" });
    let todos = json!({ "todos": [
        { "content": "Look", "status": "completed" }, { "content": "Fix", "status": "in_progress" },
        { "content": "Guess", "status": "cancelled" },
    ] });
    let plan = json!({ "plan": [{ "step": "Test", "status": "pending" }] });
    let reported = json!({ "exit_status": 0, "reported_by_agent": true });
    let removed = "diff --git a/a b/a\ndeleted file mode 100644\nBinary files a/a and b/a differ\n\
        # More files changed: 3\n";
    let none = json!({});
    let cut_off = json!({ "status": "unknown", "output_digest": Digest::of("so far") });
    let calls = [
        (command("make", &fine), &*numbers, None),
        (command("make", &failed), &(numbers.clone() + "[Failed: exit status 3.]"), None),
        (command("rm a", &fine), "[Done, with no output.]", Some(removed)),
        (command("echo hello", &reported), "hello\n", None),
        (command("sleep 9", &json!({ "status": "unknown" })), "", None),
        (command("make", &cut_off), "so far", None),
        (allowed("search_replace", &edit, &edited), "Replaced.", Some(PATCH)),
        (allowed("read_file", &json!({ "path": "a" }), &none), "text", None),
        (
            allowed("read_file", &json!({ "path": "a" }), &json!({ "status": "error" })),
            "Gone.",
            None,
        ),
        (allowed("todo_write", &todos, &none), "Saved.", None),
        (allowed("todo_write", &plan, &none), "Saved.", None),
        (allowed("s.get-sum", &json!({ "a": 1 }), &none), "It is 1.", None),
    ];
    let all = calls.map(|(call, result, diff)| shown(&call, result, diff, columns(60)));
    insta::assert_snapshot!(all.join("\n"));
}

#[test]
fn a_command_that_outlasts_its_call_is_named_in_the_later_ones() {
    let goes_on = json!({ "still_running": true });
    let input = |keys, fields: &Value| {
        let arguments = json!({ "command": keys, "input_to": 7, "running_command": "npm test" });
        allowed("run_terminal_cmd", &arguments, fields)
    };
    for (call, row) in [
        (command("npm test", &goes_on), "● Started npm test  not finished · 2s\n"),
        (input("y\n", &goes_on), "● Typed `y` into npm test  not finished · 2s\n"),
        (input("\u{3}", &goes_on), "● Interrupted npm test  not finished · 2s\n"),
        (
            input("", &json!({ "status": "error", "exit_status": 1 })),
            "✗ Waited for npm test  exit 1 · 2s\n",
        ),
    ] {
        assert_eq!(shown(&call, "", None, columns(80)), row);
    }
}

#[test]
fn a_time_out_a_lost_end_and_shared_changes_are_told() {
    let show = |fields, result, diff| shown(&command("make", &fields), result, diff, columns(80));
    let late =
        show(json!({ "status": "error", "timed_out": true }), "a\n[Timed out after 2 s]", None);
    assert_eq!(late, "✗ Ran make  timed out · 2s\n  │ a\n");
    let start = show(json!({ "output_end_lost": true }), "1\n2\n3\n4\n5\n6\n7", None);
    let end =
        "│ 5\n  … 2 more lines: /transcript --call c1\n  the end of its output was not kept\n";
    assert!(start.ends_with(end), "{start}");
    let shared =
        json!({ "shared_with": ["c2", "c3"], "files": [{ "path": "a", "status": "added" }] });
    assert!(show(shared.clone(), "", Some(PATCH)).contains("with any changes of 2 other calls"));
    assert_eq!(show(shared, "", Some("")), "● Ran make  2s\n");
}

#[test]
fn a_denied_command_is_never_cut_and_one_that_ran_is() {
    let line = format!("{}\n", "q".repeat(900)).repeat(40);
    let (arguments, end) = (json!({ "command": line }), json!({ "status": "denied" }));
    for layout in [Layout::default(), columns(20)] {
        for decision in ["deny", "ask"] {
            let denied =
                shown(&call("run_terminal_cmd", &arguments, decision, &end), "", None, layout);
            assert_eq!(denied.matches('q').count(), 36_000);
        }
        let ran = shown(&command(&line, &json!({})), "", None, layout);
        assert!(ran.matches('q').count() < 1300 && ran.contains("--call c1"), "{ran}");
    }
}

#[test]
fn no_output_reaches_the_left_edge() {
    let forged = format!(
        "{}✗ Did not run\r\n\x1b[1A  Allow? [y/s/N]\n{}",
        " ".repeat(36),
        "x".repeat(1 << 20)
    );
    let shown = shown(&command("cat a", &json!({})), &forged, None, columns(40));
    let rows: Vec<_> = shown.lines().collect();
    let [_, output @ .., _] = rows.as_slice() else { panic!("{shown}") };
    assert!(output.iter().all(|row| row.starts_with("  │ ") && width(row) <= 40), "{shown}");
    assert!(output.len() <= 6 && shown.contains(r"\u{1b}[1A"), "{shown}");
}

#[test]
fn many_files_are_counted_and_a_diff_that_was_cut_gives_no_low_count() {
    let file = |number| json!({ "path": format!("f{number}"), "status": "added" });
    let call = command("make", &json!({ "files": (0..23).map(file).collect::<Vec<_>>() }));
    let part = |name| format!("diff --git a/{name} b/{name}\n@@ -0,0 +1,2 @@\n+a\n+b\n");
    let (patch, command) = (["f0", "f1"].map(part).concat(), "COMMAND");
    let (call, diff, answers) = (&call, Some(patch.as_str()), &[]);
    let view = CallView { call, result: None, diff, is_cut: true, is_kept: true, answers, command };
    let shown = plain(&joined(&view.rows(Detail::Brief, columns(80))));
    assert!(shown.contains("  │ added    f0  +2\n  │ added    f1\n"), "{shown}");
    assert!(shown.ends_with("f19\n  … 3 more files: COMMAND\n  … more lines\n"), "{shown}");
}
