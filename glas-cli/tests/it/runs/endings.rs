//! Limits and signals, and that no ending leaves a process.

use glas_testbed::{World, wait_for};
use glas_testkit::{Reply, ScriptedModel};
use rustix::process::Signal;
use serde_json::json;

use super::{done, write_file};

#[test]
fn each_limit_ends_the_run_and_is_named() {
    for (limit, value, turns) in [
        ("max_turns", json!(3), 3),
        ("max_tokens", json!(70_000), 2),
        ("max_cost_usd", json!(0.07), 2),
    ] {
        let script = ScriptedModel::answering(|_| write_file("a", "").usage(30_000, 500));
        let world = World::with_model(script);
        world.set("profiles", "model.prices", json!({ "input": 1, "output": 2 }));
        world.set("profiles", &format!("limits.{limit}"), value);
        let evidence = world.run(&["--json"]).exits(1).says(limit).json();
        assert_eq!(evidence["outcome"], "limit_exceeded");
        assert_eq!(evidence["usage"]["turns"], turns, "{limit}");
        let cost = evidence["usage"]["cost_usd"].as_f64().unwrap();
        assert!((cost - 0.031 * f64::from(turns)).abs() < 1e-9, "{cost}");
    }
}

#[test]
fn attempts_that_fail_after_they_were_counted_stop_at_the_limit_too() {
    let failed = json!({
        "error": { "type": "overloaded_error", "message": "Overloaded" },
        "usage": { "prompt_tokens": 30_000 },
    });
    let script = ScriptedModel::answering(move |_| Reply::raw(format!("data: {failed}\n\n")));
    let world = World::with_model(script);
    world.set("routes", "max_retries", 4).set("profiles", "limits.max_tokens", 50_000);
    let evidence = world.run(&["--json"]).exits(1).says("max_tokens").json();
    assert_eq!(evidence["outcome"], "limit_exceeded");
    assert_eq!(world.model.requests().len(), 2);
}

#[test]
fn the_time_limit_ends_a_wait_for_the_model_and_what_runs_meanwhile() {
    let name = format!("straggler-{}-late", std::process::id());
    let world = World::new([straggler(&name), Reply::hang()]);
    let ran = world.set("profiles", "limits.timeout_seconds", 1).run(&["--json"]);
    assert_eq!(ran.exits(1).says("timeout_seconds").json()["outcome"], "limit_exceeded");
    assert!(!is_running(&name));
}

/// Writes a file, and leaves a detached process called `name`.
fn straggler(name: &str) -> Reply {
    Reply::shell(format!(
        "echo work > a; setsid bash -c 'trap \"\" TERM; : > b; exec -a {name} sleep 600' & \
         until [ -e b ]; do sleep 0.01; done"
    ))
}

fn is_running(name: &str) -> bool {
    let lines = std::fs::read_dir("/proc").unwrap().flatten();
    let mut lines = lines.filter_map(|entry| std::fs::read(entry.path().join("cmdline")).ok());
    lines.any(|line| line.starts_with(name.as_bytes()))
}

#[test]
fn no_ending_leaves_a_process_that_ignores_sigterm() {
    for provider in ["bwrap", "host"] {
        for (signal, exit, outcome) in [
            (None, Some(0), "completed"),
            (Some(Signal::INT), Some(130), "cancelled"),
            (Some(Signal::KILL), None, "interrupted"),
        ] {
            let name = format!("straggler-{}-{provider}-{outcome}", std::process::id());
            let last = if signal.is_some() { Reply::shell("sleep 600") } else { done() };
            let world = World::new([straggler(&name), last]);
            world.set("sandboxes", "provider", provider);
            let run = world.spawn(world.run_command().arg("--json"));
            if let Some(signal) = signal {
                let ready = || world.model.requests().len() == 2 && is_running(&name);
                wait_for("the straggler", || ready().then_some(()));
                run.signal(signal);
            }
            let ran = run.wait();
            assert_eq!(ran.code, exit, "{ran}");
            if exit.is_none() {
                wait_for("the straggler's end", || (!is_running(&name)).then_some(()));
                assert_eq!(world.glas(&["show", "last", "--json"]).ok().json()["outcome"], outcome);
                continue;
            }
            assert!(!is_running(&name), "{name}");
            let evidence = ran.json();
            assert_eq!(evidence["outcome"], outcome);
            assert_eq!(evidence["sandbox"]["isolated"], provider == "bwrap");
            assert_eq!(evidence["changes"]["files"][0]["path"], "a");
        }
    }
}
