//! An approval that outlives a crash of Glas, for a call that only Codex can run.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use glas_testbed::{World, wait_for};
use glas_testkit::{Reply, ScriptedModel};
use rustix::process::Signal;
use serde_json::json;

fn use_codex(world: &World) {
    let rein = json!({
        "contract_version": "1.0", "id": "rein-test", "extension": "codex", "capabilities": [],
        "config": { "program": glas_testbed::installed_agent(".bin/codex") },
    });
    world.write("glas/catalog/reins/test.yaml", rein.to_string());
    world
        .set(
            "profiles",
            "rein",
            json!({ "id": "rein-test", "requires": [], "enforcement": "gated" }),
        )
        .set("routes", "protocol", "openai-responses");
}

#[test]
fn the_approval_answers_a_repeat_in_the_next_run_and_none_later() {
    for (repeats, expected) in [([true, false], "a\n"), ([false, true], "")] {
        let calls = Arc::new(AtomicBool::new(true));
        let next = calls.clone();
        let world = World::with_model(ScriptedModel::answering(move |_| {
            if next.swap(false, Ordering::Relaxed) {
                // Glas's own shell takes no folder, so it cannot run this call for the agent.
                Reply::call("exec_command", json!({ "cmd": "echo a >> a", "workdir": "sub" }))
            } else {
                Reply::text("Done.")
            }
        }));
        use_codex(&world);
        world.write("repo/sub/a", "");
        world.rule(json!({ "id": "confirm", "decision": "ask", "tools": ["run_terminal_cmd"] }));

        let run = world.spawn(world.run_command().args(["--approvals", "wait"]));
        let pending = || world.glas(&["approvals", "--json"]).ok().json().get(0).cloned();
        let approval = wait_for("the approval", pending);
        run.signal(Signal::KILL);
        run.wait();
        let [id, session] = ["id", "session_id"].map(|key| approval[key].as_str().unwrap());
        world.glas(&["approve", id]).ok();

        for repeat in repeats {
            calls.store(repeat, Ordering::Relaxed);
            world.glas(&["run", "--session", session, "Go on"]).ok();
        }
        assert!(world.model.requests()[1].mentions("Make exactly the same call again"));
        world.glas(&["apply", "last"]).ok();
        assert_eq!(world.read("repo/sub/a"), expected);
    }
}
