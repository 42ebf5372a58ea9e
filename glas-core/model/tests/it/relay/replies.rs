//! Replies that fail, or that cannot be understood.

use glas_core::Code;
use glas_core::plan::Effect;
use glas_model::relay::Fault;
use glas_testkit::Reply;
use serde_json::{Value, json};

use super::governor::SECRET;
use super::holding::completed;
use super::{PLACEHOLDER, TestRelay, forms, reading};
use crate::support::{CHAT, KEY, MESSAGES, RESPONSES, events, fragment};

#[tokio::test]
async fn what_cannot_be_understood_ends_the_stream_with_an_error() {
    let block = |kind| json!({"type": "content_block_start", "content_block": {"type": kind, "name": "hidden"}});
    let delta = |delta| json!({"choices": [{"delta": delta}]});
    let filled = json!({"content": [{"type": "tool_use", "name": "hidden"}]});
    for (protocol, event) in [
        (MESSAGES, block("novel_use")),
        (MESSAGES, block("server_tool_use")),
        (MESSAGES, json!({"type": "message_start", "message": filled})),
        (CHAT, delta(json!({"function_call": {"name": "hidden"}}))),
        (CHAT, json!({"choices": [{"index": 1, "delta": fragment(None, "a", "hidden", "{}")}]})),
        (
            RESPONSES,
            json!({"type": "response.output_item.done", "item": {"type": "local_shell_call", "id": "hidden"}}),
        ),
        (RESPONSES, completed(&[json!({"type": "novel_call", "id": "hidden"})])),
        (RESPONSES, completed(&[json!({"type": "function_call", "name": "mail::hidden"})])),
    ] {
        let (start, end) = match protocol {
            CHAT => (
                delta(json!({"role": "assistant"})),
                json!({"choices": [{"finish_reason": "stop"}]}),
            ),
            MESSAGES => (
                json!({"type": "message_start"}),
                json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
            ),
            _ => (json!({"type": "response.created"}), completed(&[])),
        };
        let bad_json = Reply::raw(format!("data: {start}\n\ndata: {{hidden\n\ndata: {end}\n\n"));
        let relay = TestRelay::new(
            protocol,
            [events([start.clone(), event, end]), bad_json, events([start])],
        )
        .await;
        for turn in 0..3 {
            let body = relay.ask(true).await;
            assert!(!body.contains("hidden"), "{body}");
            assert_eq!(last_error(&body)["type"], "api_error", "{body}");
            assert_eq!(relay.log().failed[turn].1, Fault::Broken);
        }
        assert!(relay.log().proposed.is_empty());
    }
}

#[tokio::test]
async fn a_whole_reply_that_cannot_be_understood_is_a_bad_gateway() {
    let body = json!({"content": [{"type": "novel_use"}], "stop_reason": "tool_use", "usage": {"input_tokens": 7}});
    let relay = TestRelay::new(MESSAGES, [Reply::status(200, body.to_string())]).await;
    assert_eq!(relay.send(relay.request(false, json!({}))).await.status(), 502);
    assert_eq!(relay.log().failed[0].2.unwrap().input, 7);
}

#[tokio::test]
async fn an_allowed_hosted_tool_shows_its_work() {
    let content = json!([
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "q"}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": []},
    ]);
    let reply =
        Reply::status(200, json!({"content": content, "stop_reason": "end_turn"}).to_string());
    let relay = TestRelay::with(MESSAGES, [reply], |_, fake| {
        fake.hosted = Some(("web_search", Effect::Network));
    })
    .await;
    let tools = json!({"tools": [{"type": "web_search_20250305", "name": "web_search"}]});
    let body = relay.send(relay.request(false, tools)).await.text().await.unwrap();
    assert_eq!(serde_json::from_str::<Value>(&body).unwrap()["content"], content);
}

#[tokio::test]
async fn the_providers_errors_go_back_masked_and_are_not_retried() {
    for (protocol, streamed) in forms() {
        let said = json!({"error": {"message": format!("{KEY} and {SECRET}")}}).to_string();
        let statuses = [400, 429, 529];
        let relay = TestRelay::new(
            protocol,
            statuses.map(|status| Reply::status(status, &said).header("retry-after", "7")),
        )
        .await;
        for (turn, status) in statuses.into_iter().enumerate() {
            let response = relay.send(relay.request(streamed, json!({}))).await;
            assert_eq!(response.status(), status);
            assert_eq!(response.headers()["retry-after"], "7");
            let masked = json!({"error": {"message": "[redacted] and [\"masked\"]"}});
            assert_eq!(response.text().await.unwrap(), masked.to_string());
            assert_eq!(relay.log().failed[turn].1, Fault::Status(status));
        }
        assert_eq!(relay.model.requests().len(), 3);
    }
}

#[tokio::test]
async fn an_overflow_inside_a_stream_keeps_its_code() {
    let error = json!({"code": "context_length_exceeded", "message": "Too long."});
    let stream = [
        json!({"type": "response.created"}),
        json!({"type": "response.failed", "response": {"error": error}}),
    ];
    let relay =
        TestRelay::new(RESPONSES, [events(stream.clone()), events([stream[1].clone()])]).await;
    for turn in 0..2 {
        assert_eq!(last_error(&relay.ask(true).await)["code"], "context_length_exceeded");
        assert_eq!(relay.log().failed[turn].0.code, Code::CONTEXT_OVERFLOW);
    }
}

#[tokio::test]
async fn the_governors_error_ends_the_relay() {
    for (method, reply) in [
        ("begin", Reply::text("Hi")),
        ("decide", Reply::shell("ls")),
        ("fail", Reply::status(500, "")),
    ] {
        let relay = TestRelay::with(CHAT, [reply], |_, fake| fake.stops_in = method).await;
        let request = relay
            .post("")
            .bearer_auth(PLACEHOLDER)
            .body(relay.request(false, json!({})).to_string());
        assert!(request.send().await.is_err());
        assert_eq!(relay.served.await.unwrap().message, method);
    }
}

fn last_error(stream: &str) -> Value {
    let last = reading::events(stream).pop().unwrap();
    last.get("response").unwrap_or(&last)["error"].clone()
}

#[tokio::test]
async fn the_governor_learns_the_providers_figure() {
    for (protocol, streamed) in super::forms() {
        let reply = crate::billing::billed(protocol, streamed, &json!({"cost": 0.25}));
        let relay = TestRelay::new(protocol, [reply]).await;
        relay.ask(streamed).await;
        assert_eq!(relay.log().billed[0].cost_usd, Some(0.25), "{protocol:?} {streamed}");
    }
}
