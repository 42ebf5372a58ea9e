//! A subagent that may read less than its parent.

use glas_testbed::World;
use glas_testbed::subagents::{
    PARENT, add_other_profile, assert_told, delegate_to, request_of, scripted_agents,
};
use glas_testkit::Reply;
use serde_json::{Value, json};

fn private() -> Value {
    json!({ "id": "private", "decision": "deny", "effects": ["read"], "paths": ["secrets.txt"] })
}

/// The child has `tools`, may not read `secrets.txt`, and makes `call`.
fn delegating(tools: &[&str], call: Reply) -> World {
    let world =
        scripted_agents([(PARENT, vec![delegate_to("harness.other")]), ("Help", vec![call])]);
    world.write("repo/secrets.txt", "PLANTED\n");
    let stricter = |profile: &mut Value| {
        profile["tools"] = json!(tools);
        profile["rules"].as_array_mut().unwrap().push(private());
    };
    add_other_profile(&world, |_| {}, stricter);
    world
}

#[test]
fn one_with_a_shell_is_refused_unless_its_parent_lacks_the_file_too() {
    let world = delegating(&["run_terminal_cmd"], Reply::shell("cat secrets.txt"));
    world.run(&[]).ok();
    assert_told(&world, PARENT, &["may not read secrets.txt"]);
    assert!(!world.model.requests().iter().any(|request| request.mentions("PLANTED")));

    world.rule(private()).run(&[]).ok();
    assert_told(&world, "Help", &["No such file"]);
    assert!(request_of(&world, "Help").system().contains("deny reading these paths"));
}

#[test]
fn one_with_only_file_tools_is_judged_call_by_call() {
    let read = Reply::call("read_file", json!({ "path": "secrets.txt" }));
    let world = delegating(&["read_file", "grep"], read);
    world.run(&[]).ok();
    assert_told(&world, "Help", &["rule `private`"]);
}
