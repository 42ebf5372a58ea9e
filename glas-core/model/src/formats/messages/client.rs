//! A conversation as an Anthropic Messages request.

use glas_core::image::Image;
use glas_core::model::{Message, ModelRequest};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Messages;
use crate::wire::{
    CacheMarks, ClientHalf, Encoded, MessagePart, RequestOptions, WireFormat as _, encoded,
    ordered_parts, sendable_arguments,
};

impl ClientHalf for Messages {
    fn encode_messages(
        &self,
        conversation: &[Message],
        marks: CacheMarks,
        _: RequestOptions,
    ) -> serde_json::Result<Vec<Encoded>> {
        let mut messages: Vec<RoleMessage> = Vec::new();
        let mut add = |role, block| match messages.last_mut() {
            Some(last) if last.role == role => last.content.push(block),
            _ => messages.push(RoleMessage { role, content: vec![block] }),
        };
        for (position, message) in conversation.iter().enumerate() {
            let marked = marks.contains(&Some(position));
            match message {
                Message::User { text, images } => {
                    for image in images {
                        add("user", CacheableBlock::new(image.into(), false));
                    }
                    add("user", CacheableBlock::new(Block::Text { text: non_blank(text) }, marked));
                }
                Message::Tool(result) => {
                    let text = non_blank(&result.text);
                    let content = if result.images.is_empty() {
                        ResultContent::Text(text)
                    } else {
                        let images = result.images.iter().map(Block::from);
                        ResultContent::Blocks(
                            [Block::Text { text }].into_iter().chain(images).collect(),
                        )
                    };
                    let block = Block::ToolResult {
                        tool_use_id: &result.call_id,
                        content,
                        is_error: result.is_error,
                    };
                    add("user", CacheableBlock::new(block, marked));
                }
                Message::Assistant(message) => {
                    for part in ordered_parts(message, self.protocol()) {
                        let block = match part {
                            MessagePart::Reasoning(block) => Block::Reasoning(block),
                            MessagePart::Text(text, _) => Block::Text { text },
                            MessagePart::Call(call, _) => Block::ToolUse {
                                id: &call.id,
                                name: &call.name,
                                input: sendable_arguments(call),
                            },
                        };
                        add("assistant", CacheableBlock::new(block, false));
                    }
                }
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
        let tools = request.tools.iter().map(|tool| ToolDefinition {
            name: &tool.name,
            description: &tool.description,
            input_schema: &tool.parameters,
        });
        let system = Some(request.system).filter(|text| !text.trim().is_empty());
        serde_json::to_vec(&RequestBody {
            model: options.model,
            tools: tools.collect(),
            system: system.map(|text| [CacheableBlock::new(Block::Text { text }, true)]),
            messages,
            stream: true,
            max_tokens: options.output_cap,
            temperature: options.temperature,
        })
    }

    fn needs_fallback(&self, _: &str) -> bool {
        false
    }
}

/// The API refuses a blank block.
fn non_blank(text: &str) -> &str {
    if text.trim().is_empty() { "(empty)" } else { text }
}

#[derive(Serialize)]
struct RequestBody<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<ToolDefinition<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<[CacheableBlock<'a>; 1]>,
    messages: Vec<&'a RawValue>,
    stream: bool,
    max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
}

#[derive(Serialize)]
struct ToolDefinition<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

/// All the blocks that one role has in a row. The results of parallel calls must share a message.
#[derive(Serialize)]
struct RoleMessage<'a> {
    role: &'static str,
    content: Vec<CacheableBlock<'a>>,
}

/// A block, which may mark the end of a prefix to cache.
#[derive(Serialize)]
struct CacheableBlock<'a> {
    #[serde(flatten)]
    block: Block<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheControl>,
}

impl<'a> CacheableBlock<'a> {
    fn new(block: Block<'a>, marked: bool) -> Self {
        Self { block, cache_control: marked.then_some(CacheControl::Ephemeral) }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum CacheControl {
    Ephemeral,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: ImageSource<'a>,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a Value,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: ResultContent<'a>,
        is_error: bool,
    },
    #[serde(untagged)]
    Reasoning(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum ResultContent<'a> {
    Text(&'a str),
    Blocks(Vec<Block<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct ImageSource<'a> {
    media_type: &'a str,
    data: &'a str,
}

impl<'a> From<&'a Image> for Block<'a> {
    fn from(image: &'a Image) -> Self {
        Self::Image { source: ImageSource { media_type: &image.media_type, data: &image.data } }
    }
}
