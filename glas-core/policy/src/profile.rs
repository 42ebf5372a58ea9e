//! The tool profile, as it is written in the catalog.

use std::collections::BTreeMap;

use glas_core::plan::{Decision, Effect};
use glas_core::request::ContractVersion;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

pub(crate) const MAX_APPROVAL_TIMEOUT_SECONDS: u64 = 365 * 24 * 60 * 60;

/// Which tools an agent has, and the rules that decide their calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolProfile {
    /// Always `"1.0"`.
    pub contract_version: ContractVersion,
    /// The name that profiles refer to.
    pub id: String,
    /// Its version, such as `1.0.0`.
    pub version: String,
    /// What it is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The tools on offer. All others are denied.
    pub tools: Vec<String>,
    /// Ids of the catalog's backends that supply some of those tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub backends: Vec<String>,
    /// The decision when no rule matches.
    pub default: DefaultDecision,
    /// What decides a part of a shell line whose program or file cannot be told beforehand.
    // It is left out when unset, so that the digest of a profile without it does not depend on it.
    #[serde(default, skip_serializing_if = "UnclearParts::is_default")]
    pub unclear: UnclearParts,
    /// Whether a mutation that has no undo path is denied.
    pub require_undo: bool,
    /// Of those that match, the strictest wins.
    pub rules: Vec<Rule>,
    /// Whether `--yes` may answer this profile's asks.
    #[serde(default = "yes")]
    pub allow_yes: bool,
    /// How long an ask waits for its answer.
    #[serde(default = "one_day")]
    #[schemars(range(min = 1, max = MAX_APPROVAL_TIMEOUT_SECONDS))]
    pub approval_timeout_seconds: u64,
    /// Who may run what outside the sandbox.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub elevated: Option<Elevated>,
}

/// What applies when no rule does. It is never `allow`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DefaultDecision {
    /// The call does not run.
    Deny,
    /// A person decides.
    Ask,
}

impl From<DefaultDecision> for Decision {
    fn from(default: DefaultDecision) -> Self {
        match default {
            DefaultDecision::Deny => Self::Deny,
            DefaultDecision::Ask => Self::Ask,
        }
    }
}

/// What decides an unclear part of a shell line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum UnclearParts {
    /// It gets no better than `default`.
    #[default]
    Default,
    /// The rules that name no path, command or host. A line that does not parse, and a part whose
    /// known words could fit a deny or ask rule, still get no better than `default`.
    Effects,
}

impl UnclearParts {
    #[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
    fn is_default(&self) -> bool {
        *self == Self::Default
    }
}

/// A decision for each part of a call that all of the rule's matchers match.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// The name that records give it.
    pub id: String,
    /// What it decides.
    pub decision: Decision,
    /// Told to the model, and to whoever is asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Globs over the tool's name.
    #[serde(default, deserialize_with = "written", skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
    /// The part's effect.
    #[serde(default, deserialize_with = "written", skip_serializing_if = "Option::is_none")]
    pub effects: Option<Vec<Effect>>,
    /// Globs from the workspace root.
    #[serde(default, deserialize_with = "written", skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<String>>,
    /// Globs over a command's unquoted words.
    #[serde(default, deserialize_with = "written", skip_serializing_if = "Option::is_none")]
    pub commands: Option<Vec<String>>,
    /// `NAME`, `NAME:PORT` or `*.NAME`.
    #[serde(default, deserialize_with = "written", skip_serializing_if = "Option::is_none")]
    pub hosts: Option<Vec<String>>,
    /// A JSON Schema that the call's arguments satisfy.
    #[serde(default, deserialize_with = "written", skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    /// `TYPE` or `TYPE:ID`, where the id is a glob.
    #[serde(default, deserialize_with = "written", skip_serializing_if = "Option::is_none")]
    pub actors: Option<Vec<String>>,
}

/// The commands that may run outside the sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Elevated {
    /// For whose runs, written as in a rule.
    pub actors: Vec<String>,
    /// Which commands, written as in an allow rule.
    pub commands: Vec<String>,
    /// The program's whole environment.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
}

/// Keeps `paths:` with nothing after it from being read as "any path".
fn written<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

fn yes() -> bool {
    true
}

fn one_day() -> u64 {
    24 * 60 * 60
}
