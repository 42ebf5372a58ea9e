//! Tool calls as careless or interrupted servers send them.

use glas_core::Code;
use glas_core::model::StopReason;
use glas_testkit::Reply;
use serde_json::{Value, json};

use crate::support::{
    ALL, CHAT, MESSAGES, RESPONSES, TestClient, answered, chat, events, fragment,
};

async fn calls(deltas: impl IntoIterator<Item = Value>, finish: &str) -> Value {
    let reply = TestClient::new(CHAT, [chat(deltas, Some(finish))]).ask().await.unwrap();
    reply.message.calls.iter().map(|call| json!([call.id, call.name, call.arguments])).collect()
}

#[tokio::test]
async fn calls_stay_apart_whatever_their_indexes_and_ids() {
    for (first, second) in [(Some(0), Some(1)), (Some(0), Some(0)), (None, None)] {
        for (a, b) in [("a", "b"), ("a", "a"), ("", "")] {
            let deltas = [
                fragment(first, a, "read", "{\"n\":"),
                fragment(first, "", "", "1}"),
                fragment(second, b, "read", "{\"n\":"),
                fragment(second, b, "", "2}"),
            ];
            let expected = json!([[a, "read", {"n": 1}], [b, "read", {"n": 2}]]);
            assert_eq!(calls(deltas, "tool_calls").await, expected);
        }
    }
}

#[tokio::test]
async fn fragments_may_interleave_and_a_name_may_come_late() {
    let deltas = [
        fragment(Some(0), "a", "", ""),
        fragment(Some(1), "b", "list", ""),
        fragment(Some(0), "", "read", "{\"n\":"),
        fragment(Some(0), "a", "read", "1}"),
    ];
    assert_eq!(calls(deltas, "stop").await, json!([["a", "read", {"n": 1}], ["b", "list", {}]]));
}

#[tokio::test]
async fn a_call_cut_by_the_output_cap_is_dropped() {
    for cut in ["", "{\"path\":\"a"] {
        let deltas = [fragment(Some(0), "a", "list", "{}"), fragment(Some(1), "b", "read", cut)];
        assert_eq!(calls(deltas, "length").await, json!([["a", "list", {}]]));
    }
    let block = json!({"type": "tool_use", "id": "a", "name": "write", "input": {"path": "a"}});
    let item = json!({"type": "function_call", "call_id": "a", "name": "write", "arguments": "{"});
    for (protocol, body) in [
        (MESSAGES, json!({"content": [block], "stop_reason": "max_tokens"})),
        (RESPONSES, json!({"output": [item], "status": "incomplete"})),
    ] {
        let reply =
            TestClient::new(protocol, [Reply::status(200, body.to_string())]).ask().await.unwrap();
        assert_eq!((reply.stop, reply.message.calls), (StopReason::Length, vec![]));
    }
}

#[tokio::test]
async fn broken_arguments_come_back_as_text_and_never_reach_a_provider() {
    let broken = chat([fragment(Some(0), "a", "read", "{path: oops")], Some("tool_calls"));
    let reply = TestClient::new(CHAT, [broken]).ask().await.unwrap();
    assert_eq!(reply.message.calls[0].arguments, "{path: oops");
    let sent = [
        ("/messages/2/tool_calls/0/function/arguments", json!("{}")),
        ("/messages/1/content/0/input", json!({})),
        ("/input/1/arguments", json!("{}")),
    ];
    for (protocol, (pointer, expected)) in ALL.into_iter().zip(sent) {
        let client = TestClient::new(protocol, [Reply::text("Sorry.")]);
        client.send(&answered(&reply)).await.unwrap();
        assert_eq!(client.body(0).pointer(pointer), Some(&expected));
    }
}

#[tokio::test]
async fn a_stream_cut_inside_a_call_is_retried_a_bounded_number_of_times() {
    let cut = chat([fragment(Some(0), "a", "read", "{\"path\":\"a")], None);
    let replies = [cut.clone(), Reply::text("Whole."), cut.clone(), cut];
    let client = TestClient::with(CHAT, replies, |to| to.max_retries = Some(1));
    assert_eq!(client.ask().await.unwrap().message.calls, []);
    let error = client.ask().await.unwrap_err();
    assert_eq!(error.message, "the model's reply ended before it was complete (after 2 attempts)");
    assert_eq!(client.model.requests().len(), 4);
}

#[tokio::test]
async fn floods_are_refused_at_once() {
    let many_calls = (0..129).map(|index| fragment(Some(index), "", "read", "{}"));
    for (flood, limit) in [
        (chat(many_calls, None), "128 tool calls"),
        (chat(vec![json!({"content": "x".repeat(1 << 20)}); 5], None), "4 MiB"),
        (events([json!("x".repeat(9 << 20))]), "8 MiB"),
        (Reply::status(200, "{".repeat(9 << 20)), "8 MiB"),
    ] {
        let client = TestClient::with(CHAT, [flood.left_open()], |to| to.max_retries = None);
        let error = client.ask().await.unwrap_err();
        assert_eq!(error.code, Code::MODEL_MISBEHAVED);
        assert!(error.message.ends_with(limit), "{error}");
    }
}
