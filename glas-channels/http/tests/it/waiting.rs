//! Runs that wait for a person: their place in the queue, and going on after their time limit.

use glas_core::evidence::Outcome;
use glas_testbed::server::Client;
use glas_testbed::subagents::{PARENT, add_other_profile, runs, scripted_agents, tasks};
use glas_testbed::waiting::{SERVED_LIMIT_SECONDS, out_of_time};
use glas_testbed::{World, wait_for};
use glas_testkit::Reply;
use serde_json::{Value, json};

use super::{ask_before_writes, at_the_model, listed, write};

fn wait_for_load(api: &Client, running: usize, queued: usize) {
    wait_for(&format!("{running} running and {queued} queued"), || {
        let metrics = api.get("/metrics").body;
        let has = |name, count| metrics.contains(&format!("\nglas_runs_{name} {count}\n"));
        (has("running", running) && has("queued", queued)).then_some(())
    });
}

fn task(world: &World, text: &str) -> Value {
    let mut request = world.request();
    (request["title"], request["description"]) = (json!(text), json!(text));
    request
}

fn approve(api: &Client, id: &str) {
    api.post(&format!("/v1/approvals/{id}/answer"), &json!({ "choice": "approve" })).is(200);
}

fn cancel(api: &Client, run: &str) {
    api.post(&format!("/v1/runs/{run}/cancel"), &json!({})).is(200);
}

/// `Ask` waits for a person, `Hold` works until it is cancelled, and `Fork` starts both as subagents.
fn world_with_one_turn() -> World {
    let world = scripted_agents([
        ("Ask", vec![write("a")]),
        ("Hold", vec![Reply::hang()]),
        ("Fork", vec![tasks(&["Ask", "Hold"])]),
    ]);
    ask_before_writes(&world);
    world.write("glas/config.toml", "[serve]\nmax_runs = 1\nmax_queued = 2\n");
    world
}

#[test]
fn a_waiting_run_gives_its_turn_away_and_has_it_back_before_new_work() {
    let world = world_with_one_turn();
    let (token, server) = (world.token(&["--operator", "--actor", "adm:ann"]), world.serve());
    let api = server.client(&token);
    let asking = api.start(&task(&world, "Ask"));
    let asked = api.pending_approval();
    let working = api.start(&task(&world, "Hold"));
    at_the_model(&api, &working);
    let new = api.start(&task(&world, "Hold"));
    wait_for_load(&api, 1, 2);
    api.post("/v1/runs", &task(&world, "Hold")).fails(429, "busy");

    let mut events = api.events(&asking);
    events.find(|sent| sent.data["type"] == "approval.requested").unwrap();
    approve(&api, &asked);
    events.find(|sent| sent.name == "approval_settled").unwrap();
    cancel(&api, &working);
    assert_eq!(api.finished(&asking).outcome, Some(Outcome::Completed));
    at_the_model(&api, &new);
    let time = |run, kind| world.journal(run).iter().find(|it| it.kind == kind).unwrap().time;
    assert!(time(&working, "run.finished") <= time(&asking, "approval.used"));
    assert!(time(&asking, "run.finished") <= time(&new, "model.requested"));
    cancel(&api, &new);
    wait_for_load(&api, 0, 0);
}

#[test]
fn a_run_keeps_its_turn_while_any_subagent_works() {
    let world = world_with_one_turn();
    let (token, server) = (world.token(&["--operator", "--actor", "adm:ann"]), world.serve());
    let api = server.client(&token);
    let forked = api.start(&task(&world, "Fork"));
    api.pending_approval();
    let working = wait_for("the other subagent", || {
        runs(&world).into_iter().find(|run| run.title == "Hold").map(|run| run.run_id)
    });
    wait_for_load(&api, 1, 0);
    cancel(&api, &working);
    wait_for_load(&api, 0, 1);
    cancel(&api, &forked);
    wait_for_load(&api, 0, 0);
}

#[test]
fn serve_goes_on_with_a_run_that_a_terminal_began_and_another_answered() {
    for (verb, files) in [("approve", 1), ("deny", 0)] {
        let world = scripted_agents([(PARENT, vec![write("a")])]);
        ask_before_writes(&world);
        let (_, asked) = out_of_time(&world, world.run_command().args(["--actor", "atm:ci"]));
        let (token, server) = (world.token_for("atm:ci"), world.serve());
        let api = server.client(&token);
        world.glas(&[verb, &asked.id]).ok();
        let next = wait_for("the next run", || {
            Some(listed(&api, "/v1/runs", "run_id").remove(0)).filter(|run| *run != asked.run_id)
        });
        let next = api.finished(&next);
        assert_eq!(next.outcome, Some(Outcome::Completed));
        assert_eq!(
            (next.session_id.unwrap(), next.changes.unwrap().files.len()),
            (asked.session_id, files)
        );
    }
}

#[test]
fn a_yes_holds_when_the_time_limit_comes_before_the_runs_turn() {
    let world = world_with_one_turn();
    add_other_profile(&world, |_| {}, |_| {});
    world.set("profiles", "limits.timeout_seconds", SERVED_LIMIT_SECONDS);
    let (token, server) = (world.token(&["--operator", "--actor", "adm:ann"]), world.serve());
    let api = server.client(&token);
    let first = api.start(&task(&world, "Ask"));
    let asked = api.pending_approval();
    let mut long = task(&world, "Hold");
    long["harness_profile_ref"] = json!("harness.other");
    let working = api.start(&long);
    at_the_model(&api, &working);
    approve(&api, &asked);
    assert_eq!(api.finished(&first).outcome, Some(Outcome::LimitExceeded));
    let transcript = api.get(&format!("/v1/runs/{first}/transcript")).is(200).json();
    assert_eq!(transcript["runs"][0]["steps"][0]["state"], "handed_over");

    let next = wait_for("the next run", || {
        Some(listed(&api, "/v1/runs", "run_id").remove(0)).filter(|run| *run != working)
    });
    cancel(&api, &working);
    assert_eq!(api.finished(&next).changes.unwrap().files[0].path, "a");
}
