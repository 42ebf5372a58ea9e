//! A request that waits for its answer.

use bytes::Bytes;
use hyper::HeaderMap;
use hyper::http::request::Parts;
use serde_json::{Value, json};
use tokio::sync::OwnedSemaphorePermit;

use super::request::last_message_key;
use super::responder::Responder;
use crate::wire::{ErrorResponse, Operation, RawObject, raw_json};

/// A request that has arrived whole, and the way back to its agent.
pub struct Exchange {
    pub(super) head: Parts,
    pub(super) body: Bytes,
    pub(super) operation: Operation,
    pub(super) responder: Responder,
    pub(super) stops_at_hang_up: bool,
    /// Counts it among the open requests.
    pub(super) permit: OwnedSemaphorePermit,
}

/// What became of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answered {
    /// The agent has a reply with no calls.
    Finally,
    /// It has a reply that it will go on from, an error or a count of tokens.
    ForNow,
    /// It hung up first.
    Abandoned,
}

impl Exchange {
    pub(super) fn new(
        head: Parts,
        body: Bytes,
        operation: Operation,
        responder: Responder,
        permit: OwnedSemaphorePermit,
    ) -> Self {
        Self { head, body, operation, responder, stops_at_hang_up: false, permit }
    }

    pub fn counts_tokens(&self) -> bool {
        matches!(self.operation, Operation::CountTokens(_))
    }

    /// Those whose values are text.
    pub fn headers(&self) -> Vec<(String, String)> {
        let all = self.head.headers.iter();
        all.filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into())))
            .collect()
    }

    /// The size of its body.
    pub fn bytes(&self) -> usize {
        self.body.len()
    }

    /// `None` if the body is not JSON.
    pub fn json(&self) -> Option<Value> {
        serde_json::from_str(&raw_json::well_formed(self.text()?)).ok()
    }

    /// The key under which an [amendment](super::Governor::amendment) adds to its last user message.
    pub fn last_message_key(&self) -> Option<String> {
        let request = RawObject::parse(self.text()?).ok()?;
        last_message_key(request.get(self.responder.format().conversation_field())?)
    }

    /// Has its answer end as soon as the agent hangs up, even while a call waits for a person. The
    /// run must then end, since that call is left open.
    pub fn stop_at_hang_up(&mut self) {
        self.stops_at_hang_up = true;
    }

    /// Answers with an error that agents show, and do not retry.
    pub fn refuse(mut self, cause: &str) {
        self.responder.error(&ErrorResponse::new(400, cause));
    }

    /// Answers a request that counts tokens without asking the provider.
    pub fn answer_count(mut self, tokens: u64) {
        self.responder.whole(200, HeaderMap::new(), json!({ "input_tokens": tokens }).to_string());
    }

    fn text(&self) -> Option<&str> {
        str::from_utf8(&self.body).ok().map(glas_core::text::without_bom)
    }
}
