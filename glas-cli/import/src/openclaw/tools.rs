//! OpenClaw's tool policy: layers of allow and deny lists, each of which a tool must pass.

use glas_core::Result;

use super::AgentSettings;
use super::exec::{self, CommandDecision};
use crate::agent::{BACKGROUND, ImportedPolicy, ImportedSandbox, READ};
use crate::glob;
use crate::mcp::ImportedServer;
use crate::model::ImportedModel;
use crate::node::Setting;
use crate::secret::ImportedCredential;

/// Pairs of tools of OpenClaw, and the tools of Glas that an agent gets if it has all of them.
const COUNTERPARTS: [(&[&str], &[&str]); 14] = [
    (&["read"], READ),
    (&["read"], &["skill"]),
    (&["write"], &["write_file"]),
    (&["edit"], &["search_replace"]),
    (&["exec"], &["run_terminal_cmd"]),
    (&["exec", "process"], BACKGROUND),
    (&["web_fetch"], &["web_fetch"]),
    (&["web_search"], &["web_search"]),
    (&["memory_search"], &["memory_search"]),
    (&["memory_get"], &["memory_get"]),
    (&["memory_get", "write"], &["memory_put", "memory_delete"]),
    (&["sessions_spawn"], &["task"]),
    (&["ask_user"], &["ask_user_question"]),
    (&["update_goal"], &["update_goal"]),
];
/// Any tool of any MCP server.
const MCP: &str = "*__*";
/// What a sandboxed session has unless the settings say otherwise.
const IN_A_SANDBOX: [&str; 4] = ["group:fs", "exec", "process", "sessions_spawn"];

/// The members that matter here of a group, or what else a name stands for.
fn expanded(name: &str) -> Vec<String> {
    let members: &[&str] = match &*name.to_ascii_lowercase() {
        "bash" => &["exec"],
        "group:runtime" => &["exec", "process"],
        "group:fs" => &["read", "write", "edit"],
        "group:sessions" => &["sessions_spawn"],
        "group:memory" => &["memory_*"],
        "group:web" => &["web_*"],
        "group:agents" => &["ask_user", "update_goal"],
        "group:openclaw" => &["sessions_spawn", "memory_*", "web_*", "ask_user", "update_goal"],
        "group:plugins" | "bundle-mcp" => &[MCP],
        _ => &[name],
    };
    members.iter().map(|member| (*member).to_owned()).collect()
}

fn patterns(node: &Setting<'_>) -> Result<Vec<String>> {
    Ok(node.list()?.iter().flat_map(|name| expanded(name)).collect())
}

#[derive(Clone)]
struct Layer<'a> {
    /// Empty for every tool.
    allow: Vec<String>,
    deny: Vec<String>,
    node: Setting<'a>,
}

impl<'a> Layer<'a> {
    fn lists(node: Setting<'a>) -> Result<Self> {
        Ok(Self { allow: patterns(&node.key("allow"))?, deny: patterns(&node.key("deny"))?, node })
    }

    fn profile(node: Setting<'a>, also: &Setting<'_>) -> Result<Self> {
        let names: &[&str] = match node.choice(&["minimal", "coding", "messaging", "full"])? {
            Some("minimal") => &["session_status"],
            Some("coding") => &["group:fs", "group:runtime", "group:openclaw", MCP],
            Some("messaging") => &["sessions_spawn", "ask_user", MCP],
            _ => &["*"],
        };
        let allow = names.iter().flat_map(|name| expanded(name)).chain(patterns(also)?);
        Ok(Self { allow: allow.collect(), deny: Vec::new(), node })
    }

    fn passes(&self, tool: &str) -> bool {
        let has = |patterns: &[String]| patterns.iter().any(|pattern| glob::matches(pattern, tool));
        (self.allow.is_empty() || has(&self.allow)) && !has(&self.deny)
    }

    fn narrow(&self, server: &mut ImportedServer) {
        let start = format!("{}__", server.name);
        let rests = |patterns: &[String]| -> Vec<String> {
            let rests = patterns.iter().flat_map(|pattern| glob::rests(pattern, &start));
            rests.filter(|rest| !rest.is_empty()).map(str::to_owned).collect()
        };
        // `web_*` is about the built-in tools, even beside a server called `web`.
        let mut allow = self.allow.clone();
        allow.retain(|pattern| !["web_*", "memory_*"].contains(&&**pattern));
        server.except.extend(rests(&self.deny));
        if !self.allow.is_empty() {
            server.keep_only(&rests(&allow), |reason| self.node.key("allow").leave(reason));
        }
    }
}

#[derive(Clone)]
pub(super) struct ToolLayers<'a> {
    layers: Vec<Layer<'a>>,
    /// The places of tool settings, each of which can only narrow the others: the agent's first.
    places: [Setting<'a>; 3],
}

impl<'a> ToolLayers<'a> {
    pub(super) fn read(settings: &AgentSettings<'a>) -> Result<Self> {
        let places = [
            settings.own.key("tools"),
            settings.root.key("tools"),
            settings.root.at("agent.tools"),
        ];
        let first = |key: &str| {
            places
                .iter()
                .map(|place| place.key(key))
                .reduce(Setting::or)
                .unwrap_or_else(|| settings.root.key(key))
        };
        let mut layers = vec![Layer::profile(first("profile"), &first("alsoAllow"))?];
        for place in &places {
            layers.push(Layer::lists(place.clone())?);
        }
        Ok(Self { layers, places })
    }

    fn narrow(&mut self, nodes: impl IntoIterator<Item = Setting<'a>>) -> Result<bool> {
        let before = self.layers.len();
        for node in nodes.into_iter().filter(Setting::exists) {
            self.layers.push(Layer::lists(node)?);
        }
        Ok(self.layers.len() > before)
    }

    /// Applies every sender's restrictions to all senders, since a channel of Glas has one profile.
    pub(super) fn narrow_for_senders(&mut self) -> Result<bool> {
        let senders = self.places.iter().flat_map(|place| place.key("toolsBySender").entries());
        let senders: Vec<_> = senders.map(|(_, sender)| sender).collect();
        self.narrow(senders)
    }

    pub(super) fn narrow_for_subagents(&mut self, settings: &AgentSettings<'a>) -> Result<bool> {
        let lists = self.places.clone().map(|place| place.at("subagents.tools"));
        self.narrow(lists.into_iter().chain([settings.get("subagents.tools")]))
    }

    /// Every layer that applies with this sandbox and model.
    fn layers(
        &self,
        settings: &AgentSettings<'a>,
        sandbox: &ImportedSandbox,
        model: &ImportedModel,
    ) -> Result<Vec<Layer<'a>>> {
        let mut layers = self.layers.clone();
        for place in &self.places {
            for key in [model.provider.clone(), format!("{}/{}", model.provider, model.id)] {
                let own = place.key("byProvider").key(&key);
                layers.extend([
                    Layer::profile(own.key("profile"), &own.key("alsoAllow"))?,
                    Layer::lists(own)?,
                ]);
            }
        }
        if sandbox.mode != "off" {
            let lists = self
                .places
                .iter()
                .map(|place| place.at("sandbox.tools"))
                .chain([settings.get("sandbox.tools")]);
            let mut own = lists.map(Layer::lists).collect::<Result<Vec<_>>>()?;
            if !own.iter().any(|layer| layer.node.key("allow").exists()) {
                let mut allow: Vec<_> =
                    IN_A_SANDBOX.iter().flat_map(|name| expanded(name)).collect();
                for layer in &own {
                    allow.extend(patterns(&layer.node.key("alsoAllow"))?);
                }
                own.push(Layer {
                    allow,
                    deny: Vec::new(),
                    node: settings.root.at("tools.sandbox.tools"),
                });
            }
            layers.extend(own);
        }
        Ok(layers)
    }

    pub(super) fn policy(
        &self,
        settings: &AgentSettings<'a>,
        sandbox: &ImportedSandbox,
        model: &ImportedModel,
    ) -> Result<ImportedPolicy> {
        let (layers, root) = (self.layers(settings, sandbox, model)?, &settings.root);
        let mut policy = ImportedPolicy::default();
        let commands = exec::decision(&self.places, settings, sandbox)?;
        policy.commands_ask = commands == CommandDecision::Ask;
        let passes = |tool: &&str| match *tool {
            "exec" if commands == CommandDecision::Deny => false,
            "write" | "edit" if sandbox.workspace_access == "ro" => false,
            _ => layers.iter().all(|layer| layer.passes(tool)),
        };
        let offered = COUNTERPARTS.iter().filter(|(needed, _)| needed.iter().all(passes));
        policy.tools = offered.flat_map(|(_, tools)| tools.iter().copied()).collect();
        // Its notes are files of the workspace.
        if sandbox.workspace_access != "rw" {
            policy.tools.retain(|tool| !["memory_put", "memory_delete"].contains(tool));
        }
        if root.at("tools.web.fetch.enabled").is_off()? {
            policy.tools.remove("web_fetch");
        }
        let search = root.at("tools.web.search");
        let is_brave = search.key("provider").value.as_str().is_none_or(|name| name == "brave");
        if policy.tools.contains("web_search") && is_brave && !search.key("enabled").is_off()? {
            search.key("provider").accept();
            policy.search = ImportedCredential::from_node(&search.key("apiKey"), "brave api key")?;
        }
        if policy.search.is_none() && policy.tools.remove("web_search") {
            root.source
                .leave("the tool web_search", "it needs a backend entry for Brave or SearXNG");
        }
        for (name, node) in root.at("mcp.servers").entries() {
            let Some(mut server) = ImportedServer::read(&name, &node, "toolFilter")? else {
                continue;
            };
            for layer in &layers {
                layer.narrow(&mut server);
            }
            if server.tools().is_empty() {
                root.source.leave(
                    format!("the MCP server {name}, for {}", settings.name),
                    "the tool policy allows none of its tools",
                );
            }
            policy.servers.push(server);
        }
        if sandbox.mode != "off" && policy.tools.contains("run_terminal_cmd") {
            policy.elevated = exec::elevated(&self.places, root)?;
        }
        Ok(policy)
    }
}
