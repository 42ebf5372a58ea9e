//! What is particular to `/mcp` under `serve`.

use glas_testbed::{PROFILE, World, wait_for};
use serde_json::{Value, json};

use super::client::{content, message, text};
use super::support::permissive;

fn call(name: &str, arguments: &Value) -> Value {
    message("tools/call", &json!({ "name": name, "arguments": arguments }))
}

#[test]
fn a_request_that_breaks_the_transports_rules_runs_nothing() {
    let world = World::new([]);
    let (server, repo) = (world.serve(), world.arg("repo"));
    let client = server.client(&world.token_for("agt:outside"));
    let read = call("propose_action", &json!({ "tool": "list_dir", "arguments": { "path": "." } }));
    server.anonymous().post("/mcp", &read).is(401);
    client.with("origin", "http://elsewhere.example").post("/mcp", &read).is(403);
    assert!(client.get("/mcp").is(405).head.contains("allow: post"));
    client
        .with("content-type", "text/plain")
        .send("POST", "/mcp", read.to_string().as_bytes())
        .is(415);
    client.post("/mcp", &json!([read])).is(400);
    client.post("/mcp", &message("ping", &json!({ "pad": "x".repeat(1 << 20) }))).is(413);
    client.with("mcp-protocol-version", "1999-01-01").post("/mcp", &read).is(400);
    client
        .post("/mcp", &json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))
        .is(202);

    let mut stateless = read.clone();
    stateless["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let routed = client.with("mcp-protocol-version", "2026-07-28").with("mcp-method", "tools/call");
    for misrouted in [&client, &routed, &routed.with("mcp-name", "list_actions")] {
        assert_eq!(misrouted.post("/mcp", &stateless).is(400).json()["error"]["code"], -32020);
    }

    // With more than one of either, nothing is chosen for the caller.
    for (more, choice) in [
        (["--harness-profile", "harness.safety-operator"], PROFILE),
        (["--repo-root", &world.arg("cwd")], &repo),
    ] {
        let flags = ["--actor", "agt:outside", "--harness-profile", PROFILE, "--repo-root", &repo];
        let token = world.token(&[&flags[..], &more].concat());
        let unclear = content(&server.client(&token).post("/mcp", &read).is(200).json());
        assert!(text(&unclear, "/error/hint").contains(choice), "{unclear:#}");
    }
    assert_eq!(world.glas(&["runs", "--json"]).ok().json(), json!([]));
    let answer = routed.with("mcp-name", "propose_action").post("/mcp", &stateless).is(200);
    assert_eq!(content(&answer.json())["status"], "succeeded");
}

#[test]
fn a_yes_after_a_restart_runs_the_call_with_no_word_from_the_client() {
    let world = permissive();
    let (server, token) = (world.serve(), world.token_for("agt:outside"));
    let proposal = call("propose_action", &json!({ "tool": "book" }));
    let waiting = content(&server.client(&token).post("/mcp", &proposal).is(200).json());
    server.stop().ok();

    let server = world.serve();
    let (path, yes) = (
        format!("/v1/approvals/{}/answer", text(&waiting, "/approval/id")),
        json!({ "choice": "approve" }),
    );
    server.client(&token).post(&path, &yes).fails(403, "forbidden");
    server.client(&world.token(&["--operator", "--actor", "adm:alice"])).post(&path, &yes).is(200);
    wait_for("the booking", || (!world.read("outside").is_empty()).then_some(()));
    let get = call(
        "get_invocation",
        &json!({ "invocation_id": waiting["invocation_id"], "wait_seconds": 50 }),
    );
    let done = content(&server.client(&token).post("/mcp", &get).is(200).json());
    assert_eq!(
        (text(&done, "/status"), text(&done, "/approval/answered_by/id")),
        ("succeeded", "alice")
    );
    assert_eq!(world.read("outside"), "book\n");
}
