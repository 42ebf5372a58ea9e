//! Why an attempt failed, and whether another could succeed.

use std::time::Duration;

use glas_core::{Code, Error};
use serde_json::Value;

/// A failed attempt. Its message may quote the provider, so it must pass through
/// `ModelTransport::publishable` before it leaves the crate.
#[derive(Debug)]
pub(crate) struct ModelFailure {
    pub(crate) error: Error,
    pub(crate) retry: Retry,
    /// For an error inside a reply: the HTTP status that equals it, and the provider's own words.
    pub(crate) reported: Option<Box<(u16, Value)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Retry {
    Never,
    /// After the usual backoff.
    Soon,
    /// After the wait that the server asked for.
    After(Duration),
    /// There was no connection, which is retried less if the server has never answered.
    Unreachable,
    /// The server fell silent, which is retried once at most because each attempt takes so long.
    Stalled,
}

/// The phrases by which servers say that a conversation is too long.
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size",
    "maximum context length",
    "maximum prompt length",
    "exceeds the context",
    "exceed context limit",
    "exceeds the available context",
    "context window",
    "prompt is too long",
    "input is too long",
    "exceeds the maximum number of tokens",
    "request_too_large",
];
const NO_CREDIT: &[&str] = &["insufficient_quota", "credit balance", "insufficient credits"];

impl ModelFailure {
    pub(crate) fn new(error: Error, retry: Retry) -> Self {
        Self { error, retry, reported: None }
    }

    pub(crate) fn unavailable(message: impl Into<String>, retry: Retry) -> Self {
        let hint = "check the model's server and the network, then run again";
        Self::new(Error::new(Code::MODEL_UNAVAILABLE, message).hint(hint), retry)
    }

    pub(crate) fn misbehaved(message: impl Into<String>, retry: Retry) -> Self {
        let hint = "check that the route's `protocol` and `base_url` are those of the server's API";
        Self::new(Error::new(Code::MODEL_MISBEHAVED, message).hint(hint), retry)
    }

    pub(crate) fn cut_off() -> Self {
        Self::unavailable("the model's reply ended before it was complete", Retry::Soon)
    }

    pub(crate) fn over_limit(what: &str, limit: usize, unit: &str) -> Self {
        let message = format!("{what} is over the limit of {limit} {unit}");
        let hint = "the model may be looping; lower `max_output_tokens` or use another model";
        Self::new(Error::new(Code::MODEL_MISBEHAVED, message).hint(hint), Retry::Never)
    }

    /// An HTTP error.
    pub(crate) fn from_status(status: u16, body: &[u8], wait: Option<Duration>) -> Self {
        let body = String::from_utf8_lossy(body);
        let said = match serde_json::from_str(&body) {
            Ok(json) => explanation(&json),
            Err(_) if body.trim_start().starts_with('<') => "an HTML page".to_owned(),
            Err(_) if body.trim().is_empty() => "no explanation".to_owned(),
            Err(_) => body.to_string(),
        };
        let message = format!("the model's server answered HTTP {status}: {said}");
        Self::classify(status, &body, message, wait)
    }

    /// An error inside a reply that began with HTTP 200.
    pub(crate) fn from_event(event: &Value) -> Self {
        let error = event.get("error").filter(|error| !error.is_null()).unwrap_or(event);
        let numbered = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        let named = ["code", "type"].into_iter().find_map(|field| match error[field].as_str()? {
            "invalid_request_error" | "invalid_prompt" => Some(400),
            "authentication_error" | "invalid_api_key" => Some(401),
            "billing_error" => Some(402),
            "permission_error" => Some(403),
            "not_found_error" | "model_not_found" => Some(404),
            "rate_limit_error" | "rate_limit_exceeded" => Some(429),
            _ => None,
        });
        let status = numbered.filter(|code| (400..600).contains(code)).or(named).unwrap_or(500);
        let message = format!("the model's server reported an error: {}", explanation(error));
        let reported = Some(Box::new((status, error.clone())));
        Self { reported, ..Self::classify(status, &error.to_string(), message, None) }
    }

    pub(crate) fn classify(
        status: u16,
        body: &str,
        message: String,
        wait: Option<Duration>,
    ) -> Self {
        let body = body.to_lowercase();
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
        let (code, hint) = match status {
            _ if status == 402 || mentions(NO_CREDIT) => {
                (Code::MODEL_REJECTED, "add credit or raise the quota of the provider account")
            }
            _ if status == 413 || (status != 429 && mentions(OVERFLOW)) => (
                Code::CONTEXT_OVERFLOW,
                "split the task, or use a model or server with a larger context window",
            ),
            300..=399 => (
                Code::MODEL_REJECTED,
                "redirects are not followed; set the route's `base_url` to the final address",
            ),
            401 => (Code::MODEL_REJECTED, "check that the route's credential holds a valid key"),
            403 => (Code::MODEL_REJECTED, "check that the route's key may use this model"),
            404 | 405 => (
                Code::MODEL_REJECTED,
                "check the model's id, the route's `protocol`, and that its `base_url` ends with \
                 the version segment, such as /v1",
            ),
            408 | 409 | 429 | 500 | 502.. => {
                return Self::unavailable(message, wait.map_or(Retry::Soon, Retry::After));
            }
            _ => {
                (Code::MODEL_REJECTED, "check the profile's model settings against the provider's")
            }
        };
        Self::new(Error::new(code, message).hint(hint), Retry::Never)
    }
}

/// The sentence in an error body. OpenRouter puts the upstream provider's in `metadata.raw`.
fn explanation(body: &Value) -> String {
    let body = body.get(0).unwrap_or(body);
    let error = body.get("error").unwrap_or(body);
    let said = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str);
    match (said, error.pointer("/metadata/raw").and_then(Value::as_str)) {
        (Some(said), Some(upstream)) => format!("{said}: {upstream}"),
        (Some(said), None) => said.to_owned(),
        (None, _) => body.to_string(),
    }
}

impl From<glas_http::EventTooLarge> for ModelFailure {
    fn from(_: glas_http::EventTooLarge) -> Self {
        Self::over_limit("an event of the reply", glas_http::MAX_EVENT_BYTES >> 20, "MiB")
    }
}
