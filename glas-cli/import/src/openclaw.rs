//! OpenClaw's agents, in today's settings and in older ones.

mod channels;
mod exec;
mod model;
mod sandbox;
mod tools;

use glas_core::{Result, text};

use self::tools::ToolLayers;
use crate::agent::{Imported, ImportedAgent, ImportedSubagents, Schedule};
use crate::node::Setting;
use crate::secret::slug;
use crate::source::ForeignSetup;
use crate::{files, schedule};

const DEFAULT_TIMEOUT_SECONDS: u64 = 3600;
/// OpenClaw counts no turns. This is the limit of the built-in profiles.
const MAX_TURNS: u64 = 200;
const HEARTBEAT: &str = "Read HEARTBEAT.md if there is one, and do what it asks.";

/// One agent's settings, over the defaults.
#[derive(Clone)]
struct AgentSettings<'a> {
    root: Setting<'a>,
    own: Setting<'a>,
    name: String,
}

impl<'a> AgentSettings<'a> {
    /// `agent` is the older name of `agents.defaults`.
    fn shared(&self, path: &str) -> Setting<'a> {
        self.root.at("agents.defaults").at(path).or(self.root.key("agent").at(path))
    }

    fn get(&self, path: &str) -> Setting<'a> {
        self.own.at(path).or(self.shared(path))
    }
}

/// The default agent comes first.
fn all_settings<'a>(root: &Setting<'a>) -> Result<Vec<AgentSettings<'a>>> {
    let places = ["agents.entries", "agents.list", "routing.agents"];
    let (mut all, chosen) =
        (Vec::<AgentSettings<'_>>::new(), root.at("routing.defaultAgentId").text()?);
    for (key, own) in places.iter().flat_map(|place| root.at(place).entries()) {
        let name = slug(&own.key("id").text()?.unwrap_or(key));
        if name.is_empty() || all.iter().any(|other| other.name == name) {
            return Err(own.wrong("an agent with an id of its own"));
        }
        let is_default = own.key("default").flag()? == Some(true)
            || chosen.as_deref().map(slug) == Some(name.clone());
        all.insert(
            if is_default { 0 } else { all.len() },
            AgentSettings { root: root.clone(), own, name },
        );
    }
    // A map has no order here, and `main` is the usual default.
    let is_marked =
        |first: &AgentSettings<'_>| chosen.is_some() || first.own.key("default").value == true;
    if !root.at("agents.list").exists() && !all.first().is_some_and(is_marked) {
        all.sort_by_key(|settings| settings.name != "main");
    }
    if all.is_empty() {
        all.push(AgentSettings {
            root: root.clone(),
            own: root.at("agents.entries.main"),
            name: "main".into(),
        });
    }
    Ok(all)
}

pub(crate) fn read(source: &ForeignSetup) -> Result<Imported> {
    let (root, mut imported) = (source.root(), Imported::default());
    root.key("$schema").accept();
    root.key("env").leave("Glas takes variables from its own environment");
    root.key("cron").leave("Glas has no scheduler; cron calls it");
    let all = all_settings(&root)?;
    let names: Vec<_> = all.iter().map(|settings| settings.name.clone()).collect();
    imported.channels = channels::read(&root, &names)?;
    for (place, settings) in all.iter().enumerate() {
        let mut tools = ToolLayers::read(settings)?;
        let agent = agent(settings, &tools, place == 0)?;
        imported.schedules.extend(heartbeat(settings, place == 0)?);
        imported.agents.extend(with_subagents(agent.clone(), settings, &tools)?);
        let mut channels =
            imported.channels.iter_mut().filter(|channel| channel.agent == agent.name).peekable();
        if channels.peek().is_some() && tools.narrow_for_senders()? {
            let chat = ImportedAgent {
                policy: tools.policy(settings, &agent.sandbox, &agent.model)?,
                ..agent.variant("chat")
            };
            channels.for_each(|channel| channel.agent.clone_from(&chat.name));
            imported.agents.extend(with_subagents(chat, settings, &tools)?);
        }
    }
    let store =
        root.at("cron.store").path()?.unwrap_or_else(|| source.folder.join("cron/jobs.json"));
    let agent_of = |id: Option<&str>| {
        names.iter().find(|name| id.is_none_or(|id| slug(id) == **name)).cloned()
    };
    if !root.at("cron.enabled").is_off()? {
        imported.schedules.extend(schedule::read(source, &store, agent_of)?);
    }
    let state = source.folder.join("state/openclaw.sqlite");
    if state.exists() {
        source.leave(
            text::path_label(&state),
            "its allowed commands, pairings and jobs are not read",
        );
    }
    Ok(imported)
}

fn agent(
    settings: &AgentSettings<'_>,
    tools: &ToolLayers<'_>,
    is_default: bool,
) -> Result<ImportedAgent> {
    let (root, folder) = (&settings.root, &settings.root.source.folder);
    let named = if is_default { settings.get("workspace") } else { settings.own.key("workspace") };
    let usual =
        if is_default { "workspace".into() } else { format!("workspace-{}", settings.name) };
    let workspace = named.path()?.unwrap_or_else(|| folder.join(usual));
    if !workspace.is_dir() {
        named.leave("there is no such folder here");
    }
    for file in files::existing(&workspace, &["BOOT.md", "BOOTSTRAP.md", "TOOLS.md"]) {
        root.source.leave(text::path_label(&file), "Glas has no use for such a file");
    }
    let extra = root.at("skills.load.extraDirs");
    let mut places =
        vec![workspace.join("skills"), workspace.join(".agents/skills"), folder.join("skills")];
    places.extend(extra.list()?.iter().map(|path| extra.resolve(path)));
    let mut skills = files::skills(&places);
    let only = settings.get("skills");
    if only.exists() {
        let wanted = only.list()?;
        skills.retain(|_, skill| wanted.iter().any(|name| files::is_called(skill, name)));
    }
    for (name, entry) in root.at("skills.entries").entries() {
        if entry.key("enabled").is_off()? {
            skills.retain(|_, skill| !files::is_called(skill, &name));
        }
    }
    let (model, sandbox) =
        (model::read(settings, &settings.get("model"))?, sandbox::read(settings)?);
    let count =
        |path: &str, usual: u64| settings.get(path).count().map(|count| count.unwrap_or(usual));
    settings
        .get("subagents.allowAgents")
        .leave("a subagent runs as its own agent; list others under `subagents.profiles`");
    Ok(ImportedAgent {
        name: settings.name.clone(),
        policy: tools.policy(settings, &sandbox, &model)?,
        model,
        sandbox,
        max_turns: MAX_TURNS,
        timeout_seconds: count("timeoutSeconds", DEFAULT_TIMEOUT_SECONDS)?,
        subagents: ImportedSubagents {
            max_depth: count("subagents.maxSpawnDepth", 1)?,
            // OpenClaw limits the subagents that work at once, and Glas all the subagents of a run.
            max_count: count("subagents.maxChildrenPerAgent", 5)?
                .min(count("subagents.maxConcurrent", 8)?),
            agent: None,
        },
        identity: files::existing(&workspace, &["SOUL.md", "IDENTITY.md", "USER.md", "AGENTS.md"]),
        notes: [
            files::existing(&workspace, &["MEMORY.md"]),
            files::markdown_in(&workspace.join("memory")),
        ]
        .concat(),
        skills,
        repo: Some(workspace).filter(|workspace| workspace.is_dir()),
    })
}

fn with_subagents(
    agent: ImportedAgent,
    settings: &AgentSettings<'_>,
    tools: &ToolLayers<'_>,
) -> Result<Vec<ImportedAgent>> {
    agent.with_subagents(|child| {
        let (mut tools, own_model) = (tools.clone(), settings.get("subagents.model"));
        let seconds = settings.get("subagents.runTimeoutSeconds").count()?;
        let is_narrower = tools.narrow_for_subagents(settings)?;
        if own_model.exists() {
            child.model = model::read(settings, &own_model)?;
        }
        child.policy = tools.policy(settings, &child.sandbox, &child.model)?;
        child.timeout_seconds = seconds.unwrap_or(child.timeout_seconds);
        Ok(is_narrower || own_model.exists() || seconds.is_some())
    })
}

fn heartbeat(settings: &AgentSettings<'_>, is_default: bool) -> Result<Option<Schedule>> {
    if !is_default && !settings.own.key("heartbeat").exists() {
        return Ok(None);
    }
    let every = settings.get("heartbeat.every");
    let Some(interval) = every.text()? else { return Ok(None) };
    let digits = interval.trim_end_matches(char::is_alphabetic);
    let unit = match &*interval.trim_start_matches(digits).to_ascii_lowercase() {
        "s" => Some(1),
        "" | "m" => Some(60),
        "h" => Some(3600),
        "d" => Some(86400),
        _ => None,
    };
    let seconds =
        unit.zip(digits.parse::<u64>().ok()).map(|(unit, count)| count.saturating_mul(unit));
    let Some(seconds) = seconds.filter(|seconds| *seconds > 0) else {
        every.leave("it is off, or no interval such as 30m");
        return Ok(None);
    };
    every.leave("Glas has no scheduler; cron calls it");
    let prompt = settings.get("heartbeat.prompt").raw()?.unwrap_or_else(|| HEARTBEAT.into());
    let name = format!("Heartbeat of {}", settings.name);
    Ok(Some(Schedule::repeating(name, settings.name.clone(), seconds.div_ceil(60), prompt)))
}
