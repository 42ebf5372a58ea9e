//! What the real outside agents leave running in a chat.

use glas_testbed::{World, installed_agent, wait_for};
use glas_testkit::{Reply, ScriptedModel};
use serde_json::json;

use crate::piped::{PipedChat, in_workspace, is_locked};
use crate::support::new_chat;

/// Holds the lock `$1`, and keeps printing.
const SERVER: &str = "exec 9>$1; flock 9; touch $1.held; while sleep 0.05; do echo tick; done";

#[test]
fn claude_code_leaves_a_server_running() {
    let shell = |line: &str| Reply::call("Bash", json!({ "command": line }));
    leaves_a_server_running(("claude-code", "claude", "anthropic-messages"), shell);
}

#[test]
fn codex_leaves_a_server_running() {
    let shell =
        |line: &str| Reply::call("exec_command", json!({ "cmd": line, "yield_time_ms": 30_000 }));
    leaves_a_server_running(("codex", "codex", "openai-responses"), shell);
}

#[test]
fn opencode_leaves_a_server_running() {
    let shell = |line: &str| Reply::call("bash", json!({ "command": line }));
    leaves_a_server_running(("opencode", "opencode", "openai-chat"), shell);
}

fn leaves_a_server_running(
    (extension, program, protocol): (&str, &str, &str),
    shell: impl Fn(&str) -> Reply,
) {
    let start = "setsid nohup sh server.sh server >/tmp/server.log 2>&1 </dev/null & \
        until test -e server.held; do sleep 0.01; done";
    let mut replies = [shell(start), Reply::text("Done."), shell("sh server.sh call")].into_iter();
    let world = World::with_model(ScriptedModel::answering(move |request| {
        let is_aside = request.tool_names().is_empty();
        if is_aside { Reply::text("A title") } else { replies.next().unwrap_or_else(Reply::hang) }
    }));
    let mut rein = json!({
        "contract_version": "1.0",
        "id": "rein-test",
        "extension": extension,
        "capabilities": ["shell_execution", "multi_turn"],
        "config": { "program": installed_agent(&format!(".bin/{program}")) },
    });
    if extension == "opencode" {
        rein["config"]["mode"] = "run".into();
    }
    world.write("glas/catalog/reins/test.yaml", rein.to_string());
    world.set("profiles", "rein.id", "rein-test").set("profiles", "rein.enforcement", "gated");
    world.set("profiles", "limits.timeout_seconds", 300).set("routes", "protocol", protocol);
    world.set("tools", "tools", json!(["run_terminal_cmd"]));
    world.write("repo/server.sh", SERVER);

    let chat = PipedChat::open(&world, new_chat(&world));
    chat.says("Start", "Still running");
    // The agent itself is not among them.
    assert_eq!(world.evidence("last").left_running, ["sh server.sh server"]);

    chat.send_and("Wait", || {
        wait_for("the call", || in_workspace(&world, "call.held").exists().then_some(()));
        world.glas(&["cancel", "last"]).ok();
    });
    assert!(is_locked(&world, "server") && !is_locked(&world, "call"));
    let told = "Still running in the background: `sh server.sh server`.";
    assert!(world.model.requests().iter().any(|request| request.mentions(told)));
    chat.leave().says("were stopped");
    assert!(!is_locked(&world, "server"));
}
