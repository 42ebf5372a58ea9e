//! Replies in the Anthropic Messages format.

use serde_json::{Value, json};

use super::ScriptedModel;
use super::reply::{ScriptedCall, ScriptedMessage, deltas, named_events, with};

pub(super) fn whole(turn: &ScriptedMessage) -> Value {
    let text = (!turn.text.is_empty()).then(|| json!({"type": "text", "text": turn.text}));
    let calls = turn.calls.iter().map(|call| tool_use(call, call.arguments));
    let content: Vec<_> = text.into_iter().chain(calls).collect();
    message(turn, &content, Some(stop_reason(turn)), turn.usage)
}

pub(super) fn streamed(turn: &ScriptedMessage) -> String {
    let mut blocks: Vec<(Value, Vec<Value>)> = Vec::new();
    if !turn.text.is_empty() {
        let parts = deltas(turn.text).map(|text| json!({"type": "text_delta", "text": text}));
        blocks.push((json!({"type": "text", "text": ""}), parts.collect()));
    }
    for call in &turn.calls {
        let arguments = call.arguments.to_string();
        let parts = deltas(&arguments)
            .map(|part| json!({"type": "input_json_delta", "partial_json": part}));
        blocks.push((tool_use(call, &json!({})), parts.collect()));
    }

    let opening =
        message(turn, &[], None, turn.usage.map(|(input, output)| (input, output.min(1))));
    let mut events =
        vec![json!({"type": "message_start", "message": opening}), json!({"type": "ping"})];
    for (index, (block, parts)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        for delta in parts {
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"stop_reason": stop_reason(turn), "stop_sequence": null});
    let usage = json!(turn.usage.map(|(_, output)| json!({"output_tokens": output})));
    events.push(with(json!({"type": "message_delta", "delta": delta}), "usage", usage));
    events.push(json!({"type": "message_stop"}));
    named_events(events)
}

fn message(
    turn: &ScriptedMessage,
    content: &[Value],
    stop: Option<&str>,
    usage: Option<(u64, u64)>,
) -> Value {
    let message = json!({
        "id": format!("msg_{}", turn.number),
        "type": "message",
        "role": "assistant",
        "model": ScriptedModel::NAME,
        "content": content,
        "stop_reason": stop,
        "stop_sequence": null,
    });
    let usage = usage.map(|(input, output)| {
        json!({
            "input_tokens": input,
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": 0,
            "output_tokens": output,
        })
    });
    with(message, "usage", json!(usage))
}

fn tool_use(call: &ScriptedCall, input: &Value) -> Value {
    let id = format!("toolu_{}", call.serial);
    json!({"type": "tool_use", "id": id, "name": call.name, "input": input})
}

fn stop_reason(turn: &ScriptedMessage) -> &'static str {
    if turn.calls.is_empty() { "end_turn" } else { "tool_use" }
}
