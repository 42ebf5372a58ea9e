//! What `AssistantMessage::opaque` holds, and how an earlier reply is rebuilt from it.
//!
//! It is `{PROTOCOL: [slot, …]}`, with a slot for each part of the reply, in order. A slot holds
//! reasoning (`kept`), the length of a text (`text`) or the place of a call (`call`). Calls are matched
//! to slots by position, because the gateway gives them new ids. Sessions store this form.

use std::sync::LazyLock;

use glas_core::model::{AssistantMessage, Protocol};
use glas_core::text;
use glas_core::tool::ToolCall;
use serde_json::{Value, json};

use super::{list, present};

/// The slots of a reply that is being finished.
#[derive(Default)]
pub(super) struct PartOrder {
    slots: Vec<Value>,
}

impl PartOrder {
    pub(super) fn reasoning(&mut self, value: Value) {
        self.slots.push(Value::from_iter([("kept", value)]));
    }

    pub(super) fn text(&mut self, bytes: usize, extra: Option<Value>) {
        self.slots.push(Value::from_iter([("text", Value::from(bytes)), ("extra", extra.into())]));
    }

    pub(super) fn call(&mut self, extra: Option<Value>) {
        self.slots.push(Value::from_iter([("call", Value::from(true)), ("extra", extra.into())]));
    }

    /// `None` if the provider wants nothing back.
    pub(super) fn into_opaque(self, protocol: Protocol) -> Option<Value> {
        let needed = |slot| present(slot, "kept").or(present(slot, "extra")).is_some();
        self.slots.iter().any(needed).then(|| json!({protocol.name(): self.slots}))
    }
}

/// A part of an earlier reply, with what the provider wants back beside it.
pub(crate) enum MessagePart<'a> {
    Reasoning(&'a Value),
    Text(&'a str, Option<&'a Value>),
    Call(&'a ToolCall, Option<&'a Value>),
}

/// The message's parts in the order that the model wrote them. All of its text and calls are there
/// even if it was edited since, or came from another protocol.
pub(crate) fn ordered_parts(
    message: &AssistantMessage,
    protocol: Protocol,
) -> Vec<MessagePart<'_>> {
    let slots = message.opaque.as_ref().map_or(&[][..], |opaque| list(opaque, protocol.name()));
    let last_text = slots.iter().rposition(|slot| present(slot, "text").is_some());
    let mut rest = message.text.as_str();
    let mut calls = message.calls.iter();
    let mut parts = Vec::new();
    for (position, slot) in slots.iter().enumerate() {
        let extra = present(slot, "extra");
        if let Some(kept) = present(slot, "kept") {
            parts.push(MessagePart::Reasoning(kept));
        } else if let Some(bytes) = slot["text"].as_u64() {
            let bytes = usize::try_from(bytes).ok().filter(|_| Some(position) != last_text);
            let part = text::head(rest, bytes.unwrap_or(usize::MAX));
            rest = rest.strip_prefix(part).unwrap_or_default();
            parts.push(MessagePart::Text(part, extra));
        } else {
            parts.extend(calls.next().map(|call| MessagePart::Call(call, extra)));
        }
    }
    parts.push(MessagePart::Text(rest, None));
    parts.extend(calls.map(|call| MessagePart::Call(call, None)));
    parts.retain(|part| !matches!(part, MessagePart::Text(text, _) if text.trim().is_empty()));
    // Providers refuse reasoning that leads to nothing, as after a reply that was cut short.
    while parts.pop_if(|part| matches!(part, MessagePart::Reasoning(_))).is_some() {}
    parts
}

/// Each call, with what the provider wants back beside it.
pub(crate) fn call_extras(
    message: &AssistantMessage,
    protocol: Protocol,
) -> impl Iterator<Item = (&ToolCall, Option<&Value>)> {
    ordered_parts(message, protocol).into_iter().filter_map(|part| match part {
        MessagePart::Call(call, extra) => Some((call, extra)),
        MessagePart::Reasoning(_) | MessagePart::Text(..) => None,
    })
}

/// A call's arguments, or `{}` for broken ones, which would make every later request fail.
pub(crate) fn sendable_arguments(call: &ToolCall) -> &Value {
    static EMPTY: LazyLock<Value> = LazyLock::new(|| json!({}));
    if call.arguments.is_object() { &call.arguments } else { &EMPTY }
}
