//! Subagents: their evidence, authority and budget, and how a tree of them ends.

use glas_core::evidence::Outcome;
use glas_core::journal::{ToolFinished, bodies};
use glas_testbed::subagents::{
    PARENT, add_other_profile, answer, assert_told, changed, delegate_to, is_of, request_of,
    run_titled, runs, scripted_agents, start_waiting, tasks, with_agent_tools, write,
};
use glas_testbed::{World, wait_for};
use glas_testkit::{Reply, ScriptedModel};
use rustix::process::Signal;
use serde_json::json;

#[test]
fn two_run_side_by_side_each_with_its_own_context_and_evidence() {
    // Neither can end before the other has written its file.
    let meet = |file| Reply::shell(format!("until test -e {file}; do sleep 0.01; done"));
    let world = scripted_agents([
        (PARENT, vec![tasks(&["Left half", "Right half"])]),
        ("Left half", vec![meet("right"), write("left")]),
        ("Right half", vec![write("right"), meet("left")]),
    ]);
    let parent = world.run(&["--json"]).ok().evidence();
    assert_eq!(changed(&parent), ["left", "right"]);
    let usage = parent.usage.as_ref().unwrap();
    assert_eq!((usage.turns, usage.input_tokens, usage.output_tokens), (8, 80, 40));
    assert_eq!(world.evidence("last"), parent);

    world.write("cwd/key.pem", world.glas(&["key"]).ok().stdout);
    let reports = request_of(&world, PARENT).tool_results();
    let halves = [("Left half", "left", "Right half"), ("Right half", "right", "Left half")];
    for ((title, file, other), report) in halves.into_iter().zip(reports) {
        let (child, request) = (run_titled(&world, title), request_of(&world, title));
        let id = &*child.run_id;
        assert_eq!(
            report,
            format!("Subagent {id}: completed\nadded {file}\n\nIts last message:\n{title}: done")
        );
        assert!(!request.mentions(PARENT) && !request.mentions(other));
        assert_eq!(child.parent_run_id.as_ref(), Some(&parent.run_id));
        assert_eq!(child.usage.as_ref().unwrap().turns, 3);
        assert_eq!(child.sandbox.as_ref().unwrap().id, parent.sandbox.as_ref().unwrap().id);
        assert_eq!(world.glas(&["diff", id]).ok().stdout.matches("diff --git").count(), 1);
        // Waiting for the other's file is not changing it, so there is nothing to undo.
        let calls = finished_calls(&world, id);
        assert!(calls.iter().all(|call| call.checkpoint.is_some() != call.files.is_empty()));

        world.glas(&["export", id, "--output", file]).ok();
        world.glas(&["verify", file, "--key", "key.pem"]).ok();
        world.glas(&["audit", "last", "--json"]).says(&child.journal.unwrap().head.to_string());
    }
}

#[test]
fn a_childs_call_is_undone_by_itself_and_its_work_applied_with_its_parents() {
    let world = scripted_agents([
        (PARENT, vec![tasks(&["Help"]), write("own")]),
        ("Help", vec![write("kept"), write("undone")]),
    ]);
    world.run(&[]).ok();
    let child = run_titled(&world, "Help").run_id;
    world.glas(&["undo", &child, "--call", &finished_calls(&world, &child)[1].call_id]).ok();
    world.glas(&["apply", &child]).exits(2).says("applied with its parent's");
    world.glas(&["apply", "last"]).ok();
    assert_eq!(world.git(&["status", "--short"]), "?? kept\n?? own\n");
}

#[test]
fn a_listed_profile_gets_its_own_sandbox_and_no_other_can_be_named() {
    let world = scripted_agents([
        (
            PARENT,
            vec![
                Reply::shell("touch /tmp/mark"),
                delegate_to("harness.other"),
                delegate_to("harness.agent-dev-local"),
            ],
        ),
        ("Help", vec![Reply::shell("test -e /tmp/mark || touch apart")]),
    ]);
    add_other_profile(&world, |profile| profile["model"]["id"] = json!("other-model"), |_| {});
    let parent = world.run(&["--json"]).ok().evidence();
    assert_told(&world, PARENT, &["", "added apart", "may not delegate to that profile"]);
    assert!(request_of(&world, PARENT).mentions("- harness.other@1.0.0: A scripted model"));
    assert_eq!(request_of(&world, "Help").body()["model"], "other-model");
    let (child, count) = (run_titled(&world, "Help"), runs(&world).len());
    assert_eq!((&*child.profile.reference, count), ("harness.other@1.0.0", 2));
    assert!(child.sandbox.unwrap().destroyed);
    assert_eq!(changed(&parent), ["apart"]);
}

#[test]
fn own_sandbox_keeps_a_child_of_the_same_profile_apart() {
    let world = scripted_agents([
        (PARENT, vec![Reply::shell("touch /tmp/mark"), tasks(&["Help"])]),
        ("Help", vec![Reply::shell("test -e /tmp/mark || touch apart")]),
    ]);
    world.set("profiles", "subagents.own_sandbox", true);
    assert_eq!(changed(&world.run(&["--json"]).ok().evidence()), ["apart"]);
}

#[test]
fn a_child_is_bound_by_its_own_rules_and_its_parents() {
    let list = Reply::call("list_dir", json!({ "path": "." }));
    let script = vec![write("locked"), Reply::shell("touch locked free"), list, write("own")];
    let world = scripted_agents([
        (PARENT, vec![delegate_to("harness.other"), write("own")]),
        ("Help", script),
    ]);
    let deny = |id: &str| json!({ "id": id, "decision": "deny", "paths": [id] });
    add_other_profile(
        &world,
        |_| {},
        |tools| tools["rules"].as_array_mut().unwrap().push(deny("own")),
    );
    world.rule(deny("locked"));
    world.edit("tools", |tools| {
        tools["tools"].as_array_mut().unwrap().retain(|tool| tool != "list_dir");
    });
    assert_eq!(changed(&world.run(&["--json"]).ok().evidence()), ["free", "own"]);
    let told = ["rule `locked`", "Rolled back your change to locked", "not-listed", "rule `own`"];
    assert_told(&world, "Help", &told);
    assert_eq!(changed(&run_titled(&world, "Help")), ["free"]);
}

#[test]
fn an_isolated_run_has_no_child_on_the_host() {
    let world = scripted_agents([(PARENT, vec![delegate_to("harness.other")])]);
    add_other_profile(
        &world,
        |profile| profile["sandbox"]["profile"] = json!("profile.host-local"),
        |_| {},
    );
    world.run(&[]).ok();
    assert_told(&world, PARENT, &["does not isolate"]);
    assert_eq!(runs(&world).len(), 1);
}

#[test]
fn a_childs_ask_goes_to_the_parents_approver_or_is_denied_at_once() {
    let world = scripted_agents([
        (PARENT, vec![tasks(&["Help"])]),
        ("Help", vec![Reply::shell("touch a")]),
    ]);
    world.rule(json!({ "id": "confirm", "decision": "ask", "effects": ["execute"] }));
    assert!(changed(&world.run(&["--json"]).ok().evidence()).is_empty());
    assert_told(&world, "Help", &["nobody to ask"]);
    world.run(&["--fail-on-deny"]).exits(4);

    let run = start_waiting(&world);
    let asked = answer(&world, "approve", "Fine");
    assert_eq!(changed(&run.wait().ok().evidence()), ["a"]);
    assert_eq!(asked["run_id"], run_titled(&world, "Help").run_id);
}

#[test]
fn one_budget_ends_a_tree_that_always_spawns() {
    let spawn = |_: &_| tasks(&["Split"; 3]).usage(3000, 1000);
    let world = with_agent_tools(World::with_model(ScriptedModel::answering(spawn)));
    world.set("profiles", "subagents", json!({ "max_depth": 5, "max_count": 100 }));
    world.set("profiles", "limits.max_turns", 7);
    let parent = world.run(&["--json"]).exits(1).evidence();
    assert_eq!((parent.usage.unwrap().turns, world.model.requests().len()), (7, 7));
    assert!(runs(&world).iter().all(|run| run.outcome == Some(Outcome::LimitExceeded)));

    world.set("profiles", "limits.max_turns", 1000).set("profiles", "limits.max_tokens", 10_000);
    let parent = world.run(&["--json"]).exits(1).says("max_tokens").evidence();
    // The parent, its three, and three of the one whose reply came within the limit.
    let turns = world.model.requests().len() as u64 - 7;
    assert!(turns <= 7, "{turns}");
    assert_eq!(parent.usage.unwrap().input_tokens, turns * 3000);
}

#[test]
fn twenty_at_their_output_cap_pass_the_cost_limit_by_no_more_than_one_reply() {
    let reply = |request: &glas_testkit::Request| {
        if !is_of(request, "Spend") {
            return tasks(&["Spend"; 20]);
        }
        let cap = ["max_tokens", "max_completion_tokens"].map(|name| request.body()[name].as_u64());
        // The delay lets the requests overlap. The limit must hold with any.
        let reply = Reply::text("Spent.").delay(std::time::Duration::from_millis(200));
        reply.usage(1000, cap[0].or(cap[1]).unwrap())
    };
    let world = with_agent_tools(World::with_model(ScriptedModel::answering(reply)));
    world.set("profiles", "subagents.max_count", 20).set("profiles", "limits.max_cost_usd", 1);
    world.set("profiles", "model.prices", json!({ "input": 3, "output": 15 }));
    world.set("profiles", "model.max_output_tokens", 32_000);
    let parent = world.run(&["--json"]).exits(1).says("max_cost_usd").evidence();
    let cost = parent.usage.unwrap().cost_usd.unwrap();
    assert!((0.96..1.01).contains(&cost), "{cost}");
}

#[test]
fn a_file_that_the_parents_rule_withholds_is_not_in_a_childs_instructions() {
    let world = scripted_agents([(PARENT, vec![delegate_to("harness.other")]), ("Help", vec![])]);
    world.write("repo/AGENTS.md", "The word is marmalade.\n");
    add_other_profile(&world, |_| {}, |tools| tools["tools"] = json!(["run_terminal_cmd"]));
    world.run(&[]).ok();
    assert!(request_of(&world, "Help").mentions("marmalade"));
    world
        .rule(json!({ "id": "private", "decision": "deny", "tools": ["read_file"], "paths": ["AGENTS.md"] }))
        .run(&[])
        .ok();
    assert!(!request_of(&world, "Help").mentions("marmalade"));
}

#[test]
fn depth_and_count_are_limited_over_the_whole_tree() {
    for (limits, children, cause) in [
        (json!({ "max_depth": 2 }), 3 + 9, "nested any deeper"),
        (json!({ "max_depth": 5, "max_count": 5 }), 5, "as many subagents as it may"),
        (json!({ "max_depth": 0 }), 0, "nested any deeper"),
    ] {
        let split = || vec![tasks(&["Split"; 3])];
        let world = scripted_agents([(PARENT, split()), ("Split", split())]);
        world.set("profiles", "subagents", limits);
        let parent = world.run(&["--json"]).ok().evidence();
        assert_eq!(runs(&world).len(), children + 1);
        assert_eq!(parent.usage.unwrap().turns, 2 * (children as u64 + 1));
        assert!(world.model.requests().iter().any(|request| request.mentions(cause)), "{cause}");
    }
}

#[test]
fn cancelling_the_parent_stops_the_tree() {
    let world = busy_tree();
    let run = start_waiting(&world);
    wait_until_busy(&world);
    world.glas(&["cancel", "last"]).ok();
    assert_eq!(changed(&run.wait().exits(130).evidence()), ["begun"]);
    assert_eq!(outcomes(&world), [Outcome::Cancelled; 4]);
}

#[test]
fn cancelling_children_leaves_their_parent_to_finish() {
    let world = busy_tree();
    let run = start_waiting(&world);
    wait_until_busy(&world);
    world.glas(&["cancel", &run_titled(&world, "Pass on").run_id]).ok();
    wait_for("the grandchild's end", || run_titled(&world, "Sleep").outcome);
    assert_eq!(run_titled(&world, "Think").outcome, None);
    world.glas(&["cancel", &run_titled(&world, "Think").run_id]).ok();
    run.wait().ok();
    assert_told(&world, PARENT, &[": cancelled", ": cancelled", "No such process"]);
}

#[test]
fn a_killed_tree_is_closed_as_interrupted_and_its_session_goes_on() {
    let world = busy_tree();
    let run = start_waiting(&world);
    wait_until_busy(&world);
    run.signal(Signal::KILL);
    run.wait();
    assert_eq!(outcomes(&world), [Outcome::Interrupted; 4]);
    for title in [PARENT, "Pass on", "Sleep"] {
        assert_eq!(changed(&run_titled(&world, title)), ["begun"], "{title}");
    }
    assert!(changed(&run_titled(&world, "Think")).is_empty());
    world.glas(&["run", "--session", &world.evidence("last").session_id.unwrap(), "Go on"]).ok();
}

/// One child waits for its model, and the other for a child of its own, whose command never ends.
/// The parent then waits until that command is gone.
fn busy_tree() -> World {
    let gone = Reply::shell("while kill -0 $(cat /tmp/pid); do sleep 0.01; done");
    scripted_agents([
        (PARENT, vec![tasks(&["Think", "Pass on"]), gone]),
        ("Think", vec![Reply::hang()]),
        ("Pass on", vec![tasks(&["Sleep"])]),
        ("Sleep", vec![Reply::shell("echo $$ > /tmp/pid; touch begun; sleep 600")]),
    ])
}

fn wait_until_busy(world: &World) {
    wait_for("the whole tree", || {
        let session = std::fs::read_dir(world.path("glas/sessions")).ok()?.next()?.ok()?;
        let thinking = world.model.requests().iter().any(|request| is_of(request, "Think"));
        (thinking && session.path().join("files/begun").exists()).then_some(())
    });
}

fn outcomes(world: &World) -> Vec<Outcome> {
    runs(world).iter().map(|run| run.outcome.unwrap()).collect()
}

fn finished_calls(world: &World, run: &str) -> Vec<ToolFinished> {
    bodies(&world.journal(run)).unwrap()
}

#[test]
fn what_changes_during_a_question_is_judged_too() {
    // The first child's change is put to a person. The second writes while they think.
    let world = scripted_agents([
        (PARENT, vec![tasks(&["Asks", "Waits"])]),
        ("Asks", vec![Reply::shell("until test -e /tmp/up; do sleep 0.01; done; touch asked")]),
        (
            "Waits",
            vec![Reply::shell(
                "touch /tmp/up; until test -e go; do sleep 0.01; done; touch denied",
            )],
        ),
    ]);
    world.rule(json!({ "id": "ask", "decision": "ask", "effects": ["write"], "paths": ["asked"] }));
    world
        .rule(json!({ "id": "no", "decision": "deny", "effects": ["write"], "paths": ["denied"] }));
    let run = start_waiting(&world);
    let pending = || world.glas(&["approvals", "--json"]).ok().json().get(0).cloned();
    let session = glas_testbed::wait_for("the question", pending)["session_id"].clone();
    let files = format!("glas/sessions/{}/files", session.as_str().unwrap());
    world.write(&format!("{files}/go"), "");
    glas_testbed::wait_for("the write", || {
        world.path(format!("{files}/denied")).exists().then_some(())
    });
    answer(&world, "deny", "No");
    assert_eq!(changed(&run.wait().ok().evidence()), ["go"]);
}

#[test]
fn a_credentials_command_runs_once_for_the_whole_tree() {
    let world =
        scripted_agents([(PARENT, vec![tasks(&["One", "Two"])]), ("One", vec![]), ("Two", vec![])]);
    let script = format!("echo ran >>'{}'; echo a-token-of-process-$$", world.arg("asked"));
    world.set("credentials", "source", json!({ "command": ["sh", "-c", script] }));
    world.run(&[]).ok();
    assert_eq!(world.read("asked"), "ran\n");
}
