//! An agent in Glas's terms, whichever program it came from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::mcp::ImportedServer;
use crate::model::ImportedModel;
use crate::secret::ImportedCredential;

pub(crate) const READ: &[&str] = &["read_file", "grep", "list_dir"];
pub(crate) const BACKGROUND: &[&str] = &["start_command", "command_output", "stop_command"];
pub(crate) const SHELLS: [&str; 2] = ["run_terminal_cmd", "start_command"];
pub(crate) const WEB: [&str; 2] = ["web_fetch", "web_search"];

/// All that one import yields.
#[derive(Default)]
pub(crate) struct Imported {
    pub agents: Vec<ImportedAgent>,
    pub channels: Vec<ImportedChannel>,
    pub schedules: Vec<Schedule>,
}

impl Imported {
    /// The folder that the agent with this name works in.
    pub(crate) fn repo_of(&self, agent: &str) -> Option<&str> {
        self.agents.iter().find(|found| found.name == agent)?.repo.as_deref()?.to_str()
    }
}

#[derive(Clone)]
pub(crate) struct ImportedAgent {
    /// The end of its profile's id. What follows a dot marks a variant, which shares its files.
    pub name: String,
    pub model: ImportedModel,
    pub sandbox: ImportedSandbox,
    pub policy: ImportedPolicy,
    pub max_turns: u64,
    pub timeout_seconds: u64,
    pub subagents: ImportedSubagents,
    /// The folder that it works in.
    pub repo: Option<PathBuf>,
    pub identity: Vec<PathBuf>,
    pub notes: Vec<PathBuf>,
    /// Each skill's folder, by name.
    pub skills: BTreeMap<String, PathBuf>,
}

#[derive(Clone)]
pub(crate) struct ImportedSandbox {
    pub mode: &'static str,
    pub scope: &'static str,
    pub workspace_access: &'static str,
    pub provider: &'static str,
    pub config: Value,
}

impl ImportedSandbox {
    pub(crate) fn off() -> Self {
        Self {
            mode: "off",
            scope: "session",
            workspace_access: "rw",
            provider: "bwrap",
            config: json!({}),
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct ImportedPolicy {
    pub tools: BTreeSet<&'static str>,
    pub commands_ask: bool,
    /// Deny and ask rules.
    pub restrictions: Vec<Value>,
    pub servers: Vec<ImportedServer>,
    /// The key of Brave's search API.
    pub search: Option<ImportedCredential>,
    /// Who may have a command run outside the sandbox.
    pub elevated: Vec<String>,
    pub approval_timeout_seconds: Option<u64>,
}

#[derive(Clone)]
pub(crate) struct ImportedSubagents {
    pub max_depth: u64,
    pub max_count: u64,
    /// The variant that they must run as, where they have less than their parent.
    pub agent: Option<String>,
}

impl ImportedAgent {
    pub(crate) fn variant(&self, name: &str) -> Self {
        Self { name: format!("{}.{name}", self.name), ..self.clone() }
    }

    /// The name under which its files are kept.
    pub(crate) fn family(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }

    /// This agent, and the variant for its subagents if `narrow` says that it made one differ.
    pub(crate) fn with_subagents(
        mut self,
        narrow: impl FnOnce(&mut Self) -> glas_core::Result<bool>,
    ) -> glas_core::Result<Vec<Self>> {
        let mut child = self.variant("subagent");
        if !(self.policy.tools.contains("task") && narrow(&mut child)?) {
            return Ok(vec![self]);
        }
        self.subagents.agent = Some(child.name.clone());
        child.subagents.agent = Some(child.name.clone());
        Ok(vec![self, child])
    }
}

pub(crate) struct ImportedChannel {
    pub id: &'static str,
    pub agent: String,
    /// The channel's credentials, by their keys in its table of settings.
    pub credentials: Vec<(&'static str, ImportedCredential)>,
    /// The rest of its table.
    pub settings: Value,
}

pub(crate) struct Schedule {
    pub name: String,
    pub agent: String,
    /// Cron's five fields.
    pub when: String,
    pub prompt: String,
    /// How the line differs from the original.
    pub remarks: Vec<String>,
}

/// The ids among `entries` that a channel of Glas takes. User names can pass to someone else, so
/// they are reported and left out.
pub(crate) fn sender_ids(
    channel: &str,
    entries: &[String],
    lost: impl FnOnce(&str),
) -> Vec<String> {
    let parse = |entry: &String| {
        let prefixes = [channel, "tg", "user", "id", "from", "channel"];
        let id = match entry.split_once(':') {
            Some((prefix, id)) if prefixes.contains(&&*prefix.to_ascii_lowercase()) => id,
            _ => entry,
        };
        let is_slack = id.starts_with(['U', 'W', 'C', 'G'])
            && id.len() >= 9
            && id.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
        let fits = if channel == "slack" { is_slack } else { id.parse::<i64>().is_ok() };
        (fits || id == "*").then(|| id.to_owned())
    };
    let ids: Vec<_> = entries.iter().filter_map(parse).collect();
    if ids.len() < entries.len() {
        lost("only ids are carried over, since a name can change hands");
    }
    ids
}
