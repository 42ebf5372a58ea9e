//! Evidence, reviews, records and approvals for the tests.

use glas_core::Timestamp;
use glas_core::approval::Approval;
use glas_core::digest::Digest;
use glas_core::evidence::{Changes, ExecutionEvidence, FileChange, FileStatus};
use glas_core::journal::Record;
use glas_core::review::{ApplyOptions, Review, ReviewKind};
use serde_json::{Value, from_value, json};

use crate::view::layout::Layout;
use crate::view::suggestions::Suggestions;

/// A view as it looks without colour.
pub(crate) fn plain(view: &str) -> String {
    anstream::adapter::strip_str(view).to_string()
}

/// A terminal of that width.
pub(crate) fn columns(columns: usize) -> Layout {
    Layout { columns: Some(columns), has_styles: true }
}

pub(crate) fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_700_000_000 + seconds).unwrap()
}

fn actor() -> Value {
    json!({ "type": "atm", "id": "nightly" })
}

pub(crate) fn changes(files: usize) -> Changes {
    let file = |n| FileChange { path: format!("src/{n}\n.rs"), status: FileStatus::Modified };
    let files = (0..files).map(file).collect();
    Changes { files, commits: vec!["4b825dc".into()], patch_digest: Digest::of("") }
}

pub(crate) fn evidence() -> ExecutionEvidence {
    from_value(json!({
        "contract_version": "1.0", "run_id": "run_1", "session_id": "ses_1", "actor": actor(),
        "title": "Fix \u{1b}[31mit", "outcome": "completed", "summary": "Fixed.\n\u{9b}Tests pass.",
        "refs": { "goal_refs": ["g1", "g2"], "resource_envelope_refs": [] },
        "profile": { "ref": "harness.example@1.0.0", "readiness": "unverified" },
        "rein": { "id": "rein-openweights", "version": "0.1.0", "enforcement": "mediated" },
        "model": { "provider": "p", "route": "route.r", "class": "c", "id": "m", "reported_id": "m2" },
        "sandbox": {
            "id": "s", "profile": "profile.s", "provider": "host", "isolated": false, "destroyed": true,
        },
        "usage": {
            "input_tokens": 1_234_567, "cached_tokens": 1000, "output_tokens": 890, "turns": 4,
            "estimated_turns": 1, "cost_usd": 0.0312,
        },
        "tool_calls": {
            "total": 3, "allowed": 2, "approved": 0, "denied": 1, "failed": 1, "elevated": 0,
        },
        "changes": changes(2), "started_at": at(0), "finished_at": at(75),
        "journal": { "records": 9, "head": Digest::of("") },
    }))
    .unwrap()
}

/// A run whose patch is empty.
pub(crate) fn with_other_work_only() -> ExecutionEvidence {
    let (mut run, remarks) = (evidence(), review().remarks);
    run.source =
        from_value(json!({ "repo": "/repo", "commit": "4b825dc", "dirty": true })).unwrap();
    (run.left_behind, run.other_refs) = (remarks.left_behind, remarks.other_refs);
    run.changes = Some(changes(0));
    run
}

/// One of each kind of change, and of each remark.
pub(crate) fn review() -> Review {
    let sections = [
        (
            "q.sql",
            "modified",
            "index 1..2 100644\n--- a/q.sql\n+++ b/q.sql\n\
             @@ -1 +1 @@\n--- old\n+++ new\n@@ -9 +9,2 @@\n @@ same\n+\u{1b}[2J\n",
        ),
        ("huge.log", "added", ""),
        ("key", "modified", "old mode 100644\nnew mode 100600\n"),
        (
            "logo.png",
            "modified",
            "index 1..2 100644\nGIT binary patch\nliteral 1\nIc$@<O000310RR91\n\n",
        ),
        (
            "run.sh",
            "added",
            "new file mode 100755\n--- /dev/null\n+++ b/run.sh\n@@ -0,0 +1 @@\n+ls\n",
        ),
        (
            "to",
            "modified",
            "deleted file mode 100644\n--- a/to\n+++ /dev/null\n@@ -1 +0,0 @@\n-text\n\
             diff --git a/to b/to\nnew file mode 120000\n--- /dev/null\n+++ b/to\n@@ -0,0 +1 @@\n+key\n",
        ),
    ];
    let files = sections.map(|(path, status, _)| json!({ "path": path, "status": status }));
    let patch = sections.map(|(path, _, text)| match text {
        "" => String::new(),
        text => format!("diff --git a/{path} b/{path}\n{text}"),
    });
    let files = from_value(json!(files)).unwrap();
    let mut review = Review::new("run_1".into(), ReviewKind::Pending, files, patch.concat().into());
    review.not_in_patch = vec!["huge.log".into()];
    review.remarks = from_value(json!({
        "conflicts": ["q.sql"],
        "left_behind": [
            { "path": "-dist/", "reason": "ignored", "files": 311, "bytes": 5 << 20 },
            { "path": "a\n.env", "reason": "not_copied", "files": 1, "bytes": 12 },
            { "path": ".envrc", "reason": "runs_on_host", "files": 0, "bytes": 0 },
            { "path": "mine.txt", "reason": "uncommitted", "files": 1, "bytes": 0 },
        ],
        "commits": [{ "id": "a".repeat(40), "title": "Fix \u{1b}[31mit", "files": changes(1).files }],
        "other_refs": [{ "name": "stash@{0}", "commit": "b".repeat(40), "title": "WIP on main" }],
        "notes": ["One thing.\nerror: and another."],
    }))
    .unwrap();
    review
}

pub(crate) fn suggestions(options: &ApplyOptions) -> Suggestions<'_> {
    Suggestions { run_id: "run_1", options, in_chat: false, top: None }
}

pub(crate) fn refused() -> ExecutionEvidence {
    from_value(json!({
        "contract_version": "1.0", "run_id": "run_2", "actor": actor(), "title": "Try",
        "outcome": "refused", "refs": { "goal_refs": [], "resource_envelope_refs": [] },
        "error": { "code": "profile_unknown", "message": "no profile `x`", "hint": "list them" },
        "profile": { "ref": "x" }, "started_at": at(0), "finished_at": at(0),
    }))
    .unwrap()
}

pub(crate) fn approval(id: &str) -> Approval {
    from_value(json!({
        "id": id, "status": "pending", "session_id": "ses_1", "run_id": "run_1", "actor": actor(),
        "call_id": "c1", "tool": "run_terminal_cmd", "arguments": { "command": "make deploy" },
        "arguments_digest": Digest::of(""), "policy_digest": Digest::of(""), "rule": "careful",
        "reason": "A person looks first.", "elevated": false, "after_the_fact": false,
        "requested_at": at(0), "expires_at": at(600),
    }))
    .unwrap()
}

pub(crate) fn question() -> Approval {
    let arguments = json!({ "question": "Which store?", "options": ["Files\n", "SQLite"] });
    Approval { rule: Approval::QUESTION.into(), arguments, ..approval("apr_q") }
}

pub(crate) fn plan() -> Approval {
    let arguments = json!({ "plan": "1. Read.\n2. Write.\u{1b}[2J" });
    Approval { rule: Approval::PLAN.into(), arguments, ..approval("apr_p") }
}

pub(crate) fn record(kind: &str, body: Value) -> Record {
    Record {
        seq: 1,
        time: at(0),
        kind: kind.into(),
        run_id: "run_1".into(),
        actor: from_value(actor()).unwrap(),
        body: from_value(body).unwrap(),
        prev: None,
        hash: Digest::of(""),
    }
}

pub(crate) fn decided(call_id: &str, decision: &str, command: &str) -> Record {
    let body = json!({
        "call_id": call_id, "tool": "run_terminal_cmd", "arguments": { "command": command },
        "parts": [], "decision": decision, "rule": "careful", "reason": "A person publishes.",
        "elevated": decision == "ask", "undoable": true, "latency_ms": 0.1,
    });
    record("tool.decided", body)
}

pub(crate) fn finished(call_id: &str, status: &str) -> Record {
    record("tool.finished", json!({ "call_id": call_id, "status": status, "files": [] }))
}

pub(crate) fn rolled_back() -> Record {
    record("effect.rolled_back", json!({ "rule": "no-ci", "files": changes(6).files }))
}
