//! Replies in the Chat Completions format.

use std::fmt::Write as _;

use serde_json::{Value, json};

use super::ScriptedModel;
use super::reply::{CREATED, ScriptedCall, ScriptedMessage, deltas, with};

pub(super) fn whole(turn: &ScriptedMessage) -> Value {
    let content = (turn.calls.is_empty() || !turn.text.is_empty()).then_some(turn.text);
    let mut message = json!({"role": "assistant", "content": content, "refusal": null});
    if !turn.calls.is_empty() {
        let calls = turn.calls.iter().map(|call| tool_call(call, &call.arguments.to_string()));
        message = with(message, "tool_calls", calls.collect());
    }
    let choices = json!([{"index": 0, "message": message, "finish_reason": finish_reason(turn)}]);
    with(envelope(turn, "chat.completion", choices), "usage", usage(turn))
}

pub(super) fn streamed(turn: &ScriptedMessage) -> String {
    let mut stream = String::new();
    let mut send = |delta: Value, finish: Option<&str>| {
        let choices = json!([{"index": 0, "delta": delta, "finish_reason": finish}]);
        let _ = write!(stream, "data: {}\n\n", envelope(turn, "chat.completion.chunk", choices));
    };
    send(json!({"role": "assistant", "content": ""}), None);
    for text in deltas(turn.text) {
        send(json!({"content": text}), None);
    }
    for (index, call) in turn.calls.iter().enumerate() {
        send(json!({"tool_calls": [with(tool_call(call, ""), "index", index.into())]}), None);
        for part in deltas(&call.arguments.to_string()) {
            send(json!({"tool_calls": [{"index": index, "function": {"arguments": part}}]}), None);
        }
    }
    send(json!({}), Some(finish_reason(turn)));
    if turn.usage.is_some() {
        let last = with(envelope(turn, "chat.completion.chunk", json!([])), "usage", usage(turn));
        let _ = write!(stream, "data: {last}\n\n");
    }
    stream + "data: [DONE]\n\n"
}

fn envelope(turn: &ScriptedMessage, object: &str, choices: Value) -> Value {
    let id = format!("chatcmpl-{}", turn.number);
    let head =
        json!({"id": id, "object": object, "created": CREATED, "model": ScriptedModel::NAME});
    with(head, "choices", choices)
}

fn tool_call(call: &ScriptedCall, arguments: &str) -> Value {
    let function = json!({"name": call.name, "arguments": arguments});
    json!({"id": format!("call_{}", call.serial), "type": "function", "function": function})
}

fn finish_reason(turn: &ScriptedMessage) -> &'static str {
    if turn.calls.is_empty() { "stop" } else { "tool_calls" }
}

fn usage(turn: &ScriptedMessage) -> Value {
    json!(turn.usage.map(|(input, output)| json!({
        "prompt_tokens": input,
        "completion_tokens": output,
        "total_tokens": input.saturating_add(output),
        "prompt_tokens_details": {"cached_tokens": 0},
    })))
}
