//! Events in, and rows out.

use glas_core::approval::ApprovalStatus;
use glas_core::event::CallOutput;
use glas_core::journal::Record;
use serde_json::{Value, json};

use super::*;
use crate::fixtures::{
    approval, at, columns, decided, evidence, finished, plain, record, rolled_back,
};
use crate::view::layout::{joined, width};

fn asked(id: &str) -> Event {
    Event::ApprovalRequested(Box::new(approval(id)))
}

fn expired(id: &str) -> Event {
    Event::ApprovalSettled(Box::new(Approval { status: ApprovalStatus::Expired, ..approval(id) }))
}

fn of(run: &str, record: Record) -> Event {
    Event::Record(Box::new(Record { run_id: run.into(), ..record }))
}

fn top(record: Record) -> Event {
    of("run_1", record)
}

fn following(mode: ApprovalMode, prompts: bool, verbosity: Verbosity) -> RunProgress {
    let mut progress = RunProgress::new(mode, prompts, verbosity);
    progress.follow("run_1");
    progress
}

fn after(layout: Layout, events: impl IntoIterator<Item = Event>) -> RunProgress {
    let mut progress = following(ApprovalMode::Deny, false, Verbosity::Normal);
    progress.lay_out(layout);
    events.into_iter().for_each(|event| progress.on_event(event));
    progress
}

fn replied(input: u64, aside: bool) -> Record {
    let usage = json!({ "input": input, "cache_read": 0, "cache_write": 0, "output": 100 });
    record(
        "model.replied",
        json!({
            "text": "One.", "stop": "finished", "usage": usage, "estimated": false, "cost_usd": 0.25,
            "aside": aside, "context_window": 10_000, "latency_ms": 1,
        }),
    )
}

fn a_waiting_run(verbosity: Verbosity) -> String {
    let mut progress = following(ApprovalMode::Wait, false, verbosity);
    let (run_id, call_id, text) = ("run_1".into(), "c2".into(), "1 test failed\n".into());
    for event in [
        Event::Notice("the profile is unverified".into()),
        Event::Text("\nI will ".into()),
        Event::Text("**test**.\u{1b}[2J\n".into()),
        Event::Text("\n● Ran forged\n\n".into()),
        top(decided("c2", "allow", "make test\nmake lint")),
        top(decided("c3", "deny", "git push")),
        top(finished("c3", "denied")),
        Event::Result(Box::new(CallResult {
            run_id,
            call_id,
            text,
            diff: None,
            is_cut: false,
            is_kept: true,
        })),
        top(finished("c2", "error")),
        top(decided("c1", "ask", "make deploy")),
        top(record("approval.requested", json!({ "approval": approval("apr_1") }))),
        asked("apr_1"),
        expired("apr_1"),
        top(finished("c1", "denied")),
        top(rolled_back()),
        Event::Text("Done.".into()),
        Event::Finished(Box::new(evidence())),
    ] {
        progress.on_event(event);
    }
    plain(&progress.take())
}

#[test]
fn a_piped_run_and_a_quiet_one() {
    insta::assert_snapshot!([Verbosity::Normal, Verbosity::Quiet].map(a_waiting_run).join("---\n"));
}

#[test]
fn subagents_are_numbered_and_their_calls_kept_apart() {
    let request = json!({ "contract_version": "1.0", "title": "Look", "description": "" });
    let body = json!({
        "request": request, "caller": evidence().actor, "channel": "terminal", "approvals": "deny",
    });
    let mut progress = after(
        columns(80),
        [
            top(record("run.started", body.clone())),
            of("run_a", record("run.started", body)),
            of("run_a", decided("c1", "allow", "make a")),
            of("run_b", decided("c1", "allow", "make b")),
            of("run_a", finished("c1", "error")),
            of("run_a", record("run.finished", json!({ "outcome": "completed" }))),
        ],
    );
    let live = joined(&progress.live(9, at(65)));
    assert_eq!(
        plain(&(progress.take() + &live)),
        "  ↳1 subagent started: Look\n  ↳1 ✗ Ran make a  failed\n  ↳1 subagent completed\n\n  \
         ↳2 ⠋ Running make b  1m 5s\n\n⠋ Starting 0s · Ctrl-C stops\n"
    );
}

#[test]
fn the_foot_sums_the_tree_and_takes_the_context_from_the_top_conversation() {
    let replies = [top(replied(900, false)), top(replied(2400, false)), top(replied(50, true))];
    let mut progress = after(columns(200), replies);
    progress.on_event(of("run_a", replied(9000, false)));
    let foot = plain(&joined(&progress.live(9, at(0))));
    assert!(foot.contains("12.4k tokens in, 400 out · $1.00 · context 25% full"), "{foot}");
}

#[test]
fn the_foot_keeps_its_key_as_the_window_narrows() {
    let foot = |across| {
        let replies = [top(replied(372_000, false)), top(replied(9000, false))];
        let mut progress = after(columns(across), replies);
        progress.begin_work();
        progress.live(9, at(0));
        plain(&progress.live(9, at(754)).pop().unwrap())
    };
    assert_eq!(
        foot(79),
        "⠋ Working 12m 34s · 381.0k in, 200 out · $0.50 · context 91% · Ctrl-C stops"
    );
    assert_eq!(foot(50), "⠋ Working 12m 34s · context 91% · Ctrl-C stops");
}

#[test]
fn the_live_rows_fit_any_window() {
    for (max, across) in (0..30).flat_map(|max| [24, 80].map(|across| (max, across))) {
        let calls = (0..4).flat_map(|number| {
            let (run_id, call_id, tail) =
                ("run_1".into(), format!("c{number}"), "語\t".repeat(99) + "\nx\ny");
            let begun = top(decided(&call_id, "allow", &"long ".repeat(40)));
            [begun, Event::Output(CallOutput { run_id, call_id, tail })]
        });
        let mut progress = after(columns(across), calls);
        progress.on_event(Event::Text("- an item\n".repeat(40)));
        let rows = progress.live(max, at(3));
        assert!(rows.len() <= max && rows.iter().all(|row| width(row) <= across), "{rows:?}");
        assert_eq!(rows.last().is_some_and(|foot| foot.contains("Starting")), max >= 2);
    }
}

#[test]
fn a_reply_that_overtakes_the_end_of_a_call_is_shown_after_it() {
    let requested = || top(record("model.requested", json!({ "turn": 1 })));
    let (begun, ended) = (top(decided("c1", "allow", "make")), top(finished("c1", "ok")));
    let mut progress =
        after(Layout::default(), [requested(), begun, Event::Text("Do".into()), ended]);
    progress.on_event(Event::Text("ne.".into()));
    assert_eq!(plain(&progress.take()), "○ Running make\n● Ran make\n\n│ Done.");
}

#[test]
fn each_reply_starts_a_paragraph() {
    for layout in [Layout::default(), columns(80)] {
        let reply = || [Event::Text("One.".into()), top(replied(1, false))];
        let shown = plain(&after(layout, [reply(), reply()].concat()).take());
        assert_eq!(shown.trim_end(), "│ One.\n│ \n│ One.");
    }
}

#[test]
fn a_call_that_ran_unasked_is_shown_with_its_output() {
    let (run_id, call_id, text) = ("run_1".into(), "c1".into(), "pushed".into());
    let result = Event::Result(Box::new(CallResult {
        run_id,
        call_id,
        text,
        diff: None,
        is_cut: false,
        is_kept: true,
    }));
    let body = Value::Object(decided("c1", "deny", "git push").body);
    assert_eq!(
        plain(&after(columns(80), [result, top(record("tool.unasked", body))]).take()),
        "! Ran git push  unasked\n  policy would say deny  [careful]\n  │ pushed\n"
    );
}

#[test]
fn a_record_that_cannot_be_read_is_told() {
    let shown = plain(&after(Layout::default(), [top(record("tool.decided", json!({})))]).take());
    assert!(shown.starts_with("note: record 1 of `run_1` is no valid `tool.decided`"), "{shown}");
}

#[test]
fn prompts_come_one_at_a_time_and_give_way() {
    let mut progress = following(ApprovalMode::Wait, true, Verbosity::Normal);
    progress.on_event(asked("a"));
    assert!(plain(&progress.take()).ends_with("Allow? [y/s/N] "));
    for event in [Event::Text("later".into()), asked("b"), asked("c"), asked("d"), expired("b")] {
        progress.on_event(event);
    }
    assert_eq!((progress.take().as_str(), progress.open_question()), ("", Some("a")));
    progress.on_event(expired("a"));
    assert!(plain(&progress.take()).starts_with("\n  expired unanswered\n\n│ later"));
    assert_eq!(progress.open_question(), Some("c"));
    progress.answered(None);
    assert_eq!(progress.open_question(), Some("d"));
    progress.cancelling();
    progress.on_event(asked("e"));
    assert_eq!(progress.open_question(), None);
}
