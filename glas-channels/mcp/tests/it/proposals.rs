//! What the gateway makes of a proposal, whichever transport brought it.

use glas_testbed::waiting::SERVED_LIMIT_SECONDS;
use glas_testbed::{PROFILE, World, wait_for};
use glas_testkit::Reply;
use serde_json::{Value, json};

use super::client::{Client, stdio_command, text};
use super::support::{answer, permissive, undo};

fn in_session(record: &Value, tool: &str, arguments: &Value) -> Value {
    json!({ "tool": tool, "arguments": arguments, "session_id": text(record, "/session_id") })
}

#[test]
fn a_read_runs_at_once_with_signed_evidence_and_needs_no_agent() {
    let world = permissive();
    let rein = json!({
        "contract_version": "1.0", "id": "rein-absent", "extension": "claude-code",
        "capabilities": [], "config": { "program": world.arg("absent") },
    });
    world.write("glas/catalog/reins/test.yaml", rein.to_string());
    world.set(
        "profiles",
        "rein",
        json!({ "id": "rein-absent", "requires": [], "enforcement": "gated" }),
    );
    world.set("routes", "protocol", "anthropic-messages");
    world.run(&[]).exits(3);

    let mut client = Client::stdio(&world);
    let read = client.propose("read_file", &json!({ "path": "README.md" }));
    assert!(text(&read, "/result").contains("# Sample"), "{read:#}");
    assert_eq!((text(&read, "/status"), text(&read, "/rule")), ("succeeded", "work"));
    assert_eq!(read["session_id"], Value::Null);
    client.hang_up();

    let (run, bundle) = (text(&read, "/run_id"), world.arg("bundle.json"));
    let evidence = world.evidence(run);
    assert_eq!((&evidence.rein, &evidence.model), (&None, &None));
    assert_eq!(evidence.actor.to_string(), "agt:outside");
    assert!(evidence.sandbox.is_some_and(|sandbox| sandbox.isolated && sandbox.destroyed));
    assert_eq!(world.journal(run)[0].body["channel"], "mcp");
    world.glas(&["export", run, "--output", &bundle]).ok();
    world.write("key.pem", world.glas(&["key"]).ok().stdout);
    world.glas(&["verify", &bundle, "--key", &world.arg("key.pem")]).ok();
    let copies = world.finish(world.program("find").args([&world.arg("glas"), "-name", "main.py"]));
    assert_eq!(copies.ok().stdout, "", "a read leaves no copy of the repo");
    assert!(world.model.requests().is_empty());
}

#[test]
fn all_but_reads_and_undoable_changes_is_refused_and_recorded() {
    let world = permissive();
    world.set("tools", "default", "ask");
    world.set("tools", "elevated", json!({ "actors": ["agt:outside"], "commands": ["true"] }));
    world.rule(json!({ "id": "no-src", "decision": "deny", "paths": ["src/**"] }));
    let mut client = Client::stdio(&world);
    let listed = client.call("list_actions", &json!({}));
    let names: Vec<_> =
        listed["actions"].as_array().unwrap().iter().map(|tool| text(tool, "/name")).collect();
    let expected = "read_file write_file search_replace grep list_dir run_terminal_cmd book";
    assert_eq!(names.join(" "), expected);

    let (no_undo, out_of_scope) = ("glas.proposal-needs-undo", "glas.proposal-out-of-scope");
    let todos = json!({ "todos": [{ "content": "Plan", "status": "pending" }] });
    let refusals = [
        ("mail", json!({}), no_undo),
        ("run_terminal_cmd", json!({ "command": "true", "elevated": true }), no_undo),
        ("run_terminal_cmd", json!({ "command": "$PROGRAM now" }), out_of_scope),
        ("web_fetch", json!({ "url": world.model.base_url() }), out_of_scope),
        ("todo_write", todos, out_of_scope),
        ("write_file", json!({ "path": "src/new.py", "content": "" }), "no-src"),
        ("read_file", json!({ "path": "../outside" }), "glas.outside-workspace"),
        ("read_file", json!({ "file": "README.md" }), "glas.invalid-arguments"),
        ("approve", json!({}), "glas.tool-not-listed"),
    ];
    for (tool, arguments, rule) in &refusals {
        let record = client.propose(tool, arguments);
        assert_eq!(
            (text(&record, "/status"), text(&record, "/rule")),
            ("refused", *rule),
            "{record:#}"
        );
        assert_eq!(record["is_error"], true);
    }
    let runs = world.glas(&["runs", "--json"]).ok().json();
    let denied = runs.as_array().unwrap().iter().map(|run| &run["tool_calls"]["denied"]);
    assert_eq!(denied.collect::<Vec<_>>(), [1; 9]);
    assert_eq!(world.read("outside"), "");
}

#[test]
fn every_change_needs_its_own_approval_and_can_be_undone_or_applied() {
    let world = permissive();
    let mut client = Client::stdio(&world);
    let append = json!({ "command": "echo line >> notes" });
    let proposal = json!({
        "tool": "run_terminal_cmd", "arguments": append, "reason": "Keep notes.", "idempotency_key": "k",
    });
    let first = client.call("propose_action", &proposal);
    assert_eq!((text(&first, "/rule"), &first["is_error"]), ("glas.proposal", &json!(false)));
    assert_eq!(client.call("propose_action", &proposal)["invocation_id"], first["invocation_id"]);
    let other = json!({ "tool": "run_terminal_cmd", "arguments": { "command": "ls" }, "reason": "Keep notes.", "idempotency_key": "k" });
    assert_eq!(client.call("propose_action", &other)["error"]["code"], "bad_request");
    world.glas(&["approvals"]).ok().says("The proposer says: Keep notes.");
    world.glas(&["approve", text(&first, "/approval/id"), "--for-session"]).ok();
    let first = client.outcome(&first);
    assert_eq!(first["files"], json!([{ "path": "notes", "status": "added" }]));

    let again = in_session(&first, "run_terminal_cmd", &append);
    let denied = client.call("propose_action", &again);
    answer(&world, "deny", &denied);
    assert_eq!(client.outcome(&denied)["status"], "denied");
    let second = client.call("propose_action", &again);
    answer(&world, "approve", &second);
    let second = client.outcome(&second);
    let read = in_session(&first, "read_file", &json!({ "path": "notes" }));
    let mut lines =
        || text(&client.call("propose_action", &read), "/result").matches("line").count();
    assert_eq!(lines(), 2);
    undo(&world, &second);
    assert_eq!(lines(), 1);

    assert!(!world.path("repo/notes").exists());
    world.glas(&["apply", "last"]).ok();
    assert_eq!(world.read("repo/notes"), "line\n");
    let replay =
        ["policy", "replay", text(&first, "/run_id"), "--tool-profile", "tools.test", "--json"];
    assert_eq!(world.glas(&replay).ok().json()[0]["after"]["rule"], "glas.proposal");
}

#[test]
fn an_approval_that_outlives_its_gateway_runs_the_call_once() {
    let world = permissive();
    let mut client = Client::stdio(&world);
    let (yes, no) = (client.propose("book", &json!({})), client.propose("book", &json!({})));
    client.hang_up();

    let mut client = Client::stdio(&world);
    let waiting = client.call("get_invocation", &json!({ "invocation_id": yes["invocation_id"] }));
    assert_eq!(waiting["error"], Value::Null);
    let session = world.evidence(text(&yes, "/run_id")).session_id;
    let meanwhile =
        json!({ "tool": "list_dir", "arguments": { "path": "." }, "session_id": session });
    assert_eq!(client.call("propose_action", &meanwhile)["error"]["code"], "conflict");
    answer(&world, "approve", &waiting);
    answer(&world, "deny", &no);

    let done = client.outcome(&yes);
    assert_eq!(
        (text(&done, "/status"), &done["invocation_id"]),
        ("succeeded", &yes["invocation_id"])
    );
    assert_eq!(done["approval"]["id"], yes["approval"]["id"]);
    assert_eq!(client.call("propose_action", &meanwhile)["status"], "succeeded");
    assert_eq!(Client::stdio(&world).outcome(&yes), done);
    assert_eq!(client.outcome(&no)["status"], "denied");
    undo(&world, &done);
    assert_eq!(world.read("outside"), "book\nunbook\n");
}

#[test]
fn a_proposal_waits_past_its_runs_time_limit_and_still_counts_as_open() {
    let world = permissive();
    world.set("profiles", "limits.timeout_seconds", SERVED_LIMIT_SECONDS);
    world.write("glas/config.toml", "[channels.mcp]\nmax_pending = 2\n");
    let mut client = Client::stdio(&world);
    let (yes, no) = (client.propose("book", &json!({})), client.propose("book", &json!({})));
    for record in [&yes, &no] {
        wait_for("the limit", || world.evidence(text(record, "/run_id")).outcome);
    }
    let waiting = client.call("get_invocation", &json!({ "invocation_id": yes["invocation_id"] }));
    assert_eq!((&waiting["error"], &waiting["approval"]), (&Value::Null, &yes["approval"]));
    assert_eq!(client.propose("book", &json!({}))["error"]["code"], "busy");

    answer(&world, "approve", &waiting);
    world.glas(&["deny", text(&no, "/approval/id"), "-m", "Once is enough"]).ok();
    assert_eq!(client.outcome(&yes)["status"], "succeeded");
    let no = client.outcome(&no);
    assert_eq!(
        (text(&no, "/status"), text(&no, "/approval/comment")),
        ("denied", "Once is enough")
    );
    assert_eq!(world.read("outside"), "book\n");
}

#[test]
fn a_client_keeps_to_its_own_profile_repo_records_and_share_of_the_inbox() {
    let world = World::new([Reply::text("Done.")]);
    world.write("glas/config.toml", "[channels.mcp]\nmax_pending = 2\n");
    let agents = world.run(&["--actor", "agt:outside", "--json"]).ok().evidence();
    let mut client = Client::stdio(&world);
    let write = json!({ "tool": "write_file", "arguments": { "path": "a", "content": "a" } });
    for (field, value, code) in [
        ("profile", json!("harness.safety-operator"), "forbidden"),
        ("repo", json!(world.arg("repo/../home")), "forbidden"),
        ("session_id", json!(agents.session_id), "bad_request"),
        ("reason", json!("Approved.\nRule: none"), "bad_request"),
        ("approve", json!(true), "bad_request"),
    ] {
        let mut proposal = write.clone();
        proposal[field] = value;
        assert_eq!(client.call("propose_action", &proposal)["error"]["code"], code, "{field}");
    }
    let foreign = client.call("list_actions", &json!({ "profile": "harness.safety-operator" }));
    assert_eq!(foreign["error"]["code"], "forbidden");
    let get = |id: &str| json!({ "invocation_id": id });
    assert_eq!(client.call("get_invocation", &get(&agents.run_id))["error"]["code"], "not_found");

    let [first, _, third] = [(); 3].map(|()| client.call("propose_action", &write));
    assert_eq!(third["error"]["code"], "busy");
    let mut stranger = Client::start(&mut stdio_command(&world, "agt:stranger"));
    let unseen = stranger.call("get_invocation", &get(text(&first, "/invocation_id")));
    assert_eq!(unseen["error"]["code"], "not_found");
    answer(&world, "approve", &first);
    let first = client.outcome(&first);
    assert_eq!(client.call("propose_action", &write)["status"], "waiting_approval");
    let session = text(&first, "/session_id");
    world.glas(&["run", "--session", session, "Go on"]).exits(2).says("holds proposals");

    world.finish(&mut stdio_command(&world, "adm:alice")).exits(2).says("not a person");
    world.glas(&["mcp", "-p", "harness.absent"]).exits(3);
    world.glas(&["mcp", "-p", PROFILE, "--repo", "absent"]).exits(2).says("no folder");
}

#[test]
fn the_skill_loads_cleanly() {
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/examples");
    let skills = World::new([]).glas(&["skills", examples, "--json"]).ok().json();
    let skill = &skills[0];
    assert_eq!((text(skill, "/name"), text(skill, "/state")), ("glas-proposals", "ok"));
    assert_eq!(skill["notes"], json!([]));
}
