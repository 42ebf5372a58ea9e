//! A request that the scripted model received.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use glas_core::model::Protocol;
use serde::Deserialize;
use serde_json::Value;

/// One request. Its methods read all three formats.
#[derive(Clone, Debug)]
pub struct Request {
    /// The path, without the query.
    pub path: String,
    /// The query, if there was one.
    pub query: Option<String>,
    /// The headers, by lower-case name.
    pub headers: BTreeMap<String, String>,
    /// Which of the server's connections carried it, from 0.
    pub connection: usize,
    bytes: Bytes,
    parsed: Arc<OnceLock<Value>>,
}

impl Request {
    /// The body, parsed when first asked for. It is null if it is not JSON.
    pub fn body(&self) -> &Value {
        self.parsed.get_or_init(|| serde_json::from_slice(&self.bytes).unwrap_or_default())
    }

    /// The body as it was sent.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// A header's value.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(&name.to_ascii_lowercase()).map(String::as_str)
    }

    /// The system prompt, its parts joined by line feeds.
    pub fn system(&self) -> String {
        let fields = ["system", "instructions"].map(|name| text(&self.body()[name]));
        let parts = fields.into_iter().filter(|part| !part.is_empty());
        parts.chain(self.said_by(&["system", "developer"])).collect::<Vec<_>>().join("\n")
    }

    /// The text of each user message, oldest first, without tool results and without the
    /// `<environment>` block that the native agent puts first.
    pub fn user_messages(&self) -> Vec<String> {
        let bare = self.body()["input"].as_str().map(str::to_owned);
        let own = |text: String| {
            let block = text.strip_prefix("<environment>\n");
            let rest = block.and_then(|block| block.split_once("\n</environment>\n\n"));
            rest.map_or(&*text, |(_, rest)| rest).to_owned()
        };
        bare.into_iter().chain(self.said_by(&["user"]).map(own)).collect()
    }

    /// The text of every tool result in the conversation, oldest first.
    pub fn tool_results(&self) -> Vec<String> {
        self.items().flat_map(results).collect()
    }

    /// Whether `words` are anywhere in the body, as part of a JSON string.
    pub fn mentions(&self, words: &str) -> bool {
        let quoted = Value::from(words).to_string();
        let escaped = quoted.get(1..quoted.len() - 1).unwrap_or_default();
        self.body().to_string().contains(escaped)
    }

    /// The tool results that follow the last user message with `words` in it, and that message's place.
    pub(crate) fn since(&self, words: &str) -> Option<(usize, Vec<String>)> {
        let said = |item: &Value| item["role"] == "user" && text(&item["content"]).contains(words);
        let (place, _) = self.items().enumerate().filter(|(_, item)| said(item)).last()?;
        Some((place, self.items().skip(place + 1).flat_map(results).collect()))
    }

    /// The names of the tools on offer.
    pub fn tool_names(&self) -> Vec<String> {
        list(&self.body()["tools"])
            .filter_map(|tool| tool.get("function").unwrap_or(tool)["name"].as_str())
            .map(str::to_owned)
            .collect()
    }

    pub(super) fn new(head: &hyper::http::request::Parts, bytes: Bytes, connection: usize) -> Self {
        let headers = head.headers.iter().map(|(name, value)| {
            (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
        });
        Self {
            path: head.uri.path().to_owned(),
            query: head.uri.query().map(str::to_owned),
            headers: headers.collect(),
            connection,
            bytes,
            parsed: Arc::default(),
        }
    }

    pub(super) fn protocol(&self) -> Option<Protocol> {
        match self.path.as_str() {
            "/v1/chat/completions" => Some(Protocol::OpenaiChat),
            "/v1/messages" => Some(Protocol::AnthropicMessages),
            "/v1/responses" => Some(Protocol::OpenaiResponses),
            _ => None,
        }
    }

    /// The header is looked at first, which saves parsing the whole conversation.
    pub(super) fn is_streamed(&self) -> bool {
        #[derive(Deserialize)]
        struct StreamField {
            stream: bool,
        }
        self.header("accept") == Some("text/event-stream")
            || serde_json::from_slice(&self.bytes).is_ok_and(|options: StreamField| options.stream)
    }

    fn items(&self) -> impl Iterator<Item = &Value> {
        list(&self.body()["messages"]).chain(list(&self.body()["input"]))
    }

    fn said_by(&self, roles: &[&str]) -> impl Iterator<Item = String> {
        self.items()
            .filter(|item| roles.iter().any(|role| item["role"] == *role))
            .map(|item| text(&item["content"]))
            .filter(|text| !text.is_empty())
    }
}

fn results(item: &Value) -> impl Iterator<Item = String> {
    let parts = [item].into_iter().chain(list(&item["content"]));
    let results = parts.filter_map(|part| match part["type"].as_str() {
        Some("function_call_output" | "custom_tool_call_output") => Some(&part["output"]),
        Some("tool_result") => Some(&part["content"]),
        _ => (part["role"] == "tool").then(|| &part["content"]),
    });
    results.map(text)
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Content is a string, or a list of parts of which some have text.
fn text(content: &Value) -> String {
    let parts = list(content).filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).collect::<Vec<_>>().join("\n")
}
