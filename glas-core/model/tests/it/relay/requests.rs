//! What the model gets of an agent's request.

use glas_core::plan::Effect;
use glas_core::tool::{ToolResult, ToolSpec};
use glas_model::relay::Amendment;
use glas_testkit::Reply;
use serde_json::{Value, json};

use super::reading::{call_summary, calls};
use super::{TestRelay, forms};
use crate::support::{ALL, CHAT, MESSAGES, RESPONSES};

fn done() -> impl Iterator<Item = Reply> {
    std::iter::repeat_n(Reply::text("Done."), 8)
}

#[tokio::test]
async fn only_what_must_change_does() {
    let body = |model, escapes, secret| {
        format!(
            r#"{{"z":1.10,{model},{escapes}"max_tokens":9,"tools":[{{"name":"t", "input_schema":{{"z":{{}},"a":{{}}}}}}],"messages":[{{"content":"cut \ud83d \\","role":"user"}},{{"content":"{secret}"}}]}}"#
        )
    };
    let relay = TestRelay::new(MESSAGES, done()).await;
    let escapes = r#""Fallbacks":["x"],"mcp_servers":[],"n":2,"previous_response_id":"r","#;
    relay.send(body(r#""MODEL":"chosen""#, escapes, r#"k=\u0068unter\"2\/secret;"#)).await;
    let expected = body(r#""model":"pinned""#, "", r#"k=[\"masked\"];"#);
    assert_eq!(str::from_utf8(relay.model.requests()[0].bytes()).unwrap(), expected);
}

#[tokio::test]
async fn an_agent_cannot_choose_a_dearer_tier() {
    for protocol in ALL {
        let relay = TestRelay::new(protocol, done()).await;
        let plain = relay.forwarded(json!({})).await;
        let dearer = json!({
            "service_tier": "priority",
            "Speed": "fast",
            "inference_geo": "us",
            "providerOptions": {"gateway": {"speed": "fast"}},
        });
        assert_eq!(relay.forwarded(dearer).await, plain, "{protocol:?}");
    }
}

#[tokio::test]
async fn the_output_cap_is_lowered_and_never_raised() {
    for (protocol, name) in [
        (CHAT, "max_tokens"),
        (CHAT, "max_completion_tokens"),
        (MESSAGES, "max_tokens"),
        (RESPONSES, "max_output_tokens"),
    ] {
        for (profile, allowance, cap) in [(500, 900, 500), (900, 400, 400), (2000, 3000, 1000)] {
            let relay = TestRelay::with(protocol, done(), |endpoint, fake| {
                (endpoint.max_output_tokens, fake.allowance) = (Some(profile), Some(allowance));
            })
            .await;
            assert_eq!(relay.forwarded(json!({name: 1000})).await[name], cap);
            let unasked = relay.forwarded(json!({})).await;
            assert_eq!(
                *unasked.get("max_tokens").unwrap_or(&unasked[name]),
                profile.min(allowance)
            );
        }
    }
    for (allowance, budget) in
        [(40_000, json!(31_999)), (8000, json!(6000)), (1025, json!(1024)), (1024, Value::Null)]
    {
        let relay =
            TestRelay::with(MESSAGES, done(), |_, fake| fake.allowance = Some(allowance)).await;
        let more =
            json!({"max_tokens": 32_000, "thinking": {"type": "enabled", "budget_tokens": 31_999}});
        assert_eq!(relay.forwarded(more).await["thinking"]["budget_tokens"], budget);
    }
}

#[tokio::test]
async fn the_governor_learns_a_requests_size_and_own_cap() {
    for (protocol, more, cap) in [
        (CHAT, json!({}), None),
        (CHAT, json!({"max_tokens": 70, "max_completion_tokens": 900}), Some(900)),
        (MESSAGES, json!({"max_tokens": 900}), Some(900)),
        (RESPONSES, json!({"max_output_tokens": 900}), Some(900)),
    ] {
        let relay = TestRelay::with(protocol, done(), |_, fake| fake.allowance = Some(100)).await;
        let body = relay.request(false, more).to_string();
        relay.send(&body).await;
        let begun = relay.log().begun[0].clone();
        assert_eq!((begun.max_output_tokens, begun.bytes), (cap, body.len()));
    }
}

#[tokio::test]
async fn a_chat_stream_asks_for_usage() {
    let relay = TestRelay::new(CHAT, done()).await;
    relay.ask(true).await;
    assert_eq!(relay.model.requests()[0].body()["stream_options"], json!({"include_usage": true}));
}

#[tokio::test]
async fn hosted_and_unknown_tools_go_and_the_gateways_come() {
    for protocol in ALL {
        let relay = TestRelay::with(protocol, done(), |_, fake| {
            fake.added = vec![ToolSpec {
                name: "delegate".into(),
                description: String::new(),
                parameters: json!({}),
            }];
        })
        .await;
        let search = json!({"type": "web_search_20250305", "name": "web_search"});
        let tools = [
            search.clone(),
            relay.tool("read"),
            json!({"type": "local_shell"}),
            relay.tool("delegate"),
        ];
        let sent = relay.forwarded(json!({"tools": tools, "tool_choice": search})).await;
        assert_eq!(relay.model.requests()[0].tool_names(), ["read", "delegate"]);
        assert_eq!((sent["tools"].as_array().unwrap().len(), sent.get("tool_choice")), (2, None));

        let sent = relay.forwarded(json!({"tools": tools, "tool_choice": tools[1]})).await;
        assert_eq!(sent["tool_choice"], tools[1]);

        let sent = relay.forwarded(json!({"tools": [search], "tool_choice": "required"})).await;
        assert_eq!((sent.get("tools"), sent.get("tool_choice")), (None, None));
        assert_eq!(
            relay.log().begun.iter().map(|begun| begun.offers_tools).collect::<Vec<_>>(),
            [true, true, false]
        );
    }
}

#[tokio::test]
async fn tools_are_filtered_in_namespaces_and_in_the_input() {
    let relay = TestRelay::with(RESPONSES, done(), |_, fake| {
        fake.hosted = Some(("web_search", Effect::Network));
    })
    .await;
    let namespace = |member| json!({"type": "namespace", "name": "n", "tools": [{"type": member}]});
    let tools = [
        json!({"type": "web_search_preview"}),
        namespace("custom"),
        namespace("mcp"),
        json!({"type": "mcp"}),
    ];
    let sent = relay
        .forwarded(json!({"tools": tools, "input": [{"type": "additional_tools", "tools": tools}]}))
        .await;
    assert_eq!([&sent["tools"], &sent["input"][0]["tools"]], [&json!(tools[..2]); 2]);
}

#[tokio::test]
async fn results_are_reported_once_and_amended_every_time() {
    for (protocol, streamed) in forms() {
        let reply = Reply::call("forbidden", json!({"a": 1}))
            .and_call("read", json!({}))
            .and_call("read", json!({}));
        let relay = TestRelay::new(protocol, [reply].into_iter().chain(done())).await;
        let released = calls(protocol, streamed, &relay.ask(streamed).await);
        for id in ["id1", "id2"] {
            let note = Amendment { original: None, text: "\"Note\"".into(), is_error: false };
            relay.log().amendments.insert(id.into(), note.into());
        }
        let part = if protocol == RESPONSES { "input_text" } else { "text" };
        let outputs = [
            ("id0", json!("no such tool")),
            ("id1", json!("one")),
            ("id2", json!([{"type": part, "text": "two"}])),
        ];
        let results = outputs.map(|(id, output)| match protocol {
            CHAT => json!({"role": "tool", "tool_call_id": id, "content": output}),
            MESSAGES => json!({"type": "tool_result", "tool_use_id": id, "content": output}),
            RESPONSES => json!({"type": "function_call_output", "call_id": id, "output": output}),
        });
        let (conversation, first_call) = match protocol {
            CHAT => (
                [&[json!({"role": "assistant", "tool_calls": released})], &results[..]].concat(),
                "/messages/0/tool_calls/0",
            ),
            MESSAGES => (
                vec![
                    json!({"role": "assistant", "content": released}),
                    json!({"role": "user", "content": results}),
                ],
                "/messages/0/content/0",
            ),
            RESPONSES => ([&released, &results[..]].concat(), "/input/0"),
        };
        for turn in 1..3 {
            let sent = relay.forwarded(json!({relay.conversation(): conversation})).await;
            assert_eq!(
                call_summary(sent.pointer(first_call).unwrap()),
                json!(["id0", "forbidden", {"a": 1}])
            );
            assert_eq!(
                relay.model.requests()[turn].tool_results(),
                ["Denied.", "one\n\"Note\"", "two\n\"Note\""]
            );
            assert_eq!(sent.to_string().contains("\"is_error\":true"), protocol == MESSAGES);
        }
        let result = |id: &str, text: &str| ToolResult {
            call_id: id.into(),
            text: text.into(),
            is_error: false,
            images: Vec::new(),
        };
        assert_eq!(relay.log().reported[1], [result("id1", "one"), result("id2", "two")]);
        assert!(relay.log().reported[2].is_empty());
    }
}
