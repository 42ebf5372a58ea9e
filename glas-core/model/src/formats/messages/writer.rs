//! The agent's reply in the Anthropic Messages format.

use std::collections::BTreeMap;

use glas_core::model::StopReason;
use serde_json::{Value, json};

use super::Messages;
use crate::failure::{ModelFailure, Retry};
use crate::formats::common::reply::{named_event, unknown_type};
use crate::wire::{ErrorResponse, RelayHalf as _, ReplyWriter, list, merge, pick, present, string};

const ENVELOPE: &[&str] = &["id", "type", "role", "model", "usage"];
const ENDING: &[&str] = &["stop_reason", "stop_sequence", "stop_details"];
const TOTALS: &[&str] = &["usage", "context_management"];

#[derive(Default)]
pub(super) struct MessagesWriter {
    has_hosted_tools: bool,
    /// The agent's index of each open block, by the provider's. Calls are not among them.
    open: BTreeMap<Option<u64>, usize>,
    blocks_sent: usize,
    ending: Value,
    /// The usage for the last event. For a reply that was not streamed, it has the envelope too.
    totals: Value,
    content: Vec<Value>,
}

impl MessagesWriter {
    pub(super) fn new(has_hosted_tools: bool) -> Self {
        Self { has_hosted_tools, ..Self::default() }
    }

    /// The fields of a block that the agent gets, or `None` for a call.
    fn block(&self, block: &Value) -> Result<Option<Value>, ModelFailure> {
        let fields: &[&str] = match string(block, "type") {
            "tool_use" => return Ok(None),
            "text" => &["type", "text", "citations"],
            "thinking" => &["type", "thinking", "signature"],
            "redacted_thinking" => &["type", "data"],
            "compaction" => &["type", "content", "encrypted_content"],
            "server_tool_use" if self.has_hosted_tools => {
                &["type", "id", "name", "input", "caller"]
            }
            kind if self.has_hosted_tools && kind.ends_with("_tool_result") => {
                &["type", "tool_use_id", "content", "caller"]
            }
            kind => return Err(unknown_type("a block", kind)),
        };
        Ok(Some(pick(block, fields)))
    }

    fn next_index(&mut self) -> usize {
        self.blocks_sent += 1;
        self.blocks_sent - 1
    }

    fn ending(&mut self, has_calls: bool, stop: StopReason) -> Value {
        let reason = match string(&self.ending, "stop_reason") {
            _ if has_calls && stop == StopReason::Finished => "tool_use",
            "tool_use" => "end_turn",
            reason => reason,
        };
        let reason = json!({"stop_reason": reason});
        merge(self.ending.take(), reason)
    }
}

impl ReplyWriter for MessagesWriter {
    fn event(&mut self, event: &Value) -> Result<Vec<Value>, ModelFailure> {
        let at = event["index"].as_u64();
        let mut events = Vec::new();
        match string(event, "type") {
            "message_start" => {
                let message = &event["message"];
                if !list(message, "content").is_empty() {
                    return Err(ModelFailure::misbehaved(
                        "the reply's first event holds content",
                        Retry::Never,
                    ));
                }
                let empty = json!({"content": [], "stop_reason": null, "stop_sequence": null});
                events.push(json!({"type": "message_start", "message": merge(pick(message, ENVELOPE), empty)}));
            }
            "content_block_start" => {
                events.extend(self.open.remove(&at).map(block_stop));
                if let Some(block) = self.block(&event["content_block"])? {
                    let index = self.next_index();
                    self.open.insert(at, index);
                    events.push(block_start(index, &block));
                }
            }
            "content_block_delta" => {
                let delta = &event["delta"];
                let fields: &[&str] = match string(delta, "type") {
                    "text_delta" => &["type", "text"],
                    "citations_delta" => &["type", "citation"],
                    "thinking_delta" => &["type", "thinking"],
                    "signature_delta" => &["type", "signature"],
                    "compaction_delta" => &["type", "content", "encrypted_content"],
                    "input_json_delta" if self.has_hosted_tools => &["type", "partial_json"],
                    _ => return Ok(events),
                };
                events.extend(
                    self.open.get(&at).map(|index| block_delta(*index, &pick(delta, fields))),
                );
            }
            "content_block_stop" => events.extend(self.open.remove(&at).map(block_stop)),
            "message_delta" => {
                if present(&event["delta"], "stop_reason").is_some() {
                    self.ending = pick(&event["delta"], ENDING);
                }
                self.totals = merge(self.totals.take(), pick(event, TOTALS));
            }
            _ => {}
        }
        Ok(events)
    }

    fn keep_alive(&mut self) -> Vec<Value> {
        vec![json!({"type": "ping"})]
    }

    fn add_text(&mut self, text: &str) -> Vec<Value> {
        self.content.push(json!({"type": "text", "text": text}));
        let mut events: Vec<_> =
            std::mem::take(&mut self.open).into_values().map(block_stop).collect();
        let index = self.next_index();
        events.extend([
            block_start(index, &json!({"type": "text", "text": ""})),
            block_delta(index, &json!({"type": "text_delta", "text": text})),
            block_stop(index),
        ]);
        events
    }

    fn last_events(&mut self, calls: Vec<Value>, stop: StopReason) -> Vec<Value> {
        let delta = self.ending(!calls.is_empty(), stop);
        let mut events: Vec<_> = self.open.values().copied().map(block_stop).collect();
        for call in calls {
            let index = self.next_index();
            let arguments = call.get("input").map(Value::to_string);
            let input = json!({"type": "input_json_delta", "partial_json": arguments});
            let block = merge(call, json!({"input": {}}));
            events.extend([
                block_start(index, &block),
                block_delta(index, &input),
                block_stop(index),
            ]);
        }
        // Clients read `usage` here without looking whether it is there.
        let last = json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": 0}});
        events.extend([merge(last, self.totals.take()), json!({"type": "message_stop"})]);
        events
    }

    fn error_event(&self, error: &ErrorResponse) -> Value {
        Messages.error_body(error)
    }

    fn frame(&mut self, event: Value) -> String {
        named_event(&event)
    }

    fn end_marker(&self) -> Option<&'static str> {
        None
    }

    fn whole(&mut self, body: &Value) -> Result<(), ModelFailure> {
        for block in list(body, "content") {
            self.content.extend(self.block(block)?);
        }
        self.ending = pick(body, ENDING);
        self.totals = merge(pick(body, ENVELOPE), pick(body, TOTALS));
        Ok(())
    }

    fn body(&mut self, calls: Vec<Value>, stop: StopReason) -> Value {
        let ending = self.ending(!calls.is_empty(), stop);
        self.content.extend(calls);
        merge(merge(self.totals.take(), ending), json!({"content": self.content}))
    }
}

fn block_start(index: usize, block: &Value) -> Value {
    json!({"type": "content_block_start", "index": index, "content_block": block})
}

fn block_delta(index: usize, delta: &Value) -> Value {
    json!({"type": "content_block_delta", "index": index, "delta": delta})
}

fn block_stop(index: usize) -> Value {
    json!({"type": "content_block_stop", "index": index})
}
