//! What a provider says of a request's price, beyond its counts of tokens.

use glas_core::model::TokenUsage;
use reqwest::header::HeaderMap;
use serde_json::Value;

/// The `litellm` proxy sends it.
const COST_HEADER: &str = "x-litellm-response-cost";
/// The unit of `cost_in_usd_ticks`.
const TICKS_A_DOLLAR: f64 = 1e10;
/// A figure is believed up to this many dollars, which covers the tools that a provider runs.
const MOST_FOR_A_REQUEST: f64 = 10.0;
/// It may be this much more for each token, which is more than any model costs.
const MOST_FOR_A_TOKEN: f64 = 0.001;

/// That of one attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Billing {
    /// What the provider says that it cost, in US dollars.
    pub cost_usd: Option<f64>,
    /// How many of the tokens that were written to a cache stay there for an hour.
    pub cache_write_1h: u64,
}

impl Billing {
    /// Takes in a `usage` object. Gateways add the same fields to it in every format.
    pub(crate) fn read(&mut self, usage: &Value) {
        self.cost_usd = stated_cost(usage).or(self.cost_usd);
        let for_an_hour = usage.pointer("/cache_creation/ephemeral_1h_input_tokens");
        // It is a running total, which a later event may leave out or give as 0.
        let for_an_hour = for_an_hour.and_then(Value::as_u64).unwrap_or(0);
        self.cache_write_1h = self.cache_write_1h.max(for_an_hour);
    }

    /// Without a figure that is too high for `usage`, as one in another unit would be.
    pub(crate) fn plausible_for(self, usage: TokenUsage) -> Self {
        let tokens = u32::try_from(usage.input.saturating_add(usage.output)).unwrap_or(u32::MAX);
        let most = MOST_FOR_A_REQUEST + f64::from(tokens) * MOST_FOR_A_TOKEN;
        Self { cost_usd: self.cost_usd.filter(|cost| *cost <= most), ..self }
    }
}

/// The cost that a response's headers give.
pub(crate) fn header_cost(headers: &HeaderMap) -> Option<f64> {
    let cost: f64 = headers.get(COST_HEADER)?.to_str().ok()?.trim().parse().ok()?;
    (cost > 0.0).then_some(cost)
}

fn stated_cost(usage: &Value) -> Option<f64> {
    let amount = |pointer| usage.pointer(pointer)?.as_f64().filter(|amount| *amount >= 0.0);
    if let Some(ticks) = amount("/cost_in_usd_ticks") {
        return Some(ticks / TICKS_A_DOLLAR);
    }
    let cost = amount("/cost")?;
    match usage.get("is_byok").and_then(Value::as_bool) {
        // With the user's own key, OpenRouter's `cost` is only its fee.
        Some(true) => Some(cost + amount("/cost_details/upstream_inference_cost")?),
        Some(false) => Some(cost),
        // A proxy may say 0 for a model whose price it does not know.
        None => (cost > 0.0).then_some(cost),
    }
}
