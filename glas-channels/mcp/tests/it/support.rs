//! A world for proposals, and what a person does with them.

use glas_testbed::World;
use serde_json::{Value, json};

use crate::client::text;

/// A world whose policy allows everything and demands no undo, so that only the terms of a proposal
/// stand in the way. `book` and `mail` each add a line to the file `outside`; only `book` can be undone.
pub(crate) fn permissive() -> World {
    let world = World::new([]);
    let tool = |name: &str| {
        let program = format!("echo {name} >> {}", world.arg("outside"));
        json!({
            "name": name, "description": "Acts outside.", "parameters": { "type": "object" },
            "effect": "external", "program": ["/bin/sh", "-c", program],
        })
    };
    let mut book = tool("book");
    book["undo"] = tool("unbook")["program"].take();
    let backend = json!({
        "contract_version": "1.0", "id": "backend.test", "extension": "command",
        "config": { "tools": [book, tool("mail")] },
    });
    world.write("glas/catalog/backends/test.yaml", backend.to_string());
    world.write("outside", "");
    world.set("tools", "backends", json!(["backend.test"])).set("tools", "require_undo", false);
    world.set("profiles", "limits.timeout_seconds", 1000);
    world.edit("tools", |entry| {
        let more = ["book", "mail", "web_fetch", "todo_write"];
        entry["tools"].as_array_mut().unwrap().extend(more.map(Value::from));
    });
    let effects = ["external", "network", "session"];
    world.rule(json!({ "id": "rest", "decision": "allow", "effects": effects }));
    world
}

/// Answers a waiting proposal at the command line, with `approve` or `deny`.
#[track_caller]
pub(crate) fn answer(world: &World, verb: &str, record: &Value) {
    assert_eq!(record["status"], "waiting_approval", "{record:#}");
    world.glas(&[verb, text(record, "/approval/id")]).ok();
}

#[track_caller]
pub(crate) fn undo(world: &World, record: &Value) {
    world.glas(&["undo", text(record, "/run_id"), "--call", text(record, "/call_id")]).ok();
}
