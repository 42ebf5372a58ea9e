//! Answering approvals through the API.

use glas_core::evidence::Outcome;
use glas_testbed::{World, wait_for};
use glas_testkit::Reply;
use serde_json::json;

use super::{ask_before_writes, listed, write};

#[test]
fn a_person_answers_what_an_automation_asks() {
    let done = || Reply::text("Done.");
    let world = World::new([write("a"), write("b"), done(), done(), write("c"), done()]);
    ask_before_writes(&world);
    let server = world.serve();
    let robot = server.client(&world.token_for("atm:ci"));
    let person = server.client(&world.token(&["--operator", "--actor", "adm:ann"]));
    let approved = robot.start(&world.request());
    let first = robot.pending_approval();
    let denied = robot.start(&world.request());
    let second =
        wait_for("another approval", || listed(&person, "/v1/approvals", "id").get(1).cloned());
    assert_eq!(person.get("/v1/approvals?limit=1").text("next"), first);

    let (answer, yes) = (format!("/v1/approvals/{first}/answer"), json!({ "choice": "approve" }));
    robot.post(&answer, &yes).fails(403, "forbidden");
    let stranger = server.client(&world.token_for("adm:bob"));
    stranger.post(&answer, &yes).fails(404, "not_found");
    stranger.get(&format!("/v1/approvals/{first}")).fails(404, "not_found");
    let start = format!("/v1/approvals/{}", first.get(..12).unwrap());
    stranger.get(&start).fails(404, "not_found");
    assert_eq!(robot.get(&start).text("id"), first);
    let settled = person.post(&answer, &yes).is(200).json();
    assert_eq!(settled["answer"]["channel"], "http");
    assert_eq!([&settled["resumed_run_id"], &settled["resume_error"]], [&json!(null); 2]);
    person.post(&answer, &yes).fails(409, "conflict");
    assert_eq!(robot.finished(&approved).changes.unwrap().files[0].path, "a");
    assert_eq!(listed(&person, &format!("/v1/approvals?after={first}"), "id"), [second.as_str()]);

    let no = json!({ "choice": "deny", "comment": "Not today" });
    person.post(&format!("/v1/approvals/{second}/answer"), &no).is(200);
    assert_eq!(robot.finished(&denied).tool_calls.unwrap().denied, 1);
    assert!(world.model.requests()[3].mentions("Not today"));
    assert_eq!(robot.get(&format!("/v1/approvals/{second}")).text("status"), "denied");

    let unattended = robot.post("/v1/runs?approvals=deny", &world.request()).is(202).text("run_id");
    assert_eq!(robot.finished(&unattended).tool_calls.unwrap().denied, 1);
}

#[test]
fn an_approval_that_outlived_a_restart_continues_its_session() {
    let world = World::new([write("a"), write("b"), write("c"), Reply::text("Done.")]);
    ask_before_writes(&world);
    let (token, server) = (world.token_for("adm:ann"), world.serve());
    let api = server.client(&token);
    let first = api.start(&world.request());
    let asked = api.pending_approval();
    server.stop().ok();

    let server = world.serve();
    let api = server.client(&token);
    assert_eq!(api.finished(&first).outcome, Some(Outcome::Interrupted));
    let answer =
        api.post(&format!("/v1/approvals/{asked}/answer"), &json!({ "choice": "approve" }));
    let second = answer.is(200).text("resumed_run_id");
    let asked = api.pending_approval();
    assert_eq!(api.get(&format!("/v1/approvals/{asked}")).text("run_id"), second);
    drop(server);

    // After SIGKILL, and answered on the command line.
    let server = world.serve();
    world.glas(&["approve", &asked]).ok();
    let asked = server.client(&token).pending_approval();
    drop(server);

    // Answered while no server is there.
    world.glas(&["approve", &asked]).ok();
    let server = world.serve();
    let api = server.client(&token);
    let resume = format!("/v1/sessions/{}/resume", api.finished(&first).session_id.unwrap());
    let last = wait_for("a fourth run", || {
        Some(listed(&api, "/v1/runs", "run_id")).filter(|runs| runs.len() == 4)
    })
    .remove(0);
    assert_eq!(api.finished(&last).outcome, Some(Outcome::Completed));
    assert_eq!(api.post(&resume, &json!({})).is(200).json(), json!({ "resumed_run_id": null }));
    api.post(&format!("/v1/runs/{last}/apply"), &json!({})).is(200);
    assert_eq!(world.git(&["status", "--short"]), "?? a\n?? b\n?? c\n");
}
