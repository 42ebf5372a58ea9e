//! OpenAI's Chat Completions API, which most other servers speak too.

mod client;
mod reader;
mod relay;
mod writer;

use glas_core::model::Protocol;
use url::Url;

use crate::wire::{ReplyReader, Requester, SchemaRules, WireFormat, url_under};

pub(super) struct ChatCompletions;

impl WireFormat for ChatCompletions {
    fn protocol(&self) -> Protocol {
        Protocol::OpenaiChat
    }

    fn reply_url(&self, base: &Url, _model: &str, _streamed: bool) -> Url {
        url_under(base, "chat/completions")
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
        // Local servers compile a schema into a grammar, and fail the request over a pattern or a
        // long repetition that they cannot compile.
        SchemaRules { keeps_constraints: false, needs_plain_names: false }
    }

    fn reply_reader(&self, _: Requester) -> Box<dyn ReplyReader> {
        Box::<reader::ChatReader>::default()
    }
}
