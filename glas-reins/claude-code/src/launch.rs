//! Claude Code's command line and environment.

use glas_core::Result;
use glas_core::rein::ReinContext;
use glas_core::workspace::Command;
use glas_workspace::agent::Program;

use crate::{long_output, mapping};

/// The agent's commands can write the state folder, so only its transcripts reach the next start.
/// `$0` is what is to run before each command.
const CLEAN_START: &str = r#"find "$CLAUDE_CONFIG_DIR" -mindepth 1 -maxdepth 1 ! \( -name projects -type d \) -exec rm -rf {} + &&
printf '%s\n' "$0" >"$CLAUDE_ENV_FILE" && mkdir -p "${TMPDIR:-/tmp}/$GLAS_OUTPUTS" && exec "$@""#;

const FLAGS: [&str; 9] = [
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--permission-mode=bypassPermissions",
    // No settings, hooks, plugins, skills, commands, agents or MCP servers from any file.
    "--safe-mode",
    "--setting-sources=",
    "--strict-mcp-config",
    "--disable-slash-commands",
];

const VARIABLES: [(&str, &str); 14] = [
    // Lets root bypass the agent's own permissions, which the relay replaces.
    ("IS_SANDBOX", "1"),
    // Policy plans each command from the folder in which the agent starts.
    ("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR", "1"),
    // Policy reads each command as bash does, whatever `SHELL` names.
    ("CLAUDE_CODE_SHELL", "bash"),
    // `@file` in a prompt, and reminders about changed files, would read around the policy.
    ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
    // A call is over when its result comes back, and its checkpoint is taken then.
    ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
    ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    // The transcript is saved before the result is printed, so the exit need not be waited for.
    ("CLAUDE_CODE_EAGER_FLUSH", "1"),
    ("CLAUDE_CODE_ENABLE_APPEND_SUBAGENT_PROMPT", "1"),
    ("CLAUDE_CODE_ENABLE_TASKS", "0"),
    ("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1"),
    ("CLAUDE_CODE_MAX_RETRIES", "4"),
    // A reply stays open while a call waits for a person. The run's own limit bounds that.
    ("API_TIMEOUT_MS", WEEK_IN_MILLISECONDS),
    ("CLAUDE_STREAM_IDLE_TIMEOUT_MS", WEEK_IN_MILLISECONDS),
];

const WEEK_IN_MILLISECONDS: &str = "604800000";

/// The command that starts a conversation, or goes on with the one that `resume` names.
pub(crate) fn command(
    context: &dyn ReinContext,
    program: &Program,
    resume: Option<&str>,
    outputs_folder: &str,
) -> Result<Command> {
    let outside = context.outside()?;
    let relay = outside.relay()?;
    let mut command = Command::new(["/bin/sh", "-c", CLEAN_START, long_output::COPY_AT_EXIT]);
    command.argv.extend(program.argv());
    command.argv.extend(FLAGS.map(String::from));
    command.argv.push(format!("--model={}", relay.model));
    command.argv.push(format!("--tools={}", mapping::own_tools(context.tools()).join(",")));
    command.argv.extend(resume.map(|id| format!("--resume={id}")));

    let key = if relay.subscription { "CLAUDE_CODE_OAUTH_TOKEN" } else { "ANTHROPIC_API_KEY" };
    let of_this_run = [
        ("ANTHROPIC_BASE_URL", Some(relay.origin.clone())),
        (key, Some(relay.key.clone())),
        ("CLAUDE_CONFIG_DIR", Some(outside.state_folder().to_string_lossy().into_owned())),
        (
            "CLAUDE_ENV_FILE",
            Some(format!("{}/before-command.sh", outside.state_folder().display())),
        ),
        (long_output::FOLDER_VARIABLE, Some(outputs_folder.to_owned())),
        ("CLAUDE_CODE_MAX_CONTEXT_TOKENS", relay.context_window.map(|tokens| tokens.to_string())),
        ("CLAUDE_CODE_MAX_OUTPUT_TOKENS", relay.max_output_tokens.map(|tokens| tokens.to_string())),
    ];
    command.env.extend(VARIABLES.map(|(name, value)| (name.into(), value.into())));
    command
        .env
        .extend(of_this_run.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
    Ok(command)
}
