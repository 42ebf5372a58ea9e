//! The agent's reply in the OpenAI Responses format.

use std::collections::HashMap;

use glas_core::model::StopReason;
use serde_json::{Value, json};

use crate::failure::ModelFailure;
use crate::formats::common::reply::{error_object, named_event, unknown_type};
use crate::wire::{ErrorResponse, ReplyWriter, list, merge, pick, present, string};

#[rustfmt::skip]
const ENVELOPE: &[&str] = &[
    "id", "object", "created_at", "status", "error", "incomplete_details", "model", "service_tier",
    "usage", "end_turn",
];
#[rustfmt::skip]
const CONTENT_EVENTS: &[&str] = &[
    "content_part.added", "content_part.done", "output_text.delta", "output_text.done",
    "output_text.annotation.added", "refusal.delta", "refusal.done", "reasoning_text.delta",
    "reasoning_text.done", "reasoning_summary_part.added", "reasoning_summary_part.done",
    "reasoning_summary_text.delta", "reasoning_summary_text.done",
];
#[rustfmt::skip]
const CONTENT_FIELDS: &[&str] = &[
    "type", "item_id", "content_index", "summary_index", "annotation_index", "delta", "text",
    "refusal", "part", "annotation", "logprobs",
];
#[rustfmt::skip]
const HOSTED_ITEMS: &[&str] = &[
    "web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call",
    "mcp_call", "mcp_list_tools",
];

#[derive(Default)]
pub(super) struct ResponsesWriter {
    has_hosted_tools: bool,
    /// The agent's index of each item, by the provider's index or else by the item's id. Calls are
    /// not among them.
    indexes: HashMap<String, usize>,
    envelope: Value,
    output: Vec<Value>,
    events_sent: u64,
}

impl ResponsesWriter {
    pub(super) fn new(has_hosted_tools: bool) -> Self {
        Self { has_hosted_tools, ..Self::default() }
    }

    /// The fields of an item that the agent gets, or `None` for a call.
    fn item(&self, item: &Value) -> Result<Option<Value>, ModelFailure> {
        let fields: &[&str] = match string(item, "type") {
            "function_call" | "custom_tool_call" => return Ok(None),
            "message" => &["type", "id", "status", "role", "content", "phase"],
            "reasoning" => &["type", "id", "status", "summary", "content", "encrypted_content"],
            "compaction" => &["type", "id", "encrypted_content"],
            kind if self.has_hosted_tools && HOSTED_ITEMS.contains(&kind) => {
                return Ok(Some(item.clone()));
            }
            kind => return Err(unknown_type("an item", kind)),
        };
        Ok(Some(pick(item, fields)))
    }

    fn index(&mut self, event: &Value, id: &str) -> usize {
        let next = self.indexes.len();
        *self
            .indexes
            .entry(present(event, "output_index").map_or_else(|| id.to_owned(), Value::to_string))
            .or_insert(next)
    }

    fn progress(&self, name: &str) -> Value {
        let open = json!({"status": "in_progress", "output": [], "usage": null});
        json!({"type": name, "response": merge(self.envelope.clone(), open)})
    }
}

impl ReplyWriter for ResponsesWriter {
    fn event(&mut self, event: &Value) -> Result<Vec<Value>, ModelFailure> {
        let name = string(event, "type");
        let passed = match name.strip_prefix("response.").unwrap_or_default() {
            "created" | "in_progress" => {
                self.envelope = pick(&event["response"], ENVELOPE);
                Some(self.progress(name))
            }
            stage @ ("output_item.added" | "output_item.done") => {
                self.item(&event["item"])?.map(|item| {
                    let index = self.index(event, string(&item, "id"));
                    let passed = json!({"type": name, "output_index": index, "item": item});
                    self.output.extend((stage == "output_item.done").then_some(item));
                    passed
                })
            }
            status @ ("completed" | "incomplete") => {
                let unsent = self.indexes.is_empty();
                self.whole(&event["response"])?;
                self.envelope = merge(json!({"status": status}), self.envelope.take());
                // Codex reads items only from their own events.
                let items = self.output.iter().enumerate().filter(|_| unsent);
                return Ok(items
                    .flat_map(|(index, item)| item_events(index, item, item))
                    .collect());
            }
            stage if CONTENT_EVENTS.contains(&stage) => {
                let index = self.index(event, string(event, "item_id"));
                Some(merge(pick(event, CONTENT_FIELDS), json!({"output_index": index})))
            }
            _ => None,
        };
        Ok(passed.into_iter().collect())
    }

    fn keep_alive(&mut self) -> Vec<Value> {
        vec![self.progress("response.in_progress")]
    }

    fn add_text(&mut self, text: &str) -> Vec<Value> {
        let index = self.indexes.len().max(self.output.len());
        let id = format!("msg_glas_{}", string(&self.envelope, "id"));
        self.indexes.insert(id.clone(), index);
        let opening = json!({
            "type": "message", "id": id, "role": "assistant", "phase": "commentary",
            "status": "in_progress", "content": [],
        });
        let part = json!({"type": "output_text", "text": text, "annotations": []});
        let item = merge(opening.clone(), json!({"status": "completed", "content": [part]}));
        let [added, done] = item_events(index, &opening, &item);
        self.output.push(item);
        let delta = json!({
            "type": "response.output_text.delta", "item_id": id, "output_index": index,
            "content_index": 0, "delta": text,
        });
        vec![added, delta, done]
    }

    fn last_events(&mut self, calls: Vec<Value>, stop: StopReason) -> Vec<Value> {
        let mut events = Vec::new();
        for (call, index) in calls.iter().zip(self.indexes.len().max(self.output.len())..) {
            let (stem, field) = match string(call, "type") {
                "custom_tool_call" => ("response.custom_tool_call_input", "input"),
                _ => ("response.function_call_arguments", "arguments"),
            };
            let at = json!({"item_id": call["id"], "output_index": index});
            let opening = merge(call.clone(), json!({"status": "in_progress", field: ""}));
            let [added, done] = item_events(index, &opening, call);
            let delta =
                merge(at.clone(), json!({"type": format!("{stem}.delta"), "delta": call[field]}));
            let whole = merge(at, json!({"type": format!("{stem}.done"), field: call[field]}));
            events.extend([added, delta, whole, done]);
        }
        let response = self.body(calls, stop);
        let name = match string(&response, "status") {
            "incomplete" => "response.incomplete",
            _ => "response.completed",
        };
        events.push(json!({"type": name, "response": response}));
        events
    }

    fn error_event(&self, error: &ErrorResponse) -> Value {
        let response = json!({"status": "failed", "output": [], "error": error_object(error)});
        json!({"type": "response.failed", "response": response})
    }

    fn frame(&mut self, mut event: Value) -> String {
        if let Some(fields) = event.as_object_mut() {
            fields.insert("sequence_number".into(), self.events_sent.into());
        }
        self.events_sent += 1;
        named_event(&event)
    }

    fn end_marker(&self) -> Option<&'static str> {
        None
    }

    fn whole(&mut self, body: &Value) -> Result<(), ModelFailure> {
        self.envelope = pick(body, ENVELOPE);
        let output = list(body, "output");
        if !output.is_empty() {
            let items = output.iter().filter_map(|item| self.item(item).transpose());
            self.output = items.collect::<Result<_, _>>()?;
        }
        Ok(())
    }

    fn body(&mut self, calls: Vec<Value>, _: StopReason) -> Value {
        self.output.extend(calls);
        merge(self.envelope.take(), json!({"output": self.output}))
    }
}

fn item_events(index: usize, opening: &Value, item: &Value) -> [Value; 2] {
    [
        json!({"type": "response.output_item.added", "output_index": index, "item": opening}),
        json!({"type": "response.output_item.done", "output_index": index, "item": item}),
    ]
}
