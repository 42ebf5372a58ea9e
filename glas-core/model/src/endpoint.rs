//! Where a model is and how to speak to it.

use std::collections::BTreeMap;
use std::time::Duration;

use glas_core::SecretString;
use glas_core::model::Protocol;

use crate::formats;
use crate::wire::WireFormat;

/// A cap above the model's own is an error, and the model's own is not known. So where the profile
/// sets no cap and the API needs none, what the budget leaves is sent only if it is this or less.
const LARGEST_IMPLIED_CAP: u64 = 16_384;

/// A route with its secret and a profile's model. It is not `Debug`: the URL and the headers may
/// hold secrets too.
#[derive(Clone)]
pub struct ModelEndpoint {
    pub protocol: Protocol,
    /// Whether the server is llm-connect, which takes one prompt, in place of `protocol`.
    pub text_only: bool,
    /// Up to and including the version segment.
    pub base_url: String,
    pub credential: Option<SecretString>,
    /// Whether the credential is a subscription token, which goes as a bearer token everywhere.
    pub subscription: bool,
    /// Sent with every request, in place of any of our own with the same name.
    pub headers: BTreeMap<String, String>,
    pub model: String,
    pub max_output_tokens: Option<u64>,
    pub temperature: Option<f64>,
    /// How long the server may send nothing: five minutes by default.
    pub stall_timeout: Option<Duration>,
    /// How often one request may be repeated: four times by default.
    pub max_retries: Option<u32>,
}

impl ModelEndpoint {
    pub(crate) fn format(&self) -> &'static dyn WireFormat {
        formats::of(self.protocol)
    }

    /// The cap for a request that has none, when the budget leaves `allowance`.
    pub fn output_cap(&self, allowance: u64) -> Option<u64> {
        let cap = match self.max_output_tokens.or(self.format().required_output_cap()) {
            Some(cap) => Some(cap.min(allowance)),
            None => (allowance <= LARGEST_IMPLIED_CAP).then_some(allowance),
        };
        cap.map(|cap| cap.max(1))
    }
}
