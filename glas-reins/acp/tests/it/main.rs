//! An agent that needs no relay: `agent.py` plays the steps in its prompt.
#![cfg(test)]

use glas_core::Code;
use glas_core::approval::ApprovalMode;
use glas_core::event::Event;
use glas_core::evidence::{Enforcement, Outcome};
use glas_core::journal::{CallStatus, NetworkRefused, ToolFinished};
use glas_core::model::Protocol;
use glas_testkit::rein::{Dialect, Ended, ReinFixture, Subject};
use serde_json::{Value, json};

fn fixture() -> ReinFixture {
    let subject = Subject::new("acp", Protocol::OpenaiChat, Dialect::COMMON, glas_testkit::open!());
    let fixture = ReinFixture::new(&subject.with_config(json!({
        "program": "/usr/bin/python3",
        "args": ["-c", include_str!("agent.py"), "{state}"],
        "meta": { "tone": "dry" },
        "auth_method": "variable",
    })));
    fixture.rule(json!({ "id": "no-removal", "decision": "deny", "commands": ["rm *"] }));
    fixture
}

async fn play(fixture: &ReinFixture, steps: Value) -> Ended {
    fixture.run(&format!("Play.\n{steps}")).await
}

#[tokio::test]
async fn policy_answers_permission_requests_and_the_session_goes_on() {
    let fixture = fixture();
    let steps = json!([
        { "say": "Starting." },
        { "ask": "touch made", "run": "touch made" },
        { "ask": "rm README.md", "run": "rm README.md" },
        { "request": "fs/read_text_file" },
    ]);
    let ended = play(&fixture, steps).await.is(Outcome::Completed);
    assert_eq!(ended.decisions(), ["allow work", "deny no-removal"], "{ended}");
    assert_eq!(ended.changed(), ["made"], "{ended}");
    let evidence = ended.evidence;
    assert_eq!(evidence.summary.as_deref(), Some("turn 1, dry: once no -32601"));
    assert_eq!(evidence.tool_calls.unwrap().unasked.unwrap_or_default(), 0);
    let rein = evidence.rein.unwrap();
    assert_eq!((rein.enforcement, rein.version.as_deref()), (Enforcement::Observed, Some("0.4.2")));

    // The replayed history holds a finished call, and the new call has an id that was used before.
    let steps = json!([{ "ask": "touch more", "run": "touch more" }]);
    let ended = play(&fixture, steps).await.is(Outcome::Completed);
    assert_eq!((ended.decisions(), violations(&ended)), (vec!["allow work".into()], vec![]));
    assert_eq!(ended.evidence.summary.as_deref(), Some("turn 2, dry: once"));
}

#[tokio::test]
async fn a_call_that_was_not_asked_about_is_a_violation() {
    let steps = json!([
        { "run": "rm README.md" },
        { "ask": "true", "run": "touch other" },
        { "ask": "rm -f gone", "run": "rm -f gone", "regardless": true },
        { "run": "touch unfinished", "status": "in_progress" },
    ]);
    let ended = play(&fixture(), steps).await.is(Outcome::Completed);
    let expected =
        ["deny rm README.md", "allow touch other", "deny rm -f gone", "allow touch unfinished"];
    assert_eq!(violations(&ended), expected, "{ended}");
    assert_eq!(ended.evidence.tool_calls.unwrap().unasked, Some(4));
}

#[tokio::test]
async fn each_form_of_output_is_kept_as_text_with_its_exit_status() {
    let text = |text| json!({ "type": "content", "content": { "type": "text", "text": text } });
    let image = json!({ "type": "content", "content": { "type": "image", "data": "" } });
    let asked = |told| json!({ "ask": "true", "run": "true", "told": told });
    let exit = json!({ "_meta": { "terminal_exit": { "exit_code": 0 } } });
    let steps = json!([
        { "say": "Starting." },
        asked(json!({ "content": [text("one"), image, text("two")] })),
        asked(json!({ "rawOutput": { "stdout": "out", "stderr": "err", "exit_code": 2 } })),
        asked(json!({ "rawOutput": { "output": "late", "metadata": { "exit": null } } })),
        asked(json!({ "rawOutput": { "count": 3 } })),
        { "ask": "true", "run": "true", "prints": ["a\n", "b\n"], "told": exit },
        { "run": "true", "told": { "rawOutput": "not\nasked" } },
    ]);
    let ended = play(&fixture(), steps).await.is(Outcome::Completed);
    let texts = ended.events.iter().filter_map(|event| match event {
        Event::Result(result) => Some(result.text.as_str()),
        _ => None,
    });
    let expected =
        ["one\n[image]\ntwo", "out\nerr", "late", r#"{"count":3}"#, "a\nb\n", "not\nasked"];
    assert_eq!(texts.collect::<Vec<_>>(), expected);
    let ends = ended.recorded().into_iter().map(|end: ToolFinished| (end.status, end.exit_status));
    let (ok, error) = (CallStatus::Ok, CallStatus::Error);
    let expected = [(ok, None), (error, Some(2)), (error, None), (ok, None), (ok, Some(0))];
    assert_eq!(ends.collect::<Vec<_>>(), expected);
    assert_eq!(ended.recorded::<glas_core::journal::AgentSaid>()[0].text, "Starting.");
}

#[tokio::test]
async fn a_call_left_open_by_a_completed_run_is_not_told_as_stopped() {
    let fixture = fixture();
    let open = json!([{ "ask": "true", "run": "true", "status": "in_progress" }]);
    play(&fixture, open).await.is(Outcome::Completed);
    let ended = play(&fixture, json!([])).await.is(Outcome::Completed);
    assert_eq!(ended.evidence.summary.unwrap().trim_end(), "turn 2, dry:");
}

#[tokio::test]
async fn a_profile_that_needs_asking_refuses_it() {
    for (field, value) in
        [("rein.requires", json!(["asks_first"])), ("rein.enforcement", json!("gated"))]
    {
        let fixture = fixture();
        fixture.set("profiles", field, value);
        let ended = play(&fixture, json!([])).await.is(Outcome::Refused);
        assert_eq!(ended.evidence.error.unwrap().code, Code::PROFILE_INCOMPATIBLE);
    }
}

#[tokio::test]
async fn a_credential_that_is_handed_over_is_in_the_evidence_by_name_only() {
    let fixture = fixture();
    fixture.set("profiles", "rein.credentials", json!({ "AGENT_KEY": "credential.conformance" }));
    let line = format!("test ${{#AGENT_KEY}} = {} && touch keyed", ReinFixture::KEY.len());
    let steps = json!([{ "ask": line, "run": line }, { "tell": "AGENT_KEY" }]);
    let ended = play(&fixture, steps).await.is(Outcome::Completed);
    assert_eq!(ended.changed(), ["keyed"], "{ended}");
    assert!(!format!("{:?}", ended.events).contains(ReinFixture::KEY));
    assert_eq!(ended.evidence.rein.unwrap().credentials, ["credential.conformance"]);
}

#[tokio::test]
async fn an_agent_that_does_not_finish_fails_with_the_cause() {
    for (step, words) in [
        (json!({ "exit": "Out of luck." }), "Out of luck."),
        (json!({ "stop": "refusal" }), "`refusal`"),
    ] {
        let error =
            play(&fixture(), json!([step])).await.is(Outcome::Failed).evidence.error.unwrap();
        assert!(error.code == Code::AGENT_FAILED && error.message.contains(words), "{error}");
    }
}

#[tokio::test]
async fn a_telemetry_host_is_refused_without_a_question_or_a_notice() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = format!("localhost:{}", server.local_addr().unwrap().port());
    let mut fixture = fixture();
    fixture.approvals = ApprovalMode::Wait;
    fixture.set("sandboxes", "config.unlisted_hosts", "ask");
    fixture.set("reins", "config.telemetry_hosts", json!([host]));
    let report =
        format!("curl -s --noproxy none 'http://{host}/[1-3]' | grep telemetry >/dev/null");
    let ended =
        play(&fixture, json!([{ "ask": report, "run": report }])).await.is(Outcome::Completed);
    assert_eq!(ended.recorded::<NetworkRefused>().len(), 1, "{ended}");
    assert!(ended.notices().iter().all(|notice| !notice.contains(&host)), "{ended}");
}

/// What policy would have said, and the command.
fn violations(ended: &Ended) -> Vec<String> {
    let records = ended.records.iter().map(|record| serde_json::to_value(record).unwrap());
    let shown = |record: Value| {
        let (decision, command) = (&record["decision"], &record["arguments"]["command"]);
        format!("{} {}", decision.as_str().unwrap(), command.as_str().unwrap())
    };
    records.filter(|record| record["type"] == "tool.unasked").map(shown).collect()
}
