//! What runs cost, through the command, the API and the metrics.

use glas_testbed::subagents::{PARENT, add_other_profile, delegate_to, scripted_agents};
use glas_testbed::{World, wait_for};
use glas_testkit::Reply;
use serde_json::{Value, json};

use crate::wait_for_requests;

fn usage(world: &World, flags: &[&str]) -> Value {
    world.finish(world.command(&["usage", "--json"]).args(flags)).ok().json()
}

/// Each row's key, input tokens and cost.
fn rows(report: &Value) -> Value {
    let rows = report["rows"].as_array().unwrap().iter();
    rows.map(|row| json!([row["key"], row["input_tokens"], row["cost_usd"]])).collect()
}

#[test]
fn a_subagent_counts_once_and_under_its_own_model() {
    let world = scripted_agents([
        (
            PARENT,
            vec![delegate_to("harness.other").usage(1000, 0), Reply::text("Done").usage(2000, 0)],
        ),
        ("Help", vec![Reply::text("Helped").usage(500, 100)]),
    ]);
    world.set("profiles", "model.prices", json!({ "input": 1000, "output": 0 }));
    let small = |profile: &mut Value| {
        profile["model"]["id"] = json!("small-model");
        profile["model"]["prices"] = json!({ "input": 100, "output": 2000 });
    };
    add_other_profile(&world, small, |_| {});
    let server = world.serve();
    let api = server.client(&world.token(&["--operator"]));
    let parent = world.run(&["--json", "--goal-ref", "g1"]).ok().evidence();
    assert_eq!(parent.usage.unwrap().cost_usd, Some(3.25));

    let by = |grouping| usage(&world, &["--by", grouping]);
    assert_eq!(rows(&by("model")), json!([["test-model", 3000, 3.0], ["small-model", 500, 0.25]]));
    assert_eq!(
        rows(&by("profile")),
        json!([["harness.test", 3000, 3.0], ["harness.other", 500, 0.25]])
    );
    assert_eq!(rows(&by("repo")), json!([[world.arg("repo"), 3500, 3.25]]));
    let total = json!({
        "runs": 2, "subagent_runs": 1, "input_tokens": 3500, "cached_tokens": 0, "output_tokens": 100,
        "cost_usd": 3.25, "unpriced_runs": 0, "unknown_runs": 0, "estimated_runs": 0,
    });
    for grouping in ["actor", "repo", "profile", "model", "day"] {
        assert_eq!(by(grouping)["total"], total, "{grouping}");
        assert_eq!(api.get(&format!("/v1/usage?by={grouping}")).is(200).json()["total"], total);
    }
    assert_eq!(usage(&world, &["--ref", "g1", "--repo", "../repo/src"])["total"], total);
    assert_eq!(usage(&world, &["-p", "harness.other"])["total"]["cost_usd"], 0.25);
    world.glas(&["usage", "--by", "model"]).ok().says("small-model").says("$3.25");
    world.glas(&["runs"]).ok().says("$3.25").says("$0.2500").says(&world.arg("repo"));

    let metrics = wait_for("the metrics", || {
        Some(api.get("/metrics").body).filter(|text| text.contains("outcome=\"completed\"} 2"))
    });
    assert!(metrics.contains("\nglas_model_cost_usd_total 3.25\n"), "{metrics}");

    world.glas(&["gc", "--older-than", "0s", "--unapplied", "--yes"]).ok();
    assert_eq!(by("day")["total"], total);
    world.glas(&["gc", "--older-than", "0s", "--journals", "--yes"]).ok();
    assert_eq!(by("day")["total"]["runs"], 0);
}

#[test]
fn a_wasted_attempt_counts_while_the_run_goes_on_and_after_a_crash() {
    let failure = json!({
        "error": { "code": 529, "type": "overloaded_error", "message": "Overloaded" },
        "usage": { "prompt_tokens": 40, "completion_tokens": 0 },
    });
    let wasted = Reply::raw(format!("data: {failure}\n\n"));
    let world = World::new([wasted, Reply::shell("true").usage(60, 0), Reply::hang()]);
    world.set("profiles", "model.prices", json!({ "input": 10_000, "output": 0 }));
    let run = world.spawn(&mut world.run_command());
    wait_for_requests(&world, 3);
    let expected = json!([["test-model", 100, 1.0]]);
    assert_eq!(rows(&usage(&world, &["--by", "model"])), expected);
    world.glas(&["runs"]).ok().says("running").says("$1.00");

    drop(run);
    wait_for("the run to be closed", || world.glas(&["runs"]).ok().stdout.find("interrupted"));
    assert_eq!(rows(&usage(&world, &["--by", "model"])), expected);
}

#[test]
fn a_token_sees_only_its_own_use_and_no_price_is_not_free() {
    let world = World::new([Reply::text("One").usage(7, 1), Reply::text("Two").usage(900, 1)]);
    let server = world.serve();
    let [ada, bob] = ["atm:ada", "atm:bob"].map(|actor| server.client(&world.token_for(actor)));
    for api in [&ada, &bob] {
        api.finished(&api.start(&world.request()));
    }
    assert_eq!(rows(&ada.get("/v1/usage?by=actor").is(200).json()), json!([["atm:ada", 7, null]]));
    let others = ada.get("/v1/usage?actor=atm:bob").is(200).json();
    assert_eq!((rows(&others), &others["total"]["input_tokens"]), (json!([]), &json!(0)));
    assert_eq!(usage(&world, &["--by", "actor"])["total"]["unpriced_runs"], 2);
    for command in ["usage", "runs"] {
        assert!(!world.glas(&[command]).ok().says("no price").stdout.contains('$'));
    }
    let operator = server.client(&world.token(&["--operator"]));
    wait_for("the metrics", || {
        operator.get("/metrics").body.find("glas_model_unpriced_tokens_total 909\n")
    });
}

#[test]
fn days_are_those_of_the_zone_that_is_asked_for() {
    let world = World::new([Reply::text("Done")]);
    let started = world.run(&["--json"]).ok().evidence().started_at;
    let server = world.serve();
    let api = server.client(&world.token(&["--operator"]));
    // These two are 25 hours apart, so they never have the same date.
    for (name, posix, hours) in
        [("Pacific/Kiritimati", "AAA-14", 14), ("Pacific/Pago_Pago", "BBB11", -11)]
    {
        let day = (started + jiff::SignedDuration::from_hours(hours)).strftime("%F").to_string();
        let expected = json!([[day, 10, null]]);
        let query = format!("since={day}&until={day}&time_zone={name}");
        let report = api.get(&format!("/v1/usage?{query}")).is(200).json();
        assert_eq!((rows(&report), &report["time_zone"]), (expected.clone(), &json!(name)));
        assert_eq!(crate::listed(&api, &format!("/v1/runs?{query}"), "run_id").len(), 1);
        let mut local = world.command(&["usage", "--json", "--since", &day, "--until", &day]);
        assert_eq!(rows(&world.finish(local.env("TZ", posix)).ok().json()), expected);
    }
    for query in [
        "since=soon",
        "since=1d&until=2d",
        "time_zone=../etc/passwd",
        "by=colour",
        "repo=",
        "repo=relative",
    ] {
        api.get(&format!("/v1/usage?{query}")).fails(400, "bad_request");
    }
    world.glas(&["usage", "--since", "-7d"]).exits(2).says("is no age, date or time");
    world.glas(&["usage", "--until", "2001-01-08"]).ok().says("No run").says("from 2001-01-02");
}
