//! The read-only folder from which OpenCode's interface takes all of its settings.

use std::path::Path;
use std::time::Duration;

use glas_core::Result;
use glas_core::launch::InterfaceOptions;
use glas_core::rein::ReinContext;
use glas_core::setup::SlashCommand;
use glas_core::workspace::Command;
use glas_workspace::{agent, capture};
use serde_json::{Map, Value, json};

use crate::install::Install;
use crate::session;
use crate::settings::{self, AgentSettings, GUARD, PACKAGE_LOCK};

/// Runs a command in the folder `$0`. Bun would load the settings of the repo's.
const IN_FOLDER: &str = r#"cd "$0" && exec "$@""#;
/// The interface would download a grammar for each language that it shows, and so have the person
/// asked about these hosts. Without the proxy that fails at once. The plugin restores the variable
/// for tools and commands.
const WITHOUT_GRAMMARS: &str = r#"export GLAS_NO_PROXY="$no_proxy" no_proxy="$no_proxy,github.com,raw.githubusercontent.com"
NO_PROXY=$no_proxy exec "$@""#;
/// OpenCode ends at once when it is to resume what it does not have.
const FIND_SESSION: &str = r#"const { OPENCODE_DB: file, SESSION: id } = process.env;
const { Database } = require("bun:sqlite");
const find = () => new Database(file).query("select 1 from session where id = ?").get(id);
console.log(require("node:fs").existsSync(file) && find() ? "found" : "lost");"#;
const FIND_WAIT: Duration = Duration::from_secs(30);

/// Fills the folder, and gives the command that starts the interface. The plugin connects to `port`.
pub(super) async fn prepare(
    context: &dyn ReinContext,
    install: &Install,
    options: InterfaceOptions,
    port: u16,
) -> Result<Command> {
    let folder = &options.settings_folder;
    let settings = AgentSettings::new(context, install, folder)?;
    let mut resumed = session::previous(context).await?;
    if let Some(id) = &resumed
        && is_lost(context, install, &settings, id).await?
    {
        session::report_lost(context);
        resumed = None;
    }
    let commands = &context.task().setup.commands;
    let bodies = commands.iter().map(|command| (command.name.clone(), json!(command.body)));
    let resume = resumed.as_ref().zip(options.prompt.as_ref());
    let for_plugin = json!({
        "port": port,
        "folder": context.workspace().start_folder().to_string_lossy(),
        "commands": bodies.collect::<Map<_, _>>(),
        "resume": resume.map(|(id, text)| json!({ "id": id, "text": text })),
    });
    let config = settings::to_text(&with_interface(settings.config(true), commands));
    fill(folder, &config, &for_plugin, &agent::instructions(context))?;

    let argument = match (resumed, options.prompt.as_ref()) {
        (Some(id), _) => Some(format!("--session={id}")),
        (None, prompt) => prompt.map(|prompt| format!("--prompt={prompt}")),
    };
    let mut argv = Vec::from(["sh", "-c", WITHOUT_GRAMMARS, "sh"].map(String::from));
    argv.extend(install.command(argument.as_deref().as_slice()).argv);
    Ok(Command { env: settings.environment(), ..Command::new(argv) })
}

fn fill(folder: &Path, config: &str, for_plugin: &Value, instructions: &str) -> Result<()> {
    for name in ["opencode/node_modules", "opencode/plugin"] {
        fs_err::create_dir_all(folder.join(name))?;
    }
    for (name, content) in [
        ("models.json", "{}"),
        // OpenCode would fail at writing one.
        ("opencode/.gitignore", ""),
        ("opencode/AGENTS.md", instructions),
        ("opencode/glas.json", &for_plugin.to_string()),
        ("opencode/guard.js", GUARD),
        ("opencode/opencode.json", config),
        ("opencode/package-lock.json", PACKAGE_LOCK),
        ("opencode/plugin/interface.js", include_str!("plugin.js")),
    ] {
        fs_err::write(folder.join(name), content)?;
    }
    Ok(())
}

fn with_interface(mut config: Value, commands: &[SlashCommand]) -> Value {
    // The plugin puts the real template in this one's place.
    let entry = |SlashCommand { name, description, .. }: &SlashCommand| {
        (name.clone(), json!({ "description": description, "template": name }))
    };
    let agents = json!({
        "title": { "disable": true },
        // Allowing every tool would take this away from plan mode.
        "plan": { "permission": { "edit": "deny" } },
    });
    if let Some(fields) = config.as_object_mut() {
        fields.insert("$schema".into(), "https://opencode.ai/config.json".into());
        fields.insert("agent".into(), agents);
        fields.insert("command".into(), commands.iter().map(entry).collect());
    }
    config
}

/// It asks the Bun that OpenCode is built on, which starts far sooner than OpenCode does.
async fn is_lost(
    context: &dyn ReinContext,
    install: &Install,
    settings: &AgentSettings<'_>,
    id: &str,
) -> Result<bool> {
    let mut find = Command::new(["sh", "-c", IN_FOLDER, &settings.folder.to_string_lossy()]);
    find.argv.extend(install.opencode.argv());
    find.argv.extend(["--eval", FIND_SESSION].map(String::from));
    find.env = settings.environment();
    find.env.extend([("BUN_BE_BUN".into(), "1".into()), ("SESSION".into(), id.into())]);
    let found = capture(context.workspace().spawn(find).await?, &[], FIND_WAIT, 1024).await?;
    Ok(found.stdout.trim() == "lost")
}
