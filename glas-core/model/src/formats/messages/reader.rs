//! Reads an Anthropic Messages reply.

use std::collections::HashMap;

use glas_core::model::{StopReason, TokenUsage};
use serde_json::Value;

use crate::failure::{ModelFailure, Retry};
use crate::wire::{PartialCall, ReplyBuilder, ReplyPart, ReplyReader, append, count, list, string};

#[derive(Default)]
pub(super) struct MessagesReader {
    /// Each block's position in the reply, by its `index`.
    blocks: HashMap<Option<u64>, usize>,
}

impl ReplyReader for MessagesReader {
    fn event(&mut self, event: &Value, reply: &mut ReplyBuilder) -> Result<(), ModelFailure> {
        let index = event["index"].as_u64();
        match string(event, "type") {
            "message_start" => {
                reply.note_model(string(&event["message"], "model"));
                usage(&event["message"], reply);
            }
            "content_block_start" => {
                self.blocks.insert(index, open(&event["content_block"], reply)?);
            }
            "content_block_delta" => {
                let position = self.blocks.get(&index).ok_or_else(|| {
                    ModelFailure::misbehaved(
                        "the reply continues a block that never began",
                        Retry::Soon,
                    )
                })?;
                extend(*position, &event["delta"], reply)?;
            }
            "message_delta" => {
                usage(event, reply);
                if let Some(stop) = stop_reason(&event["delta"]) {
                    reply.set_stop(stop);
                }
            }
            "message_stop" => reply.end(),
            _ => {}
        }
        Ok(())
    }

    fn whole(&mut self, body: &Value, reply: &mut ReplyBuilder) -> Result<(), ModelFailure> {
        reply.note_model(string(body, "model"));
        usage(body, reply);
        for block in list(body, "content") {
            open(block, reply)?;
        }
        let Some(stop) = stop_reason(body) else { return Ok(()) };
        reply.set_stop(stop);
        if stop == StopReason::Length {
            // Here a call that was cut off arrives as valid JSON, with fields missing.
            reply.drop_trailing_call();
        }
        Ok(())
    }

    fn may_omit_stop_reason(&self) -> bool {
        false
    }
}

fn open(block: &Value, reply: &mut ReplyBuilder) -> Result<usize, ModelFailure> {
    if string(block, "type") == "text" {
        let position = reply.open(ReplyPart::empty_text())?;
        reply.append_text(position, string(block, "text"))?;
        return Ok(position);
    }
    reply.count_bytes(block.to_string().len())?;
    reply.open(match string(block, "type") {
        "tool_use" => ReplyPart::Call(PartialCall {
            id: string(block, "id").to_owned(),
            name: string(block, "name").to_owned(),
            arguments: match &block["input"] {
                Value::Null => String::new(),
                Value::Object(fields) if fields.is_empty() => String::new(),
                input => input.to_string(),
            },
            extra: None,
        }),
        "thinking" | "redacted_thinking" => ReplyPart::Reasoning(block.clone()),
        _ => ReplyPart::empty_text(),
    })
}

fn extend(position: usize, delta: &Value, reply: &mut ReplyBuilder) -> Result<(), ModelFailure> {
    let field = match string(delta, "type") {
        "text_delta" => return reply.append_text(position, string(delta, "text")),
        "input_json_delta" => "partial_json",
        "thinking_delta" => "thinking",
        "signature_delta" => "signature",
        _ => return Ok(()),
    };
    let more = string(delta, field);
    reply.count_bytes(more.len())?;
    match reply.part_mut(position) {
        Some(ReplyPart::Call(call)) => call.arguments.push_str(more),
        Some(ReplyPart::Reasoning(block)) => append(block, field, more),
        _ => {}
    }
    Ok(())
}

fn stop_reason(holder: &Value) -> Option<StopReason> {
    match string(holder, "stop_reason") {
        "" => None,
        "max_tokens" | "model_context_window_exceeded" => Some(StopReason::Length),
        "refusal" => Some(StopReason::Refusal),
        _ => Some(StopReason::Finished),
    }
}

/// Counts are running totals, any of which an event may leave out. `input_tokens` excludes the cache.
fn usage(holder: &Value, reply: &mut ReplyBuilder) {
    let counts = &holder["usage"];
    reply.note_billing(counts);
    if count(counts, "/input_tokens").or(count(counts, "/output_tokens")).is_none() {
        return;
    }
    let known = reply.usage().unwrap_or_default();
    let latest = |name, known: u64| count(counts, name).filter(|count| *count > 0).unwrap_or(known);
    let uncached = known.input.saturating_sub(known.cache_read).saturating_sub(known.cache_write);
    let cache_read = latest("/cache_read_input_tokens", known.cache_read);
    let cache_write = latest("/cache_creation_input_tokens", known.cache_write);
    let input =
        latest("/input_tokens", uncached).saturating_add(cache_read).saturating_add(cache_write);
    let output = latest("/output_tokens", known.output);
    reply.set_usage(TokenUsage { input, cache_read, cache_write, output });
}
