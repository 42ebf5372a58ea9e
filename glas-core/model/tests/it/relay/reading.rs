//! Reads a response as a strict client would, checking the order and the indexes of its events.

use glas_model::Protocol;
use serde_json::{Value, json};

use crate::support::{CHAT, MESSAGES};

pub(super) fn events(stream: &str) -> Vec<Value> {
    let data = stream.lines().filter_map(|line| line.strip_prefix("data: "));
    data.filter(|data| *data != "[DONE]").map(|data| serde_json::from_str(data).unwrap()).collect()
}

/// The calls in wire form, as an agent repeats them.
pub(super) fn calls(protocol: Protocol, streamed: bool, body: &str) -> Vec<Value> {
    let whole = || serde_json::from_str::<Value>(body).unwrap();
    let mut parts = match (protocol, streamed) {
        (CHAT, false) => list(&whole()["choices"][0]["message"]["tool_calls"]),
        (CHAT, true) => chat_calls(body),
        (MESSAGES, false) => list(&whole()["content"]),
        (MESSAGES, true) => blocks(body),
        (_, false) => list(&whole()["output"]),
        (_, true) => items(body),
    };
    let kinds = ["function", "tool_use", "function_call", "custom_tool_call"];
    parts.retain(|part| kinds.iter().any(|kind| part["type"] == *kind));
    parts
}

/// A call's id, name and arguments.
pub(super) fn call_summary(call: &Value) -> Value {
    let function = call.get("function").unwrap_or(call);
    let arguments = function["arguments"].as_str().map(|json| serde_json::from_str(json).unwrap());
    json!([
        call.get("call_id").unwrap_or(&call["id"]),
        function["name"],
        arguments.unwrap_or(call["input"].clone())
    ])
}

pub(super) fn blocks(body: &str) -> Vec<Value> {
    let mut events = events(body);
    events.retain(|event| event["type"] != "ping");
    assert_eq!(events.remove(0)["type"], "message_start");
    assert_eq!(events.pop().unwrap()["type"], "message_stop");
    assert_eq!(events.pop().unwrap()["type"], "message_delta");
    let mut blocks = Vec::new();
    for run in events.split_inclusive(|event| event["type"] == "content_block_stop") {
        assert!(run.iter().all(|event| event["index"] == blocks.len()), "{body}");
        assert_eq!(run[0]["type"], "content_block_start");
        let mut block = run[0]["content_block"].clone();
        let input: String =
            run.iter().filter_map(|event| event["delta"]["partial_json"].as_str()).collect();
        if !input.is_empty() {
            block["input"] = serde_json::from_str(&input).unwrap();
        }
        let text: String = run.iter().filter_map(|event| event["delta"]["text"].as_str()).collect();
        if !text.is_empty() {
            block["text"] = text.into();
        }
        blocks.push(block);
    }
    blocks
}

pub(super) fn items(body: &str) -> Vec<Value> {
    let (events, mut items) = (events(body), Vec::new());
    for (number, event) in events.iter().enumerate() {
        assert_eq!(event["sequence_number"], number);
        assert!(event.get("output_index").is_none_or(|index| *index == items.len()), "{body}");
        if event["type"] == "response.output_item.done" {
            items.push(event["item"].clone());
        }
    }
    assert_eq!(events.last().unwrap()["response"]["output"], json!(items));
    items
}

fn chat_calls(body: &str) -> Vec<Value> {
    assert!(body.ends_with("data: [DONE]\n\n"), "{body}");
    let events = events(body);
    let mut calls: Vec<_> =
        events.iter().flat_map(|event| list(&event["choices"][0]["delta"]["tool_calls"])).collect();
    for (index, call) in calls.iter_mut().enumerate() {
        assert_eq!(call.as_object_mut().unwrap().remove("index").unwrap(), index);
    }
    let finish = &events.last().unwrap()["choices"][0]["finish_reason"];
    assert_eq!(finish == "tool_calls", !calls.is_empty(), "{body}");
    calls
}

fn list(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_default()
}
