//! The home of Codex's interface: read-only, with links to what Codex must write.

use std::path::Path;

use glas_core::Result;
use glas_core::launch::InterfaceOptions;
use glas_core::rein::ReinContext;
use glas_core::setup::SlashCommand;
use glas_core::text;
use glas_core::workspace::Command;
use glas_workspace::agent::Program;
use serde_json::{Value, json};

use super::request::is_id;
use crate::settings::{self, CATALOG_FILE, EMPTY_STATE};
use crate::thread;

/// These lead into the state folder. Codex reads no settings from them.
const WRITTEN_FOLDERS: [&str; 4] =
    ["sessions", "thread-writer-locks", "tmp", "tui-thread-reference-capabilities"];
const WRITTEN_FILES: [&str; 4] =
    ["history.jsonl", "installation_id", "session_index.jsonl", "session_index.jsonl.lock"];

/// Follows [`EMPTY_STATE`]. It prints the skills that Codex would find by itself in the folder `$2`
/// and the home, and the record of the thread `$3`. The other arguments are folders to make.
const SURVEY: &str = r#"|| exit
find -L "$2/.agents/skills" "$2/.codex/skills" "$HOME/.agents/skills" -maxdepth 4 -name SKILL.md 2>/dev/null
[ -z "$3" ] || find sessions -name "rollout-*$3*.jsonl" 2>/dev/null
shift 3 && mkdir -p "$@""#;

const FEATURES_OFF: [&str; 5] = [
    // It tells the model of the interface's own tools, which are off.
    "deferred_tool_world_state",
    // The profile's prices are those of the usual tier.
    "fast_mode",
    // A message that is typed while a reply is held would drop that reply.
    "instant_interrupt",
    "pets",
    "pets_creation",
];

/// Codex ignores a skill whose name or description is longer.
const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 1000;
const ABOUT_ARGUMENTS: &str = "Above, $ARGUMENTS stands for the rest of the message that names this \
    skill, and $1 to $9 for its words.";

/// Fills the home, and gives the command that starts the interface.
pub(super) async fn prepare(
    context: &dyn ReinContext,
    program: &Program,
    options: InterfaceOptions,
) -> Result<Command> {
    let outside = context.outside()?;
    let (relay, state, home) = (outside.relay()?, outside.state_folder(), &options.settings_folder);
    let previous = thread::previous(context).await?.filter(|id| is_id(id));
    let start_folder = context.workspace().start_folder();
    let mut survey = Command::new(["sh", "-c", &format!("{EMPTY_STATE} {SURVEY}"), "sh"]);
    survey.argv.extend([state, &start_folder].map(|path| path.to_string_lossy().into_owned()));
    survey.argv.push(previous.clone().unwrap_or_default());
    survey.argv.extend(WRITTEN_FOLDERS.map(String::from));
    let (found, mut catalog) = tokio::try_join!(
        settings::output(context, survey, ""),
        settings::catalog(context, program)
    )?;
    let (records, skills): (Vec<_>, Vec<_>) =
        found.lines().partition(|path| path.starts_with("sessions/"));

    keep_only(&relay.model, &mut catalog);
    let mut config = settings::config(relay, &**context.workspace(), home, &skills);
    add_interface(&mut config, &thread::instructions(context), state);
    let mut files = vec![
        ("config.toml".to_owned(), settings::to_toml(&config)?),
        (CATALOG_FILE.to_owned(), catalog.to_string()),
        (".sandbox_migration".to_owned(), "v1\n".to_owned()),
    ];
    for (number, command) in context.task().setup.commands.iter().enumerate() {
        if command.name.len() > MAX_NAME_BYTES {
            context
                .notice(&format!("`{}` is left out: its name is too long for Codex", command.name));
        } else {
            files.push((format!("skills/{number}/SKILL.md"), skill(command)));
        }
    }
    fill(home, state, files)?;

    let mut arguments = Vec::new();
    match &previous {
        Some(id) if !records.is_empty() => arguments.extend(["resume", id]),
        Some(_) => context.notice("Codex starts afresh, as its conversation is lost"),
        None => {}
    }
    let model = format!("--model={}", relay.model);
    arguments.extend([model.as_str(), "--no-daemon"]);
    arguments.extend(options.prompt.iter().flat_map(|prompt| ["--", prompt]));
    Ok(settings::command(program, relay, home, &arguments))
}

fn fill(home: &Path, state: &Path, files: Vec<(String, String)>) -> Result<()> {
    for (name, content) in files {
        let path = home.join(name);
        fs_err::create_dir_all(path.parent().unwrap_or(home))?;
        fs_err::write(path, content)?;
    }
    for name in WRITTEN_FOLDERS.iter().chain(&WRITTEN_FILES) {
        fs_err::os::unix::fs::symlink(state.join(name), home.join(name))?;
    }
    Ok(())
}

fn add_interface(config: &mut Value, instructions: &str, state: &Path) {
    let Some(config) = config.as_object_mut() else { return };
    if let Some(Value::Object(features)) = config.get_mut("features") {
        features.extend(FEATURES_OFF.map(|name| (name.to_owned(), false.into())));
    }
    if let Some(Value::Object(tools)) = config.get_mut("tools") {
        tools.insert("experimental_request_user_input".into(), json!({ "enabled": true }));
    }
    let added = [
        ("developer_instructions", instructions.into()),
        ("sqlite_home", state.join("db").to_string_lossy().into()),
        ("log_dir", state.join("log").to_string_lossy().into()),
        // The interface's own tools start and steer other conversations.
        ("mcp_servers", json!({ "codex_tui": { "enabled": false, "command": "true" } })),
        (
            "tui",
            json!({
                // A denial would be folded away with the turn's calls.
                "collapse_turn_details": false,
                "auto_recap": false,
                "resume_cwd": "current",
                "screen_reader_detection_done": true,
                "show_tooltips": false,
            }),
        ),
    ];
    config.extend(added.map(|(name, value): (&str, Value)| (name.to_owned(), value)));
}

/// Leaves `/model` no other to offer. Codex also takes a model's traits from an entry whose name is
/// a part of its own, and needs one entry at least.
pub(super) fn keep_only(model: &str, catalog: &mut Value) {
    let Some(Value::Array(entries)) = catalog.get_mut("models") else { return };
    let slug = |entry: &Value| entry.get("slug").and_then(Value::as_str).map(str::to_owned);
    let mut is_first = true;
    entries.retain(|entry| {
        std::mem::take(&mut is_first) || slug(entry).is_some_and(|slug| model.contains(&slug))
    });
    for entry in entries {
        let visibility = if slug(entry).as_deref() == Some(model) { "list" } else { "hide" };
        let Some(entry) = entry.as_object_mut() else { continue };
        entry.insert("visibility".into(), visibility.into());
        // Each brings a dialog at the start.
        entry.extend(["upgrade", "availability_nux"].map(|name| (name.to_owned(), Value::Null)));
    }
}

/// Codex inserts a skill as it is, and acts on nothing in it. A JSON string is a YAML one too.
fn skill(command: &SlashCommand) -> String {
    let SlashCommand { name, description, body, .. } = command;
    let description = if description.trim().is_empty() { name } else { description };
    let description = text::visible_line(description);
    let description = text::preview(&description, MAX_DESCRIPTION_BYTES);
    let takes_arguments = body.contains("$ARGUMENTS") || body.contains("$1");
    let note = if takes_arguments { ABOUT_ARGUMENTS } else { "" };
    let (name, description) = (json!(name), json!(description));
    format!("---\nname: {name}\ndescription: {description}\n---\n{body}\n\n{note}")
}
