//! A profile's `model.prices`, and which of them apply to a request.

use glas_core::registry::ConfigFault;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::require;

/// US dollars for a million tokens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    /// As `input` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    /// As `input` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
    /// For tokens that are cached for an hour; as `cache_write` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_1h: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub long_prompt: Option<LongPromptPrices>,
    /// Where the figures are from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The date of that source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_of: Option<String>,
}

/// The prices of all tokens of a request whose prompt is long, with the same defaults.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LongPromptPrices {
    /// A prompt is long if it has more tokens than this, cached ones included.
    pub above_tokens: u32,
    pub input: f64,
    pub output: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_1h: Option<f64>,
}

/// The prices of one request, with the defaults filled in.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rates {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub cache_write_1h: f64,
}

impl Prices {
    /// For a request whose prompt has that many tokens.
    pub fn rates(&self, prompt_tokens: u64) -> Rates {
        let (input, output, read, write, write_1h) = match self.long_prompt {
            Some(long) if prompt_tokens > long.above_tokens.into() => {
                (long.input, long.output, long.cache_read, long.cache_write, long.cache_write_1h)
            }
            _ => (self.input, self.output, self.cache_read, self.cache_write, self.cache_write_1h),
        };
        let (cache_read, cache_write) = (read.unwrap_or(input), write.unwrap_or(input));
        let cache_write_1h = write_1h.unwrap_or(cache_write);
        Rates { input, output, cache_read, cache_write, cache_write_1h }
    }

    pub(super) fn check(&self) -> Result<(), ConfigFault> {
        for (tier, prompt_tokens) in [("", 0), ("long_prompt.", u64::MAX)] {
            let rates = self.rates(prompt_tokens);
            for (name, price) in [
                ("input", rates.input),
                ("output", rates.output),
                ("cache_read", rates.cache_read),
                ("cache_write", rates.cache_write),
                ("cache_write_1h", rates.cache_write_1h),
            ] {
                let path = format!("model.prices.{tier}{name}");
                require(price >= 0.0, &path, "must not be negative")?;
            }
        }
        Ok(())
    }
}
