//! A conversation as a Chat Completions request.

use std::borrow::Cow;

use glas_core::image::Image;
use glas_core::model::{AssistantMessage, Message, ModelRequest};
use glas_core::tool::ToolSpec;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::ChatCompletions;
use crate::formats::common::openai::{as_data_url, as_string};
use crate::wire::{
    CacheMarks, ClientHalf, Encoded, MessagePart, RequestOptions, WireFormat as _, encoded,
    ordered_parts, sendable_arguments,
};

impl ClientHalf for ChatCompletions {
    fn encode_messages(
        &self,
        conversation: &[Message],
        marks: CacheMarks,
        options: RequestOptions,
    ) -> serde_json::Result<Vec<Encoded>> {
        let content = |text, marked| content(text, marked, options);
        let mut messages = Vec::with_capacity(conversation.len());
        // A tool message cannot carry pictures, so they follow the last result of their reply.
        let mut pictures = Vec::new();
        for (position, message) in conversation.iter().enumerate() {
            let marked = marks.contains(&Some(position));
            messages.push(match message {
                Message::User { text, images } if images.is_empty() => {
                    ChatMessage::User { content: content(text, marked) }
                }
                Message::User { text, images } => ChatMessage::User {
                    content: MessageContent::Parts(parts(text.into(), images).collect()),
                },
                Message::Assistant(message) => assistant(message),
                Message::Tool(result) => {
                    if !result.images.is_empty() {
                        let label = format!("From the result of call {}:", result.call_id);
                        pictures.extend(parts(label.into(), &result.images));
                    }
                    ChatMessage::Tool {
                        tool_call_id: &result.call_id,
                        content: content(&result.text, marked),
                    }
                }
            });
            if !pictures.is_empty()
                && !matches!(conversation.get(position + 1), Some(Message::Tool(_)))
            {
                messages.push(ChatMessage::User {
                    content: MessageContent::Parts(std::mem::take(&mut pictures)),
                });
            }
        }
        encoded(&messages)
    }

    fn encode_body(
        &self,
        request: ModelRequest,
        messages: Vec<&RawValue>,
        options: RequestOptions,
    ) -> serde_json::Result<Vec<u8>> {
        let system = ChatMessage::System { content: content(request.system, true, options) };
        let system = encoded(Some(system).filter(|_| !request.system.is_empty()).as_slice())?;
        serde_json::to_vec(&RequestBody {
            model: options.model,
            tools: request.tools.iter().map(|function| FunctionTool { function }).collect(),
            messages: system.iter().map(|item| &**item).chain(messages).collect(),
            stream: true,
            stream_options: StreamOptions { include_usage: true },
            max_tokens: options.output_cap.filter(|_| !options.fallback),
            max_completion_tokens: options.output_cap.filter(|_| options.fallback),
            temperature: options.temperature,
        })
    }

    /// OpenAI's newer models refuse `max_tokens`, but it is the only cap that many other servers know.
    fn needs_fallback(&self, rejection: &str) -> bool {
        rejection.contains("max_completion_tokens")
    }
}

/// Behind OpenRouter and its like, Anthropic's models cache only what is marked.
fn content<'a>(text: &'a str, marked: bool, options: RequestOptions) -> MessageContent<'a> {
    if marked && options.model.contains("anthropic/") && !text.is_empty() {
        MessageContent::Marked([MarkedText { text, cache_control: CacheControl::Ephemeral }])
    } else {
        MessageContent::Plain(text)
    }
}

fn parts<'a>(text: Cow<'a, str>, images: &'a [Image]) -> impl Iterator<Item = ContentPart<'a>> {
    let images = images.iter().map(|url| ContentPart::ImageUrl { image_url: ImageUrl { url } });
    [ContentPart::Text { text }].into_iter().chain(images)
}

fn assistant(message: &AssistantMessage) -> ChatMessage<'_> {
    let mut reasoning = None;
    let mut tool_calls = Vec::new();
    for part in ordered_parts(message, ChatCompletions.protocol()) {
        match part {
            MessagePart::Reasoning(fields) => reasoning = fields.as_object(),
            MessagePart::Text(..) => {}
            MessagePart::Call(call, extra_content) => {
                let function = Function { name: &call.name, arguments: sendable_arguments(call) };
                tool_calls.push(FunctionCall { id: &call.id, function, extra_content });
            }
        }
    }
    let content = (tool_calls.is_empty() || !message.text.is_empty()).then_some(&*message.text);
    ChatMessage::Assistant { content, tool_calls, reasoning }
}

#[derive(Serialize)]
struct RequestBody<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<FunctionTool<'a>>,
    messages: Vec<&'a RawValue>,
    stream: bool,
    stream_options: StreamOptions,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct FunctionTool<'a> {
    function: &'a ToolSpec,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum ChatMessage<'a> {
    System {
        content: MessageContent<'a>,
    },
    User {
        content: MessageContent<'a>,
    },
    Assistant {
        content: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<FunctionCall<'a>>,
        #[serde(flatten)]
        reasoning: Option<&'a serde_json::Map<String, Value>>,
    },
    Tool {
        tool_call_id: &'a str,
        content: MessageContent<'a>,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum MessageContent<'a> {
    Plain(&'a str),
    Marked([MarkedText<'a>; 1]),
    Parts(Vec<ContentPart<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentPart<'a> {
    Text { text: Cow<'a, str> },
    ImageUrl { image_url: ImageUrl<'a> },
}

/// Text that ends a prefix to cache.
#[derive(Serialize)]
#[serde(tag = "type", rename = "text")]
struct MarkedText<'a> {
    text: &'a str,
    cache_control: CacheControl,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum CacheControl {
    Ephemeral,
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    #[serde(serialize_with = "as_data_url")]
    url: &'a Image,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct FunctionCall<'a> {
    id: &'a str,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    #[serde(serialize_with = "as_string")]
    arguments: &'a Value,
}
