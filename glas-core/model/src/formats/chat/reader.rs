//! Reads a Chat Completions reply, in the many ways that servers write one.

use glas_core::model::{StopReason, TokenUsage};
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use crate::failure::{ModelFailure, Retry};
use crate::formats::common::openai::arguments;
use crate::wire::{
    PartialCall, ReplyBuilder, ReplyPart, ReplyReader, append, count, list, present, string,
};

#[derive(Default)]
pub(super) struct ChatReader {
    /// The `index` that each call came under, and its position in the reply.
    calls: Vec<(Option<u64>, usize)>,
    text: Option<usize>,
    refused: bool,
}

impl ReplyReader for ChatReader {
    fn event(&mut self, event: &Value, reply: &mut ReplyBuilder) -> Result<(), ModelFailure> {
        envelope(event, reply);
        let Some(choice) = list(event, "choices").first() else { return Ok(()) };
        self.content(&choice["delta"], reply)?;
        for fragment in list(&choice["delta"], "tool_calls") {
            let position = match self.continued(fragment, reply) {
                Some(position) => position,
                None => self.open_call(fragment, reply)?,
            };
            extend_call(position, fragment, reply)?;
        }
        self.stop(choice, reply)
    }

    fn whole(&mut self, body: &Value, reply: &mut ReplyBuilder) -> Result<(), ModelFailure> {
        envelope(body, reply);
        let Some(choice) = list(body, "choices").first() else { return Ok(()) };
        let Some(message) = present(choice, "message") else { return Ok(()) };
        self.content(message, reply)?;
        for call in list(message, "tool_calls") {
            extend_call(self.open_call(call, reply)?, call, reply)?;
        }
        reply.set_stop(StopReason::Finished);
        self.stop(choice, reply)
    }

    /// Some servers close a stream with `[DONE]` and give no reason.
    fn may_omit_stop_reason(&self) -> bool {
        true
    }
}

impl ChatReader {
    fn content(&mut self, delta: &Value, reply: &mut ReplyBuilder) -> Result<(), ModelFailure> {
        let (thought, details) =
            (string(delta, "reasoning_content"), list(delta, "reasoning_details"));
        if !thought.is_empty() || !details.is_empty() {
            reply.count_bytes(thought.len())?;
            // All reasoning goes into one part, which comes first wherever in the stream it began.
            if !matches!(reply.part(0), Some(ReplyPart::Reasoning(_))) {
                reply.prepend(ReplyPart::Reasoning(Value::Object(Map::new())));
                let positions = self.calls.iter_mut().map(|(_, position)| position);
                positions.chain(&mut self.text).for_each(|position| *position += 1);
            }
            let mut grown = 0;
            if let Some(ReplyPart::Reasoning(fields)) = reply.part_mut(0) {
                if !thought.is_empty() {
                    append(fields, "reasoning_content", thought);
                }
                grown = details.iter().map(|detail| add_detail(fields, detail)).sum();
            }
            reply.count_bytes(grown)?;
        }
        let refusal = string(delta, "refusal");
        self.refused |= !refusal.is_empty();
        let parts = list(delta, "content").iter().map(|part| string(part, "text"));
        for more in parts.chain([string(delta, "content"), refusal]).filter(|more| !more.is_empty())
        {
            let position = match self.text {
                Some(position) => position,
                None => *self.text.insert(reply.open(ReplyPart::empty_text())?),
            };
            reply.append_text(position, more)?;
        }
        Ok(())
    }

    /// The position of the call that `fragment` continues, or `None` if it starts a new one.
    ///
    /// Servers reuse or omit both indexes and ids, so neither decides alone. The fragment goes to the
    /// latest call that neither contradicts or, if it has no id and no name, to the latest of all.
    /// It still starts a new call if that one's arguments are complete, and it brings another name,
    /// or the same name with new arguments.
    fn continued(&self, fragment: &Value, reply: &ReplyBuilder) -> Option<usize> {
        let (index, id) = (fragment["index"].as_u64(), string(fragment, "id"));
        let function = &fragment["function"];
        let named = !string(function, "name").is_empty();
        let mut calls = self.calls.iter().rev().filter_map(|&(index, position)| {
            let Some(ReplyPart::Call(call)) = reply.part(position) else { return None };
            Some((index, position, call))
        });
        let latest = calls.clone().next();
        let found = calls.find(|(at, _, call)| {
            (index.is_none() || at.is_none() || *at == index)
                && (id.is_empty() || call.id == id || (call.id.is_empty() && !named))
        });
        let (_, position, call) = found.or(latest.filter(|_| id.is_empty() && !named))?;
        let starts_again = named
            && !call.name.is_empty()
            && (call.name != string(function, "name") || arguments(function).starts_with('{'))
            && call.arguments.trim_end().ends_with('}')
            && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
        (!starts_again).then_some(position)
    }

    fn open_call(
        &mut self,
        fragment: &Value,
        reply: &mut ReplyBuilder,
    ) -> Result<usize, ModelFailure> {
        let position = reply.open(ReplyPart::Call(PartialCall::default()))?;
        self.calls.push((fragment["index"].as_u64(), position));
        Ok(position)
    }

    fn stop(&self, choice: &Value, reply: &mut ReplyBuilder) -> Result<(), ModelFailure> {
        if let Some(error) = present(choice, "error") {
            return Err(ModelFailure::from_event(error));
        }
        reply.set_stop(match string(choice, "finish_reason") {
            "" => return Ok(()),
            "error" | "abort" | "insufficient_system_resource" => {
                return Err(ModelFailure::unavailable(
                    "the provider broke off the reply",
                    Retry::Soon,
                ));
            }
            "length" | "model_length" => StopReason::Length,
            "content_filter" => StopReason::Refusal,
            _ if self.refused => StopReason::Refusal,
            _ => reply.stop().unwrap_or(StopReason::Finished),
        });
        Ok(())
    }
}

fn envelope(chunk: &Value, reply: &mut ReplyBuilder) {
    reply.note_model(string(chunk, "model"));
    let usage = &chunk["usage"];
    reply.note_billing(usage);
    if let Some(input) = count(usage, "/prompt_tokens") {
        // Gemini counts reasoning only in the total.
        let beyond_input = count(usage, "/total_tokens").unwrap_or(0).saturating_sub(input);
        reply.set_usage(TokenUsage {
            input,
            cache_read: count(usage, "/prompt_tokens_details/cached_tokens").unwrap_or(0),
            cache_write: count(usage, "/prompt_tokens_details/cache_write_tokens").unwrap_or(0),
            output: count(usage, "/completion_tokens").unwrap_or(0).max(beyond_input),
        });
    }
}

fn extend_call(
    position: usize,
    fragment: &Value,
    reply: &mut ReplyBuilder,
) -> Result<(), ModelFailure> {
    let Some(ReplyPart::Call(call)) = reply.part_mut(position) else { return Ok(()) };
    let size = |call: &PartialCall| call.id.len() + call.name.len() + call.arguments.len();
    let before = size(call);
    let name = string(&fragment["function"], "name");
    if call.id.is_empty() {
        call.id.push_str(string(fragment, "id"));
    }
    if call.name != name {
        call.name.push_str(name);
    }
    call.arguments.push_str(&arguments(&fragment["function"]));
    let mut grown = size(call) - before;
    if let Some(extra) = present(fragment, "extra_content") {
        grown += extra.to_string().len();
        call.extra = Some(extra.clone());
    }
    reply.count_bytes(grown)
}

/// Adds to `reasoning_details`, and gives the bytes added. A block of text is streamed in
/// fragments, the last with the signature of the whole, and has to go back as one.
fn add_detail(fields: &mut Value, detail: &Value) -> usize {
    let details =
        fields.as_object_mut().map(|all| all.entry("reasoning_details").or_insert(json!([])));
    let Some(Value::Array(details)) = details else { return 0 };
    let field = match string(detail, "type") {
        "reasoning.text" => Some("text"),
        "reasoning.summary" => Some("summary"),
        _ => None,
    };
    let open = details.last_mut().filter(|last| {
        ["type", "index"].iter().all(|name| last.get(name) == detail.get(name))
            && (present(detail, "id").is_none() || last.get("id") == detail.get("id"))
            && string(last, "signature").is_empty()
    });
    let (Some(open), Some(field)) = (open, field) else {
        details.push(detail.clone());
        return detail.to_string().len();
    };
    let more = [field, "signature"].map(|name| (name, string(detail, name)));
    for (name, text) in more.iter().filter(|(_, text)| !text.is_empty()) {
        append(open, name, text);
    }
    more.iter().map(|(_, text)| text.len()).sum()
}
