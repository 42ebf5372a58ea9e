//! The records of model traffic.

use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::model::{StopReason, TokenUsage};

/// A managed server has loaded its file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelLoaded {
    /// The digest of that file.
    pub model_hash: Digest,
}

/// A turn begins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelRequested {
    /// Its number, from 1.
    pub turn: u64,
}

/// An attempt failed, and another follows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelRetried {
    /// Why it failed.
    pub cause: String,
}

/// The provider counted tokens for an attempt whose reply was of no use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelWasted {
    /// The tokens.
    pub usage: TokenUsage,
    /// What that cost, where the provider says so or the profile has prices.
    pub cost_usd: Option<f64>,
    /// Whether that is the provider's own figure, and not computed from the profile's prices.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cost_from_provider: bool,
}

/// A whole reply has arrived.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelReplied {
    /// Its text, without its calls.
    pub text: String,
    /// Why it ended.
    pub stop: StopReason,
    /// The model that the provider says it used.
    pub reported_id: Option<String>,
    /// Its tokens.
    pub usage: TokenUsage,
    /// Whether Glas estimated those, because the provider gave none.
    pub estimated: bool,
    /// What that cost, where the provider says so or the profile has prices.
    pub cost_usd: Option<f64>,
    /// Whether that is the provider's own figure, and not computed from the profile's prices.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cost_from_provider: bool,
    /// Whether it answers a side request, such as for a summary, and not the agent's conversation.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub aside: bool,
    /// For a reply to an outside agent's own subagent, the call that started that subagent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_call_id: Option<String>,
    /// How many tokens the model's context holds, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
    /// How long it took.
    pub latency_ms: f64,
}
