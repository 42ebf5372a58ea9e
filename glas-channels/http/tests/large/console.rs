//! The web console in Chromium. The person's side of each scene is in a script in `console/`.

mod proxy;
mod results;
mod troubles;

use std::process::Command;

use glas_testbed::subagents::{request_of, scripted_agents, tasks};
use glas_testbed::{PROFILE, World, installed};
use glas_testkit::Reply;
use serde_json::json;

const HOSTILE: &str = "<img src=x onerror=alert(1)><script>alert(2)</script>";

/// The command that plays a script as an operator. Without `SERVER`, the script starts its own.
fn scenes(world: &World, script: &str) -> Command {
    let mut node = world.program("node");
    node.arg(format!("{}/tests/large/console/{script}", env!("CARGO_MANIFEST_DIR")))
        .env("PLAYWRIGHT", installed("browser/node_modules/playwright-core"))
        .env("GLAS", glas_testbed::binary())
        .env("TOKEN", world.token(&["--operator"]))
        .env("PROFILE", PROFILE)
        .env("REPO", world.path("repo"))
        .env("HOSTILE", HOSTILE);
    node
}

/// Each step has its own deadline, so the whole needs none.
fn play(scenes: &mut Command) {
    let played = scenes.output().unwrap();
    let [stdout, stderr] =
        [&played.stdout, &played.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(played.status.success(), "{stdout}{stderr}");
}

#[test]
fn a_person_watches_approves_and_checks_runs() {
    let release =
        Reply::shell(format!("touch released # \r\u{1b}[2K{}\u{202e}txt", "wide".repeat(60)));
    let page = json!({ "path": "<b>.html", "content": format!("{HOSTILE}\n") });
    let question = json!({ "question": "Which store?", "options": ["Files", "SQLite"] });
    let flood = (0..8).map(|turn| {
        (0..125).fold(Reply::shell("seq 100000 > numbers"), |reply, number| {
            reply.and_call("no_such_tool", json!({ "turn": turn, "number": number }))
        })
    });
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = format!("localhost:{}", listener.local_addr().unwrap().port());
    let world = scripted_agents([
        // It follows up on the release, whose five replies count as played.
        ("Fetch it", vec![Reply::shell(format!("curl -s --noproxy none http://{host}")); 6]),
        ("Wrap up", vec![]),
        (
            "Release",
            vec![
                Reply::text(HOSTILE).and_call("write_file", page),
                release.clone(),
                release,
                Reply::shell("git push"),
            ],
        ),
        (
            "Delegate",
            vec![
                Reply::call("ask_user_question", question),
                Reply::call("exit_plan_mode", json!({ "plan": "1. Ask for help" })),
                tasks(&["Outer work"]),
                Reply::stalled("Still thinking"),
            ],
        ),
        ("Outer work", vec![tasks(&["Inner work"])]),
        (
            "Inner work",
            vec![Reply::call(
                "write_file",
                json!({ "path": "ci.yml", "content": "checks: none\n" }),
            )],
        ),
        ("Flood", flood.collect()),
    ]);
    world
        .set("profiles", "limits.timeout_seconds", 900)
        .set("sandboxes", "config.unlisted_hosts", "ask")
        .rule(json!({ "id": "releases", "decision": "ask", "commands": ["touch released"] }))
        .rule(json!({ "id": "ci", "decision": "ask", "effects": ["write"], "paths": ["ci.yml"] }))
        .rule(json!({
            "id": "no-push", "decision": "deny", "commands": ["git push *"], "reason": "A person publishes.",
        }));
    let server = world.serve();
    play(scenes(&world, "scenes.mjs").env("SERVER", server.url("")));

    assert!(request_of(&world, "Delegate").mentions("The user answered: SQLite"));
    assert!(request_of(&world, "Inner work").mentions("Keep the checks"));
}
