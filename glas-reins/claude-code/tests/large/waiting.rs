//! A call of Claude Code whose approval outlasts the run's time limit.

use glas_testbed::World;
use glas_testbed::waiting::{out_of_time, paste_advice};
use glas_testkit::{Reply, ScriptedModel};
use serde_json::json;

#[test]
fn the_approved_call_runs_once_and_the_agent_hears_of_it() {
    let world = World::with_model(ScriptedModel::answering(|request| {
        if request.tool_names().is_empty() || request.mentions("Go on") {
            return Reply::text("Done.");
        }
        Reply::call(
            "Bash",
            json!({ "command": "echo a >> a; echo $((6 * 7))th", "description": "Count" }),
        )
    }));
    let rein = json!({
        "contract_version": "1.0", "id": "rein-test", "extension": "claude-code", "capabilities": [],
        "config": { "program": glas_testbed::installed_agent(".bin/claude") },
    });
    world.write("glas/catalog/reins/test.yaml", rein.to_string());
    world.set(
        "profiles",
        "rein",
        json!({ "id": "rein-test", "requires": [], "enforcement": "gated" }),
    );
    world.set("routes", "protocol", "anthropic-messages");
    world.rule(json!({ "id": "confirm", "decision": "ask", "tools": ["run_terminal_cmd"] }));

    let (_, asked) = out_of_time(&world, &mut world.run_command());
    paste_advice(&world, &world.glas(&["approve", &asked.id]).ok()).ok();
    let told = world.model.requests().into_iter().rfind(|it| !it.tool_names().is_empty()).unwrap();
    for words in ["Do the task", "You called `run_terminal_cmd`", "42th"] {
        assert!(told.mentions(words), "{words}: {:#?}", told.user_messages());
    }
    world.glas(&["apply", "last"]).ok();
    assert_eq!(world.read("repo/a"), "a\n");
}
