//! A conversation as a Responses request, of which the provider stores nothing.

use glas_core::image::Image;
use glas_core::model::{Message, ModelRequest};
use glas_core::tool::ToolSpec;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{MIN_OUTPUT_CAP, Responses};
use crate::formats::common::openai::{as_data_url, as_string};
use crate::wire::{
    CacheMarks, ClientHalf, Encoded, MessagePart, RequestOptions, WireFormat as _, encoded,
    ordered_parts, sendable_arguments,
};

impl ClientHalf for Responses {
    fn encode_messages(
        &self,
        messages: &[Message],
        _: CacheMarks,
        _: RequestOptions,
    ) -> serde_json::Result<Vec<Encoded>> {
        let mut input = Vec::with_capacity(messages.len());
        for message in messages {
            match message {
                Message::User { text, images } => {
                    input.push(InputItem::Message {
                        role: "user",
                        content: parts(text, images),
                        phase: None,
                    });
                }
                Message::Tool(result) => {
                    input.push(InputItem::FunctionCallOutput {
                        call_id: &result.call_id,
                        output: match &result.images[..] {
                            [] => CallOutput::Text(&result.text),
                            images => CallOutput::Parts(parts(&result.text, images)),
                        },
                    });
                }
                Message::Assistant(message) => {
                    input.extend(
                        ordered_parts(message, self.protocol()).into_iter().map(InputItem::from),
                    );
                }
            }
        }
        encoded(&input)
    }

    fn encode_body(
        &self,
        request: ModelRequest,
        input: Vec<&RawValue>,
        options: RequestOptions,
    ) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&RequestBody {
            model: options.model,
            // Strict mode, the default here, would make every optional argument required.
            tools: request.tools.iter().map(|spec| FunctionTool { spec, strict: false }).collect(),
            instructions: request.system,
            input,
            stream: true,
            store: false,
            include: (!options.fallback).then_some(["reasoning.encrypted_content"]),
            max_output_tokens: options.output_cap.map(|cap| cap.max(MIN_OUTPUT_CAP)),
            temperature: options.temperature,
        })
    }

    /// Models that do not reason refuse a request for encrypted reasoning.
    fn needs_fallback(&self, rejection: &str) -> bool {
        rejection.contains("Encrypted content is not supported")
    }
}

fn parts<'a>(text: &'a str, images: &'a [Image]) -> Vec<ContentPart<'a>> {
    let images =
        images.iter().map(|image_url| ContentPart::InputImage { image_url, detail: "auto" });
    [ContentPart::InputText { text }].into_iter().chain(images).collect()
}

#[derive(Serialize)]
struct RequestBody<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<FunctionTool<'a>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    instructions: &'a str,
    input: Vec<&'a RawValue>,
    stream: bool,
    store: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<[&'static str; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct FunctionTool<'a> {
    #[serde(flatten)]
    spec: &'a ToolSpec,
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum InputItem<'a> {
    Message {
        role: &'static str,
        content: Vec<ContentPart<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a Value>,
    },
    FunctionCall {
        call_id: &'a str,
        name: &'a str,
        #[serde(serialize_with = "as_string")]
        arguments: &'a Value,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: CallOutput<'a>,
    },
    #[serde(untagged)]
    Reasoning(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentPart<'a> {
    InputText {
        text: &'a str,
    },
    InputImage {
        #[serde(serialize_with = "as_data_url")]
        image_url: &'a Image,
        detail: &'static str,
    },
    OutputText {
        text: &'a str,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum CallOutput<'a> {
    Text(&'a str),
    Parts(Vec<ContentPart<'a>>),
}

impl<'a> From<MessagePart<'a>> for InputItem<'a> {
    fn from(part: MessagePart<'a>) -> Self {
        match part {
            MessagePart::Reasoning(item) => Self::Reasoning(item),
            MessagePart::Text(text, phase) => Self::Message {
                role: "assistant",
                content: vec![ContentPart::OutputText { text }],
                phase,
            },
            MessagePart::Call(call, _) => Self::FunctionCall {
                call_id: &call.id,
                name: &call.name,
                arguments: sendable_arguments(call),
            },
        }
    }
}
