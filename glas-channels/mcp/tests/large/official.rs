//! The official Python client and conformance suite, against the real binary.

use std::process::Command;

use glas_testbed::{World, installed};
use serde_json::json;

use super::client::{Client, stdio_command, text};
use super::support::{answer, permissive, undo};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/large");
/// The client's ways to connect, and the revision that each must end up in.
const MODES: [(&str, &str); 2] = [("legacy", "2025-11-25"), ("auto", "2026-07-28")];

fn python(world: &World, mode: &str) -> Command {
    let mut command = world.program(installed("venv/bin/python").to_str().unwrap());
    command.args([&format!("{HERE}/official.py"), mode]);
    command
}

/// A read is allowed, a mutation is approved and undone, and one with no undo path is refused.
fn work(world: &World, mut client: Client, revision: &str) {
    let listed = client.request("tools/list", &json!({}));
    assert_eq!(listed["revision"], revision);
    let tools = listed["result"]["tools"].as_array().unwrap();
    let names: Vec<_> = tools.iter().map(|tool| text(tool, "/name")).collect();
    assert_eq!(names, ["list_actions", "propose_action", "get_invocation"]);

    let read = client.propose("read_file", &json!({ "path": "README.md" }));
    assert!(text(&read, "/result").contains("# Sample"), "{read:#}");

    world.write("outside", "");
    let booking = client.propose("book", &json!({}));
    assert_eq!(world.read("outside"), "");
    answer(world, "approve", &booking);
    let booked = client.outcome(&booking);
    assert_eq!((text(&booked, "/status"), &booked["undone"]), ("succeeded", &json!(false)));
    undo(world, &booked);
    assert_eq!(client.outcome(&booking)["undone"], true);

    assert_eq!(client.propose("mail", &json!({}))["rule"], "glas.proposal-needs-undo");
    assert_eq!(world.read("outside"), "book\nunbook\n");
    client.hang_up();
}

#[test]
fn the_python_client_works_over_stdio() {
    let world = permissive();
    let gateway = stdio_command(&world, "agt:outside");
    for (mode, revision) in MODES {
        let mut command = python(&world, mode);
        command.arg(gateway.get_program()).args(gateway.get_args());
        work(&world, Client::start(&mut command), revision);
    }
}

#[test]
fn the_python_client_works_over_http() {
    let world = permissive();
    let (server, token) = (world.serve(), world.token_for("agt:outside"));
    for (mode, revision) in MODES {
        let mut command = python(&world, mode);
        work(&world, Client::start(command.arg(server.url("/mcp")).env("TOKEN", &token)), revision);
    }
}

#[test]
fn the_general_scenarios_of_the_conformance_suite_pass() {
    let world = World::new([]);
    let (server, token) = (world.serve(), world.token_for("agt:outside"));
    let scenarios = [
        "server-initialize",
        "ping",
        "tools-list",
        "server-sse-multiple-streams",
        "dns-rebinding-protection",
    ];
    let mut node = world.program(installed("node/bin/node").to_str().unwrap());
    node.arg(format!("{HERE}/conformance.js"))
        .arg(installed("conformance/node_modules/@modelcontextprotocol/conformance/dist/index.js"))
        .arg(server.url("/mcp"))
        .args(scenarios)
        .env("TOKEN", token);
    let ran = world.finish(&mut node).ok();
    // A scenario that finds nothing to check ends with a warning, and exits with 0 all the same.
    assert_eq!(ran.stdout.matches(", 0 failed, 0 warnings").count(), scenarios.len(), "{ran}");
}
