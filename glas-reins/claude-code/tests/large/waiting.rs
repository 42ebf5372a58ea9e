//! A call of Claude Code whose approval outlasts the run's time limit.

use glas_core::journal::{CallStatus, ToolFinished, bodies};
use glas_testbed::World;
use glas_testbed::waiting::{out_of_time, paste_advice};
use glas_testkit::{Reply, ScriptedModel};
use serde_json::{Value, json};

fn bash(command: &str) -> Value {
    json!({ "command": command, "description": "Work" })
}

fn with_claude_code(model: ScriptedModel) -> World {
    let world = World::with_model(model);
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
    world
}

#[test]
fn the_approved_call_runs_once_and_the_agent_hears_of_it() {
    let world = with_claude_code(ScriptedModel::answering(|request| {
        if request.tool_names().is_empty() || request.mentions("Go on") {
            return Reply::text("Done.");
        }
        Reply::call("Bash", bash("echo a >> a; echo $((6 * 7))th"))
    }));
    world.rule(json!({ "id": "confirm", "decision": "ask", "tools": ["run_terminal_cmd"] }));

    let (_, asked) = out_of_time(&world, &mut world.run_command());
    paste_advice(&world, &world.glas(&["approve", &asked.id]).ok()).ok();
    let told = world.model.requests().into_iter().rfind(|it| !it.tool_names().is_empty()).unwrap();
    for words in ["Do the task", "You called `Bash`", "42th"] {
        assert!(told.mentions(words), "{words}: {:#?}", told.user_messages());
    }
    world.glas(&["apply", "last"]).ok();
    assert_eq!(world.read("repo/a"), "a\n");
}

#[test]
fn an_approved_call_does_not_run_without_the_calls_before_it() {
    let world = with_claude_code(ScriptedModel::answering(|request| {
        if request.tool_names().is_empty() || !request.tool_results().is_empty() {
            return Reply::text("Done.");
        }
        Reply::call("Bash", bash("echo new > v.txt")).and_call("Bash", bash("cat v.txt > guarded"))
    }));
    world.write("repo/v.txt", "old\n");
    world.rule(json!({ "id": "confirm", "decision": "ask", "paths": ["guarded"] }));

    let (_, asked) = out_of_time(&world, &mut world.run_command());
    let ends: Vec<ToolFinished> = bodies(&world.journal(&asked.run_id)).unwrap();
    assert_eq!(ends.iter().map(|end| end.status).collect::<Vec<_>>(), [CallStatus::Denied; 2]);
    paste_advice(&world, &world.glas(&["approve", &asked.id]).ok()).ok();
    let told = world.model.requests().into_iter().rfind(|it| !it.tool_names().is_empty()).unwrap();
    assert!(told.mentions("Before it, you called `Bash`") && !told.mentions("Outcome unknown"));
    world.glas(&["apply", "last"]).ok();
    assert_eq!(world.read("repo/guarded"), "new\n");
}
