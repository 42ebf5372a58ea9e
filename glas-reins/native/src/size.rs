//! Estimates of size in tokens, and cutting a message down.

use glas_core::model::Message;
use glas_core::text::HeadTail;
use glas_core::tool::ToolSpec;
use serde_json::Value;

/// Code, numbers and most scripts other than Latin take about this many bytes a token.
pub(crate) const BYTES_PER_TOKEN: usize = 3;
const PROSE_BYTES_PER_TOKEN: usize = 4;
/// For the role, the id and the markup around a message, a call or a tool.
const FRAMING: usize = 16;
/// Providers scale a picture down to about this.
const IMAGE: usize = 1600;

pub(crate) fn of_text(text: &str) -> usize {
    text.len().div_ceil(BYTES_PER_TOKEN)
}

pub(crate) fn of_messages(messages: &[Message]) -> usize {
    messages.iter().map(of_message).sum()
}

pub(crate) fn of_message(message: &Message) -> usize {
    let json = |value: &Value| of_text(&value.to_string());
    let content = match message {
        Message::User { text, images } => of_text(text) + images.len() * IMAGE,
        Message::Tool(result) => of_text(&result.text) + result.images.len() * IMAGE,
        Message::Assistant(reply) => {
            let calls = reply.calls.iter().map(|call| FRAMING + json(&call.arguments));
            of_text(&reply.text) + calls.sum::<usize>() + reply.opaque.as_ref().map_or(0, json)
        }
    };
    FRAMING + content
}

/// What every request holds besides the conversation.
pub(crate) fn of_preamble(system: &str, tools: &[ToolSpec]) -> usize {
    let bytes = |tool: &ToolSpec| tool.description.len() + tool.parameters.to_string().len();
    (system.len() + tools.iter().map(bytes).sum::<usize>()) / PROSE_BYTES_PER_TOKEN
        + tools.len() * FRAMING
}

/// Cuts each result, reply text and argument to `bytes`. What a user said stays whole.
pub(crate) fn shorten(message: &mut Message, bytes: usize) {
    match message {
        Message::Tool(result) if result.text.len() > bytes => {
            result.text = HeadTail::cut(&result.text, bytes)
                + "\n[Cut to fit the context window. Ask for a smaller part.]";
        }
        Message::User { .. } | Message::Tool(_) => {}
        Message::Assistant(reply) => {
            reply.text = HeadTail::cut(&reply.text, bytes);
            let arguments = reply.calls.iter_mut().filter_map(|c| c.arguments.as_object_mut());
            for value in arguments.flat_map(|arguments| arguments.values_mut()) {
                if let Value::String(text) = value {
                    *text = HeadTail::cut(text, bytes);
                }
            }
        }
    }
}

pub(crate) fn drop_images(message: &mut Message, why: &str) {
    let (text, images) = match message {
        Message::User { text, images } => (text, images),
        Message::Tool(result) => (&mut result.text, &mut result.images),
        Message::Assistant(_) => return,
    };
    if !std::mem::take(images).is_empty() {
        text.extend(["\n[The image was removed ", why, ".]"]);
    }
}
