//! Claude Code as a subagent of the native agent.

use glas_core::evidence::Enforcement;
use glas_testbed::World;
use glas_testbed::subagents::{
    PARENT, add_other_profile, assert_told, copy_entry, delegate_to, run_titled, with_agent_tools,
};
use glas_testkit::{Reply, ScriptedModel};
use serde_json::{Value, json};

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
    let program = glas_testbed::installed("agents/node_modules/.bin/claude");
    let rein = json!({
        "contract_version": "1.0", "id": "rein-other", "extension": "claude-code",
        "capabilities": [], "config": { "program": program },
    });
    world.write("glas/catalog/reins/other.yaml", rein.to_string());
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
