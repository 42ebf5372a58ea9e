//! The key, the headers and the model of an agent's request.

use hyper::HeaderMap;

use crate::wire::raw_json::quote;
use crate::wire::{FieldEdit, RawObject};

/// The headers that name the API's version, its beta features, the agent and its session.
#[rustfmt::skip]
const AGENT_HEADERS: &[&str] = &[
    "anthropic-beta", "anthropic-version", "openai-beta", "originator", "user-agent", "version", "x-app",
    "conversation_id", "session-id", "session_id", "thread-id", "x-claude-code-session-id",
    "x-client-request-id", "x-openai-subagent", "x-session-affinity", "x-session-id",
];

/// Gateways such as OpenRouter take one API's fields in another's requests, so all of
/// these are removed from each.
#[rustfmt::skip]
const REMOVED_FIELDS: &[&str] = &[
    // Other models, providers and keys.
    "models", "fallbacks", "context_window_fallbacks", "content_policy_fallbacks", "route",
    "provider", "preset", "api_base", "base_url", "api_key", "extra_body", "providerOptions",
    // Other prices than the profile's.
    "service_tier", "speed", "inference_geo",
    // State that the provider keeps.
    "previous_response_id", "conversation", "prompt", "background", "container",
    // More output than one capped reply.
    "n", "best_of", "n_predict",
    // Tools that are not in `tools`.
    "functions", "function_call", "mcp_servers", "web_search_options", "search_parameters", "plugins",
];

/// Whether `key` is in `x-api-key`, or is the bearer token.
pub(crate) fn has_key(headers: &HeaderMap, key: &str) -> bool {
    let value = |name| headers.get(name)?.to_str().ok();
    let bearer = value("authorization").and_then(|value| value.split_once(' '));
    value("x-api-key") == Some(key)
        || bearer
            .is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && token == key)
}

pub(crate) fn forwarded_headers(given: &HeaderMap) -> HeaderMap {
    let listed = given.iter().filter(|(name, _)| AGENT_HEADERS.contains(&name.as_str()));
    listed.map(|(name, value)| (name.clone(), value.clone())).collect()
}

pub(crate) fn is_streamed(request: &RawObject<'_>) -> serde_json::Result<bool> {
    request.get("stream").map_or(Ok(false), serde_json::from_str)
}

/// Sets `model`, and removes the fields by which a request could get around the profile.
pub(crate) fn pin_model(model: &str) -> Vec<FieldEdit<'static>> {
    let removed = REMOVED_FIELDS.iter().map(|name| (*name, None));
    [("model", Some(quote(model)))].into_iter().chain(removed).collect()
}
