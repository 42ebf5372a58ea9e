//! An agent's request, and what the provider gets in its place.

mod history;
mod links;
mod tools;

use serde_json::Value;

use super::json::{self, Change, Object, quote};
use super::outlet::Refusal;
use super::{Governor, Incoming};
use crate::wire::SMALLEST_CAP;
use crate::{Endpoint, Protocol};
use history::History;
use tools::Offer;

const MAX_DEPTH: usize = 128;
/// Anthropic refuses a lower `budget_tokens`.
const SMALLEST_THINKING_BUDGET: u64 = 1024;

#[rustfmt::skip]
const REMOVED: &[&str] = &[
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

pub(super) struct Request<'a> {
    pub(super) streamed: bool,
    endpoint: &'a Endpoint,
    governor: &'a dyn Governor,
    fields: Object<'a>,
    history: History<'a>,
    offer: Offer<'a>,
    /// Each cap on the output that the agent set.
    caps: Vec<(&'static str, u64)>,
    thinking: Option<Object<'a>>,
    bytes: usize,
}

impl<'a> Request<'a> {
    /// Everything that can be wrong with a request is found here, before it takes a turn.
    pub(super) fn parse(
        body: &'a [u8],
        endpoint: &'a Endpoint,
        governor: &'a dyn Governor,
    ) -> Result<Self, Refusal> {
        let protocol = endpoint.protocol;
        let body =
            str::from_utf8(body).map_err(|_| Refusal::new(400, "the request is not UTF-8"))?;
        let body = glas_core::text::without_bom(body);
        let fields = Object::parse(body)?;
        if json::depth(body) > MAX_DEPTH {
            return Err(Refusal::new(
                400,
                format!("the request nests over the limit of {MAX_DEPTH} levels"),
            ));
        }
        let mut offer = Offer::new(protocol, governor);
        let history = History::parse(protocol, &fields, &mut offer)?;
        offer.read(&fields)?;
        links::check(&fields, governor)?;
        let mut caps = Vec::new();
        for name in cap_names(protocol) {
            caps.extend(
                fields.get(name).map(serde_json::from_str).transpose()?.map(|cap| (*name, cap)),
            );
        }
        let streamed = fields.get("stream").map_or(Ok(false), serde_json::from_str)?;
        let thinking = fields.get("thinking").filter(|_| protocol == Protocol::AnthropicMessages);
        let thinking = thinking.map(Object::parse).transpose()?;
        Ok(Self {
            streamed,
            endpoint,
            governor,
            fields,
            history,
            offer,
            caps,
            thinking,
            bytes: body.len(),
        })
    }

    pub(super) fn incoming(&self) -> Incoming {
        Incoming {
            results: self.history.awaited(self.governor),
            offers_tools: self.offer.has_own,
            bytes: self.bytes,
            max_output_tokens: self.caps.iter().map(|(_, cap)| *cap).max(),
        }
    }

    /// Whether a tool that the provider runs stayed in the request.
    pub(super) fn has_hosted_tools(&self) -> bool {
        self.offer.has_hosted
    }

    /// The body for the provider. A request that only counts tokens has no `allowance`.
    pub(super) fn rewrite(&self, allowance: Option<u64>) -> String {
        let mut changes = vec![("model", Some(quote(&self.endpoint.model)))];
        changes.extend(REMOVED.iter().map(|name| (*name, None)));
        changes.extend(self.history.amended(self.governor));
        changes.extend(self.offer.changes());
        changes.extend(allowance.map(|allowance| self.capped(allowance)).unwrap_or_default());
        if self.streamed && self.endpoint.protocol == Protocol::OpenaiChat {
            changes.push(("stream_options", Some(r#"{"include_usage":true}"#.into())));
        }
        let body = self.fields.with(&changes);
        json::mask_strings(&body, |text| self.governor.mask(text)).into_owned()
    }

    fn capped(&self, allowance: u64) -> Vec<Change<'static>> {
        let protocol = self.endpoint.protocol;
        let least = if protocol == Protocol::OpenaiResponses { SMALLEST_CAP } else { 1 };
        let most = self.endpoint.max_output_tokens.unwrap_or(u64::MAX).min(allowance);
        let caps: Vec<_> = if self.caps.is_empty() {
            cap_names(protocol)
                .first()
                .copied()
                .zip(self.endpoint.output_cap(allowance))
                .into_iter()
                .collect()
        } else {
            let too_high = self.caps.iter().filter(|(_, cap)| *cap > most || *cap == 0);
            too_high.map(|(name, cap)| (*name, most.min(*cap))).collect()
        };
        let mut changes =
            caps.first().map(|(_, cap)| self.thinking_within(*cap)).unwrap_or_default();
        changes.extend(caps.iter().map(|(name, cap)| (*name, Some(least.max(*cap).to_string()))));
        changes
    }

    /// Anthropic wants the thinking budget below the cap. A quarter is left for the answer.
    fn thinking_within(&self, cap: u64) -> Vec<Change<'static>> {
        let Some(thinking) = &self.thinking else { return Vec::new() };
        let budget = thinking.get("budget_tokens").and_then(|budget| budget.parse::<u64>().ok());
        if budget.is_none_or(|budget| budget < cap) {
            return Vec::new();
        }
        if cap <= SMALLEST_THINKING_BUDGET {
            // An edit that clears thinking is refused when there is none.
            return vec![("thinking", None), ("context_management", None)];
        }
        let budget = Value::from((cap / 4 * 3).max(SMALLEST_THINKING_BUDGET)).to_string();
        vec![("thinking", Some(thinking.with(&[("budget_tokens", Some(budget))])))]
    }
}

fn cap_names(protocol: Protocol) -> &'static [&'static str] {
    match protocol {
        Protocol::AnthropicMessages => &["max_tokens"],
        Protocol::OpenaiResponses => &["max_output_tokens"],
        Protocol::OpenaiChat => &["max_tokens", "max_completion_tokens"],
    }
}
