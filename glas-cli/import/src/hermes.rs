//! Hermes Agent's one agent, in a variant for each platform that has tools of its own.

mod channels;
mod model;
mod tools;

use std::path::Path;

use glas_core::{Result, text};
use serde_json::{Value, json};
use serde_saphyr::options::DuplicateKeyPolicy;

use crate::agent::{Imported, ImportedAgent, ImportedSandbox, ImportedSubagents};
use crate::node::Setting;
use crate::source::{ForeignSetup, bad, read_text};
use crate::{files, schedule};

const NAME: &str = "main";
/// Hermes limits only a run's silence. This is the limit of the built-in profiles.
const TIMEOUT_SECONDS: u64 = 3600;

pub(crate) fn parse(file: &Path) -> Result<Value> {
    let content = read_text(file)?;
    // YAML would take the key and its value for one text, and a restriction would go unread.
    let is_joined =
        |line: &str| line.split('#').next().is_some_and(|code| code.contains(":\u{a0}"));
    if let Some(index) = content.lines().position(is_joined) {
        let cause =
            format!("{}:{}: a no-break space after a colon", text::path_label(file), index + 1);
        return Err(bad(cause, "put a plain space there, and import again"));
    }
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    serde_saphyr::from_str_with_options(&content, options).map_err(|error| {
        // The parser's own words may quote a secret.
        let line = error.location().map(|place| format!(":{}", place.line())).unwrap_or_default();
        let cause =
            format!("{}{line}: not valid YAML, or too deep or large", text::path_label(file));
        bad(cause, "correct it, and import again")
    })
}

pub(crate) fn read(source: &ForeignSetup) -> Result<Imported> {
    let root = source.root();
    root.key("_config_version").accept();
    let main = agent(&root)?;
    let mut imported = Imported { channels: channels::read(&root)?, ..Imported::default() };
    imported.agents = with_subagents(main.clone(), &root)?;
    let jobs = source.folder.join("cron/jobs.json");
    imported.schedules = schedule::read(source, &jobs, |_| Some(format!("{NAME}.cron")))?;
    let mut platforms: Vec<_> = imported.channels.iter().map(|channel| channel.id).collect();
    platforms.extend((!imported.schedules.is_empty()).then_some("cron"));
    for platform in platforms {
        let variant =
            ImportedAgent { policy: tools::policy(&root, platform)?, ..main.variant(platform) };
        imported.agents.extend(with_subagents(variant, &root)?);
    }
    for channel in &mut imported.channels {
        channel.agent = format!("{NAME}.{}", channel.id);
    }
    Ok(imported)
}

fn agent(root: &Setting<'_>) -> Result<ImportedAgent> {
    let folder = &root.source.folder;
    let extra = root.at("skills.external_dirs");
    let mut places = vec![folder.join("skills")];
    places.extend(extra.list()?.iter().map(|path| extra.resolve(path)));
    let mut skills = files::skills(&places);
    // The variants of the agent share one set.
    let by_platform =
        root.at("skills.platform_disabled").entries().into_iter().map(|(_, list)| list);
    for list in by_platform.chain([root.at("skills.disabled")]) {
        let names = list.list()?;
        skills.retain(|_, skill| !names.iter().any(|name| files::is_called(skill, name)));
    }
    let remembered = |switch: &str, name: &str| {
        let is_off = root.key("memory").key(switch).is_off();
        is_off.map(|is_off| {
            if is_off { Vec::new() } else { files::existing(&folder.join("memories"), &[name]) }
        })
    };
    let count = |path: &str, usual: u64| root.at(path).count().map(|count| count.unwrap_or(usual));
    let may_nest = !root.at("delegation.orchestrator_enabled").is_off()?;
    let (sandbox, cwd) = (sandbox(&root.key("terminal"))?, root.at("terminal.cwd"));
    let is_local = sandbox.mode == "off" && cwd.value != ".";
    Ok(ImportedAgent {
        name: NAME.into(),
        model: model::read(root, &root.key("model"))?,
        policy: tools::policy(root, "cli")?,
        max_turns: root.at("agent.max_turns").or(root.key("max_turns")).count()?.unwrap_or(500),
        timeout_seconds: TIMEOUT_SECONDS,
        subagents: ImportedSubagents {
            max_depth: count("delegation.max_spawn_depth", 1)?.min(if may_nest {
                u64::MAX
            } else {
                1
            }),
            // Hermes limits the subagents that work at once, and Glas all the subagents of a run.
            max_count: count("delegation.max_concurrent_children", 10)?,
            agent: None,
        },
        repo: if is_local { cwd.path()?.filter(|path| path.is_dir()) } else { None },
        identity: [
            files::existing(folder, &["SOUL.md"]),
            remembered("user_profile_enabled", "USER.md")?,
        ]
        .concat(),
        notes: remembered("memory_enabled", "MEMORY.md")?,
        sandbox,
        skills,
    })
}

fn with_subagents(agent: ImportedAgent, root: &Setting<'_>) -> Result<Vec<ImportedAgent>> {
    let settings = root.key("delegation");
    agent.with_subagents(|child| {
        let (turns, own_model) =
            (settings.key("max_iterations").count()?, settings.key("model").text()?);
        let loses_servers = settings.key("inherit_mcp_toolsets").is_off()?;
        child.max_turns = turns.unwrap_or(child.max_turns);
        if loses_servers {
            child.policy.servers.clear();
        }
        if let Some(id) = &own_model {
            child.model = match settings.key("provider").text()? {
                Some(_) => model::read(root, &settings)?,
                None => crate::model::ImportedModel {
                    id: id.clone(),
                    details: serde_json::Map::new(),
                    ..child.model.clone()
                },
            };
        }
        Ok(turns.is_some() || loses_servers || own_model.is_some())
    })
}

fn sandbox(terminal: &Setting<'_>) -> Result<ImportedSandbox> {
    terminal.key("sudo_password").leave("no secret enters a sandbox");
    terminal.key("docker_forward_env").leave("no secret enters a sandbox");
    let backend = terminal.key("backend").or(terminal.key("env_type"));
    let kind = backend.text()?.or_else(|| terminal.source.dotenv.get("TERMINAL_ENV").cloned());
    let isolated =
        ImportedSandbox { mode: "all", workspace_access: "none", ..ImportedSandbox::off() };
    match kind.map(|kind| kind.to_ascii_lowercase()).as_deref() {
        None | Some("local") => Ok(ImportedSandbox::off()),
        Some("ssh") => {
            let get = |key: &str| {
                let in_dotenv =
                    terminal.source.dotenv.get(&format!("TERMINAL_{}", key.to_uppercase()));
                terminal.key(key).text().map(|text| text.or(in_dotenv.cloned()))
            };
            let host = get("ssh_host")?.ok_or_else(|| terminal.key("ssh_host").wrong("set"))?;
            let user = get("ssh_user")?.map(|user| user + "@").unwrap_or_default();
            let port = get("ssh_port")?.map(|port| format!(":{port}")).unwrap_or_default();
            let key = get("ssh_key")?
                .filter(|path| !path.contains('\n'))
                .map(|path| terminal.resolve(&path));
            let config = json!({ "destination": format!("ssh://{user}{host}{port}"), "root": "~/glas", "options": { "IdentityFile": key } });
            Ok(ImportedSandbox { provider: "ssh", config, ..isolated })
        }
        Some(_) => {
            backend.leave(
                "bubblewrap takes a container's place, with no network until hosts are listed",
            );
            let is_mounted = terminal.key("docker_mount_cwd_to_workspace").flag()? == Some(true);
            Ok(ImportedSandbox {
                workspace_access: if is_mounted { "rw" } else { "none" },
                config: json!({ "limits": { "memory_mib": terminal.key("container_memory").count()? } }),
                ..isolated
            })
        }
    }
}
