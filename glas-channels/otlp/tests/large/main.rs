//! Traces, decoded by OpenTelemetry's own Python package.
#![cfg(test)]

use glas_testbed::reporting::receiver::{Reaction, Receiver, status};
use glas_testbed::reporting::{TOKEN, configure};
use glas_testbed::{SECRET, World, installed, wait_for};
use glas_testkit::{Reply, ScriptedModel};
use rustix::process::Signal;
use serde_json::{Value, json};

const SEND: [&str; 2] = ["otlp", "send"];

fn spans(world: &World, collector: &Receiver) -> Vec<Value> {
    world.write("requests.json", json!(collector.taken()).to_string());
    let mut python = world.program(installed("venv/bin/python").to_str().unwrap());
    python.args(["-c", include_str!("decode_otlp.py"), &world.arg("requests.json")]);
    serde_json::from_value(world.finish(&mut python).ok().json()).unwrap()
}

/// The spans below `parent`, one a line, each checked to lie within it.
fn tree(spans: &[Value], parent: Option<&Value>, indent: &str) -> Vec<String> {
    let id = parent.map_or(json!(""), |parent| parent["id"].clone());
    let branch = |span: &Value| {
        let outer = parent.unwrap_or(span);
        let times = [&outer["start"], &span["start"], &span["end"], &outer["end"]];
        assert!(times.map(Value::as_u64).is_sorted(), "{span} is not within {outer}");
        assert_eq!(span["trace"], outer["trace"]);
        let error = span["error.type"].as_str().unwrap_or_default();
        assert_eq!(span["status"] == "STATUS_CODE_ERROR", !error.is_empty());
        let line = format!("{indent}{} {error}", span["name"].as_str().unwrap());
        [vec![line.trim_end().to_owned()], tree(spans, Some(span), &format!("{indent}  "))].concat()
    };
    let mut children: Vec<_> = spans.iter().filter(|span| span["parent"] == id).collect();
    children.sort_by_key(|span| span["start"].as_u64());
    children.into_iter().flat_map(branch).collect()
}

#[test]
fn a_run_and_its_subagent_are_one_trace_without_content() {
    let world = World::new([
        Reply::status(429, "private-cause").header("retry-after", "0"),
        Reply::call("task", json!({ "prompt": "private-prompt" })).usage(11, 7),
        Reply::shell("rm private-file"),
        Reply::text("private-reply"),
        Reply::shell("true private-argument"),
        Reply::status(400, "private-error"),
    ]);
    world.edit("tools", |entry| entry["tools"].as_array_mut().unwrap().push("task".into()));
    world.rule(json!({ "id": "delegate", "decision": "allow", "effects": ["session"] }));
    world.rule(json!({ "id": "ask-rm", "decision": "ask", "commands": ["rm *"] }));
    let collector = Receiver::start();
    let more =
        "credential_headers = { X-Key = 'credential.report' }\nresource = { 'host.name' = 'ci' }";
    configure(&world, "otlp", &collector.url, more);
    collector.answer(|_| status(503));
    let run = world.run(&["--json"]).exits(1).evidence();
    world.glas(&SEND).exits(1).says("503");
    collector.answer(|_| status(200));
    world.glas(&SEND).ok();

    // Another process made the repeat, and it is the same.
    let (posts, taken) = (collector.posts(), collector.taken());
    assert!(posts.len() > taken.len() && posts.iter().all(|post| taken.contains(&post.body)));
    assert_eq!((&*posts[0].target, &*posts[0].headers["x-key"]), ("POST /v1/traces", TOKEN));
    for withheld in ["private", "Do the task", SECRET, TOKEN] {
        assert!(!json!(taken).to_string().contains(withheld), "{withheld}");
    }
    let spans = spans(&world, &collector);
    let expected = [
        "invoke_agent harness.test model_rejected",
        "  chat test-model",
        "  execute_tool task",
        "    invoke_agent harness.test",
        "      chat test-model",
        "      execute_tool run_terminal_cmd denied",
        "      chat test-model",
        "  chat test-model",
        "  execute_tool run_terminal_cmd",
        "  chat test-model no_reply",
    ];
    assert_eq!(tree(&spans, None, ""), expected);
    let find = |key: &str, value: Value| spans.iter().find(|span| span[key] == value).unwrap();
    let chat = find("events", json!(["glas.model.retried"]));
    for (key, value) in [
        ("kind", json!("SPAN_KIND_CLIENT")),
        ("service.name", json!("glas-harness")),
        ("host.name", json!("ci")),
        ("gen_ai.operation.name", json!("chat")),
        ("gen_ai.provider.name", json!("test")),
        ("gen_ai.response.model", json!(ScriptedModel::NAME)),
        ("gen_ai.usage.input_tokens", json!(11)),
        ("gen_ai.usage.output_tokens", json!(7)),
        ("gen_ai.conversation.id", json!(run.session_id)),
    ] {
        assert_eq!(chat[key], value, "{key}");
    }
    assert_eq!(find("error.type", json!("denied"))["glas.policy.rule"], "ask-rm");
}

#[test]
fn content_is_masked_a_killed_run_is_exported_and_dropped_spans_are_shown() {
    let call = Reply::text("On it.").and_call("grep", json!({ "pattern": format!("a {SECRET}") }));
    let world = World::new([call, Reply::hang()]);
    let collector = Receiver::start();
    configure(&world, "otlp", &collector.url, "content = true");
    let running = world.spawn(&mut world.run_command());
    wait_for("the second request's record", || {
        let audit = world.glas(&["audit", "last", "--json"]).stdout;
        (audit.matches("model.requested").count() == 2).then_some(())
    });
    running.signal(Signal::KILL);
    running.wait();

    let partial = json!({ "partialSuccess": { "rejectedSpans": "1", "errorMessage": "too old" } });
    collector.answer(move |_| Reaction::With(200, partial.to_string()));
    let requested = world.journal("last").into_iter().rfind(|r| r.kind == "model.requested");
    world.glas(&SEND).exits(1).says("dropped 1 of the spans: too old");
    collector.answer(|_| status(200));
    world.glas(&SEND).ok();

    let spans = spans(&world, &collector);
    let expected = [
        "invoke_agent harness.test interrupted",
        "  chat test-model",
        "  execute_tool grep",
        "  chat test-model no_reply",
    ];
    assert_eq!(tree(&spans, None, ""), expected);
    assert_eq!(spans[0]["end"].to_string(), requested.unwrap().time.as_nanosecond().to_string());
    let content = |key: &str| {
        let text = spans.iter().find_map(|span| span[key].as_str()).unwrap();
        serde_json::from_str::<Value>(text).unwrap()
    };
    let task = json!([{ "role": "user", "parts": [{ "type": "text", "content": "Do the task" }] }]);
    assert_eq!(content("gen_ai.input.messages"), task);
    assert_eq!(content("gen_ai.output.messages")[0]["parts"][0]["content"], "On it.");
    let pattern = content("gen_ai.tool.call.arguments")["pattern"].to_string();
    assert!(pattern.starts_with("\"a ") && !pattern.contains(SECRET), "{pattern}");
}
