//! The agent's reply in the Chat Completions format.

use glas_core::model::StopReason;
use serde_json::{Value, json};

use super::ChatCompletions;
use crate::failure::{ModelFailure, Retry};
use crate::formats::common::reply::unknown_type;
use crate::wire::{ErrorResponse, RelayHalf as _, ReplyWriter, list, merge, pick, present, string};

const ENVELOPE: &[&str] = &["id", "object", "created", "model", "system_fingerprint"];
#[rustfmt::skip]
const CONTENT_FIELDS: &[&str] = &[
    "role", "content", "refusal", "annotations",
    "reasoning", "reasoning_content", "reasoning_details", "reasoning_opaque", "reasoning_text",
];

#[derive(Default)]
pub(super) struct ChatWriter {
    envelope: Value,
    usage: Option<Value>,
    /// The message of a reply that was not streamed.
    message: Value,
}

impl ChatWriter {
    /// Notes a chunk's envelope and usage, and gives the text and reasoning in `field` of its one
    /// choice. That field is `delta` in a stream, and otherwise `message`.
    fn read_content(&mut self, chunk: &Value, field: &str) -> Result<Value, ModelFailure> {
        self.envelope = merge(self.envelope.take(), pick(chunk, ENVELOPE));
        self.usage = present(chunk, "usage").cloned().or(self.usage.take());
        let content = match list(chunk, "choices") {
            [] => &Value::Null,
            [choice] if choice["index"].as_u64().unwrap_or(0) == 0 => &choice[field],
            _ => {
                return Err(ModelFailure::misbehaved(
                    "the reply has more than one choice",
                    Retry::Never,
                ));
            }
        };
        if present(content, "function_call").is_some() {
            return Err(unknown_type("a field", "function_call"));
        }
        let calls = list(content, "tool_calls").iter().map(|call| string(call, "type"));
        let parts = list(content, "content").iter().map(|part| string(part, "type"));
        let mut unknown = calls
            .filter(|kind| !matches!(*kind, "" | "function"))
            .chain(parts.filter(|kind| !matches!(*kind, "text" | "thinking" | "refusal")));
        unknown.next().map_or_else(
            || Ok(pick(content, CONTENT_FIELDS)),
            |kind| Err(unknown_type("a part", kind)),
        )
    }

    fn chunk(&self, field: &str, content: &Value, finish: Option<&str>) -> Value {
        merge(
            self.envelope.clone(),
            json!({"choices": [{"index": 0, field: content, "finish_reason": finish}]}),
        )
    }

    fn last(&mut self, field: &str, content: &Value, has_calls: bool, stop: StopReason) -> Value {
        let reason = match stop {
            StopReason::Finished if has_calls => "tool_calls",
            StopReason::Length => "length",
            StopReason::Refusal => "content_filter",
            _ => "stop",
        };
        let usage = self.usage.take().map(|usage| json!({"usage": usage}));
        merge(self.chunk(field, content, Some(reason)), usage.into())
    }
}

impl ReplyWriter for ChatWriter {
    fn event(&mut self, event: &Value) -> Result<Vec<Value>, ModelFailure> {
        let delta = self.read_content(event, "delta")?;
        let has_content =
            delta.as_object().is_some_and(|delta| !delta.values().all(Value::is_null));
        Ok(has_content.then(|| self.chunk("delta", &delta, None)).into_iter().collect())
    }

    fn keep_alive(&mut self) -> Vec<Value> {
        vec![self.chunk("delta", &json!({}), None)]
    }

    fn add_text(&mut self, text: &str) -> Vec<Value> {
        let text = format!("\n\n{text}");
        let content = match present(&self.message, "content") {
            Some(Value::Array(parts)) => {
                [parts, &[json!({"type": "text", "text": text})][..]].concat().into()
            }
            _ => Value::from(format!("{}{text}", string(&self.message, "content"))),
        };
        self.message = merge(self.message.take(), json!({"content": content}));
        vec![self.chunk("delta", &json!({"content": text}), None)]
    }

    fn last_events(&mut self, calls: Vec<Value>, stop: StopReason) -> Vec<Value> {
        let mut events = Vec::new();
        for (index, call) in calls.into_iter().enumerate() {
            let delta = json!({"tool_calls": [merge(call, json!({"index": index}))]});
            events.push(self.chunk("delta", &delta, None));
        }
        events.push(self.last("delta", &json!({}), !events.is_empty(), stop));
        events
    }

    fn error_event(&self, error: &ErrorResponse) -> Value {
        ChatCompletions.error_body(error)
    }

    fn frame(&mut self, event: Value) -> String {
        format!("data: {event}\n\n")
    }

    fn end_marker(&self) -> Option<&'static str> {
        Some("data: [DONE]\n\n")
    }

    fn whole(&mut self, body: &Value) -> Result<(), ModelFailure> {
        self.message = self.read_content(body, "message")?;
        Ok(())
    }

    fn body(&mut self, calls: Vec<Value>, stop: StopReason) -> Value {
        let has_calls = !calls.is_empty();
        let message =
            merge(self.message.take(), has_calls.then(|| json!({"tool_calls": calls})).into());
        self.last("message", &message, has_calls, stop)
    }
}
