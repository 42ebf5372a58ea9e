//! Background commands under policy.

use glas_testbed::World;
use glas_testbed::subagents::{PARENT, assert_told, scripted_agents, tasks};
use glas_testkit::Reply;
use serde_json::json;

fn start(command: &str) -> Reply {
    Reply::call("start_command", json!({ "command": command }))
}

fn offering(world: &World) -> &World {
    world.edit("tools", |profile| {
        let added = ["start_command", "command_output", "stop_command"];
        profile["tools"].as_array_mut().unwrap().extend(added.map(Into::into));
    })
}

#[test]
fn policy_judges_the_command_and_what_it_wrote_meanwhile() {
    let world = World::new([
        start("git push"),
        start(
            "until [ -e /tmp/go ]; do sleep 0.01; done; sleep 0.2; touch kept guarded; echo built",
        ),
        start("sleep 600"),
        Reply::shell("touch /tmp/go"),
        Reply::call("command_output", json!({ "id": 1, "wait": 90 })),
        Reply::call("list_dir", json!({ "path": "." })),
        Reply::text("Done."),
    ]);
    offering(&world)
        .rule(json!({ "id": "no-push", "decision": "deny", "commands": ["git push *"] }))
        .rule(json!({ "id": "guard", "decision": "deny", "effects": ["write"], "paths": ["guarded"] }));

    world.run(&[]).ok();

    let results = world.model.requests().last().unwrap().tool_results();
    assert!(results[0].contains("no-push"), "{results:?}");
    assert!(results[4].starts_with("built\n[Done.]"), "{results:?}");
    assert!(results[5].contains("kept") && !results[5].contains("guarded"), "{results:?}");
}

#[test]
fn a_subagents_command_ends_with_it_and_its_parents_goes_on() {
    let child = vec![
        start("flock /tmp/lock sh -c 'touch /tmp/held; sleep 600'"),
        Reply::shell("until [ -e /tmp/held ]; do sleep 0.01; done"),
    ];
    let parent = vec![
        start("sleep 600"),
        tasks(&["Serve"]),
        Reply::shell("test -e /tmp/held && flock -w 60 /tmp/lock echo released"),
        Reply::call("command_output", json!({ "id": 1 })),
    ];
    let world = scripted_agents([(PARENT, parent), ("Serve", child)]);
    offering(&world).run(&[]).ok();
    assert_told(&world, PARENT, &["id 1", "completed", "released", "Still running"]);
}
