//! Writing agents as catalog entries, and channels as settings.

use std::path::Path;

use glas_core::{Code, Error, Result};
use serde_json::{Value, json};

use crate::agent::{Imported, ImportedAgent, ImportedPolicy, SHELLS, WEB};
use crate::files;
use crate::output::OutputFiles;
use crate::secret::{ImportedCredential, slug};
use crate::source::ForeignSetup;

pub(crate) const VERSION: &str = "1.0.0";
/// Neither OpenClaw nor Hermes limits tokens, so this is the limit of the built-in profiles.
const MAX_TOKENS: u64 = 2_000_000;
const MAX_SECONDS: u64 = 365 * 24 * 3600;
/// Half of what a catalog file may have, which leaves room for YAML's escapes.
const MAX_IDENTITY_BYTES: usize = 512 << 10;

pub(crate) struct CatalogWriter<'a> {
    pub source: &'a ForeignSetup,
    /// Where the files will be.
    pub folder: &'a Path,
    pub output: OutputFiles,
    /// The catalog's files among them, to be checked first.
    pub catalog: OutputFiles,
}

/// Drops the fields that say nothing.
fn prune(value: &mut Value) {
    if let Some(fields) = value.as_object_mut() {
        fields.values_mut().for_each(prune);
        fields.retain(|_, field| !field.is_null() && *field != json!({}));
    }
}

fn unwritable(error: impl std::fmt::Display) -> Error {
    Error::new(Code::INTERNAL, format!("cannot write the result: {error}"))
}

fn some<T>(list: Vec<T>) -> Option<Vec<T>> {
    Some(list).filter(|list| !list.is_empty())
}

fn rules(policy: &ImportedPolicy, subagent_profile: Option<String>) -> Vec<Value> {
    let listed = |tools: &[&'static str]| {
        some(tools.iter().filter(|tool| policy.tools.contains(*tool)).copied().collect())
    };
    let rule = |id: &str, decision: &str, tools: Value| json!({ "id": id, "decision": decision, "tools": tools });
    let mut rules = vec![
        json!({ "id": "files", "decision": "allow", "effects": ["read", "write", "session"] }),
    ];
    let commands = if policy.commands_ask { "ask" } else { "allow" };
    rules.extend(listed(&SHELLS).map(|tools| rule("commands", commands, json!(tools))));
    rules.extend(listed(&WEB).map(|tools| rule("web", "allow", json!(tools))));
    for server in &policy.servers {
        let id = format!("mcp-{}", server.name);
        rules.push(rule(&id, "allow", json!(server.tools())));
        rules.extend(
            some(server.denied()).map(|globs| rule(&format!("not-{id}"), "deny", json!(globs))),
        );
    }
    if !policy.elevated.is_empty() {
        let asked =
            json!({ "required": ["elevated"], "properties": { "elevated": { "const": true } } });
        rules.push(json!({ "id": "elevated", "decision": "ask", "arguments": asked }));
    }
    if let Some(profile) = subagent_profile.filter(|_| policy.tools.contains("task")) {
        let names = [profile.clone(), format!("{profile}@{VERSION}")];
        let chosen =
            json!({ "required": ["profile"], "properties": { "profile": { "enum": names } } });
        rules.push(json!({
            "id": "subagents", "decision": "deny", "tools": ["task"], "arguments": { "not": chosen },
            "reason": format!("Call it with the profile {profile}@{VERSION}."),
        }));
    }
    rules.extend(policy.restrictions.iter().cloned());
    rules
}

impl CatalogWriter<'_> {
    fn id(&self, kind: &str, name: &str) -> String {
        format!("{kind}.{}.{name}", self.source.label)
    }

    pub(crate) fn profile_id(&self, agent: &str) -> String {
        self.id("harness", agent)
    }

    pub(crate) fn entry(&mut self, folder: &str, id: String, mut fields: Value) -> Result<String> {
        prune(&mut fields);
        let yaml = serde_saphyr::to_string(&fields).map_err(unwritable)?;
        let yaml = format!("contract_version: \"1.0\"\nid: {id}\n{yaml}").into_bytes();
        for files in [&mut self.output, &mut self.catalog] {
            files.add(format!("{folder}/{id}.yaml"), yaml.clone(), false);
        }
        Ok(id)
    }

    pub(crate) fn credentials<'c>(
        &mut self,
        credentials: impl IntoIterator<Item = &'c ImportedCredential>,
    ) -> Result<Vec<String>> {
        let write = |found: &ImportedCredential| {
            self.entry("credentials", found.id.clone(), json!({ "source": found.source }))
        };
        let mut ids = credentials.into_iter().map(write).collect::<Result<Vec<_>>>()?;
        ids.sort();
        ids.dedup();
        Ok(ids)
    }

    pub(crate) fn agent(&mut self, agent: &ImportedAgent) -> Result<()> {
        let ImportedAgent { model, sandbox, policy, subagents, .. } = agent;
        let route = model.route.as_ref().ok();
        let keys =
            policy.servers.iter().flat_map(|server| &server.credentials).chain(&policy.search);
        let credential_routes =
            self.credentials(keys.chain(route.and_then(|route| route.credential.as_ref())))?;
        let readiness = match &model.route {
            Ok(_) => json!({ "state": "unverified", "reason": "Imported, and not yet run." }),
            Err(cause) => {
                json!({ "state": "blocked", "reason": format!("Set `model` and this state by hand: {cause}.") })
            }
        };
        let sandbox_entry = json!({ "provider": sandbox.provider, "config": sandbox.config });
        let subagents = policy.tools.contains("task").then(|| {
            json!({
                "max_depth": subagents.max_depth.min(5),
                "max_count": subagents.max_count.min(500),
                "profiles": subagents.agent.iter().filter(|name| **name != agent.name)
                    .map(|name| format!("{}@{VERSION}", self.profile_id(name))).collect::<Vec<_>>(),
            })
        });
        let has_memory = policy.tools.iter().any(|tool| tool.starts_with("memory_"));
        let profile = json!({
            "version": VERSION,
            "description": format!("The agent {}, imported from {}.", agent.name, self.source.product),
            "enabled": true,
            "readiness": readiness,
            "rein": { "id": "rein-openweights", "requires": ["multi_turn"], "enforcement": "mediated" },
            "model": self.model(agent)?,
            "sandbox": {
                "profile": self.entry("sandboxes", self.id("profile", agent.family()), sandbox_entry)?,
                "mode": sandbox.mode,
                "host_profile": (sandbox.mode != "all").then_some("profile.host-local"),
                "scope": sandbox.scope,
                "workspace_access": sandbox.workspace_access,
            },
            "tool_profile": format!("{}@{VERSION}", self.tool_profile(agent)?),
            "identity": some(self.identity(agent)?),
            "memory": has_memory.then(|| json!({ "store": "fs", "scope": "actor" })),
            "subagents": subagents,
            "limits": {
                "max_tokens": MAX_TOKENS,
                "max_turns": agent.max_turns.min(u32::MAX.into()),
                "timeout_seconds": agent.timeout_seconds.min(MAX_SECONDS),
            },
            "credential_routes": credential_routes,
        });
        for note in &agent.notes {
            files::copy_note(
                self.source,
                note,
                &Path::new("notes").join(agent.family()),
                &mut self.output,
            );
        }
        self.entry("profiles", self.profile_id(&agent.name), profile).map(drop)
    }

    fn model(&mut self, agent: &ImportedAgent) -> Result<Value> {
        let model = &agent.model;
        let route = match &model.route {
            Ok(route) => {
                let fields = json!({
                    "protocol": route.protocol,
                    "base_url": route.base_url,
                    "credential": route.credential.as_ref().map(|credential| &credential.id),
                    "headers": route.headers,
                });
                let name = slug(&format!("{} {}", model.provider, route.protocol.name()));
                self.entry("routes", self.id("route", &name), fields)?
            }
            // The profile is blocked, and must still name some route.
            Err(_) => "route.ollama".into(),
        };
        let mut fields = model.details.clone();
        let named = [
            ("provider", &*model.provider),
            ("route", &route),
            ("class", "imported"),
            ("id", &model.id),
        ];
        fields.extend(named.map(|(key, value)| (key.to_owned(), value.into())));
        Ok(fields.into())
    }

    fn identity(&mut self, agent: &ImportedAgent) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for file in &agent.identity {
            let Some(text) = files::document(self.source, file) else { continue };
            if text.len() > MAX_IDENTITY_BYTES {
                self.source.leave(glas_core::text::path_label(file), "it is larger than 512 KiB");
                continue;
            }
            let name = slug(&file.file_stem().unwrap_or_default().to_string_lossy());
            let id = self.id("identity", &format!("{}.{name}", agent.family()));
            ids.push(self.entry(
                "instructions",
                id,
                json!({ "version": VERSION, "text": text }),
            )?);
        }
        Ok(ids)
    }

    pub(crate) fn backend(
        &mut self,
        name: &str,
        extension: &str,
        config: &Value,
        credentials: &[ImportedCredential],
    ) -> Result<String> {
        let routes = some(self.credentials(credentials)?);
        let fields =
            json!({ "extension": extension, "config": config, "credential_routes": routes });
        self.entry("backends", self.id("backend", name), fields)
    }

    fn tool_profile(&mut self, agent: &ImportedAgent) -> Result<String> {
        let mut policy = agent.policy.clone();
        policy.servers.retain(|server| !server.tools().is_empty());
        let mut backends = Vec::new();
        for server in &policy.servers {
            backends.push(self.backend(
                &format!("mcp.{}", server.name),
                "mcp",
                &server.config,
                &server.credentials,
            )?);
        }
        if let Some(key) = &policy.search {
            let config = json!({ "search": { "engine": "brave", "credential": key.id } });
            backends.push(self.backend("web", "web", &config, std::slice::from_ref(key))?);
        }
        let copies = Path::new("imported-skills").join(agent.family());
        if policy.tools.contains("skill") && !self.output.has_below(&copies) {
            for (name, skill) in &agent.skills {
                files::copy_skill(self.source, skill, &copies.join(name), &mut self.output)?;
            }
        }
        if policy.tools.contains("skill") && self.output.has_below(&copies) {
            let config = json!({ "folders": [self.folder.join(copies).to_string_lossy()], "project": false, "user": false });
            backends.push(self.backend(
                &format!("skills.{}", agent.family()),
                "skills",
                &config,
                &[],
            )?);
        } else {
            policy.tools.remove("skill");
        }
        let own = policy.tools.iter().map(|tool| (*tool).to_owned());
        let elevated = some(policy.elevated.clone())
            .map(|actors| json!({ "actors": actors, "commands": ["*"] }));
        let fields = json!({
            "version": VERSION,
            "tools": own.chain(policy.servers.iter().flat_map(crate::mcp::ImportedServer::tools)).collect::<Vec<_>>(),
            "backends": some(backends),
            "default": "ask",
            "require_undo": policy.servers.is_empty() && elevated.is_none(),
            "elevated": elevated,
            "approval_timeout_seconds": policy.approval_timeout_seconds.map(|seconds| seconds.min(MAX_SECONDS)),
            "rules": rules(&policy, agent.subagents.agent.as_deref().map(|name| self.profile_id(name))),
        });
        self.entry("tools", self.id("tools", &agent.name), fields)
    }

    /// Writes `channels.toml`, to be added to the settings.
    pub(crate) fn channels(&mut self, imported: &Imported) -> Result<()> {
        let mut tables = serde_json::Map::new();
        for channel in &imported.channels {
            let mut table = channel.settings.as_object().cloned().unwrap_or_default();
            table.extend([
                ("profile".into(), self.profile_id(&channel.agent).into()),
                ("repo".into(), imported.repo_of(&channel.agent).into()),
            ]);
            for (key, credential) in &channel.credentials {
                table.insert((*key).into(), self.credentials([credential])?.concat().into());
            }
            tables.insert(channel.id.into(), table.into());
        }
        let mut settings = json!({ "channels": tables });
        prune(&mut settings);
        if !imported.channels.is_empty() {
            self.output.add(
                "channels.toml",
                toml::to_string(&settings).map_err(unwritable)?.into_bytes(),
                false,
            );
        }
        Ok(())
    }
}
