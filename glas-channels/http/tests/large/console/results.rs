//! What a run's page shows of calls' results and of the agent's text. See `results.mjs`.

use glas_testbed::subagents::{copy_entry, scripted_agents, tasks};
use glas_testkit::Reply;
use serde_json::json;

use super::{play, scenes};

const REPORT: &str = "## Findings\n\nThe **lint** step fails, see [the docs](https://docs.example/lint).\n\n\
    ![chart](https://pictures.example/a.png) <a href=\"https://links.example\">here</a>\n";

#[test]
fn a_run_shows_what_each_call_printed_and_changed() {
    let todos = json!({ "todos": [
        { "content": "Run the tests", "status": "completed" },
        { "content": "Fix the greeting", "status": "in_progress" },
        { "content": "Report", "status": "pending" },
    ] });
    let edit = json!({ "path": "src/main.py", "old": "hello", "new": "goodbye" });
    let inspect = vec![
        Reply::call("todo_write", todos),
        Reply::shell("(echo '> eslint .'; sh -c eslint-of-this-repo) 2>&1 | tail -40"),
        Reply::shell("seq -f 'case %g' 40; exit 3"),
        Reply::shell(r"printf '\033[31mred\033[0m\r\n10%%\r50%%\r100%%\n\033]0;title\007\n'"),
        Reply::shell("seq 120000"),
        Reply::call("search_replace", edit),
        Reply::shell(format!("git push origin {}main", "very-long-".repeat(50))),
        Reply::shell(r#"python3 -c "open('guarded.txt', 'w')""#),
        tasks(&["Look around"]),
        Reply::text(REPORT).usage(1500, 500),
    ];
    let ticking = Reply::shell("for n in $(seq 3000); do echo tick $n; sleep 0.1; done");
    let world = scripted_agents([
        ("Inspect", inspect),
        ("Look around", vec![Reply::shell("ls src")]),
        ("Tick", vec![ticking]),
        ("Hand down", vec![tasks(&["Tick"])]),
        ("Elsewhere", vec![Reply::shell("echo one$((1 + 1))"), Reply::shell("touch released")]),
        ("Forget", vec![Reply::shell("echo soon gone | tee note.txt")]),
    ]);
    world
        .set("profiles", "limits.timeout_seconds", 900)
        .set("profiles", "model.context_window", 200_000)
        .set("profiles", "model.prices", json!({ "input": 100.0, "output": 100.0 }))
        .rule(json!({ "id": "releases", "decision": "ask", "commands": ["touch released"] }))
        .rule(json!({ "id": "no-push", "decision": "deny", "commands": ["git push *"] }))
        .rule(json!({
            "id": "guard", "decision": "deny", "effects": ["write"], "paths": ["guarded.txt"],
        }));
    let agent = include_str!("../../../../../glas-reins/acp/tests/it/agent.py");
    let observed = json!({
        "contract_version": "1.0",
        "id": "rein-observed",
        "extension": "acp",
        "capabilities": ["shell_execution"],
        "config": {
            "program": "/usr/bin/python3",
            "args": ["-c", agent, "{state}"],
            "meta": { "tone": "dry" },
            "auth_method": "variable",
        },
    });
    world.write("glas/catalog/reins/observed.yaml", observed.to_string());
    copy_entry(&world, "profiles", "harness.observed", |profile| {
        profile["rein"] =
            json!({ "id": "rein-observed", "requires": [], "enforcement": "observed" });
    });
    play(&mut scenes(&world, "results.mjs"));
}
