//! A conversation with a model, in no provider's format.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::image::Image;
use crate::tool::{ToolCall, ToolResult, ToolSpec};

/// A wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    /// Chat Completions.
    OpenaiChat,
    /// Anthropic Messages.
    AnthropicMessages,
    /// OpenAI Responses.
    OpenaiResponses,
}

impl Protocol {
    /// Its name in a route.
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenaiChat => "openai-chat",
            Self::AnthropicMessages => "anthropic-messages",
            Self::OpenaiResponses => "openai-responses",
        }
    }
}

/// One message of a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "lowercase")]
pub enum Message {
    /// From the caller or the rein.
    User {
        /// What is said.
        text: String,
        /// Pictures that go with the text.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
    },
    /// From the model.
    Assistant(AssistantMessage),
    /// The result of one of the preceding assistant message's calls.
    Tool(ToolResult),
}

impl Message {
    /// A user message of text alone.
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into(), images: Vec::new() }
    }
}

/// What a model said.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AssistantMessage {
    /// Its text.
    pub text: String,
    /// The calls that it proposes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// What the provider wants back unchanged, such as signed reasoning. Only the wire format
    /// that wrote it reads it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Value>,
}

/// One request. The profile, not the rein, chooses the model.
#[derive(Clone, Copy, Debug)]
pub struct ModelRequest<'a> {
    /// The system prompt.
    pub system: &'a str,
    /// The conversation so far.
    pub messages: &'a [Message],
    /// The tools on offer.
    pub tools: &'a [ToolSpec],
}

/// One whole reply.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelReply {
    /// What the model said. A call that was cut off is not in it.
    pub message: AssistantMessage,
    /// Why it stopped.
    pub stop: StopReason,
    /// What the provider counted, if it said.
    pub usage: Option<TokenUsage>,
    /// The model that the provider said answered.
    pub reported_model: Option<String>,
}

/// Why a model stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    /// It finished its message.
    Finished,
    /// It ran out of output tokens.
    Length,
    /// It or its provider declined to answer.
    Refusal,
}

display_as_serialized!(StopReason);

/// The tokens of one request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenUsage {
    /// All tokens sent, those read from or written to a cache included.
    pub input: u64,
    /// Those of them that were read from a cache.
    pub cache_read: u64,
    /// Those of them that were written to a cache.
    pub cache_write: u64,
    /// Tokens generated, reasoning included.
    pub output: u64,
}
