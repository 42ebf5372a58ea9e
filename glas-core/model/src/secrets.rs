//! Keeps an endpoint's secrets out of errors, as providers quote what they were sent.

use std::cmp::Reverse;

use glas_core::{ExposeSecret as _, SecretString};
use url::Url;

use crate::ModelEndpoint;

const MASK: &str = "[redacted]";
/// Masking a shorter value, such as the key `x` or the header `1`, would only garble the message.
const SHORTEST: usize = 4;

pub(crate) struct EndpointSecrets(Vec<SecretString>);

impl EndpointSecrets {
    pub(crate) fn of(endpoint: &ModelEndpoint, url: &Url) -> Self {
        let decoded: Vec<_> = url.query_pairs().map(|(_, value)| value).collect();
        let mut values: Vec<&str> = decoded.iter().map(AsRef::as_ref).collect();
        let query = url.query().unwrap_or_default().split('&');
        values.extend(query.filter_map(|pair| pair.splitn(2, '=').last()));
        values.extend([url.username(), url.password().unwrap_or_default()]);
        values.extend(endpoint.credential.iter().map(|key| key.expose_secret().trim()));
        // A header's secret is its last word, as in `Bearer KEY`.
        values
            .extend(endpoint.headers.values().filter_map(|value| value.split_whitespace().last()));
        values.retain(|value| value.len() >= SHORTEST);
        values.sort_by_key(|value| Reverse(value.len()));
        Self(values.into_iter().map(SecretString::from).collect())
    }

    /// `text` on one line, without the secrets or a partly starred key such as `sk-ab***yz`.
    pub(crate) fn mask(&self, text: &str) -> String {
        let masked = self
            .0
            .iter()
            .fold(text.to_owned(), |text, key| text.replace(key.expose_secret(), MASK));
        let words = masked.split_whitespace();
        words
            .map(|word| if word.contains("***") { MASK } else { word })
            .collect::<Vec<_>>()
            .join(" ")
    }
}
