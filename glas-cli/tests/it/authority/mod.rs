//! Approvals, sessions, undo, effects, elevation, crashes and a faulty store.

mod approvals;
mod crashes;
mod effects;
mod elevated;
mod embedded;
mod faults;
mod fixture;
mod kills;
mod outside;
mod sessions;
mod undo;
mod waiting;

use std::os::unix::fs::PermissionsExt as _;

use glas_core::journal::Record;
use glas_testbed::{Ran, Running, World, wait_for};
use glas_testkit::Reply;
use serde_json::{Value, json};

/// A world whose model runs each command in turn, and then ends the run.
fn running(commands: &[&str]) -> World {
    World::new(commands.iter().map(|command| Reply::shell(*command)).chain([done()]))
}

fn done() -> Reply {
    Reply::text("Done.")
}

/// Makes every write ask, by the rule `confirm`.
fn asking(world: World) -> World {
    world.rule(json!({ "id": "confirm", "decision": "ask", "effects": ["write"] }));
    world
}

fn start_waiting(world: &World) -> Running {
    world.spawn(world.run_command().args(["--approvals", "wait", "--json"]))
}

/// Waits until exactly `count` approvals are pending.
fn pending(world: &World, count: usize) -> Vec<Value> {
    wait_for("the approvals", || Some(list(world, "approvals")).filter(|all| all.len() == count))
}

/// Gives `verb` to the next approval, and returns it as it was asked.
fn answer(world: &World, verb: &str, flags: &[&str]) -> Value {
    let approval = pending(world, 1).remove(0);
    world.finish(world.command(&[verb, text(&approval["id"])]).args(flags)).ok();
    approval
}

fn list(world: &World, what: &str) -> Vec<Value> {
    serde_json::from_value(world.glas(&[what, "--json"]).ok().json()).unwrap()
}

fn session_id(world: &World) -> String {
    text(&list(world, "sessions")[0]["id"]).to_owned()
}

/// Continues the newest session.
fn go_on(world: &World, flags: &[&str]) -> Ran {
    let mut command = world.command(&["run", "--session", &session_id(world), "Go on", "--json"]);
    world.finish(command.args(flags))
}

/// The newest run's records of one type.
fn records(world: &World, kind: &str) -> Vec<Value> {
    let found = world.journal("last").into_iter().filter(|record| record.kind == kind);
    found.map(|record| json!(record)).collect()
}

fn later_acts(world: &World) -> Vec<Record> {
    let audit = world.glas(&["audit", "last", "--later", "--json"]).ok();
    audit.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// One field of each of the newest run's records of one type, joined by spaces.
fn column(world: &World, kind: &str, field: &str) -> String {
    let records = records(world, kind);
    records.iter().map(|record| text(&record[field])).collect::<Vec<_>>().join(" ")
}

/// The paths in the newest run's patch, joined by spaces.
fn changed(world: &World) -> String {
    let files = world.evidence("last").changes.unwrap().files;
    files.into_iter().map(|file| file.path).collect::<Vec<_>>().join(" ")
}

/// Every tool result in the model's newest request.
fn heard(world: &World) -> Vec<String> {
    world.model.requests().last().unwrap().tool_results()
}

/// A file in the only session's workspace. It runs no command, so it recovers nothing.
fn workspace_file(world: &World, path: &str) -> Option<String> {
    let session = std::fs::read_dir(world.path("glas/sessions")).ok()?.next()?.ok()?;
    std::fs::read_to_string(session.path().join("files").join(path)).ok()
}

/// Whether the command line of any process names this world.
fn anything_runs(world: &World) -> bool {
    let root = world.arg("");
    std::fs::read_dir("/proc").unwrap().flatten().any(|process| {
        let line = std::fs::read(process.path().join("cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&line).contains(&root)
    })
}

/// Offers the command tool `notify`, which has no undo and adds its arguments to `notified`.
fn offer_notify(world: &World) {
    let script = format!("echo \"$(cat)\" >> {}", world.arg("notified"));
    let backend = json!({
        "contract_version": "1.0", "id": "backend.test", "extension": "command",
        "config": { "tools": [{
            "name": "notify", "description": "Sends a note.", "effect": "external",
            "parameters": { "type": "object" }, "program": ["/bin/sh", "-c", script],
        }] },
    });
    world.write("glas/catalog/backends/test.yaml", backend.to_string());
    world.write("notified", "");
    world.set("tools", "backends", json!(["backend.test"]));
    world.edit("tools", |tools| tools["tools"].as_array_mut().unwrap().push(json!("notify")));
    world.rule(json!({ "id": "notes", "decision": "allow", "tools": ["notify"] }));
}

fn write_program(world: &World, path: &str, script: &str) {
    world.write(path, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(world.path(path), std::fs::Permissions::from_mode(0o755)).unwrap();
}

fn database(world: &World) -> rusqlite::Connection {
    rusqlite::Connection::open(world.path("glas/store.db")).unwrap()
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text:?}");
}
