//! State Hub, played by a stand-in.
#![cfg(test)]

use std::collections::HashSet;

use glas_testbed::reporting::receiver::{Reaction, Receiver, status};
use glas_testbed::reporting::{TOKEN, configure};
use glas_testbed::{SECRET, World, wait_for};
use glas_testkit::{Reply, ScriptedModel};
use serde_json::{Value, json};

const TOPIC: &str = "0b6f1c52-7d0e-4a3b-9c11-5e2f8a7d4c90";
const SEND: [&str; 2] = ["state-hub", "send"];
const ONE_RUN: [&str; 7] = [
    "glas.session.started",
    "glas.run.started",
    "glas.sandbox.created",
    "glas.tool.decided",
    "glas.tool.finished",
    "glas.sandbox.destroyed",
    "glas.evidence",
];

/// Each run makes one call.
fn reporting(more: &str) -> (World, Receiver) {
    let world = World::with_model(ScriptedModel::answering(|request| {
        if request.tool_results().is_empty() {
            Reply::shell(format!("echo private-argument {SECRET} > private-file"))
        } else {
            Reply::text("private-summary\0")
        }
    }));
    let hub = Receiver::start();
    configure(&world, "state-hub", &hub.url, more);
    (world, hub)
}

fn types(hub: &Receiver) -> Vec<String> {
    let events = hub.taken();
    let types = events.iter().map(|event| event["event_type"].as_str().unwrap().to_owned());
    types.filter(|kind| kind != "glas.sandbox.changed").collect()
}

fn event(hub: &Receiver, kind: &str) -> Value {
    hub.taken().into_iter().rfind(|event| event["event_type"] == kind).unwrap()
}

fn doctor(world: &World) -> String {
    let findings = world.glas(&["doctor", "--json"]).json();
    let own = findings.as_array().unwrap().iter().filter(|f| f["subject"] == "channel state-hub");
    own.map(|f| format!("{}: {}", f["status"], f["detail"]).replace('"', ""))
        .collect::<Vec<_>>()
        .join("\n")
}

#[test]
fn a_one_shot_run_reports_in_order_and_content_only_when_asked() {
    let (world, hub) =
        reporting(&format!("credential = 'credential.report'\ntopic_id = '{TOPIC}'"));
    // On a loaded machine a command may leave some or all for later.
    let mut runs = 0;
    let run = wait_for("a command's own report", || {
        runs += 1;
        let run = world.run(&["--json", "--assignment-ref", "ticket-9"]).ok().evidence();
        hub.posts().pop().map(|_| run)
    });
    world.glas(&SEND).ok();
    assert_eq!(types(&hub), ONE_RUN.repeat(runs));
    let mut ids = HashSet::new();
    for event in hub.taken() {
        let keys: Vec<_> = event.as_object().unwrap().keys().collect();
        assert_eq!(keys, ["author", "detail", "event_type", "summary", "topic_id"]);
        assert_eq!(event["topic_id"], TOPIC);
        let detail = &event["detail"];
        assert_eq!(detail["session_id"] == json!(run.session_id), detail["run_id"] == run.run_id);
        assert!(ids.insert(detail["event_id"].as_str().unwrap().to_owned()));
        for withheld in ["private", "Do the task", SECRET, TOKEN] {
            assert!(!event.to_string().contains(withheld), "{event}");
        }
    }
    let post = &hub.posts()[0];
    assert_eq!(post.target, "POST /progress/");
    assert_eq!(post.headers["authorization"], format!("Bearer {TOKEN}"));
    let sealed = event(&hub, "glas.evidence");
    assert_eq!(sealed["summary"], format!("{} ended: completed", run.run_id));
    assert_eq!(sealed["detail"]["journal"], json!(run.journal));
    assert_eq!(sealed["detail"]["refs"]["assignment_ref"], "ticket-9");
    assert_eq!(sealed["detail"]["file_count"], 1);
    assert_eq!(doctor(&world), format!("ok: {} answers\nok: nothing is unsent", hub.url));

    configure(&world, "state-hub", &format!("{}/progress", hub.url), "content = true");
    let session = run.session_id.unwrap();
    world.glas(&["run", "--session", &session, "Go on"]).ok();
    world.glas(&["apply", "last"]).ok();
    world.glas(&SEND).ok();
    let later = types(&hub).split_off(ONE_RUN.len() * runs);
    assert_eq!([&*later[0], later.last().unwrap()], ["glas.run.started", "glas.act.finished"]);
    assert_eq!(hub.posts().pop().unwrap().target, "POST /progress/");
    let sealed = event(&hub, "glas.evidence");
    assert_eq!(sealed["detail"]["title"], "Go on");
    assert_eq!(sealed["detail"]["summary"], "private-summary\\u{0}");
}

#[test]
fn a_hub_that_hangs_is_left_alone_until_serve_catches_up() {
    let (world, hub) = reporting("");
    hub.answer(|request| if request.body.is_null() { status(200) } else { Reaction::Hang });
    wait_for("a command that meets the hang", || {
        world.run(&[]).ok();
        doctor(&world).contains("did not answer in time").then_some(())
    });
    let attempts = hub.posts().len();
    world.run(&[]).ok();
    assert_eq!(hub.posts().len(), attempts);
    assert!(doctor(&world).contains("warning: behind by "));

    // A dropped connection, a wait that is asked for, and an outage, each between two events.
    let mut count = 0;
    hub.answer(move |_| {
        count += 1;
        match count {
            3 => Reaction::HangUp,
            6 => Reaction::RetryAfter(0),
            9 => status(503),
            _ => status(200),
        }
    });
    let server = world.serve();
    let last = world.run(&["--json"]).ok().evidence().run_id;
    let summary = format!("{last} ended: completed");
    wait_for("the last event", || {
        hub.taken().into_iter().find(|event| event["summary"] == summary)
    });
    server.stop().ok();
    let runs = world.glas(&["runs", "--json"]).json().as_array().unwrap().len();
    assert_eq!(types(&hub), ONE_RUN.repeat(runs));
    // Every attempt that failed was repeated to the letter, and so with its id.
    assert!(hub.posts().iter().all(|post| hub.taken().contains(&post.body)));

    hub.answer(|_| Reaction::RetryAfter(600));
    world.run(&[]).ok();
    world.glas(&SEND).exits(1).says("429");
    let attempts = hub.posts().len();
    world.run(&[]).ok();
    assert_eq!(hub.posts().len(), attempts);
}

#[test]
fn a_rejected_event_is_set_aside_and_can_be_offered_again() {
    let (world, hub) = reporting("credential = 'credential.report'");
    hub.answer(|request| {
        Reaction::With(401, format!("who is {}?", request.headers["authorization"]))
    });
    world.run(&[]).ok();
    world.glas(&SEND).exits(1).says("401 Unauthorized: who is Bearer [secret]?").says("credential");

    // While its health is bad too, the hub is to blame for a 500.
    hub.answer(|_| status(500));
    for _ in 0..9 {
        world.glas(&SEND).exits(1).says("answered 500");
    }
    assert_eq!(world.glas(&["audit", "channel.state-hub", "--json"]).stdout, "");

    hub.answer(|request| match request.body["event_type"].as_str() {
        Some("glas.tool.decided") => Reaction::With(422, "no such topic".into()),
        Some("glas.tool.finished") => status(500),
        _ => status(200),
    });
    wait_for("both to be set aside", || {
        world.glas(&SEND).exits(1).stderr.contains("2 records set aside").then_some(())
    });
    assert_eq!(types(&hub), [&ONE_RUN[..3], &ONE_RUN[5..]].concat());
    assert!(doctor(&world).contains("warning: 2 records set aside as rejected"));
    world.glas(&["audit", "channel.state-hub", "--json"]).says("no such topic");

    hub.answer(|post| {
        status(if post.body["event_type"] == "glas.tool.decided" { 200 } else { 400 })
    });
    world.glas(&SEND).exits(1).says("1 record set aside");
    assert_eq!(types(&hub).last().unwrap(), "glas.tool.decided");
    world.glas(&["state-hub", "send", "--forget-rejected"]).ok();
    let chain = world.journal("channel.state-hub");
    let kinds: Vec<_> = chain.iter().map(|record| &*record.kind).collect();
    assert_eq!(kinds, ["report.rejected", "report.rejected", "report.forgotten"]);
}

#[test]
fn settings_are_checked_and_since_passes_over_the_past() {
    let (world, hub) = reporting("since = '2999-01-01'");
    world.run(&[]).ok();
    world.glas(&SEND).ok();
    assert!(hub.posts().is_empty());

    let with_password = hub.url.replace("//", "//me:hunter2@");
    for (url, more, cause) in [
        (&*hub.url.replace("http://", ""), "", "starts with http://"),
        (&with_password, "", "no user, password or query"),
        (&hub.url, "workstream_id = 'nightly'", "must be a UUID"),
        (&hub.url, "since = 'May'", "2026-03-01"),
    ] {
        configure(&world, "state-hub", url, more);
        assert!(!world.glas(&["runs"]).exits(2).says(cause).stderr.contains("hunter2"));
    }
    world.write("glas/config.toml", "");
    world.glas(&SEND).exits(2).says("missing field `url`");
}
