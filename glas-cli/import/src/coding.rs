//! A coding agent's permission rules and MCP servers, as a variant of its built-in profile.

pub(crate) mod claude;
pub(crate) mod codex;
mod permissions;
mod settings_file;

use std::path::{Path, PathBuf};

use glas_catalog::{Catalog, Resolved, Sources};
use glas_core::{Result, text};
use serde_json::{Value, json};

use self::permissions::Permissions;
use crate::entries::{CatalogWriter, VERSION};
use crate::output::OutputFiles;
use crate::report::{FollowUp, Report, ReportedProfile, code, quoted};
use crate::source::{ForeignSetup, bad};
use crate::{Target, load_written};

/// Where a coding agent keeps its settings.
pub struct AgentFolders {
    /// The user's home folder.
    pub home: PathBuf,
    /// The agent's own folder, where a variable has moved it from the home.
    pub moved: Option<PathBuf>,
    /// The folder of what an administrator has set.
    pub managed: PathBuf,
    /// The real path of a project whose settings the user has asked for. No other's are read.
    pub project: Option<PathBuf>,
}

/// `bases` are the plain names of the built-in profiles that get a variant each.
fn write(
    source: &ForeignSetup,
    mut permissions: Permissions,
    bases: &[&str],
    project: Option<&Path>,
    target: &Target<'_>,
) -> Result<Report> {
    let folder = std::path::absolute(target.folder)?;
    let (output, catalog) = (OutputFiles::default(), OutputFiles::default());
    let mut writer = CatalogWriter { source, folder: &folder, output, catalog };
    let built_in = Catalog::load(&Sources::default(), target.registry)?;
    permissions.servers.retain(|server| !server.tools().is_empty());
    if let Some(project) = project {
        permissions.remarks.push(format!(
            "It is for {} alone: Glas cannot tie a profile to a repo, so do not use it in another.",
            code(&text::path_label(project))
        ));
    }
    let mut ids = Vec::new();
    for name in bases {
        let base = built_in.resolve(&built_in.full_name(name)).map_err(|refusal| refusal.error)?;
        ids.push(profile(&mut writer, name, &base, &permissions)?);
    }
    let written = load_written(&writer, target.registry)?;
    let reported = |id: &String| {
        let mut remarks = Vec::new();
        match written.resolve(id) {
            Ok(resolved) => remarks.push(resolved.profile.description),
            Err(refusal) => remarks.push(format!("It cannot run yet: {}.", refusal.error)),
        }
        if ids.first() == Some(id) {
            remarks.extend(permissions.all_remarks());
        }
        ReportedProfile { reference: id.clone(), remarks }
    };
    let report_file = format!("imported-from-{}.md", source.label);
    let files = writer.output.paths().chain([Path::new(&report_file)]);
    let files: Vec<_> = files.map(quoted).collect();
    let report = Report {
        profiles: ids.iter().map(reported).collect(),
        variables: source.wanted.take(),
        steps: next_steps(&ids, &files, &folder, target),
        schedules: Vec::new(),
        not_carried_over: source.not_carried_over(),
        file: folder.join(&report_file),
    };
    if report.file.exists() {
        let cause = format!("{} was imported before, so nothing was written", source.label);
        let fix = format!("{} says how to remove that import", text::path_label(&report.file));
        return Err(bad(cause, fix));
    }
    let content = format!("# Imported from {}\n\n{report}", source.product);
    writer.output.add(report_file, content.into_bytes(), false);
    writer.output.write(&folder)?;
    Ok(report)
}

fn next_steps(ids: &[String], files: &[String], folder: &Path, to: &Target<'_>) -> Vec<FollowUp> {
    let is_always_read = to.settings.with_file_name("catalog") == folder;
    let flag =
        if is_always_read { String::new() } else { format!(" --catalog {}", quoted(folder)) };
    let id = ids.first().map_or("", String::as_str);
    [
        ("Start it, in a git checkout.", format!("glas-harness{flag} launch {id}")),
        (
            "See what a command would get.",
            format!("glas-harness{flag} policy explain -p {id} 'npm test'"),
        ),
        (
            "To import again later, first remove what this import wrote.",
            format!("(cd {} && rm {})", quoted(folder), files.join(" ")),
        ),
    ]
    .map(|(purpose, line)| FollowUp { purpose: purpose.into(), line })
    .into()
}

fn profile(
    writer: &mut CatalogWriter<'_>,
    name: &str,
    base: &Resolved,
    permissions: &Permissions,
) -> Result<String> {
    let mut profile = base.profile.clone();
    profile.description = format!("{} It has your imported rules.", profile.description);
    profile.tool_profile = format!("{}@{VERSION}", tool_profile(writer, base, permissions)?);
    let secrets = permissions.servers.iter().flat_map(|server| &server.credentials);
    profile.credential_routes.extend(writer.credentials(secrets)?);
    if permissions.is_offline || permissions.guards_git || !permissions.unlent.is_empty() {
        let config = sandbox_config(base, permissions);
        let entry = json!({ "provider": base.sandbox.provider, "config": config });
        let id = format!("profile.my-{}", writer.source.label);
        profile.sandbox.profile = writer.entry("sandboxes", id, entry)?;
    }
    if permissions.is_read_only {
        profile.sandbox.workspace_access = glas_catalog::WorkspaceAccess::Ro;
    }
    if let Some(cause) = &permissions.unread_limits {
        profile.readiness.state = glas_core::evidence::Readiness::Blocked;
        profile.readiness.reason = Some(cause.clone());
    }
    let mut fields = serde_json::to_value(profile)?;
    if let Some(fields) = fields.as_object_mut() {
        fields.retain(|key, _| !["contract_version", "id"].contains(&key.as_str()));
    }
    let project = writer.source.label.strip_prefix(writer.source.product).unwrap_or_default();
    let id = format!("my-{name}{project}");
    writer.entry("profiles", id, fields)
}

fn sandbox_config(base: &Resolved, permissions: &Permissions) -> Value {
    let mut config = base.sandbox.config.clone().unwrap_or_default();
    if let Some(config) = config.as_object_mut() {
        if permissions.is_offline {
            config.insert("unlisted_hosts".into(), "deny".into());
        }
        if permissions.guards_git {
            config.insert("env".into(), json!({ "GIT_OPTIONAL_LOCKS": "0" }));
        }
        if let Some(Value::Array(toolchains)) = config.get_mut("toolchains") {
            toolchains.retain(|name| !permissions.unlent.iter().any(|unlent| name == unlent));
        }
    }
    config
}

fn tool_profile(
    writer: &mut CatalogWriter<'_>,
    base: &Resolved,
    permissions: &Permissions,
) -> Result<String> {
    let (product, built_in) = (writer.source.product, &base.toolset.profile);
    // Neither program has Glas's memory, so no rule of theirs could bind it.
    let mut tools = built_in.tools.clone();
    tools.retain(|tool| !tool.starts_with("memory_"));
    tools.extend(permissions.fetches.then(|| "web_fetch".into()));
    let mut backends = Vec::new();
    for server in &permissions.servers {
        let name = format!("mcp.{}", server.name);
        backends.push(writer.backend(&name, "mcp", &server.config, &server.credentials)?);
        tools.extend(server.tools());
    }
    let guards = built_in.rules.iter().map(|rule| json!(rule));
    let guards: Vec<Value> =
        guards.filter(|rule| rule.get("decision") != Some(&"allow".into())).collect();
    let fields = json!({
        "version": VERSION,
        "description": format!("The rules imported from {product}."),
        "rules": permissions.rules(guards, &tools),
        "tools": tools,
        "backends": Some(backends).filter(|backends| !backends.is_empty()),
        "default": if permissions.never_asks { "deny" } else { "ask" },
        "unclear": "effects",
        "allow_yes": permissions.had_hooks.then_some(false),
        "require_undo": permissions.servers.is_empty() && !permissions.fetches,
    });
    writer.entry("tools", format!("tools.my-{}", writer.source.label), fields)
}
