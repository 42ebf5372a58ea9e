//! Reads a Responses reply. Deltas are only passed on for display, and the reply is built from
//! the finished items.

use glas_core::model::{StopReason, TokenUsage};
use serde_json::{Value, json};

use super::NAMESPACE_SEPARATOR;
use crate::failure::{ModelFailure, Retry};
use crate::formats::common::openai::arguments;
use crate::wire::{
    PartialCall, ReplyBuilder, ReplyPart, ReplyReader, Requester, count, list, present, string,
};

#[derive(Default)]
pub(super) struct ResponsesReader {
    /// The finished items, for servers that leave `output` out of the closing event.
    finished: Vec<Value>,
    calls_begun: usize,
    text_emitted: bool,
    /// Whether the request was an outside agent's, which may offer free-form tools and namespaces.
    relayed: bool,
}

impl ReplyReader for ResponsesReader {
    fn event(&mut self, event: &Value, reply: &mut ReplyBuilder) -> Result<(), ModelFailure> {
        match string(event, "type") {
            "response.output_text.delta" | "response.refusal.delta" => {
                self.text_emitted = true;
                reply.emit_text(string(event, "delta"));
            }
            "response.output_item.added" if self.is_call(&event["item"]) => {
                self.calls_begun += 1;
            }
            "response.output_item.done" => {
                reply.count_bytes(event["item"].to_string().len())?;
                self.finished.push(event["item"].clone());
            }
            name => {
                if let Some(status @ ("completed" | "incomplete" | "failed")) =
                    name.strip_prefix("response.")
                {
                    self.close(status, &event["response"], reply)?;
                }
            }
        }
        Ok(())
    }

    fn whole(&mut self, body: &Value, reply: &mut ReplyBuilder) -> Result<(), ModelFailure> {
        match string(body, "status") {
            status @ ("completed" | "incomplete" | "failed") => self.close(status, body, reply),
            _ => Ok(()),
        }
    }

    fn may_omit_stop_reason(&self) -> bool {
        false
    }
}

impl ResponsesReader {
    pub(super) fn new(requester: Requester) -> Self {
        Self { relayed: requester == Requester::Agent, ..Self::default() }
    }

    fn is_call(&self, item: &Value) -> bool {
        let kind = string(item, "type");
        kind == "function_call" || (self.relayed && kind == "custom_tool_call")
    }

    fn call(&self, item: &Value) -> Result<PartialCall, ModelFailure> {
        let (id, name) = (string(item, "call_id").to_owned(), string(item, "name").to_owned());
        let mut call = PartialCall { id, name, arguments: arguments(item), extra: None };
        if !self.relayed {
            return Ok(call);
        }
        let namespace = string(item, "namespace");
        if call.name.contains(':') || namespace.contains(':') {
            return Err(ModelFailure::misbehaved(
                "a tool call has a colon in its name",
                Retry::Soon,
            ));
        }
        if !namespace.is_empty() {
            call.name = format!("{namespace}{NAMESPACE_SEPARATOR}{}", call.name);
        }
        let free_form = string(item, "type") == "custom_tool_call";
        if free_form {
            call.arguments = json!({"input": string(item, "input")}).to_string();
        }
        call.extra = Some(json!({"id": string(item, "id"), "free_form": free_form}));
        Ok(call)
    }

    fn close(
        &self,
        status: &str,
        response: &Value,
        reply: &mut ReplyBuilder,
    ) -> Result<(), ModelFailure> {
        reply.note_model(string(response, "model"));
        let usage = &response["usage"];
        reply.note_billing(usage);
        if let Some(input) = count(usage, "/input_tokens") {
            reply.set_usage(TokenUsage {
                input,
                cache_read: count(usage, "/input_tokens_details/cached_tokens").unwrap_or(0),
                cache_write: count(usage, "/input_tokens_details/cache_write_tokens").unwrap_or(0),
                output: count(usage, "/output_tokens").unwrap_or(0),
            });
        }
        let reason = (status, string(&response["incomplete_details"], "reason"));
        let mut stop = match (reason, string(response, "status")) {
            (("failed", _), _) => return Err(ModelFailure::from_event(&response["error"])),
            ((_, "content_filter"), _) => StopReason::Refusal,
            (("incomplete", _), _) | (_, "incomplete") => StopReason::Length,
            _ => StopReason::Finished,
        };
        let output = list(response, "output");
        if self.finished.is_empty() {
            reply.count_bytes(response["output"].to_string().len())?;
        }
        let mut calls = 0;
        for item in if output.is_empty() { &self.finished } else { output } {
            match string(item, "type") {
                "message" => {
                    let mut text = String::new();
                    for part in list(item, "content") {
                        if string(part, "type") == "refusal" {
                            stop = StopReason::Refusal;
                        }
                        text.extend([string(part, "text"), string(part, "refusal")]);
                    }
                    if !self.text_emitted {
                        reply.emit_text(&text);
                    }
                    reply.open(ReplyPart::Text { text, extra: present(item, "phase").cloned() })?;
                }
                _ if self.is_call(item) && !is_cut(item, stop) => {
                    calls += 1;
                    reply.open(ReplyPart::Call(self.call(item)?))?;
                }
                // Reasoning without its content cannot be sent back, as the provider stores nothing.
                "reasoning" if !string(item, "encrypted_content").is_empty() => {
                    reply.open(ReplyPart::Reasoning(item.clone()))?;
                }
                _ => {}
            }
        }
        if stop == StopReason::Finished && calls < self.calls_begun {
            return Err(ModelFailure::misbehaved("a tool call began and never ended", Retry::Soon));
        }
        reply.set_stop(stop);
        reply.end();
        Ok(())
    }
}

/// Whether a call was cut short. Free-form input has no syntax that would show it, so at the length
/// limit such a call counts as cut unless its status says that it is complete.
fn is_cut(call: &Value, stop: StopReason) -> bool {
    let (status, free_form) = (string(call, "status"), string(call, "type") == "custom_tool_call");
    status == "incomplete" || (free_form && stop == StopReason::Length && status != "completed")
}
