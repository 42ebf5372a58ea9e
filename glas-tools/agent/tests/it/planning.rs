//! The goal, the to-do list, questions and plan mode.

use glas_testbed::subagents::{
    PARENT, answer, assert_told, changed, request_of, scripted_agents, start_waiting, tasks,
    with_agent_tools, write,
};
use glas_testbed::{PROFILE, Ran, World};
use glas_testkit::Reply;
use serde_json::json;

const READ_ONLY: &str = "Denied by rule `glas.plan-mode`";

#[test]
fn the_goal_and_the_list_are_replaced_whole_and_outlast_a_compaction() {
    let todos = |content: &str| {
        let list = json!([
            { "content": "Read", "status": "completed" },
            { "content": content, "status": "pending" },
        ]);
        Reply::call("todo_write", json!({ "todos": list }))
    };
    let world = with_agent_tools(World::new([
        Reply::call("update_goal", json!({ "goal": "Ship the parser" })),
        todos("First draft"),
        todos("Second draft"),
        todos(&"long ".repeat(1000)),
        Reply::text("Done."),
        Reply::text("A summary."),
        Reply::text("Going on."),
    ]));
    world.run(&[]).ok();
    assert_told(&world, PARENT, &["is set", "1 of 2", "1 of 2", "longer than 4 KiB"]);
    let session = world.evidence("last").session_id;
    request(&world, json!({ "session_id": session, "compact": true }), &[]).ok();
    request(&world, json!({ "session_id": session }), &[]).ok();
    let last = world.model.requests().pop().unwrap();
    assert!(last.mentions("Your goal: Ship the parser"), "{}", last.body());
    assert!(last.mentions("- [completed] Read\n- [pending] Second draft"), "{}", last.body());
    assert!(!last.mentions("[pending] First draft") && !last.mentions("[pending] long"));
}

#[test]
fn a_question_is_answered_by_a_comment_or_declined() {
    let world = scripted_agents([(PARENT, vec![question(), question()])]);
    let run = start_waiting(&world);
    let asked = answer(&world, "approve", "SQLite, please");
    assert_eq!(asked["rule"], "glas.question");
    assert_eq!(asked["arguments"]["options"], json!(["SQLite", "PostgreSQL"]));
    answer(&world, "deny", "You decide");
    run.wait().ok();
    assert_told(&world, PARENT, &["The user answered: SQLite, please", "chose not to answer"]);
}

#[test]
fn nobody_answers_a_question_in_advance() {
    for flags in [&["--yes"][..], &[]] {
        let world = scripted_agents([(PARENT, vec![question()])]);
        world.run(flags).ok();
        assert_told(&world, PARENT, &["There is no answer"]);
    }
}

#[test]
fn plan_mode_is_read_only_until_a_person_accepts() {
    let read = Reply::call("read_file", json!({ "path": "README.md" }));
    let script = [enter(), read, write("a"), Reply::shell("touch b"), propose(), write("c")];
    let world =
        scripted_agents([(PARENT, script.into_iter().chain([propose(), write("d")]).collect())]);
    let run = start_waiting(&world);
    assert_eq!(answer(&world, "deny", "Add tests")["arguments"]["plan"], "Write the file.");
    answer(&world, "approve", "Good");
    assert_eq!(changed(&run.wait().ok().evidence()), ["d"]);
    let told = ["is on", "# Sample", READ_ONLY, READ_ONLY, "Add tests", READ_ONLY, "accepted", ""];
    assert_told(&world, PARENT, &told);
    let switches = world.journal("last").into_iter().filter(|record| record.kind == "plan.mode");
    assert_eq!(
        switches.map(|record| json!(record)["on"].clone()).collect::<Vec<_>>(),
        [true, false]
    );
}

#[test]
fn yes_accepts_a_plan_but_changes_nothing_before_it() {
    let world = scripted_agents([(PARENT, vec![enter(), write("a"), propose(), write("b")])]);
    assert_eq!(changed(&world.run(&["--yes", "--json"]).ok().evidence()), ["b"]);
}

#[test]
fn plan_mode_lasts_through_a_session_until_a_person_turns_it_off() {
    let end = || Reply::text("Done.");
    let script = vec![propose(), write("a"), end(), write("b"), end(), write("c")];
    let world = scripted_agents([(PARENT, script)]);
    let automation = ["--actor", "atm:nightly"];
    let first = request(&world, json!({ "plan": true }), &[]).ok().evidence();
    assert!(request_of(&world, PARENT).mentions("Plan mode is on"));
    let second = request(&world, json!({ "session_id": first.session_id }), &[]).ok().evidence();
    assert_told(&world, PARENT, &["nobody to ask", READ_ONLY, READ_ONLY]);
    assert!(changed(&first).is_empty() && changed(&second).is_empty());

    request(&world, json!({ "plan": false }), &automation).exits(2).says("only a person");
    let off = json!({ "session_id": first.session_id, "plan": false });
    assert_eq!(changed(&request(&world, off, &[]).ok().evidence()), ["c"]);
}

#[test]
fn a_subagent_is_in_its_parents_plan_mode() {
    let world =
        scripted_agents([(PARENT, vec![enter(), tasks(&["Help"])]), ("Help", vec![write("a")])]);
    assert!(changed(&world.run(&["--json"]).ok().evidence()).is_empty());
    assert_told(&world, "Help", &[READ_ONLY]);
}

fn question() -> Reply {
    let arguments = json!({ "question": "Which store?", "options": ["SQLite", "PostgreSQL"] });
    Reply::call("ask_user_question", arguments)
}

fn enter() -> Reply {
    Reply::call("enter_plan_mode", json!({}))
}

fn propose() -> Reply {
    Reply::call("exit_plan_mode", json!({ "plan": "Write the file." }))
}

/// Runs a request with these further `fields`.
fn request(world: &World, mut fields: serde_json::Value, flags: &[&str]) -> Ran {
    for (name, value) in [
        ("contract_version", "1.0"),
        ("harness_profile_ref", PROFILE),
        ("repo", &world.arg("repo")),
        ("title", PARENT),
        ("description", PARENT),
    ] {
        fields[name] = value.into();
    }
    world.write("cwd/request.json", fields.to_string());
    world.finish(world.command(&["run", "--request", "request.json", "--json"]).args(flags))
}
