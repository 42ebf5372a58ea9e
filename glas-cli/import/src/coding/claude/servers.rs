//! The MCP servers that Claude Code would start.

use std::collections::BTreeMap;

use glas_core::Result;
use serde_json::Value;

use super::{Layer, Scope};
use crate::coding::AgentFolders;
use crate::coding::settings_file::SettingsFile;

#[derive(Default)]
pub(super) struct Servers {
    /// By name, with the keys that the other importers' servers have.
    pub usable: BTreeMap<String, Value>,
    /// Each with the reason.
    pub left_out: Vec<(String, &'static str)>,
}

impl Servers {
    pub(super) fn is_empty(&self) -> bool {
        self.usable.is_empty() && self.left_out.is_empty()
    }

    /// Adds those of `file`, each in place of an earlier one with its name.
    fn add(
        &mut self,
        file: &SettingsFile,
        obstacle: impl Fn(&str) -> Option<&'static str>,
    ) -> Result<()> {
        for (name, server) in file.entries("mcpServers")? {
            self.usable.remove(name);
            match obstacle(name).map_or_else(|| usable(server), Err) {
                Ok(server) => _ = self.usable.insert(name.clone(), server),
                Err(reason) => {
                    self.left_out.push((file.name(&format!("mcpServers.{name}")), reason));
                }
            }
        }
        Ok(())
    }
}

/// `state` is `.claude.json`, which has the user's servers and those for single projects.
pub(super) fn find(
    folders: &AgentFolders,
    layers: &[Layer],
    state: Option<&SettingsFile>,
) -> Result<Servers> {
    let project = folders.project.as_ref().map(|project| project.to_string_lossy());
    let local = state.zip(project.as_ref()).map(|(state, key)| state.part(&["projects", key]));
    let shared = folders.project.as_ref().map(|top| SettingsFile::json(&top.join(".mcp.json")));
    let files = || layers.iter().map(|(_, file)| file).chain(&local);
    let lists = |file: &SettingsFile, key: &str, name: &str| {
        file.at(key).and_then(Value::as_array).is_some_and(|list| list.contains(&name.into()))
    };
    let is_limited = folders.managed.join("managed-mcp.json").exists()
        || files().any(|it| it.at("allowedMcpServers").or(it.at("deniedMcpServers")).is_some());
    let obstacle = |name: &str| {
        let is_off = files().any(|file| lists(file, "disabledMcpServers", name));
        let limited =
            is_limited.then_some("a list of permitted servers applies, which is not read");
        limited.or(is_off.then_some("the server is turned off"))
    };
    // What a repo says of its own servers is no approval.
    let approves = |name: &str| {
        let own = layers.iter().filter(|(scope, _)| *scope != Scope::Project).map(|(_, it)| it);
        own.chain(&local).any(|file| {
            file.is("enableAllProjectMcpServers", true)
                || lists(file, "enabledMcpjsonServers", name)
        }) && !files().any(|file| lists(file, "disabledMcpjsonServers", name))
    };
    let mut servers = Servers::default();
    if let Some(state) = state {
        servers.add(state, obstacle)?;
        for (key, other) in state.entries("projects")? {
            let listed = other.get("mcpServers").and_then(Value::as_object);
            if Some(key.as_str()) != project.as_deref() && listed.is_some_and(|it| !it.is_empty()) {
                let name = state.name(&format!("projects.{key}.mcpServers"));
                servers.left_out.push((name, "a project's servers are read only with --project"));
            }
        }
    }
    if let Some(shared) = shared.transpose()?.flatten() {
        let unapproved = "you have not approved that server of the project in Claude Code";
        servers.add(&shared, |name| obstacle(name).or((!approves(name)).then_some(unapproved)))?;
    }
    local.iter().try_for_each(|local| servers.add(local, obstacle))?;
    Ok(servers)
}

fn usable(server: &Value) -> Result<Value, &'static str> {
    let mut fields = server.as_object().cloned().ok_or("it is not a server's description")?;
    let kind = fields.remove("type").unwrap_or_else(|| "stdio".into());
    if !["stdio", "http", "streamable-http"].iter().any(|known| kind == *known) {
        return Err("Glas reaches a server only over stdio or Streamable HTTP");
    }
    if fields.contains_key("oauth") || fields.contains_key("headersHelper") {
        return Err("Glas has neither OAuth nor a helper for headers");
    }
    let words = ["command", "args", "url"].iter().filter_map(|key| fields.get(*key));
    if words.map(Value::to_string).any(|text| text.contains("${") && text.contains(":-")) {
        return Err("its command or URL has a variable with a default; write the value out");
    }
    if let Some(milliseconds) = fields.remove("timeout").and_then(|value| value.as_u64()) {
        fields.insert("timeout".into(), milliseconds.div_ceil(1000).into());
    }
    Ok(fields.into())
}
