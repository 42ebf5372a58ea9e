//! Runs that wait for a person: their place in the queue, and going on after their time limit.

use glas_core::evidence::Outcome;
use glas_testbed::server::Client;
use glas_testbed::subagents::{PARENT, add_other_profile, runs, scripted_agents, tasks};
use glas_testbed::waiting::{SERVED_LIMIT_SECONDS, out_of_time, pending};
use glas_testbed::{SECRET, World, wait_for};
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

#[test]
fn a_yes_to_changes_holds_although_the_run_gets_no_further_turn() {
    let world = scripted_agents([
        ("Touch", vec![Reply::shell("touch guarded")]),
        ("Hold", vec![Reply::hang()]),
    ]);
    world.rule(json!({ "id": "confirm", "decision": "ask", "paths": ["guarded"] }));
    world.write("glas/config.toml", "[serve]\nmax_runs = 1\n");
    add_other_profile(&world, |_| {}, |_| {});
    world.set("profiles", "limits.timeout_seconds", SERVED_LIMIT_SECONDS);
    let (token, server) = (world.token(&["--operator", "--actor", "adm:ann"]), world.serve());
    let api = server.client(&token);
    let first = api.start(&task(&world, "Touch"));
    let asked = api.pending_approval();
    let mut long = task(&world, "Hold");
    long["harness_profile_ref"] = json!("harness.other");
    let working = api.start(&long);
    at_the_model(&api, &working);
    approve(&api, &asked);
    let first = api.finished(&first);
    assert_eq!(first.outcome, Some(Outcome::LimitExceeded));
    assert_eq!(first.changes.unwrap().files[0].path, "guarded");
    cancel(&api, &working);
}

#[test]
fn serve_keeps_an_answer_that_it_has_no_key_for() {
    // Only a run finds out that a command gives no key.
    for (source, refused) in
        [(json!({ "file": "~/key" }), 0), (json!({ "command": ["cat", "~/key"] }), 1)]
    {
        let world = scripted_agents([(PARENT, vec![write("a")])]);
        ask_before_writes(&world);
        let (_, asked) = out_of_time(&world, &mut world.run_command());
        let before = runs(&world).len();
        world.set("credentials", "source", source);
        world.glas(&["approve", &asked.id]).ok();
        let server = world.serve();
        wait_for("the warning", || server.process.stderr().contains("which is kept").then_some(()));
        server.stop();
        assert_eq!(runs(&world).len(), before + refused);

        world.write("home/key", SECRET);
        let _server = world.serve();
        let next = wait_for("the run that goes on", || {
            runs(&world).into_iter().find(|run| run.outcome == Some(Outcome::Completed))
        });
        assert_eq!(next.changes.unwrap().files[0].path, "a");
    }
}

#[test]
fn an_operator_takes_an_approval_over_and_the_owner_cannot_take_it_back() {
    let world = scripted_agents([(PARENT, vec![write("a")])]);
    ask_before_writes(&world);
    let (_, first) = out_of_time(&world, world.run_command().args(["--actor", "atm:ci"]));
    let follow_up = ["run", "--session", &first.session_id, "More", "--actor", "adm:ann"];
    let (_, second) = out_of_time(&world, &mut world.command(&follow_up));
    assert_eq!((&second.id, second.actor.id.as_str()), (&first.id, "ann"));

    let (token, server) = (world.token_for("atm:ci"), world.serve());
    let (owner, path) =
        (server.client(&token), format!("/v1/sessions/{}/messages", first.session_id));
    owner.post(&path, &json!({ "text": "Mine" })).fails(409, "conflict");
    owner.post(&path, &json!({ "text": "Mine", "interrupt": true })).fails(403, "forbidden");
    owner.post(&format!("/v1/runs/{}/cancel", first.run_id), &json!({})).fails(403, "forbidden");
    assert_eq!(pending(&world), [second]);
}

#[test]
fn an_interrupting_message_withdraws_the_approval_and_its_repeat_stops_nothing() {
    let world = scripted_agents([(PARENT, vec![write("a"), write("b")])]);
    ask_before_writes(&world);
    let (_, asked) = out_of_time(&world, world.run_command().args(["--actor", "adm:ann"]));
    let (token, server) = (world.token_for("adm:ann"), world.serve());
    let path = format!("/v1/sessions/{}/messages", asked.session_id);
    let message = json!({ "text": "Leave that", "interrupt": true, "idempotency_key": "one" });
    let api = server.client(&token);
    let run = api.post(&path, &message).is(202).text("run_id");
    assert_eq!(api.get(&format!("/v1/approvals/{}", asked.id)).text("status"), "withdrawn");
    let own = api.pending_approval();
    assert!(world.model.requests().last().unwrap().mentions("Leave that"));

    server.stop();
    let server = world.serve();
    assert_eq!(server.client(&token).post(&path, &message).is(202).text("run_id"), run);
    assert_eq!(pending(&world)[0].id, own);
}
