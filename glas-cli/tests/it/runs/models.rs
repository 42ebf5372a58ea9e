//! Each protocol, and models that fail or misbehave.

use glas_testbed::{SECRET, World};
use glas_testkit::{Reply, ScriptedModel};
use serde_json::json;

use super::{done, recorded, results, write_file};

#[test]
fn each_protocol_carries_parallel_calls_and_the_repos_instructions() {
    for (protocol, path, header) in [
        ("openai-chat", "/v1/chat/completions", "authorization"),
        ("anthropic-messages", "/v1/messages", "x-api-key"),
        ("openai-responses", "/v1/responses", "authorization"),
    ] {
        let both = write_file("a.txt", "written").and_call("read_file", json!({ "path": "a.txt" }));
        let world = World::new([Reply::status(429, "{}").header("retry-after", "0"), both, done()]);
        world.set("routes", "protocol", protocol).write("repo/AGENTS.md", "Use tabs.\n");
        assert_eq!(world.run(&[]).ok().stdout, "Done.\n");
        assert_eq!(results(&world)[1], "1→written\n", "{protocol}");
        for request in world.model.requests() {
            assert_eq!((request.path.as_str(), request.tool_names().len()), (path, 6));
            assert!(request.header(header).unwrap().ends_with(SECRET));
            assert!(request.system().contains("Use tabs."));
        }
    }
}

fn raw_call(arguments: &str) -> Reply {
    let function = json!({ "name": "run_terminal_cmd", "arguments": arguments });
    let delta = json!({ "tool_calls": [{ "index": 0, "id": "same", "function": function }] });
    let chunk = json!({ "choices": [{ "delta": delta, "finish_reason": "tool_calls" }] });
    Reply::raw(format!("data: {chunk}\n\n"))
}

#[test]
fn a_reused_call_id_is_made_unique_and_missing_usage_is_owned_up_to() {
    let calls = [r#"{"command":"echo one"}"#, r#"{"command":"#, r#"{"command":"echo two"}"#];
    let world = World::new(calls.map(raw_call).into_iter().chain([done()]));
    assert_eq!(world.run(&["--json"]).ok().json()["usage"]["estimated_turns"], 3);
    let ids = recorded(&world, "tool.decided", "call_id");
    assert!(ids[0] != ids[1] && ids[1] != ids[2] && ids[0] != ids[2], "{ids:?}");
    assert_eq!(recorded(&world, "tool.finished", "status"), ["ok", "error", "ok"]);
    assert!(results(&world)[2].contains("two"));
}

const TEXT_CALL: &str = r#"{"name": "write_file", "arguments": {"path": "a", "content": "b"}}"#;

#[test]
fn a_failing_model_fails_the_run_and_keeps_the_work_before_it() {
    for (reply, code) in [
        (Reply::status(500, "{}"), "model_unavailable"),
        (
            Reply::raw("data: {\"choices\":[{\"delta\":{\"content\":\"cut\"}}]}\n\n"),
            "model_unavailable",
        ),
        (Reply::status(401, "{}"), "model_rejected"),
        (Reply::status(200, "<html>").header("content-type", "text/html"), "model_misbehaved"),
        (Reply::raw("data: {garbled\n\n"), "model_misbehaved"),
        (Reply::text(TEXT_CALL), "model_misbehaved"),
    ] {
        let mut first = Some(write_file("kept", ""));
        let script = ScriptedModel::answering(move |_| first.take().unwrap_or(reply.clone()));
        let world = World::with_model(script);
        let evidence = world.set("routes", "max_retries", 0).run(&["--json"]).exits(1).json();
        assert_eq!([&evidence["outcome"], &evidence["error"]["code"]], ["failed", code]);
        assert_eq!(evidence["changes"]["files"], json!([{ "path": "kept", "status": "added" }]));
        assert_eq!(evidence["sandbox"]["destroyed"], true);
    }
}

#[test]
fn an_unreachable_model_is_named() {
    // A port that is ours for the whole test, and on which nothing listens.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    let world = World::new([]);
    world.set("routes", "base_url", format!("http://{address}/v1")).set("routes", "max_retries", 0);
    world.run(&[]).exits(1).says("model_unavailable").says(&address).says("hint:");
}

#[test]
fn a_call_written_as_text_runs_only_by_choice_and_under_policy() {
    let world = World::new([Reply::text(TEXT_CALL), done()]);
    world.set("profiles", "model.text_tool_calls", true);
    world.rule(json!({ "id": "not-a", "decision": "deny", "paths": ["a"] }));
    world.run(&["--fail-on-deny"]).exits(4);
    assert_eq!(recorded(&world, "tool.decided", "rule"), ["not-a"]);
}
