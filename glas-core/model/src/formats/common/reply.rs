//! Errors, events and counts of tokens, as an agent gets them.

use glas_core::text;
use serde_json::{Value, json};

use crate::failure::{ModelFailure, Retry};
use crate::wire::{ErrorResponse, merge, pick, string};

/// An error's `type`, `code` and `message`.
pub(crate) fn error_object(error: &ErrorResponse) -> Value {
    let kind = match error.status() {
        401 => "authentication_error",
        404 => "not_found_error",
        413 => "request_too_large",
        429 => "rate_limit_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    let own = json!({"type": kind, "code": kind, "message": error.message()});
    merge(own, error.provider_fields().clone().into())
}

/// A server-sent event that is named after its `type`.
pub(crate) fn named_event(event: &Value) -> String {
    format!("event: {}\ndata: {event}\n\n", string(event, "type"))
}

/// What the agent gets of an answer that has a count in `input_tokens`.
pub(crate) fn token_count(answer: &Value) -> Option<Value> {
    let has_count = answer.get("input_tokens").is_some_and(Value::is_u64);
    has_count.then(|| pick(answer, &["object", "input_tokens"]))
}

/// The failure for content that the relay cannot tell from a call, and so must not pass on.
pub(crate) fn unknown_type(what: &str, kind: &str) -> ModelFailure {
    let kind = text::preview(kind, 64);
    ModelFailure::misbehaved(
        format!("the reply has {what} of the unknown type `{kind}`, which could be a call"),
        Retry::Never,
    )
}
