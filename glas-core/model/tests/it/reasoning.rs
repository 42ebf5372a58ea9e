//! What providers want back unchanged.

use glas_core::model::ModelReply;
use glas_model::Protocol;
use glas_testkit::Reply;
use serde_json::{Value, json};

use crate::support::{ALL, CHAT, MESSAGES, RESPONSES, TestClient, answered, chat, events};

/// The request after `first`, from a new client and with renamed calls. Other protocols must not
/// see anything that holds `SIG`.
async fn next_request(protocol: Protocol, first: Reply) -> Value {
    let mut reply: ModelReply = TestClient::new(protocol, [first]).ask().await.unwrap();
    reply.message.calls[0].id = "renamed".into();
    let mut own = Value::Null;
    for next in ALL {
        let client = TestClient::new(next, [Reply::text("Done.")]);
        client.send(&answered(&reply)).await.unwrap();
        assert_eq!(client.body(0).to_string().contains("SIG"), next == protocol);
        if next == protocol {
            own = client.body(0);
        }
    }
    own
}

#[tokio::test]
async fn chat_reasoning_and_signatures_go_back() {
    let encrypted = json!({"type": "reasoning.encrypted", "data": "SIG2", "index": 1});
    let extra = json!({"google": {"thought_signature": "SIG3"}});
    let function = json!({"name": "read", "arguments": "{}"});
    let deltas = [
        json!({"tool_calls": [{"id": "a", "function": function, "extra_content": extra}]}),
        json!({"reasoning_content": "Hm", "reasoning_details": [{"type": "reasoning.text", "text": "a", "index": 0}]}),
        json!({"reasoning_details": [{"type": "reasoning.text", "text": "b", "signature": "SIG1", "index": 0}]}),
        json!({"reasoning_content": "m.", "reasoning_details": [encrypted]}),
    ];
    let expected = json!({
        "role": "assistant",
        "content": null,
        "reasoning_content": "Hmm.",
        "reasoning_details": [{"type": "reasoning.text", "text": "ab", "signature": "SIG1", "index": 0}, encrypted],
        "tool_calls": [{"type": "function", "id": "renamed", "function": function, "extra_content": extra}],
    });
    assert_eq!(next_request(CHAT, chat(deltas, Some("tool_calls"))).await["messages"][2], expected);
}

#[tokio::test]
async fn thinking_blocks_go_back_in_their_order() {
    let start = |at: u8, block: &Value| json!({"type": "content_block_start", "index": at, "content_block": block});
    let more = |delta| json!({"type": "content_block_delta", "index": 0, "delta": delta});
    let blocks = json!([
        {"type": "thinking", "thinking": "Hmm.", "signature": "SIG1"},
        {"type": "text", "text": "漢"},
        {"type": "redacted_thinking", "data": "SIG2"},
        {"type": "text", "text": "字"},
        {"type": "tool_use", "id": "renamed", "name": "read", "input": {}},
    ]);
    let mut stream = vec![
        start(0, &json!({"type": "thinking", "thinking": ""})),
        more(json!({"type": "thinking_delta", "thinking": "Hmm."})),
        more(json!({"type": "signature_delta", "signature": "SIG1"})),
    ];
    stream.extend((1..5).map(|at| start(at, &blocks[usize::from(at)])));
    stream.push(json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}));
    assert_eq!(next_request(MESSAGES, events(stream)).await["messages"][1]["content"], blocks);
}

#[tokio::test]
async fn encrypted_reasoning_goes_back_and_nothing_is_stored() {
    let output = [
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "SIG"}),
        json!({"type": "message", "role": "assistant", "phase": "commentary",
            "content": [{"type": "output_text", "text": "Looking."}]}),
        json!({"type": "function_call", "call_id": "renamed", "name": "read", "arguments": "{}"}),
    ];
    let first = events([json!({"type": "response.completed", "response": {"output": output}})]);
    let body = next_request(RESPONSES, first).await;
    assert_eq!(body["input"].as_array().unwrap()[1..4], output);
    assert_eq!(body["store"], false);
    assert_eq!(body["include"], json!(["reasoning.encrypted_content"]));
}
