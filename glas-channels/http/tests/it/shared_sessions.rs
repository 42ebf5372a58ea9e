//! An operator's runs in someone else's session.

use glas_testbed::World;
use glas_testbed::server::Client;
use glas_testkit::Reply;
use serde_json::json;

use super::{ask_before_writes, listed, write};

/// The ids of a whole list, read one to a page.
fn one_by_one(api: &Client) -> Vec<String> {
    let mut all = listed(api, "/v1/runs?limit=1", "run_id");
    loop {
        let next =
            listed(api, &format!("/v1/runs?limit=1&after={}", all.last().unwrap()), "run_id");
        if next.is_empty() {
            return all;
        }
        all.extend(next);
    }
}

#[test]
fn a_sessions_owner_reads_an_operators_run_in_it_and_cannot_act_on_that() {
    let done = || Reply::text("Done.");
    let world = World::new([done(), done(), write("notes"), done(), done()]);
    ask_before_writes(&world);
    let tokens = [world.token_for("adm:owner"), world.token_for("adm:other")];
    let (operators, server) = (world.token(&["--operator", "--actor", "adm:root"]), world.serve());
    let [owner, other] = tokens.map(|token| server.client(&token));
    let operator = server.client(&operators);

    let first = owner.finished(&owner.start(&world.request()));
    let elsewhere = operator.finished(&operator.start(&world.request())).run_id;
    let session = format!("/v1/sessions/{}", first.session_id.as_ref().unwrap());
    let message = json!({ "text": "Go on", "idempotency_key": "one" });
    let follow_up = || operator.post(&format!("{session}/messages"), &message).is(202);
    let guest = follow_up().text("run_id");
    assert_eq!(follow_up().text("run_id"), guest);

    let approval = format!("/v1/approvals/{}", owner.pending_approval());
    let (answer, yes) = (format!("{approval}/answer"), json!({ "choice": "approve" }));
    owner.get(&approval).is(200);
    owner.post(&answer, &yes).fails(403, "forbidden");
    owner.send("POST", &format!("{session}/interrupt"), b"").fails(403, "forbidden");
    other.get(&approval).fails(404, "not_found");
    assert!(listed(&other, "/v1/approvals", "id").is_empty());
    operator.post(&answer, &yes).is(200);
    assert_eq!(owner.finished(&guest).actor.to_string(), "adm:root");

    assert_eq!(owner.get(&session).text("last_run_id"), guest);
    for part in ["evidence", "events", "journal", "transcript", "diff", "patch", "bundle"] {
        owner.get(&format!("/v1/runs/{guest}/{part}")).is(200);
        other.get(&format!("/v1/runs/{guest}/{part}")).fails(404, "not_found");
        owner.get(&format!("/v1/runs/{elsewhere}/{part}")).fails(404, "not_found");
    }
    for act in ["cancel", "apply", "undo"] {
        owner.send("POST", &format!("/v1/runs/{guest}/{act}"), b"").fails(403, "forbidden");
    }
    let whole = owner.get(&format!("/v1/runs/{guest}/transcript?session=true")).json();
    assert_eq!(whole["runs"].as_array().unwrap().len(), 2);
    assert_eq!(owner.get("/v1/runs/last/evidence").text("run_id"), first.run_id);

    let newest = owner.finished(&owner.start(&world.request())).run_id;
    let ids = |api, query: &str| listed(api, &format!("/v1/runs?{query}"), "run_id");
    assert_eq!(ids(&owner, ""), [&*newest, &guest, &first.run_id]);
    assert_eq!(one_by_one(&owner), ids(&owner, ""));
    assert_eq!(ids(&owner, "actor=adm:root"), [&*guest]);
    assert_eq!(ids(&owner, "actor=adm:owner"), [&*newest, &first.run_id]);
    let of_session = format!("session_id={}", first.session_id.as_ref().unwrap());
    assert_eq!(ids(&owner, &of_session), [&*guest, &first.run_id]);
    assert!(ids(&owner, "outcome=failed").is_empty());
    for query in ["", "actor=adm:root", &of_session] {
        assert!(ids(&other, query).is_empty());
    }
}
