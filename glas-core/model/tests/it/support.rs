//! A client, a scripted model and the progress between them.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::sync::Mutex;
use std::time::Duration;

use glas_core::Result;
use glas_core::model::{Message, ModelReply, ModelRequest, TokenUsage};
use glas_core::tool::{ToolResult, ToolSpec};
use glas_model::{Billing, ModelClient, ModelEndpoint, Progress, Protocol};
use glas_testkit::{Reply, ScriptedModel};
use serde_json::{Value, json};

pub(crate) const CHAT: Protocol = Protocol::OpenaiChat;
pub(crate) const MESSAGES: Protocol = Protocol::AnthropicMessages;
pub(crate) const RESPONSES: Protocol = Protocol::OpenaiResponses;
pub(crate) const ALL: [Protocol; 3] = [CHAT, MESSAGES, RESPONSES];
pub(crate) const KEY: &str = "sk-test-0123456789";

/// What follows a base URL.
pub(crate) fn path(protocol: Protocol) -> &'static str {
    match protocol {
        CHAT => "chat/completions",
        MESSAGES => "messages",
        RESPONSES => "responses",
    }
}

pub(crate) struct TestClient {
    pub(crate) model: ScriptedModel,
    pub(crate) allowance: u64,
    pub(crate) seen: Mutex<ProgressLog>,
    client: ModelClient,
}

#[derive(Default)]
pub(crate) struct ProgressLog {
    pub(crate) text: String,
    pub(crate) retries: Vec<(Duration, String)>,
    pub(crate) wasted: Vec<TokenUsage>,
    pub(crate) billing: Billing,
}

impl TestClient {
    /// A client that does not retry.
    pub(crate) fn new(protocol: Protocol, replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::with(protocol, replies, |_| {})
    }

    pub(crate) fn with(
        protocol: Protocol,
        replies: impl IntoIterator<Item = Reply>,
        change: impl FnOnce(&mut ModelEndpoint),
    ) -> Self {
        let model = ScriptedModel::start(replies);
        let mut endpoint = ModelEndpoint {
            subscription: false,
            text_only: false,
            protocol,
            base_url: model.base_url(),
            credential: Some(KEY.into()),
            headers: BTreeMap::new(),
            model: "example".into(),
            max_output_tokens: None,
            temperature: None,
            stall_timeout: None,
            max_retries: Some(0),
        };
        change(&mut endpoint);
        let client = ModelClient::new(endpoint).unwrap();
        Self { model, client, allowance: u64::MAX, seen: Mutex::default() }
    }

    pub(crate) async fn ask(&self) -> Result<ModelReply> {
        self.send(&[user()]).await
    }

    /// Asks, answers each call and asks again. Gives the first reply.
    pub(crate) async fn two_turns(&self) -> ModelReply {
        let reply = self.ask().await.unwrap();
        self.send(&answered(&reply)).await.unwrap();
        reply
    }

    pub(crate) async fn send(&self, messages: &[Message]) -> Result<ModelReply> {
        let parameters = json!({"type": "object"});
        let tools = [ToolSpec { name: "read".into(), description: "Reads.".into(), parameters }];
        let progress = |progress: Progress<'_>| {
            let mut seen = self.seen.lock().unwrap();
            match progress {
                Progress::Text(text) => seen.text.push_str(text),
                Progress::Retrying { wait, cause, .. } => seen.retries.push((wait, cause.into())),
                Progress::Billed(billing) => seen.billing = billing,
                Progress::Wasted(usage) => seen.wasted.push(usage),
            }
        };
        let request = ModelRequest { system: "Be brief.", messages, tools: &tools };
        self.client.complete(request, || async { Ok(self.allowance) }, &progress).await
    }

    pub(crate) fn body(&self, number: usize) -> Value {
        self.model.requests()[number].body().clone()
    }
}

fn user() -> Message {
    Message::User { text: "Go.".into(), images: Vec::new() }
}

/// The conversation after `reply`, as it comes back from storage.
pub(crate) fn answered(reply: &ModelReply) -> Vec<Message> {
    let mut messages = vec![user(), Message::Assistant(reply.message.clone())];
    messages.extend(reply.message.calls.iter().map(|call| {
        let text = format!("ran {}", call.name);
        Message::Tool(ToolResult {
            call_id: call.id.clone(),
            text,
            is_error: false,
            images: Vec::new(),
        })
    }));
    serde_json::from_str(&serde_json::to_string(&messages).unwrap()).unwrap()
}

pub(crate) fn events(events: impl IntoIterator<Item = Value>) -> Reply {
    let mut stream = String::new();
    for event in events {
        let _ = write!(stream, "data: {event}\n\n");
    }
    Reply::raw(stream)
}

/// A chat stream of these deltas, with no `[DONE]`.
pub(crate) fn chat(deltas: impl IntoIterator<Item = Value>, finish: Option<&str>) -> Reply {
    let chunks = deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    events(chunks.chain([json!({"choices": [{"finish_reason": finish}]})]))
}

/// A chat delta with a piece of one call.
pub(crate) fn fragment(index: Option<usize>, id: &str, name: &str, arguments: &str) -> Value {
    let function = json!({"name": name, "arguments": arguments});
    json!({"tool_calls": [{"index": index, "id": id, "function": function}]})
}
