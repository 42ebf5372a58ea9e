//! A rein entry's `config`, and what makes one usable.

use std::collections::BTreeMap;
use std::path::PathBuf;

use glas_core::model::Protocol;
use glas_core::registry::ConfigFault;
use glas_core::sandbox::Endpoint;
use glas_workspace::agent::check_program;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::declared::DeclaredTool;
use crate::placeholders::{self, LOCAL, RELAYED};

/// An ACP agent, and how to start it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AcpRein {
    /// An absolute path, or a name on the `PATH`.
    pub program: PathBuf,
    /// Its arguments, with placeholders.
    #[serde(default)]
    pub args: Vec<String>,
    /// Its variables, with placeholders. A value that is not a string is passed as JSON.
    #[serde(default)]
    pub env: BTreeMap<String, Value>,
    /// Further host paths that it needs in the sandbox.
    #[serde(default)]
    pub read_only: Vec<PathBuf>,
    /// Workspace paths that it would load whatever its settings say. It is not started beside one,
    /// at the top or in any folder down to the `workdir`.
    #[serde(default)]
    pub refuse_files: Vec<PathBuf>,
    /// Where it looks for updates and sends telemetry, as `NAME:PORT` or `*.NAME:PORT`. Unless the
    /// sandbox profile lists them, these are refused without a question.
    #[serde(default)]
    pub telemetry_hosts: Vec<String>,
    /// Files to write into `{fresh}` at each start: a path from there, and its text.
    #[serde(default)]
    pub fresh_files: BTreeMap<String, String>,
    /// The `_meta` of `session/new` and `session/load`, with placeholders.
    #[serde(default)]
    pub meta: Map<String, Value>,
    /// The id of the method to `authenticate` with, for an agent that needs that step.
    pub auth_method: Option<String>,
    /// Whether it shortens a conversation that outgrows the context window.
    #[serde(default)]
    pub compacts: bool,
    /// The wire format that it speaks to `{relay_url}`. With one it is `gated`, else `observed`.
    pub protocol: Option<Protocol>,
    /// A gated agent's tools, by the names that its model uses. All others are `external`.
    #[serde(default)]
    pub tools: BTreeMap<String, DeclaredTool>,
}

impl AcpRein {
    pub(crate) fn checked(self) -> Result<Self, ConfigFault> {
        check_program(Some(&self.program))?;
        if let Some(index) = self.read_only.iter().position(|path| !path.is_absolute()) {
            return Err(ConfigFault::at(&format!("read_only.{index}"), "must be an absolute path"));
        }
        if let Some(index) =
            self.telemetry_hosts.iter().position(|it| Endpoint::parse(it).is_none())
        {
            let cause = "write a host and a port, such as `updates.example.com:443`";
            return Err(ConfigFault::at(&format!("telemetry_hosts.{index}"), cause));
        }
        if self.env.keys().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(ConfigFault::at("env", "a variable needs a name without `=`"));
        }
        let gated = self.protocol.is_some();
        let used = self.placeholders();
        let is_below = |path: &String| path.split('/').all(|name| !["", ".", ".."].contains(&name));
        let has_fresh = used.iter().any(|(_, name)| name == "fresh");
        if !self.fresh_files.keys().all(|path| has_fresh && is_below(path)) {
            let cause = "give the agent `{fresh}`, and write paths below it, without `..`";
            return Err(ConfigFault::at("fresh_files", cause));
        }
        for (field, name) in &used {
            if RELAYED.contains(&&**name) && !gated {
                let cause = "a placeholder of the relay or the model needs a `protocol`";
                return Err(ConfigFault::at(field, cause));
            }
            if !RELAYED.contains(&&**name) && !LOCAL.contains(&&**name) {
                let known = [&RELAYED[..], &LOCAL].concat().join(", ");
                return Err(ConfigFault::at(field, format!("a placeholder is not one of {known}")));
            }
        }
        if gated && !used.iter().any(|(_, name)| matches!(&**name, "relay_url" | "relay_origin")) {
            let cause =
                "give the agent `{relay_url}` or `{relay_origin}` in `env`, `args` or `meta`";
            return Err(ConfigFault::at("protocol", cause));
        }
        if gated == self.tools.is_empty() {
            let field = if gated { "protocol" } else { "tools" };
            return Err(ConfigFault::at(field, "`protocol` and `tools` go together"));
        }
        for (name, declared) in &self.tools {
            declared.check().map_err(|cause| ConfigFault::Value {
                path: vec!["tools".into(), name.clone()],
                cause,
            })?;
        }
        Ok(self)
    }

    /// Each placeholder that it uses, after the field that it is in.
    pub(crate) fn placeholders(&self) -> Vec<(&'static str, String)> {
        let fields = [
            ("args", Value::from(self.args.clone())),
            ("env", self.env.values().cloned().collect()),
            ("meta", self.meta.clone().into()),
        ];
        let mut used = Vec::new();
        for (field, value) in fields {
            placeholders::fill(&value, &mut |name| {
                used.push((field, name.to_owned()));
                String::new()
            });
        }
        used
    }
}
