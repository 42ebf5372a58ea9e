//! Claude Code's `permissions` and MCP servers, from each of its settings files.

mod commands;
mod host_pattern;
mod lent;
mod paths;
mod plugins;
mod rule;
mod servers;

use std::path::Path;

use glas_core::Result;
use glas_core::plan::Decision;
use serde_json::json;

use self::rule::RuleReader;
use super::AgentFolders;
use super::permissions::{EDITORS, Permissions};
use super::settings_file::{SettingsFile, nothing_in};
use crate::source::ForeignSetup;
use crate::{Report, Target, files};

const MODES: [&str; 7] =
    ["default", "manual", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"];
/// Claude Code asks before it writes to these, whatever its mode and its allow rules.
const PROTECTED: &str = ".git .claude .vscode .idea .husky .cargo .devcontainer .yarn .mvn \
    .gitconfig .gitmodules .bashrc .bash_profile .zshrc .zprofile .profile .envrc .npmrc .ripgreprc \
    .mcp.json .claude.json";
/// Some of the commands that it runs unasked, as long as they stay in the project.
const READING_COMMANDS: [&str; 4] =
    ["{ls,cat,head,tail,wc,grep,echo,cd} *", "pwd", "git status *", "git {diff,log,show}"];
const LEAVES_THE_PROJECT: &str = r#"[\s='"][/~]|\.\."#;

/// Who wrote a settings file. Of two values, that of the later scope counts.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    User,
    Project,
    Local,
    Managed,
}

type Layer = (Scope, SettingsFile);

/// Imports Claude Code's permission rules and MCP servers.
pub fn claude(folders: &AgentFolders, target: &Target<'_>) -> Result<Report> {
    let own = folders.moved.clone().unwrap_or_else(|| folders.home.join(".claude"));
    let state = folders.moved.as_ref().unwrap_or(&folders.home).join(".claude.json");
    let (layers, state) = (layers(&own, folders)?, SettingsFile::json(&state)?);
    let servers = servers::find(folders, &layers, state.as_ref())?;
    if layers.is_empty() && servers.is_empty() {
        return Err(nothing_in(&own, "claude"));
    }
    let variables = layers.iter().filter_map(|(_, file)| file.at("env")?.as_object().cloned());
    let variables: serde_json::Map<_, _> = variables.flatten().collect();
    let root = json!({ "mcpServers": servers.usable, "env": variables });
    let source = ForeignSetup::new("claude", &own.join("settings.json"), root)?
        .for_project(folders.project.as_deref());
    source.root().key("env").leave("variables are not passed into the sandbox");
    for (name, reason) in servers.left_out {
        source.leave(name, reason);
    }
    let mut permissions = Permissions::default();
    for (name, node) in source.root().key("mcpServers").entries() {
        permissions.servers.extend(crate::mcp::ImportedServer::read(&name, &node, "filter")?);
    }
    read_rules(&source, &layers, &own, folders, &mut permissions)?;
    if folders.project.is_none() {
        permissions.remarks.push("It has no project's rules; `--project DIR` adds one's.".into());
    }
    super::write(
        &source,
        permissions,
        &["claude", "claude-subscription"],
        folders.project.as_deref(),
        target,
    )
}

fn layers(own: &Path, folders: &AgentFolders) -> Result<Vec<Layer>> {
    let mut places = vec![(Scope::User, own.join("settings.json"))];
    if let Some(project) = &folders.project {
        places.push((Scope::Project, project.join(".claude/settings.json")));
        places.push((Scope::Local, project.join(".claude/settings.local.json")));
    }
    places.push((Scope::Managed, folders.managed.join("managed-settings.json")));
    let more = files::with_ending(&folders.managed.join("managed-settings.d"), "json")?;
    places.extend(more.into_iter().map(|path| (Scope::Managed, path)));
    let mut layers = Vec::new();
    for (scope, path) in places {
        layers.extend(SettingsFile::json(&path)?.map(|file| (scope, file)));
    }
    Ok(layers)
}

fn read_rules(
    source: &ForeignSetup,
    layers: &[Layer],
    own: &Path,
    folders: &AgentFolders,
    permissions: &mut Permissions,
) -> Result<()> {
    let managed_only = layers.iter().any(|(scope, file)| {
        *scope == Scope::Managed && file.is("allowManagedPermissionRulesOnly", true)
    });
    let mut reader = RuleReader::new(source, folders, permissions);
    for (scope, file) in layers {
        file.entries("permissions")?;
        for decision in [Decision::Deny, Decision::Ask, Decision::Allow] {
            let key = format!("permissions.{decision}");
            if decision == Decision::Allow && managed_only && *scope != Scope::Managed {
                source.leave(file.name(&key), "your administrator's rules alone may allow");
                continue;
            }
            for (place, rule) in file.texts(&key)?.into_iter().enumerate() {
                reader.read(decision, rule, *scope, &file.name(&format!("{key}.{place}")));
            }
        }
        reader.read_sandbox(file, *scope)?;
        reader.read_hooks(file);
        let lists =
            ["enabledMcpjsonServers", "disabledMcpjsonServers", "enableAllProjectMcpServers"];
        let known = [&["$schema", "permissions", "env"][..], &lists].concat();
        file.leave_others(source, None, &known);
        let known = ["allow", "ask", "deny", "defaultMode", "disableBypassPermissionsMode"];
        file.leave_others(source, Some("permissions"), &known);
    }
    for file in plugins::hooks(own, layers)? {
        reader.read_hooks(&file);
    }
    reader.finish();
    read_mode(source, layers, permissions)?;
    let protected: Vec<_> = PROTECTED.split_whitespace().collect();
    permissions.protect(&protected, "Claude Code asks before it changes this file.");
    Ok(())
}

fn read_mode(source: &ForeignSetup, layers: &[Layer], permissions: &mut Permissions) -> Result<()> {
    const KEY: &str = "permissions.defaultMode";
    let mut chosen = None;
    for (scope, file) in layers {
        chosen = file.choice(KEY, &MODES)?.map(|mode| (mode, *scope, file)).or(chosen);
    }
    let Some((mode, scope, file)) = chosen else { return Ok(()) };
    let may_bypass = matches!(scope, Scope::User | Scope::Managed)
        && !layers
            .iter()
            .any(|(_, it)| it.at("permissions.disableBypassPermissionsMode").is_some());
    let origin = format!("Claude Code's mode was `{mode}`.");
    match mode {
        "acceptEdits" => permissions.add(Decision::Allow, json!({ "tools": EDITORS }), &origin),
        "bypassPermissions" if may_bypass => {
            let effects = json!({ "effects": ["write", "execute", "network", "external"] });
            permissions.add(Decision::Allow, effects, &origin);
        }
        "dontAsk" => (permissions.never_asks, permissions.is_offline) = (true, true),
        "plan" => {
            let effects = json!({ "effects": ["write", "execute", "external"] });
            permissions.add(Decision::Ask, effects, &origin);
            source.leave(file.name(KEY), "in place of plan mode, every change and command asks");
        }
        "auto" | "bypassPermissions" => {
            source.leave(file.name(KEY), "in place of that mode, what no rule allows asks");
        }
        _ => {}
    }
    Ok(())
}
