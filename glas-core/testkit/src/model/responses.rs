//! Replies in the OpenAI Responses format.

use serde_json::{Value, json};

use super::ScriptedModel;
use super::reply::{CREATED, ScriptedCall, ScriptedMessage, deltas, named_events, with};

pub(super) fn whole(turn: &ScriptedMessage) -> Value {
    let text = (!turn.text.is_empty()).then(|| message(turn, DONE, &[part(turn.text)]));
    let calls = turn.calls.iter().map(|call| match call.arguments.as_str() {
        Some(input) => free_form(call, DONE, input),
        None => function(call, DONE, &call.arguments.to_string()),
    });
    let usage = turn.usage.map(|(input, output)| {
        json!({
            "input_tokens": input,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": input.saturating_add(output),
        })
    });
    let output: Vec<_> = text.into_iter().chain(calls).collect();
    with(response(turn, DONE, &output), "usage", json!(usage))
}

pub(super) fn streamed(turn: &ScriptedMessage) -> String {
    let mut events = Vec::new();
    let mut send = |name: &str, fields: Value| {
        let event = with(fields, "type", format!("response.{name}").into());
        events.push(with(event, "sequence_number", events.len().into()));
    };
    send("created", json!({"response": response(turn, OPEN, &[])}));
    send("in_progress", json!({"response": response(turn, OPEN, &[])}));
    if !turn.text.is_empty() {
        let id = format!("msg_{}", turn.number);
        let at = json!({"item_id": id, "output_index": 0, "content_index": 0});
        send("output_item.added", json!({"output_index": 0, "item": message(turn, OPEN, &[])}));
        send("content_part.added", with(at.clone(), "part", part("")));
        for delta in deltas(turn.text) {
            send("output_text.delta", with(at.clone(), "delta", delta.into()));
        }
        send("output_text.done", with(at.clone(), "text", turn.text.into()));
        send("content_part.done", with(at, "part", part(turn.text)));
        let item = message(turn, DONE, &[part(turn.text)]);
        send("output_item.done", json!({"output_index": 0, "item": item}));
    }
    for (call, index) in turn.calls.iter().zip(usize::from(!turn.text.is_empty())..) {
        if let Some(input) = call.arguments.as_str() {
            let at = json!({"item_id": format!("ctc_{}", call.serial), "output_index": index});
            let item = free_form(call, OPEN, "");
            send("output_item.added", json!({"output_index": index, "item": item}));
            for delta in deltas(input) {
                send("custom_tool_call_input.delta", with(at.clone(), "delta", delta.into()));
            }
            send("custom_tool_call_input.done", with(at, "input", input.into()));
            let item = free_form(call, DONE, input);
            send("output_item.done", json!({"output_index": index, "item": item}));
            continue;
        }
        let arguments = call.arguments.to_string();
        let at = json!({"item_id": format!("fc_{}", call.serial), "output_index": index});
        send("output_item.added", json!({"output_index": index, "item": function(call, OPEN, "")}));
        for delta in deltas(&arguments) {
            send("function_call_arguments.delta", with(at.clone(), "delta", delta.into()));
        }
        let item = function(call, DONE, &arguments);
        send("function_call_arguments.done", with(at, "arguments", arguments.into()));
        send("output_item.done", json!({"output_index": index, "item": item}));
    }
    send("completed", json!({"response": whole(turn)}));
    named_events(events)
}

pub(super) fn failed(error: &Value) -> String {
    let turn = ScriptedMessage { number: 0, text: "", calls: Vec::new(), usage: None };
    let failed = with(response(&turn, "failed", &[]), "error", error.clone());
    named_events([
        json!({"type": "response.created", "sequence_number": 0, "response": response(&turn, OPEN, &[])}),
        json!({"type": "response.failed", "sequence_number": 1, "response": failed}),
    ])
}

const OPEN: &str = "in_progress";
const DONE: &str = "completed";

fn response(turn: &ScriptedMessage, status: &str, output: &[Value]) -> Value {
    json!({
        "id": format!("resp_{}", turn.number),
        "object": "response",
        "created_at": CREATED,
        "status": status,
        "error": null,
        "incomplete_details": null,
        "model": ScriptedModel::NAME,
        "output": output,
        "usage": null,
    })
}

fn message(turn: &ScriptedMessage, status: &str, content: &[Value]) -> Value {
    let id = format!("msg_{}", turn.number);
    json!({"id": id, "type": "message", "status": status, "role": "assistant", "content": content})
}

fn part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": []})
}

/// A name of the form `NAMESPACE::NAME` is sent as two fields.
fn function(call: &ScriptedCall, status: &str, arguments: &str) -> Value {
    let (namespace, name) = call.name.split_once("::").unzip();
    let item = json!({
        "id": format!("fc_{}", call.serial),
        "type": "function_call",
        "status": status,
        "call_id": format!("call_{}", call.serial),
        "name": name.unwrap_or(call.name),
        "arguments": arguments,
    });
    with(item, "namespace", json!(namespace))
}

fn free_form(call: &ScriptedCall, status: &str, input: &str) -> Value {
    json!({
        "id": format!("ctc_{}", call.serial),
        "type": "custom_tool_call",
        "status": status,
        "call_id": format!("call_{}", call.serial),
        "name": call.name,
        "input": input,
    })
}
