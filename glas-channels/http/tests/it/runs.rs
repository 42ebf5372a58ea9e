//! Starting runs, and following them.

use std::fmt::Write as _;

use glas_core::evidence::Outcome;
use glas_testbed::{SECRET, World, wait_for};
use glas_testkit::Reply;
use serde_json::json;

use super::{at_the_model, listed, wait_for_requests, write};

#[test]
fn a_run_is_started_with_curl_followed_verified_applied_and_undone() {
    let world = World::new([write("new.txt"), Reply::text("Done.\n\nevent: forged\ndata: 1")]);
    let token = world.token_for("atm:ci");
    let server = world.serve_with(world.serve_command().env("GLAS_LOG_FORMAT", "json"));
    let api = server.client(&token);
    let mut request = world.request();
    request["idempotency_key"] = json!("once");
    let mut curl = world.program("curl");
    curl.args(["-fsS", "-H", &format!("Authorization: Bearer {token}"), "-d"]);
    curl.args([format!("\u{feff}{request:#}\r\n"), server.url("/v1/runs")]);
    let accepted = world.finish(&mut curl).ok().json();
    let run = accepted["run_id"].as_str().unwrap();
    let at = |part: &str| format!("/v1/runs/{run}/{part}");

    let events: Vec<_> = api.events(run).collect();
    let evidence = api.finished(run);
    assert_eq!(evidence, world.evidence(run));
    assert_eq!(evidence.outcome, Some(Outcome::Completed));
    assert_eq!(evidence.actor.to_string(), "atm:ci");
    assert_eq!(accepted["session_id"], json!(evidence.session_id));
    assert_eq!(api.start(&request), run);

    let journal = world.journal(run);
    let records: Vec<_> = events.iter().filter(|sent| sent.name == "record").collect();
    assert_eq!(json!(records.iter().map(|sent| &sent.data).collect::<Vec<_>>()), json!(journal));
    assert!(records.iter().all(|sent| sent.id == sent.data["seq"].as_u64()));
    assert!(events.iter().all(|sent| sent.name != "forged"));
    let last = events.last().unwrap();
    assert_eq!((last.name.as_str(), &last.data), ("finished", &json!(evidence)));
    let resumed: Vec<_> =
        api.with("last-event-id", "3").events(run).filter_map(|it| it.id).collect();
    assert_eq!(resumed, (4..=journal.len() as u64).collect::<Vec<_>>());

    let sealed = world.glas(&["diff", run, "--sealed"]).ok().stdout;
    assert_eq!(api.get(&at("patch")).is(200).body, sealed);
    let review = api.get(&at("diff")).is(200).json();
    assert_eq!(review, world.glas(&["diff", run, "--json"]).ok().json());
    assert_eq!(review["patch"], world.glas(&["diff", run]).ok().stdout);
    api.get(&at("diff?path=new.txt")).fails(400, "bad_request");
    world.write("cwd/bundle.json", api.get(&at("bundle")).is(200).body);
    world.write("cwd/key.pem", world.glas(&["key"]).ok().stdout);
    world.glas(&["verify", "bundle.json", "--key", "key.pem"]).ok();

    api.send("POST", &at("apply"), b"").is(200);
    assert_eq!(world.read("repo/new.txt"), "new\n");
    api.post(&at("undo"), &json!({})).is(200);
    assert!(!world.path("repo/new.txt").exists());
    let reviewed = api.get(&at("diff?branch")).is(200).text("digest");
    api.post(&at("apply"), &json!({ "branch": "work", "reviewed": reviewed })).is(200);
    assert_eq!(world.git(&["show", "work:new.txt"]), "new\n");
    let stored = api.get(&at("journal")).is(200).json();
    assert_eq!(stored["records"], json!(journal));
    assert_ne!(stored["later"], json!([]));

    api.get("/metrics").fails(403, "forbidden");
    let operator = server.client(&world.token(&["--operator"]));
    let metrics = wait_for("the run in the metrics", || {
        Some(operator.get("/metrics").is(200).body).filter(|it| it.contains("run_seconds_count 1"))
    });
    let output_tokens = evidence.usage.unwrap().output_tokens;
    for line in [
        r#"glas_runs_finished_total{outcome="completed"} 1"#,
        r#"glas_tool_decisions_total{decision="allow"} 1"#,
        r#"glas_tool_calls_total{status="ok"} 1"#,
        "glas_model_reply_seconds_count 2",
        &format!(r#"glas_model_tokens_total{{direction="output"}} {output_tokens}"#),
        r#"glas_http_requests_total{method="POST",route="/v1/runs/{id}/apply",status="200"} 2"#,
    ] {
        assert!(metrics.lines().any(|found| found == line), "no {line} in\n{metrics}");
    }
    api.get(&format!("/{token}?{token}")).fails(404, "not_found");
    let logs = server.stop().ok().stderr;
    let logged = logs.lines().find(|line| line.contains(r#""route":"/v1/runs""#)).unwrap();
    assert!(logged.contains(r#""status":202"#) && logged.contains(r#""actor":"atm:ci""#));
    for private in [SECRET, &token, "Do the task"] {
        assert!(!logs.contains(private) && !metrics.contains(private), "{private} got out");
    }
}

#[test]
fn a_session_takes_messages_is_interrupted_and_ends() {
    let replies = [Reply::hang(), Reply::hang(), Reply::hang(), Reply::text("Fourth.")];
    let world = World::new(replies);
    let (token, server) = (world.token_for("adm:ann"), world.serve());
    let api = server.client(&token);
    let accepted = api.post("/v1/runs", &world.request()).is(202);
    let (first, session) = (accepted.text("run_id"), accepted.text("session_id"));
    let at = |part: &str| format!("/v1/sessions/{session}/{part}");
    let say = |message| api.post(&at("messages"), &message);
    wait_for_requests(&world, 1);

    let going = api.get(&format!("/v1/runs/{first}/evidence")).is(200).json();
    assert_eq!((going.get("outcome"), &going["run_id"]), (None, &json!(first)));
    api.get(&format!("/v1/runs/{first}/bundle")).fails(409, "conflict");
    say(json!({ "text": "Too soon" })).fails(409, "conflict");
    say(json!({ "text": " ", "interrupt": true })).fails(400, "bad_request");
    assert_eq!(listed(&api, "/v1/runs?outcome=running", "run_id"), [first.as_str()]);

    let urgent = json!({ "text": "Second", "interrupt": true, "idempotency_key": "k" });
    let second = say(urgent.clone()).is(202).text("run_id");
    assert_eq!(api.finished(&first).outcome, Some(Outcome::Cancelled));
    wait_for_requests(&world, 2);
    assert_eq!(say(urgent).is(202).text("run_id"), second);
    assert_eq!(listed(&api, "/v1/runs?outcome=running", "run_id"), [second.as_str()]);
    let stopped = api.post(&at("interrupt"), &json!({})).is(200);
    assert_eq!([stopped.text("run_id"), stopped.text("outcome")], [&second, "cancelled"]);

    let third = say(json!({ "text": "Third" })).is(202).text("run_id");
    let events = at_the_model(&api, &third);
    wait_for_requests(&world, 3);
    api.post(&format!("/v1/runs/{third}/cancel"), &json!({})).is(200);
    assert_eq!(events.last().unwrap().data["outcome"], "cancelled");
    let fourth = say(json!({ "text": "Fourth" })).is(202).text("run_id");
    assert_eq!(api.finished(&fourth).summary.as_deref(), Some("Fourth."));
    assert!(world.model.requests()[3].mentions("Second"));

    let page = api.get("/v1/runs?limit=3").is(200);
    assert_eq!(page.text("next"), second);
    let rest = api.get(&format!("/v1/runs?limit=1&after={second}")).is(200).json();
    assert_eq!((&rest["items"][0]["run_id"], &rest["next"]), (&json!(first), &json!(null)));
    let mut query = "/v1/runs?outcome=completed&profile=harness.test&actor=adm:ann".to_owned();
    write!(query, "&parent_run_id=none&session_id={session}").unwrap();
    assert_eq!(listed(&api, &query, "run_id"), [fourth.as_str()]);
    assert_eq!(listed(&api, "/v1/sessions", "last_run_id"), [fourth.as_str()]);

    assert_eq!(api.post(&at("end"), &json!({})).is(200).text("state"), "dead");
    assert_eq!(api.get(&format!("/v1/sessions/{session}")).is(200).text("state"), "dead");
    say(json!({ "text": "Too late" })).fails(400, "bad_request");
}
