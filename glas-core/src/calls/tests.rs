use serde_json::json;

use super::CallState::*;
use super::{CallState, RunCall, of_run, of_tree};
use crate::approval::ApprovalStatus;
use crate::digest::Digest;
use crate::harness::Journal;
use crate::journal::Record;
use crate::{Code, Timestamp};

/// A record's type and body.
type Entry = (&'static str, serde_json::Value);

fn chain(run_id: &str, entries: Vec<Entry>) -> Vec<Record> {
    let record = |((kind, body), seq): (Entry, u32)| Record {
        seq: seq.into(),
        time: Timestamp::from_second(seq.into()).unwrap(),
        kind: kind.into(),
        run_id: run_id.into(),
        actor: "atm:nightly".parse().unwrap(),
        body: serde_json::from_value(body).unwrap(),
        prev: None,
        hash: Digest::of(""),
    };
    entries.into_iter().zip(1..1000).map(record).collect()
}

fn journal(run_id: &str, entries: Vec<Entry>) -> Journal {
    Journal { records: chain(run_id, entries), later: Vec::new() }
}

fn decided(call_id: &str, decision: &str) -> Entry {
    let body = json!({
        "call_id": call_id, "tool": "run_terminal_cmd", "arguments": { "command": "make" },
        "parts": [], "decision": decision, "rule": "r", "elevated": false, "undoable": true,
        "latency_ms": 0.1,
    });
    ("tool.decided", body)
}

fn finished(call_id: &str, status: &str) -> Entry {
    ("tool.finished", json!({ "call_id": call_id, "status": status, "files": [] }))
}

fn requested() -> Entry {
    let approval = json!({
        "id": "ask_1", "status": "pending", "session_id": "s", "run_id": "top", "call_id": "c",
        "actor": { "type": "atm", "id": "nightly" }, "tool": "run_terminal_cmd", "arguments": {},
        "arguments_digest": Digest::of(""), "policy_digest": Digest::of(""), "rule": "r",
        "elevated": false, "after_the_fact": false,
        "requested_at": Timestamp::UNIX_EPOCH, "expires_at": Timestamp::UNIX_EPOCH,
    });
    ("approval.requested", json!({ "approval": approval }))
}

fn settled(status: &str) -> Entry {
    ("approval.settled", json!({ "approval_id": "ask_1", "call_id": "c", "status": status }))
}

fn used() -> Entry {
    ("approval.used", json!({ "approval_id": "ask_1", "call_id": "c", "after_the_fact": false }))
}

fn rolled_back(call_id: Option<&str>) -> Entry {
    ("effect.rolled_back", json!({ "call_id": call_id, "rule": "no-ci", "files": [] }))
}

fn unasked() -> Entry {
    ("tool.unasked", decided("c", "deny").1)
}

fn started(call_id: &str, child: &str) -> Entry {
    ("subagent.started", json!({ "call_id": call_id, "child_run_id": child }))
}

fn states(entries: Vec<Entry>) -> Vec<(CallState, Option<ApprovalStatus>)> {
    let calls = of_run(&journal("top", entries)).unwrap().into_iter();
    calls.map(|call| (call.state, call.approval.map(|approval| approval.status))).collect()
}

#[test]
fn a_call_that_needs_no_approval() {
    let allowed = || decided("c", "allow");
    for (case, entries, expected) in [
        ("allowed", vec![allowed(), finished("c", "ok")], Succeeded),
        ("failed", vec![allowed(), finished("c", "error")], Failed),
        ("denied", vec![decided("c", "deny"), finished("c", "denied")], Denied),
        ("denied, and not yet closed", vec![decided("c", "deny")], Denied),
        ("still running", vec![allowed()], Running),
        ("cut by a crash", vec![allowed(), finished("c", "unknown")], Interrupted),
        (
            "rolled back",
            vec![allowed(), rolled_back(Some("c")), finished("c", "error")],
            RolledBack,
        ),
        ("another's roll-back", vec![allowed(), rolled_back(None), finished("c", "ok")], Succeeded),
        ("unasked", vec![unasked()], Unasked),
    ] {
        assert_eq!(states(entries), [(expected, None)], "{case}");
    }
}

#[test]
fn a_call_that_needs_an_approval() {
    use ApprovalStatus::{Approved, Denied as Refused, Expired, Pending};
    let ended = |status| finished("c", status);
    for (case, decision, rest, expected) in [
        ("waiting", "ask", vec![requested()], (Waiting, Pending)),
        ("running", "ask", vec![requested(), settled("approved"), used()], (Running, Approved)),
        (
            "approved",
            "ask",
            vec![requested(), settled("approved"), used(), ended("ok")],
            (Succeeded, Approved),
        ),
        ("granted earlier", "ask", vec![used(), ended("ok")], (Succeeded, Approved)),
        (
            "refused",
            "ask",
            vec![requested(), settled("denied"), ended("denied")],
            (NotApproved, Refused),
        ),
        (
            "expired",
            "ask",
            vec![requested(), settled("expired"), ended("denied")],
            (NotApproved, Expired),
        ),
        ("crash while waiting", "ask", vec![requested(), ended("denied")], (Waiting, Pending)),
        (
            "answered after a crash",
            "ask",
            vec![requested(), ended("denied"), settled("approved")],
            (HandedOver, Approved),
        ),
        ("asked afterwards", "allow", vec![requested()], (Waiting, Pending)),
        (
            "refused afterwards",
            "allow",
            vec![requested(), settled("denied"), rolled_back(Some("c")), ended("error")],
            (RolledBack, Refused),
        ),
    ] {
        let entries = [vec![decided("c", decision)], rest].concat();
        assert_eq!(states(entries), [(expected.0, Some(expected.1))], "{case}");
    }
}

#[test]
fn a_call_that_its_run_left_waiting() {
    use ApprovalStatus::{Approved, Denied as Refused, Expired, Pending};
    let later = |status| {
        let mut body = settled(status).1;
        body["settled_in"] = json!("next");
        ("approval.settled_later", body)
    };
    let mut deferred = finished("c", "denied");
    deferred.1["deferred"] = json!(true);
    // A question's call is allowed, and then asks.
    for decision in ["ask", "allow"] {
        for (then, state, status) in [
            (None, Waiting, Pending),
            (Some(settled("approved")), HandedOver, Approved),
            (Some(settled("expired")), NotApproved, Expired),
            (Some(later("approved")), HandedOver, Approved),
            (Some(later("denied")), NotApproved, Refused),
        ] {
            let mut entries = vec![decided("c", decision), requested(), deferred.clone()];
            entries.extend(then);
            assert_eq!(states(entries), [(state, Some(status))], "{decision}");
        }
    }
}

#[test]
fn an_id_that_comes_twice_is_two_calls() {
    let denied = || vec![decided("c", "deny"), finished("c", "denied")];
    let again = vec![decided("c", "allow"), finished("c", "ok")];
    assert_eq!(states([denied(), again].concat()), [(Denied, None), (Succeeded, None)]);
    assert_eq!(states([denied(), vec![unasked()]].concat()), [(Denied, None), (Unasked, None)]);
}

#[test]
fn a_subagents_calls_follow_the_call_that_started_it() {
    let allowed = |call_id| decided(call_id, "allow");
    let top = vec![
        allowed("a"),
        allowed("b"),
        started("b", "second"),
        started("a", "first"),
        started("a", "third"),
        started("b", "not begun"),
        allowed("c"),
    ];
    let subagents = [
        ("first", vec![allowed("a"), started("a", "inner"), allowed("d")]),
        ("inner", vec![decided("e", "deny")]),
        ("second", vec![allowed("f")]),
        ("third", vec![allowed("g")]),
    ];
    let subagents = subagents.map(|(id, entries)| (id.to_owned(), journal(id, entries)));
    let calls = of_tree(&journal("top", top), subagents).unwrap();
    let place = |RunCall { depth, run_id, call_id, parent_call_id, .. }: &RunCall| {
        format!("{depth} {run_id} {call_id} {}", parent_call_id.as_deref().unwrap_or("-"))
    };
    assert_eq!(
        calls.iter().map(place).collect::<Vec<_>>(),
        [
            "0 top a -",
            "1 first a a",
            "2 inner e a",
            "1 first d a",
            "1 third g a",
            "0 top b -",
            "1 second f b",
            "0 top c -"
        ]
    );
    assert_eq!(calls[2].one_line(), "run_terminal_cmd make");
}

#[test]
fn an_undo_takes_the_calls_that_share_its_checkpoint() {
    let files = json!([{ "path": "a", "status": "added" }]);
    let ends = [
        json!({ "call_id": "a", "status": "ok", "checkpoint": 1, "files": files }),
        json!({ "call_id": "b", "status": "ok", "checkpoint": 1, "files": files }),
        json!({ "call_id": "outside", "status": "ok", "checkpoint": 1, "files": [], "undo": 7 }),
        json!({ "call_id": "c", "status": "ok", "checkpoint": 2, "files": files }),
        json!({ "call_id": "read", "status": "ok", "files": [] }),
    ];
    let entries = ends.into_iter().flat_map(|end| {
        [decided(end["call_id"].as_str().unwrap(), "allow"), ("tool.finished", end)]
    });
    let records = chain("top", entries.collect());
    for (call_id, status, left) in
        [("a", "ok", "outside c"), ("outside", "ok", "a b c"), ("a", "error", "a b outside c")]
    {
        let act = json!({ "act": "undo_call", "call_id": call_id, "status": status });
        let later = chain("top", vec![("act.finished", act)]);
        let mut calls = of_run(&Journal { records: records.clone(), later }).unwrap();
        calls.retain(RunCall::has_change_to_undo);
        let ids: Vec<_> = calls.into_iter().map(|call| call.call_id).collect();
        assert_eq!(ids.join(" "), left, "{call_id} {status}");
    }
}

#[test]
fn a_damaged_record_is_an_error_and_an_unknown_one_is_not() {
    let with = |entry| of_run(&journal("top", vec![decided("c", "allow"), entry]));
    let error = with(("tool.finished", json!({ "call_id": "c" }))).unwrap_err();
    assert_eq!(error.code, Code::VERIFICATION_FAILED);
    assert_eq!(with(("moon.rose", json!({}))).unwrap().len(), 1);
}
