//! Chats with outside agents, on PostgreSQL, and with a skill, memory, subagents and an MCP server.
#![cfg(test)]

#[expect(dead_code, reason = "the quick tests use the rest")]
#[path = "../it/support.rs"]
mod support;

mod agents;
#[path = "../it/piped.rs"]
mod piped;
mod shared_store;

use glas_testbed::World;
use glas_testbed::subagents::runs;
use glas_testkit::{Reply, ScriptedModel};
use rustix::process::Signal;
use serde_json::json;

use self::support::{Screen, new_chat, offer, resumed_chat, script};

/// Two subagents of which neither can end before the other has begun.
fn halves(round: u8) -> Reply {
    let task = |own, other| {
        let meet = format!("until test -e {other}{round}; do sleep 0.01; done");
        json!({ "prompt": format!("Run: touch {own}{round}; {meet}"), "title": own })
    };
    Reply::call("task", task("left", "right")).and_call("task", task("right", "left"))
}

/// A skill, memory, the reference MCP server and subagents, with a model that uses them all.
fn equipped_world() -> World {
    let mut played = 0;
    let world = World::with_model(ScriptedModel::answering(move |request| {
        let Some(sum) = request.tool_names().into_iter().find(|name| name.ends_with("sum")) else {
            return Reply::text("The first round is over.");
        };
        if let Some((_, command)) = request.user_messages()[0].split_once("Run: ") {
            let ran = !request.tool_results().is_empty();
            return if ran { Reply::text("Half done.") } else { Reply::shell(command) };
        }
        played += 1;
        match played {
            1 => Reply::call("skill", json!({ "name": "tidy" })),
            2 => {
                Reply::call("memory_put", json!({ "name": "pet", "text": "The pet is a quokka." }))
            }
            3 => Reply::call(sum, json!({ "a": 2, "b": 3 })),
            4 => halves(1),
            7 => Reply::call("memory_search", json!({ "query": "pet" })),
            8 => Reply::call(sum, json!({ "a": 20, "b": 22 })),
            9 => halves(2),
            _ => Reply::text("Done."),
        }
    }));
    let skill = "---\nname: tidy\ndescription: Tidies.\n---\nSweep from left to right.\n";
    world.write("glas/skills/tidy/SKILL.md", skill);
    let program = glas_testbed::installed("mcp/node_modules/.bin/mcp-server-everything");
    let server = json!({ "name": "s", "command": [program], "start_timeout_seconds": 90 });
    let backend = json!({ "contract_version": "1.0", "id": "backend.s", "extension": "mcp", "config": server });
    world.write("glas/catalog/backends/s.yaml", backend.to_string());
    world.set("tools", "backends", json!(["backend.s"])).set("tools", "require_undo", false);
    world.set("profiles", "memory", json!({ "store": "fs", "scope": "actor" }));
    offer(&world, &["skill", "memory_put", "memory_search", "s.get-sum", "task"]);
    world
}

#[test]
fn a_session_with_everything_survives_a_compaction_and_a_restart() {
    let world = equipped_world();
    let mut screen = Screen::open(new_chat(&world));
    screen.prompts("> ").types("Begin\r").shows("↳2").shows("Changed left1, right1");
    assert!(world.model.requests().pop().unwrap().tool_results()[2].contains("is 5"));
    screen.prompts("> ").types("Thanks\r").shows("│ Done.");
    screen.prompts("> ").types("/compact\r").shows("compacted the conversation");
    screen.prompts("> ").signal(Signal::KILL);
    drop(screen);

    let before = world.model.requests().len();
    script(&world, resumed_chat(&world), "Go on\n/apply").ok().says("Applied 4 files");
    let requests = world.model.requests();
    let resumed = &requests[before];
    assert!(resumed.mentions("The first round is over.") && resumed.tool_results().is_empty());
    assert!(resumed.mentions("Sweep from left to right.") && !resumed.mentions("quokka"));
    let results = requests.last().unwrap().tool_results();
    assert_eq!(results.len(), 4);
    for (result, text) in results.iter().zip(["quokka", "is 42", "Half done.", "Half done."]) {
        assert!(result.contains(text), "{results:#?}");
    }
    let runs = runs(&world);
    assert_eq!(runs.iter().filter(|run| run.parent_run_id.is_some()).count(), 4);
    assert!(runs.iter().all(|run| run.error.is_none() && run.session_id == runs[0].session_id));
}
