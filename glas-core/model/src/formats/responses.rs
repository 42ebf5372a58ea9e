//! OpenAI's Responses API.

mod client;
mod reader;
mod relay;
mod writer;

use glas_core::model::Protocol;
use url::Url;

use crate::wire::{ReplyReader, Requester, SchemaRules, WireFormat, url_under};

/// The API refuses a lower `max_output_tokens`.
const MIN_OUTPUT_CAP: u64 = 16;
/// Joins a namespace and a tool in the name under which the gateway decides a relayed call.
const NAMESPACE_SEPARATOR: &str = "::";

pub(super) struct Responses;

impl WireFormat for Responses {
    fn protocol(&self) -> Protocol {
        Protocol::OpenaiResponses
    }

    fn reply_url(&self, base: &Url, _model: &str, _streamed: bool) -> Url {
        url_under(base, "responses")
    }

    fn required_headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    fn credential_header(&self, key: &str, _subscription: bool) -> (&'static str, String) {
        ("authorization", format!("Bearer {key}"))
    }

    fn required_output_cap(&self) -> Option<u64> {
        None
    }

    fn schema_rules(&self) -> SchemaRules {
        SchemaRules { keeps_constraints: true, needs_plain_names: false }
    }

    fn reply_reader(&self, requester: Requester) -> Box<dyn ReplyReader> {
        Box::new(reader::ResponsesReader::new(requester))
    }
}
