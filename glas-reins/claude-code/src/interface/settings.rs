//! The config folder of Claude Code's interface.
//!
//! Claude Code reads its settings again while it runs, so the folder is one that the sandbox shows
//! read-only. What it must write is a link into the state folder, and none of that is a setting.

use std::path::Path;

use glas_core::Result;
use glas_core::rein::ReinContext;
use glas_core::setup::SlashCommand;
use glas_core::text;
use serde_json::{Map, Value, json};

use crate::command::BEFORE_COMMAND;
use crate::long_output;

/// The file with what Glas adds to the system prompt.
pub(super) const INSTRUCTIONS: &str = "instructions.md";
/// The folders that Claude Code writes.
pub(super) const STATE_FOLDERS: [&str; 5] =
    ["projects", "paste-cache", "image-cache", "session-env", "shell-snapshots"];
/// Claude Code knows a key that the user has approved by this many of its last characters.
const KEY_ENDING: usize = 20;

const READ_ONLY: &str = "disallowedTools: Agent, Edit, Write, ExitPlanMode\n";
/// Only a headless Claude Code adds to the prompts of its built-in subagents, so these take their
/// place: the name, further front matter, when to use it, and its role.
const SUBAGENTS: [(&str, &str, &str, &str); 3] = [
    (
        "general-purpose",
        "",
        "Does a task of several steps by itself, such as a change or a wide search.",
        "Do the whole task that you are given, and no more.",
    ),
    (
        "Explore",
        READ_ONLY,
        "Finds files and code, and answers questions about them. It changes nothing.",
        "Search and read until you can answer. Change no file, not with a command either.",
    ),
    (
        "Plan",
        READ_ONLY,
        "Studies the code, and works out the steps of a change. It changes nothing.",
        "Study the code, and give the steps of the change, the files that each touches and the \
         choices that matter. Change no file, not with a command either.",
    ),
];
const REPORTING: &str = "You are a subagent. The agent that started you sees only your last message, \
    so put all that it needs there, briefly and with whole paths.";

pub(super) fn write(folder: &Path, context: &dyn ReinContext, instructions: &str) -> Result<()> {
    let outside = context.outside()?;
    let relay = outside.relay()?;
    let write = |name: &str, content: &str| fs_err::write(folder.join(name), content);
    write("settings.json", &settings(&relay.model).to_string())?;
    write(".claude.json", &answered_dialogs(context, &relay.key).to_string())?;
    write(BEFORE_COMMAND, &format!("{}\n", long_output::COPY_AT_EXIT))?;
    write(INSTRUCTIONS, instructions)?;
    for name in STATE_FOLDERS.into_iter().chain(["history.jsonl"]) {
        fs_err::os::unix::fs::symlink(outside.state_folder().join(name), folder.join(name))?;
    }
    fs_err::create_dir(folder.join("agents"))?;
    for (name, more, description, role) in SUBAGENTS {
        let head = format!("---\nname: {name}\ndescription: {description}\n{more}---");
        write(
            &format!("agents/{name}.md"),
            &format!("{head}\n{REPORTING} {role}\n\n{instructions}\n"),
        )?;
    }
    fs_err::create_dir(folder.join("commands"))?;
    for command in &context.task().setup.commands {
        write(&format!("commands/{}.md", command.name), &command_file(command))?;
    }
    Ok(())
}

fn settings(model: &str) -> Value {
    json!({
        "skipDangerousModePermissionPrompt": true,
        "disableAllHooks": true,
        "disableSkillShellExecution": true,
        "disableAgentView": true,
        "disableDeepLinkRegistration": "disable",
        "crossSessionInbound": "refuse",
        // Otherwise each `!command` would start a turn.
        "respondToBashCommands": false,
        "availableModels": [model],
        "modelPicker": { "options": [{ "model": model }], "replaceBuiltInOptions": true },
        "permissions": {
            // Policy plans each call from the folder in which the agent starts. The two subagents
            // need the web and a config folder that can be written.
            "deny": ["Cd", "Agent(claude-code-guide)", "Agent(statusline-setup)"],
            "disableAutoMode": "disable",
        },
    })
}

/// What Claude Code would ask at its first start. Trust loads nothing of the repo's, since its
/// settings are not among the sources.
fn answered_dialogs(context: &dyn ReinContext, key: &str) -> Value {
    let workspace = context.workspace();
    let trusted = [workspace.info().root.clone(), workspace.start_folder()]
        .map(|folder| (folder.display().to_string(), json!({ "hasTrustDialogAccepted": true })));
    json!({
        "hasCompletedOnboarding": true,
        "customApiKeyResponses": { "approved": [text::tail(key, KEY_ENDING)] },
        "projects": Map::from_iter(trusted),
    })
}

pub(super) fn command_file(command: &SlashCommand) -> String {
    // JSON's strings are YAML's too. Three dashes would end the front matter, even inside one.
    let quoted = |text: &str| json!(text).to_string().replace("--", r"-\u002d");
    let hint = command.argument_hint.as_deref().map(quoted);
    format!(
        "---\ndescription: {}\n{}disable-model-invocation: true\n---\n{}\n",
        quoted(&command.description),
        hint.map(|hint| format!("argument-hint: {hint}\n")).unwrap_or_default(),
        inert(&command.body),
    )
}

/// The text with no snippet for Claude Code to run, and no `@file` for it to attach. The model can
/// ask for both by a call.
fn inert(body: &str) -> String {
    let mut inert = String::with_capacity(body.len());
    let mut rest = body.chars();
    while let Some(next) = rest.next() {
        let before = inert.chars().next_back();
        // A placeholder such as `$1` may come to nothing, so a digit or a capital does not count.
        let is_in_word = before.is_some_and(|c| c.is_ascii_lowercase() || "`'\"/\\".contains(c));
        match next {
            '@' if !is_in_word => inert.push_str(r"\@"),
            '!' if inert.ends_with("```") => inert.push_str("sh"),
            '!' if rest.as_str().starts_with('`') && before.is_none_or(char::is_whitespace) => {
                inert.push_str("the output of ");
            }
            _ => inert.push(next),
        }
    }
    inert
}
