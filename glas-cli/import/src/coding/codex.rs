//! Codex's approval policy, sandbox mode, command rules and MCP servers.

mod calls;
mod git;
mod hooks;
mod rules;
mod servers;

use std::path::PathBuf;

use glas_core::plan::Decision;
use glas_core::{Result, text};
use serde_json::{Value, json};

use super::AgentFolders;
use super::permissions::{Permissions, every_command};
use super::settings_file::{SettingsFile, nothing_in};
use crate::source::ForeignSetup;
use crate::{Report, Target, files};

const SANDBOX_MODES: [&str; 3] = ["read-only", "workspace-write", "danger-full-access"];
const BUILT_IN_PERMISSIONS: [&str; 3] = [":read-only", ":workspace", ":danger-full-access"];
const POLICIES: [&str; 4] = ["untrusted", "on-request", "on-failure", "never"];
const UNREAD: &str = "was not read; write its limits as rules, and then change this state";
const KNOWN_KEYS: [&str; 6] = [
    "approval_policy",
    "sandbox_mode",
    "default_permissions",
    "profile",
    "projects",
    "mcp_servers",
];

/// Imports Codex's approval settings, rules and MCP servers.
pub fn codex(folders: &AgentFolders, target: &Target<'_>) -> Result<Report> {
    let own = folders.moved.clone().unwrap_or_else(|| folders.home.join(".codex"));
    let mut places = vec![folders.managed.clone(), own.clone()];
    let mut layers = read_layers(&places)?;
    let trust = folders.project.as_ref().and_then(|project| {
        let level = |file: &SettingsFile| {
            let entry = file.part(&["projects", &project.to_string_lossy()]);
            entry.at("trust_level").map(|level| level == "trusted")
        };
        layers.iter().rev().find_map(level)
    });
    let project = folders.project.as_ref().map(|project| project.join(".codex"));
    places.extend(project.clone().filter(|_| trust == Some(true)));
    layers = read_layers(&places)?;
    let mut rule_files = Vec::new();
    for place in &places {
        rule_files.extend(files::with_ending(&place.join("rules"), "rules")?);
    }
    if layers.is_empty() && rule_files.is_empty() {
        return Err(nothing_in(&own, "codex"));
    }
    let servers = servers::merged(&layers)?;
    let root = json!({ "mcp_servers": servers::usable(&servers) });
    let source = ForeignSetup::new("codex", &own.join("config.toml"), root)?
        .for_project(folders.project.as_deref());
    if let Some(project) = project.filter(|project| trust != Some(true) && project.exists()) {
        source.leave(text::path_label(&project), "Codex reads only a project that you trust");
    }
    for file in &layers {
        file.leave_others(&source, None, &KNOWN_KEYS);
    }
    let mut permissions = Permissions::default();
    let allowed = rules::read(&source, &rule_files, &mut permissions)?;
    read_modes(&layers, trust, &allowed, &mut permissions)?;
    servers::read(&source, &servers, &mut permissions)?;
    hooks::read(&source, &places, &layers, &mut permissions)?;
    for name in ["requirements.toml", "managed_config.toml"] {
        let path = folders.managed.join(name);
        if path.exists() {
            permissions.unread_limits = Some(format!("{} {UNREAD}", text::path_label(&path)));
        }
    }
    super::write(&source, permissions, &["codex"], folders.project.as_deref(), target)
}

/// Of two values, that of the later file counts. The chosen profile comes last.
fn read_layers(places: &[PathBuf]) -> Result<Vec<SettingsFile>> {
    let mut layers = Vec::new();
    for place in places {
        layers.extend(SettingsFile::toml(&place.join("config.toml"))?);
    }
    if let Some(name) = layers.iter().rev().find_map(|file| file.at("profile")?.as_str()) {
        let chosen: Vec<_> = layers.iter().map(|file| file.part(&["profiles", name])).collect();
        layers.extend(chosen);
    }
    Ok(layers)
}

/// The last file that sets `key`.
fn setting<'a>(layers: &'a [SettingsFile], key: &str) -> Option<&'a SettingsFile> {
    layers.iter().rev().find(|file| file.at(key).is_some())
}

fn approval_policy(layers: &[SettingsFile], trust: Option<bool>) -> Result<&'static str> {
    const KEY: &str = "approval_policy";
    let unset = if trust == Some(false) { "untrusted" } else { "on-request" };
    let Some(file) = setting(layers, KEY) else { return Ok(unset) };
    if file.at(KEY).is_some_and(Value::is_object) {
        let asks = |kind: &str| file.is(&format!("{KEY}.granular.{kind}"), true);
        return Ok(if asks("sandbox_approval") && asks("rules") { "on-request" } else { "never" });
    }
    Ok(file.choice(KEY, &POLICIES)?.unwrap_or(unset))
}

/// The place in [`SANDBOX_MODES`] of the strictest mode that is set.
fn sandbox_mode(layers: &[SettingsFile], permissions: &mut Permissions) -> Result<Option<usize>> {
    let mut modes = Vec::new();
    if let Some(file) = setting(layers, "sandbox_mode") {
        let mode = file.choice("sandbox_mode", &SANDBOX_MODES)?;
        modes.extend(SANDBOX_MODES.iter().position(|known| Some(*known) == mode));
    }
    if let Some(file) = setting(layers, "default_permissions") {
        let mode = BUILT_IN_PERMISSIONS.iter().position(|it| file.is("default_permissions", *it));
        if mode.is_none() {
            let cause = format!("the permission profile in {} {UNREAD}", file.label);
            permissions.unread_limits = Some(cause);
        }
        modes.push(mode.unwrap_or(0));
    }
    Ok(modes.into_iter().min())
}

/// `allowed` has the globs of the commands that the user's rules allow.
fn read_modes(
    layers: &[SettingsFile],
    trust: Option<bool>,
    allowed: &[String],
    permissions: &mut Permissions,
) -> Result<()> {
    let (policy, set) = (approval_policy(layers, trust)?, sandbox_mode(layers, permissions)?);
    let mode = SANDBOX_MODES.get(set.unwrap_or(usize::from(trust == Some(true))));
    let mode = mode.copied().unwrap_or("read-only");
    let is_set = |key: &str, value: bool| setting(layers, key).is_some_and(|it| it.is(key, value));
    let is_online = mode == "danger-full-access"
        || mode == "workspace-write" && is_set("sandbox_workspace_write.network_access", true);
    permissions.never_asks = policy == "never";
    permissions.is_offline = permissions.never_asks && !is_online;
    permissions.is_read_only = permissions.never_asks && mode == "read-only";
    let origin = format!("Codex had the approval policy `{policy}` and the sandbox mode `{mode}`.");
    permissions.remarks.push(origin.clone());
    if permissions.is_read_only || (policy != "untrusted" && mode != "read-only") {
        permissions.add(Decision::Allow, json!({ "effects": ["write", "execute"] }), &origin);
    } else {
        permissions
            .remarks
            .push("So each change asks, and each command that no rule allows.".into());
    }
    if set.is_none() && trust.is_none() {
        let advice =
            "With `--project DIR` of a project that Codex trusts, ordinary work is allowed.";
        permissions.remarks.push(advice.into());
    }
    let mut risky = vec!["rm -*f*".to_owned(), "rm * -*f*".to_owned()];
    if mode != "danger-full-access" {
        let origin = "Codex's sandbox keeps this folder read-only.";
        let own = json!({ "effects": ["write"], "paths": [".codex/**", ".agents/**"] });
        permissions.add(Decision::Ask, own, origin);
        git::guard_folder(allowed, origin, permissions);
        risky.extend(git::writing_commands());
    }
    risky.retain(|glob| {
        let covers = |own: &String| own.strip_suffix('*').is_some_and(|it| glob.starts_with(it));
        !allowed.iter().any(covers)
    });
    if !risky.is_empty() {
        let origin = "Codex does not run this without an approval.";
        permissions.add(Decision::Ask, json!({ "commands": risky }), origin);
    }
    for (key, matchers) in [
        ("features.shell_tool", every_command()),
        ("features.multi_agent", json!({ "tools": ["task"] })),
    ] {
        if is_set(key, false) {
            permissions.add(Decision::Deny, matchers, &format!("Codex had `{key}` turned off."));
        }
    }
    Ok(())
}
