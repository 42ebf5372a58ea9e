//! A world whose model calls a server's tools.

use std::path::PathBuf;

use glas_testbed::{Ran, SECRET, World};
use glas_testkit::{Reply, ScriptedModel};
use serde_json::{Value, json};

/// A model that makes these calls in turn. It takes the first tool whose name ends as given.
pub(crate) fn calling(calls: &[(&str, Value)]) -> World {
    let mut calls: Vec<_> =
        calls.iter().rev().map(|(end, with)| ((*end).to_owned(), with.clone())).collect();
    let world = World::with_model(ScriptedModel::answering(move |request| {
        let Some((end, arguments)) = calls.pop() else { return Reply::text("Done.") };
        let name = request.tool_names().into_iter().find(|name| name.ends_with(&end));
        Reply::call(name.unwrap_or(end), arguments)
    }));
    world.write("mock/server.js", include_str!("server.js"));
    world
}

/// Offers all tools of the server `s`, and allows every effect.
pub(crate) fn offer(world: &World, mut config: Value) {
    config["name"] = "s".into();
    config["start_timeout_seconds"] =
        config.get("start_timeout_seconds").cloned().unwrap_or(90.into());
    let entry = json!({
        "contract_version": "1.0", "id": "backend.test", "extension": "mcp", "config": config,
        "credential_routes": ["credential.test"],
    });
    world.write("glas/catalog/backends/test.yaml", entry.to_string());
    world.set("tools", "backends", json!(["backend.test"])).set("tools", "require_undo", false);
    world.set("tools", "tools", json!(["read_file", "s.*"]));
    let effects = ["read", "execute", "network", "external"];
    world.set("tools", "rules", json!([{ "id": "all", "decision": "allow", "effects": effects }]));
}

pub(crate) fn node() -> PathBuf {
    let folders = std::env::var_os("PATH").unwrap();
    let mut nodes = std::env::split_paths(&folders).map(|folder| folder.join("node"));
    nodes.find(|node| node.is_file()).unwrap().canonicalize().unwrap()
}

/// Runs the task, and checks that each result that the model got holds its text.
#[track_caller]
pub(crate) fn hears(world: &World, expected: &[&str]) -> Ran {
    let ran = world.run(&[]).ok();
    let results = world.model.requests().last().unwrap().tool_results();
    assert_eq!(results.len(), expected.len(), "{results:#?}\n{ran}");
    for (result, text) in results.iter().zip(expected) {
        assert!(
            result.contains(text) && !result.contains(SECRET),
            "no {text:?} in {result}\n{ran}"
        );
    }
    ran
}
