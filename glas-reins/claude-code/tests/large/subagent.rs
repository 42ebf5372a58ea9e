//! Claude Code as a subagent of the native agent, and its own subagents as the terminal shows them.

use glas_core::evidence::Enforcement;
use glas_testbed::World;
use glas_testbed::subagents::{
    PARENT, add_other_profile, assert_told, copy_entry, delegate_to, run_titled, with_agent_tools,
};
use glas_testkit::{Reply, ScriptedModel};
use serde_json::{Value, json};

fn add_claude(world: &World) {
    let program = glas_testbed::installed("agents/node_modules/.bin/claude");
    let rein = json!({
        "contract_version": "1.0", "id": "rein-other", "extension": "claude-code",
        "capabilities": [], "config": { "program": program },
    });
    world.write("glas/catalog/reins/other.yaml", rein.to_string());
}

#[test]
fn the_native_agent_delegates_to_claude_code() {
    let world = with_agent_tools(World::with_model(ScriptedModel::answering(|request| {
        match (request.path.ends_with("/messages"), request.tool_results().is_empty()) {
            (false, true) => delegate_to("harness.other"),
            (true, true) if !request.tool_names().is_empty() => {
                Reply::call("Bash", json!({ "command": "touch made" }))
                    .and_call("Bash", json!({ "command": "mkdir no" }))
            }
            _ => Reply::text("Finished."),
        }
    })));
    add_claude(&world);
    copy_entry(&world, "routes", "route.other", |route| {
        route["protocol"] = json!("anthropic-messages");
    });
    let claude = |profile: &mut Value| {
        profile["rein"] = json!({ "id": "rein-other", "requires": [], "enforcement": "gated" });
        profile["model"]["route"] = json!("route.other");
    };
    add_other_profile(&world, claude, |tools| tools["tools"] = json!(["run_terminal_cmd"]));
    world.rule(json!({ "id": "no-folders", "decision": "deny", "commands": ["mkdir *"] }));
    let parent = world.run(&["--json"]).ok().evidence();
    assert_told(&world, PARENT, &["completed\nadded made\n\nIts last message:\nFinished."]);
    let child = run_titled(&world, "Help");
    assert_eq!(child.rein.unwrap().enforcement, Enforcement::Gated);
    assert_eq!(child.tool_calls.unwrap().denied, 1);
    assert_eq!(parent.usage.unwrap().turns, child.usage.unwrap().turns + 2);
}

#[test]
fn the_terminal_marks_its_subagent_and_names_all_that_an_undo_reverses() {
    let world = with_agent_tools(World::with_model(ScriptedModel::answering(|request| {
        let is_subagent = request.user_messages().iter().any(|it| it.contains("Go and check"));
        match (is_subagent, request.tool_results().is_empty()) {
            (false, true) => {
                Reply::call("Agent", json!({ "description": "Check", "prompt": "Go and check" }))
            }
            (true, true) => Reply::text("I will check.")
                .and_call("Bash", json!({ "command": "echo 3 passed" }))
                .and_call("Write", json!({ "file_path": "n.txt", "content": "a\n" }))
                .and_call("Bash", json!({ "command": "echo c >> n.txt" })),
            _ => Reply::text("Finished."),
        }
    })));
    add_claude(&world);
    world.set("routes", "protocol", "anthropic-messages");
    world.set(
        "profiles",
        "rein",
        json!({ "id": "rein-other", "requires": [], "enforcement": "gated" }),
    );
    world.set("tools", "tools", json!(["run_terminal_cmd", "write_file", "task"]));
    let live = world.run(&[]).ok().stderr;
    assert!(live.contains("↳1 subagent started: Check\n"), "{live}");
    let kept = world.glas(&["transcript"]).ok().stdout;
    for shown in [live, kept] {
        for row in [
            "● Delegated Check",
            "↳1 │ I will check.",
            "↳1   │ 3 passed\n",
            "with any changes of 2 other calls",
        ] {
            assert!(shown.contains(row), "{row}\n{shown}");
        }
        assert!(!shown.contains("system-reminder") && !shown.contains("… more"), "{shown}");
    }
    let steps = world.glas(&["transcript", "--json"]).ok().json()["runs"][0]["steps"].take();
    let write = steps.as_array().unwrap().iter().find(|step| step["tool"] == "write_file").unwrap();
    let undone = world.glas(&["undo", "last", "--call", write["call_id"].as_str().unwrap()]);
    undone.ok().says("Reversed 3 calls").says("echo c >> n.txt");
}
