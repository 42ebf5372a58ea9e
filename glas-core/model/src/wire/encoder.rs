//! Encodes a conversation as a request's body.
//!
//! Each request repeats the whole conversation, so the start that no longer changes is encoded once
//! and cached.

use glas_core::Result;
use glas_core::model::{Message, ModelRequest};

use super::{CacheMarks, Encoded, RequestOptions, WireFormat};

/// The cache of one client. Every call must give it the same format and the same model.
#[derive(Default)]
pub(crate) struct Encoder {
    cached: Vec<Message>,
    /// `cached` in wire form.
    entries: Vec<Encoded>,
}

impl Encoder {
    /// The body of a streamed request. The same conversation always gives the same bytes.
    pub(crate) fn encode(
        &mut self,
        format: &dyn WireFormat,
        request: ModelRequest<'_>,
        options: RequestOptions<'_>,
    ) -> Result<Vec<u8>> {
        let (stable, recent) = request.messages.split_at(stable_length(request.messages));
        if !stable.starts_with(&self.cached) {
            *self = Self::default();
        }
        let uncached = stable.get(self.cached.len()..).unwrap_or_default();
        self.entries.extend(format.encode_messages(uncached, CacheMarks::default(), options)?);
        self.cached.extend_from_slice(uncached);

        let recent = format.encode_messages(recent, marks(recent), options)?;
        let all = self.entries.iter().chain(&recent).map(|entry| &**entry).collect();
        Ok(format.encode_body(request, all, options)?)
    }
}

/// Marks where this request ends, and where the one before it did. The second mark is needed because
/// the provider looks for a cached prefix only 20 blocks back from a mark, and one turn of parallel
/// calls can add more.
fn marks(messages: &[Message]) -> CacheMarks {
    let last_reply = messages.iter().rposition(|message| matches!(message, Message::Assistant(_)));
    [messages.len().checked_sub(1), last_reply.and_then(|position| position.checked_sub(1))]
}

/// How many messages at the start will be encoded the same way in every later request.
///
/// The marks move with each request, so those messages end before the earlier mark. Formats join
/// neighbouring messages of one role and leave out empty replies, so they also end just before a
/// reply that is not empty and follows a user message or a result.
fn stable_length(messages: &[Message]) -> usize {
    let [_, earlier_mark] = marks(messages);
    let unmarked = messages.get(..=earlier_mark.unwrap_or(0)).unwrap_or_default();
    let boundary = unmarked.windows(2).rposition(|pair| match pair {
        [Message::User { .. } | Message::Tool(_), Message::Assistant(reply)] => {
            !(reply.calls.is_empty() && reply.text.trim().is_empty())
        }
        _ => false,
    });
    boundary.map_or(0, |before| before + 1)
}

#[cfg(test)]
mod tests {
    use glas_core::image::Image;
    use glas_core::model::{AssistantMessage, Protocol};
    use glas_core::tool::{ToolCall, ToolResult};
    use serde_json::json;

    use super::*;

    fn any_message(random: &mut fastrand::Rng) -> Message {
        let text = ["", "one", "two"][random.usize(..3)].to_owned();
        let call = ToolCall { id: "c".into(), name: "n".into(), arguments: json!({ "a": text }) };
        let images =
            vec![Image { media_type: "image/png".into(), data: "AA".into() }; random.usize(..2)];
        match random.u8(..3) {
            0 => Message::User { text, images },
            1 => Message::Tool(ToolResult { images, ..ToolResult::new("c", text, false) }),
            _ => Message::Assistant(AssistantMessage {
                text,
                calls: vec![call; random.usize(..2)],
                opaque: None,
            }),
        }
    }

    #[test]
    fn a_conversation_that_grows_or_is_edited_reads_as_if_encoded_whole() {
        let options = RequestOptions {
            model: "anthropic/m",
            output_cap: None,
            temperature: None,
            fallback: false,
        };
        let mut random = fastrand::Rng::with_seed(7);
        for protocol in
            [Protocol::OpenaiChat, Protocol::AnthropicMessages, Protocol::OpenaiResponses]
        {
            let format = crate::formats::of(protocol);
            let (mut encoder, mut all) = (Encoder::default(), Vec::new());
            for _ in 0..400 {
                all.push(any_message(&mut random));
                let place = random.usize(..all.len());
                match random.u8(..12) {
                    0 => all[place] = any_message(&mut random),
                    1 => all.truncate(place),
                    _ => {}
                }
                let request = ModelRequest { system: "", messages: &all, tools: &[] };
                let entries = format.encode_messages(&all, marks(&all), options).unwrap();
                let entries = entries.iter().map(|entry| &**entry).collect();
                assert_eq!(
                    str::from_utf8(&encoder.encode(format, request, options).unwrap()),
                    str::from_utf8(&format.encode_body(request, entries, options).unwrap())
                );
            }
        }
    }
}
