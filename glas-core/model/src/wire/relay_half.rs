//! What the relay needs of a wire format.
//!
//! The format says where things are in a request and how they are written, and the relay decides
//! what changes. A request is edited as text, so that all else in it keeps its bytes.

use std::borrow::Cow;

use glas_core::model::StopReason;
use glas_core::plan::Effect;
use glas_core::tool::{ToolCall, ToolResult, ToolSpec};
use hyper::HeaderMap;
use hyper::http::request::Parts;
use serde_json::{Map, Value};
use url::Url;

use super::{ErrorResponse, FieldEdit, RawObject};
use crate::failure::ModelFailure;

/// Reads and edits an outside agent's requests, and writes what the agent gets back.
///
/// The methods that read may fail, and run before the request is charged to the budget. Those that
/// edit get only requests that were read without an error.
pub(crate) trait RelayHalf {
    // The request's path and headers.

    /// What a `POST` to `path` asks for, if the relay serves it.
    fn operation(&self, path: &str) -> Option<Operation>;

    /// The path at which an agent asks for a reply, to show to one that used another.
    fn agent_path(&self) -> &'static str;

    /// Whether the agent presents `key`.
    fn has_key(&self, head: &Parts, key: &str) -> bool;

    /// The headers that go on to the provider, without the credential.
    fn forwarded_headers(&self, given: &HeaderMap, subscription: bool) -> HeaderMap;

    // The model and the size of its reply.

    fn is_streamed(&self, path: &str, request: &RawObject<'_>) -> serde_json::Result<bool>;

    /// The edits that make the provider answer with `model` at its usual price, from this request
    /// alone, and report the usage. Where the API has the model in the URL, `reply_url` pins it.
    fn pin_model(&self, model: &str, streamed: bool) -> Vec<FieldEdit<'static>>;

    /// The highest cap on the output that the request sets.
    fn output_cap(&self, request: &RawObject<'_>) -> serde_json::Result<Option<u64>>;

    /// The edits that keep the reply within `limit`.
    fn limit_output(&self, request: &RawObject<'_>, limit: OutputLimit) -> Vec<FieldEdit<'static>>;

    // The conversation.

    /// The request's field that holds the conversation.
    fn conversation_field(&self) -> &'static str;

    /// The calls, results and offers of tools in that field's JSON, in order.
    fn history_items<'a>(
        &self,
        conversation: &'a str,
    ) -> Result<Vec<HistoryItem<'a>>, ErrorResponse>;

    /// The `type` of a part of a user's message which is text.
    fn user_text_part(&self) -> &'static str;

    fn read_result(&self, call_id: &str, result: &RawObject<'_>) -> ToolResult;

    /// The JSON of a withheld `call` with the model's own call put back. `original` came from
    /// [`write_call`](Self::write_call).
    fn restore_call(&self, call: &RawObject<'_>, original: Map<String, Value>) -> String;

    /// The JSON of `result` after `edit`.
    fn edit_result(&self, result: &RawObject<'_>, edit: &ResultEdit<'_>) -> String;

    /// Whether the request gives an image or a file by a URL, which the provider would fetch.
    fn has_link(&self, request: &RawObject<'_>) -> Result<bool, ErrorResponse>;

    // The tools on offer. A `holder` is the request, or an item of the kind `HistoryKind::Tools`.

    fn offered_tools<'a>(&self, holder: &RawObject<'a>)
    -> serde_json::Result<Vec<RequestTool<'a>>>;

    /// The name of the tool that the request forces the model to call.
    fn forced_tool<'a>(&self, request: &RawObject<'a>) -> serde_json::Result<Option<Cow<'a, str>>>;

    /// `edit` as edits to the fields of a holder.
    fn edit_tools(&self, edit: ToolsEdit<'_>) -> Vec<FieldEdit<'static>>;

    // What the agent gets.

    /// A call in wire form, without its id. `extra` is what the format's reader stored with it.
    fn write_call(&self, call: &ToolCall, extra: Option<&Value>) -> Value;

    /// A call from [`write_call`](Self::write_call), with the id that the gateway gave it.
    fn with_call_id(&self, call: Value, id: &str) -> Value;

    /// A writer for one reply. `has_hosted_tools` says whether the provider may run tools itself.
    fn reply_writer(&self, has_hosted_tools: bool) -> Box<dyn ReplyWriter>;

    /// The body of a response with an error status.
    fn error_body(&self, error: &ErrorResponse) -> Value;
}

/// Writes one reply anew for the agent, from the fields that it knows to be harmless.
///
/// It must never pass on any part of a call that the provider sent, and must fail on content of an
/// unknown type, which could be a call. Calls come in only at the end, once they are decided.
pub(crate) trait ReplyWriter: Send {
    /// The events that go out at once for one of the provider's.
    fn event(&mut self, event: &Value) -> Result<Vec<Value>, ModelFailure>;

    /// Events that change nothing, but that a client counts as activity.
    fn keep_alive(&mut self) -> Vec<Value>;

    /// Adds a text of Glas's own after the model's, and gives the events that carry it in a stream.
    fn add_text(&mut self, text: &str) -> Vec<Value>;

    /// The events that carry `calls` and finish the reply.
    fn last_events(&mut self, calls: Vec<Value>, stop: StopReason) -> Vec<Value>;

    /// The event that ends a stream with an error.
    fn error_event(&self, error: &ErrorResponse) -> Value;

    /// An event as text of the stream. It is called once for each, in order.
    fn frame(&mut self, event: Value) -> String;

    /// The text that follows the last event of a complete reply.
    fn end_marker(&self) -> Option<&'static str>;

    /// Takes a reply that was not streamed.
    fn whole(&mut self, body: &Value) -> Result<(), ModelFailure>;

    /// The reply that [`whole`](Self::whole) took, with `calls` in it.
    fn body(&mut self, calls: Vec<Value>, stop: StopReason) -> Value;
}

/// What an agent's request asks for.
#[derive(Clone, Copy)]
pub(crate) enum Operation {
    Reply,
    /// The size of its input, which costs nothing.
    CountTokens(TokenCounting),
}

/// How an API counts the tokens of a request.
#[derive(Clone, Copy)]
pub(crate) struct TokenCounting {
    /// Where the request goes, given the route's base URL and the model.
    pub(crate) url: fn(&Url, &str) -> Url,
    /// What the agent gets of the provider's answer, or `None` if that holds no count.
    pub(crate) answer: fn(&Value) -> Option<Value>,
}

/// How long a reply may be, in tokens.
#[derive(Clone, Copy)]
pub(crate) struct OutputLimit {
    /// A cap above this is lowered to it.
    pub(crate) highest: u64,
    /// The cap to give a request that sets none.
    pub(crate) default: Option<u64>,
}

/// An object in the conversation that the relay may have to change.
pub(crate) struct HistoryItem<'a> {
    /// A slice of the conversation's JSON, by which the object is replaced in place.
    pub(crate) json: &'a str,
    pub(crate) fields: RawObject<'a>,
    pub(crate) kind: HistoryKind<'a>,
}

pub(crate) enum HistoryKind<'a> {
    /// A call, with its id.
    Call(Cow<'a, str>),
    /// A result, with the id of its call.
    Result(Cow<'a, str>),
    /// An item that offers more tools.
    Tools,
}

/// How the model's view of a result differs from the agent's.
pub(crate) struct ResultEdit<'a> {
    pub(crate) text: &'a str,
    pub(crate) is_error: bool,
    /// For a withheld call, the model's own call in wire form; `text` then replaces the agent's
    /// result. Otherwise `text` is added to it.
    pub(crate) withheld_call: Option<&'a str>,
}

/// A tool that an agent offers the model.
pub(crate) struct RequestTool<'a> {
    pub(crate) json: &'a str,
    pub(crate) name: Cow<'a, str>,
    pub(crate) runner: ToolRunner,
}

/// Who runs a tool when the model calls it.
pub(crate) enum ToolRunner {
    Agent,
    /// The provider. Rules know the tool by this name and this effect.
    Provider(&'static str, Effect),
    /// The tool's type is unknown, or the relay cannot read its calls, as with `local_shell`.
    Unknown,
}

/// A change to the tools on offer.
#[derive(Clone, Copy)]
pub(crate) enum ToolsEdit<'a> {
    /// Removes the tools, and every setting that is valid only beside some.
    RemoveAll,
    Replace {
        /// The [JSON](RequestTool::json) of each tool that stays.
        kept: &'a [&'a str],
        added: &'a [ToolSpec],
        /// Whether the tool that the request forces is gone, so that it must force none.
        unforce: bool,
    },
}
