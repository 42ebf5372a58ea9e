//! Anthropic's Messages API.

mod client;
mod reader;
mod relay;
mod writer;

use glas_core::model::Protocol;
use url::Url;

use crate::wire::{ReplyReader, Requester, SchemaRules, WireFormat, url_under};

/// Each of Anthropic's current models accepts this cap.
const DEFAULT_OUTPUT_CAP: u64 = 32_000;

pub(super) struct Messages;

impl WireFormat for Messages {
    fn protocol(&self) -> Protocol {
        Protocol::AnthropicMessages
    }

    fn reply_url(&self, base: &Url, _model: &str, _streamed: bool) -> Url {
        url_under(base, "messages")
    }

    fn required_headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("anthropic-version", "2023-06-01")]
    }

    fn credential_header(&self, key: &str, subscription: bool) -> (&'static str, String) {
        if subscription {
            ("authorization", format!("Bearer {key}"))
        } else {
            ("x-api-key", key.to_owned())
        }
    }

    fn required_output_cap(&self) -> Option<u64> {
        Some(DEFAULT_OUTPUT_CAP)
    }

    fn schema_rules(&self) -> SchemaRules {
        SchemaRules { keeps_constraints: true, needs_plain_names: true }
    }

    fn reply_reader(&self, _: Requester) -> Box<dyn ReplyReader> {
        Box::<reader::MessagesReader>::default()
    }
}
