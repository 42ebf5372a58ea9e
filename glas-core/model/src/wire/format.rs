//! The trait that each wire format implements, and its client half.
//!
//! No method has a default, so that a new format cannot take on another's behaviour unnoticed.

use glas_core::model::{Message, ModelRequest, Protocol};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use url::Url;

use super::{RelayHalf, ReplyBuilder};
use crate::failure::ModelFailure;

/// One model API. The methods here are those that both the client and the relay use.
pub(crate) trait WireFormat: ClientHalf + RelayHalf + Sync {
    fn protocol(&self) -> Protocol;

    /// Where `model` is asked for a reply, given the route's base URL.
    fn reply_url(&self, base: &Url, model: &str, streamed: bool) -> Url;

    /// Headers that the API requires. An agent's or the route's own take their place.
    fn required_headers(&self) -> &'static [(&'static str, &'static str)];

    /// The name and the value of the header that carries `key`, which may be a subscription token.
    fn credential_header(&self, key: &str, subscription: bool) -> (&'static str, String);

    /// If the API requires a cap on the output, the one to send when the profile sets none.
    fn required_output_cap(&self) -> Option<u64>;

    fn schema_rules(&self) -> SchemaRules;

    /// A reader for one reply.
    fn reply_reader(&self, requester: Requester) -> Box<dyn ReplyReader>;
}

/// Writes the requests of Glas's own client.
pub(crate) trait ClientHalf {
    /// `messages` as entries of the request's conversation.
    ///
    /// The [`Encoder`](super::Encoder) caches the entries. It splits a conversation only before an
    /// assistant message that is not empty and follows a user message or a result, and the two
    /// parts must encode to the same entries as the whole.
    fn encode_messages(
        &self,
        messages: &[Message],
        marks: CacheMarks,
        options: RequestOptions<'_>,
    ) -> serde_json::Result<Vec<Encoded>>;

    /// The body of a streamed request, whose messages are already encoded as `entries`.
    fn encode_body(
        &self,
        request: ModelRequest<'_>,
        entries: Vec<&RawValue>,
        options: RequestOptions<'_>,
    ) -> serde_json::Result<Vec<u8>>;

    /// Whether a rejection with this message calls for the request's [fallback
    /// form](RequestOptions::fallback).
    fn needs_fallback(&self, rejection: &str) -> bool;
}

/// Reads one reply into a [`ReplyBuilder`].
pub(crate) trait ReplyReader: Send {
    /// Reads one event of a stream.
    fn event(&mut self, event: &Value, reply: &mut ReplyBuilder) -> Result<(), ModelFailure>;

    /// Reads a reply that was not streamed.
    fn whole(&mut self, body: &Value, reply: &mut ReplyBuilder) -> Result<(), ModelFailure>;

    /// Whether a stream may end without saying why the model stopped, and still be complete.
    fn may_omit_stop_reason(&self) -> bool;
}

/// Who wrote the request that a reply answers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Requester {
    /// Glas's own client, which offers only plain functions as tools.
    Client,
    /// An outside agent, through the relay.
    Agent,
}

/// What an API's servers accept in a tool's schema.
#[derive(Clone, Copy)]
pub(crate) struct SchemaRules {
    /// Whether `pattern`, `format` and the limits on lengths may stay.
    pub(crate) keeps_constraints: bool,
    /// Whether a parameter's name is limited to 64 letters, digits, `_`, `.` and `-`.
    pub(crate) needs_plain_names: bool,
}

/// What a request holds besides the conversation.
#[derive(Clone, Copy)]
pub(crate) struct RequestOptions<'a> {
    pub(crate) model: &'a str,
    pub(crate) output_cap: Option<u64>,
    pub(crate) temperature: Option<f64>,
    /// Whether to avoid a field that this server has rejected. Some models do not take a field of
    /// the usual form, and there is no way to tell which but to try.
    pub(crate) fallback: bool,
}

/// One entry of a request's conversation, as JSON.
pub(crate) type Encoded = Box<RawValue>;
/// The positions of the messages up to which the provider should cache the prompt.
pub(crate) type CacheMarks = [Option<usize>; 2];

pub(crate) fn encoded(entries: &[impl Serialize]) -> serde_json::Result<Vec<Encoded>> {
    entries.iter().map(to_raw_value).collect()
}

/// `base` with `path` added to its own path. It keeps its query.
pub(crate) fn url_under(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}
