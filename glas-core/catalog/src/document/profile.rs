//! `profiles/`: all that a run is made of, by name.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use glas_core::evidence::{Enforcement, Readiness};
use glas_core::memory::{Memory, ScopeKind};
use glas_core::registry::{ConfigFault, Instance, Kind, Registry};
use glas_core::rein::Capability;
use glas_core::request::ContractVersion;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::credential::is_variable;
use super::extension::under;
use super::prices::Prices;
use super::sandbox::{MAX_IDLE_SECONDS, SandboxChoice};
use super::{CatalogDocument, require};

/// The largest count that JSON, and so a digest, holds exactly.
const MAX_COUNT: u64 = (1 << 53) - 1;
pub(super) const YEAR_SECONDS: u64 = 365 * 24 * 60 * 60;

/// An execution profile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub contract_version: ContractVersion,
    pub id: String,
    pub version: String,
    /// What it is for.
    pub description: String,
    /// A profile that is not enabled refuses every run.
    pub enabled: bool,
    pub readiness: ProfileReadiness,
    pub rein: ReinChoice,
    pub model: ModelChoice,
    pub sandbox: SandboxChoice,
    /// A reference to an entry of `tools/`.
    pub tool_profile: String,
    /// References to entries of `instructions/` that say who the agent and its user are. They come first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub identity: Vec<String>,
    /// References to entries of `instructions/`, in the order in which the agent gets them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<MemoryChoice>,
    #[serde(default, skip_serializing_if = "Subagents::is_default")]
    pub subagents: Subagents,
    pub limits: Limits,
    /// Every credential that the route and the tool backends may use.
    pub credential_routes: Vec<String>,
}

/// Whether a profile has been shown to work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProfileReadiness {
    pub state: Readiness,
    /// Why; required unless the state is `ready`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// The agent, and what the profile needs of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReinChoice {
    /// An entry of `reins/`.
    pub id: String,
    pub requires: Vec<Capability>,
    /// The least that the profile accepts.
    pub enforcement: Enforcement,
    /// For an `observed` rein only: variables that hand these credentials into the sandbox.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub credentials: BTreeMap<String, String>,
}

/// The one model of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelChoice {
    /// Who serves it; a label for the evidence.
    pub provider: String,
    /// An entry of `routes/`.
    pub route: String,
    /// What kind of model it is; a label for the evidence.
    pub class: String,
    /// Its name at the provider. With `llama-server`, a GGUF file's absolute path or a model's name.
    pub id: String,
    /// In tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
    /// The most tokens in one reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// Whether the model is shown images.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub vision: bool,
    /// Whether a tool call that arrives as plain text is treated as a call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub text_tool_calls: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prices: Option<Prices>,
}

/// Where the `memory_*` tools keep their notes, and which runs share them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MemoryChoice {
    /// A memory extension, such as `fs`.
    pub store: String,
    pub scope: ScopeKind,
    /// Its type belongs to the extension.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config: Option<serde_json::Value>,
}

/// What the `task` tool may start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Subagents {
    /// References to the profiles that a subagent may use besides this one.
    pub profiles: Vec<String>,
    /// How deep subagents may be nested.
    pub max_depth: u32,
    /// How many a run may start, with theirs.
    pub max_count: u32,
    /// Whether a subagent on this same profile gets a sandbox of its own. Any other always does.
    pub own_sandbox: bool,
}

impl Default for Subagents {
    fn default() -> Self {
        Self { profiles: Vec::new(), max_depth: 2, max_count: 20, own_sandbox: false }
    }
}

impl Subagents {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// What ends a run that does not end by itself.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    /// Input and output together.
    pub max_tokens: u64,
    /// A turn is one model request.
    pub max_turns: u64,
    pub timeout_seconds: u64,
    /// Needs `model.prices`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_cost_usd: Option<f64>,
}

impl Profile {
    /// `ID@VERSION`.
    pub fn reference(&self) -> String {
        format!("{}@{}", self.id, self.version)
    }
}

impl CatalogDocument for Profile {
    const FOLDER: &str = "profiles";
    const NOUN: &str = "profile";
    /// Its memory, if it has one.
    type Built = Option<glas_core::Result<Arc<dyn Memory>>>;

    fn prepare(
        &mut self,
        registry: &Registry,
        _: Option<&Path>,
    ) -> Result<Self::Built, ConfigFault> {
        self.check()?;
        self.memory.as_ref().map(|choice| choice.build(registry)).transpose()
    }
}

impl MemoryChoice {
    fn build(
        &self,
        registry: &Registry,
    ) -> Result<glas_core::Result<Arc<dyn Memory>>, ConfigFault> {
        let extension = match registry.get(Kind::Memory, &self.store) {
            Ok(extension) => extension,
            Err(missing) => return Ok(Err(missing)),
        };
        match extension
            .build(self.config.as_ref())
            .map_err(|fault| under(&["memory", "config"], fault))?
        {
            Instance::Memory(memory) => Ok(Ok(memory)),
            _ => Err(ConfigFault::at("memory.store", "must be a memory extension")),
        }
    }
}

impl Profile {
    fn check(&self) -> Result<(), ConfigFault> {
        require(self.subagents.max_depth <= 5, "subagents.max_depth", "must be at most 5")?;
        require(self.subagents.max_count <= 500, "subagents.max_count", "must be at most 500")?;
        require(
            self.sandbox.idle_seconds.is_none_or(|seconds| seconds <= MAX_IDLE_SECONDS),
            "sandbox.idle_seconds",
            "must be at most 86400, a day",
        )?;
        let Self { readiness, model, limits, .. } = self;
        require(
            self.rein.credentials.keys().all(|name| is_variable(name)),
            "rein.credentials",
            "must have variables' names as keys",
        )?;
        let has_reason = readiness.reason.as_ref().is_some_and(|reason| !reason.trim().is_empty());
        require(
            has_reason || readiness.state == Readiness::Ready,
            "readiness.reason",
            "is needed unless the state is `ready`",
        )?;
        for (path, text) in [
            ("model.provider", &model.provider),
            ("model.class", &model.class),
            ("model.id", &model.id),
        ] {
            require(
                !text.trim().is_empty() && !text.contains(char::is_control),
                path,
                "must be one line of text",
            )?;
        }
        for (path, count, max) in [
            ("model.context_window", model.context_window, u32::MAX.into()),
            ("model.max_output_tokens", model.max_output_tokens, u32::MAX.into()),
            ("limits.max_tokens", Some(limits.max_tokens), MAX_COUNT),
            ("limits.max_turns", Some(limits.max_turns), MAX_COUNT),
            ("limits.timeout_seconds", Some(limits.timeout_seconds), YEAR_SECONDS),
        ] {
            if count.is_some_and(|count| count == 0 || count > max) {
                return Err(ConfigFault::at(path, format!("`{path}` must be from 1 to {max}")));
            }
        }
        let is_valid = model.temperature.is_none_or(|temperature| temperature >= 0.0);
        require(is_valid, "model.temperature", "must not be negative")?;
        model.prices.iter().try_for_each(Prices::check)?;
        require(
            limits.max_cost_usd.is_none_or(|cap| cap > 0.0),
            "limits.max_cost_usd",
            "must be above zero",
        )
    }
}
