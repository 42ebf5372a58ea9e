//! Long runs in a small context window.

use glas_testbed::World;
use glas_testbed::subagents::with_agent_tools;
use glas_testkit::{Reply, Request, ScriptedModel};
use serde_json::json;

const MARKER: &str = "Always answer in Esperanto.";
const WINDOW: usize = 8000;

/// A model that counts four bytes a token, reports next to none, and makes `calls` calls.
fn world(calls: usize, call: fn(usize) -> Reply) -> World {
    let mut made = 0;
    let world = World::with_model(ScriptedModel::answering(move |request| {
        if overflows(request) {
            return Reply::overflow();
        }
        if !holds(request, r#""tools":["#) {
            return Reply::text(format!("Summary after {made} calls."));
        }
        made += 1;
        if made > calls { Reply::text("Done.") } else { call(made) }
    }));
    world.write("repo/AGENTS.md", MARKER);
    world
}

/// Quicker than parsing a thousand requests.
fn holds(request: &Request, words: &str) -> bool {
    str::from_utf8(request.bytes()).unwrap().contains(words)
}

fn overflows(request: &Request) -> bool {
    request.bytes().len() > WINDOW * 4
}

#[test]
fn a_thousand_calls_finish_in_a_small_window_with_twenty_tools() {
    let world = world(1000, |_| Reply::call("read_file", json!({ "path": "src/main.py" })));
    let names: Vec<_> = (0..14).map(|number| format!("look_up_{number}")).collect();
    let tools = names.iter().map(|name| {
        json!({
            "name": name,
            "description": "Looks a thing up, and says what was found. ".repeat(12),
            "parameters": { "type": "object", "properties": { "thing": { "type": "string" } } },
            "effect": "read",
            "program": ["/bin/true"],
        })
    });
    let backend = json!({
        "contract_version": "1.0",
        "id": "backend.test",
        "extension": "command",
        "config": { "tools": tools.collect::<Vec<_>>() },
    });
    world.write("glas/catalog/backends/test.yaml", backend.to_string());
    world
        .edit("tools", |profile| {
            profile["tools"].as_array_mut().unwrap().extend(names.iter().map(|name| json!(name)));
        })
        .set("tools", "backends", json!(["backend.test"]))
        .set("profiles", "model.context_window", WINDOW)
        .set("profiles", "limits.max_turns", 1200)
        .set("profiles", "limits.timeout_seconds", 900);

    world.run(&[]).ok();

    let requests = world.model.requests();
    assert!(requests.len() > 1001 && !requests.iter().any(overflows));
    let last = requests.last().unwrap();
    assert_eq!(last.tool_names().len(), 20);
    assert!(last.mentions("Do the task") && last.mentions("Summary after 9"));
    assert!(requests.iter().all(|request| holds(request, MARKER)));
}

#[test]
fn a_result_larger_than_an_unknown_window_is_cut_down_in_every_format() {
    for protocol in ["openai-chat", "anthropic-messages", "openai-responses"] {
        let world = world(2, |number| Reply::shell(format!("seq {number} 100000")));
        world.set("routes", "protocol", protocol).run(&[]).ok();

        let requests = world.model.requests();
        assert!(requests.iter().any(overflows));
        assert!(requests.iter().all(|request| request.system().contains(MARKER)));
        let result = requests.last().unwrap().tool_results().pop().unwrap();
        assert!(result.starts_with("2\n3\n") && result.contains("Cut to fit"), "{result}");
    }
}

#[test]
fn a_loop_of_failures_is_ended_but_retrying_after_a_change_is_not() {
    let stuck = world(20, |_| Reply::shell("false"));
    stuck.run(&[]).says("same failing call");
    assert_eq!(stuck.model.requests().len(), 5);

    let trying = world(8, |number| {
        Reply::call("write_file", json!({ "path": "a", "content": number.to_string() }))
            .and_call("run_terminal_cmd", json!({ "command": "false" }))
    });
    trying.run(&[]).ok();
}

#[test]
fn a_compaction_on_request_keeps_what_is_pinned_and_survives_a_restart() {
    let world = with_agent_tools(World::new([
        Reply::call("update_goal", json!({ "goal": "Ship the parser" })),
        Reply::text("A long answer."),
        Reply::text("The gist."),
        Reply::text("Done."),
    ]));
    let session = world.run(&["--json"]).ok().json()["session_id"].clone();
    for (text, compact) in [("Keep the names", true), ("Go on", false)] {
        let request = json!({
            "contract_version": "1.0",
            "session_id": session,
            "title": text,
            "description": text,
            "compact": compact,
        });
        world.write("cwd/request.json", request.to_string());
        world.glas(&["run", "--request", "request.json"]).ok();
    }
    let last = &world.model.requests()[3];
    assert!(last.mentions("The gist.") && last.mentions("Ship the parser"));
    assert!(!last.mentions("A long answer.") && !last.mentions("Keep the names"));
}
