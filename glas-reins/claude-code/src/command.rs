//! Claude Code's command line and environment.

use std::path::Path;

use glas_core::Result;
use glas_core::rein::ReinContext;
use glas_core::workspace::Command;
use glas_workspace::agent::Program;

use crate::{long_output, mapping};

/// The agent's commands can write the state folder, `$state`, so only its transcripts and the prompts
/// that a person has typed reach the next start.
pub(crate) const CLEAN_STATE: &str = r#"find "$state" -mindepth 1 -maxdepth 1 ! \( -name projects -type d \) \
  ! \( -name paste-cache -type d \) ! \( -name history.jsonl -type f \) -exec rm -rf {} +"#;
/// `$0` is what is to run before each command.
const START: &str = r#"printf '%s\n' "$0" >"$CLAUDE_ENV_FILE" && mkdir -p "${TMPDIR:-/tmp}/$GLAS_OUTPUTS" && exec "$@""#;

const HEADLESS_FLAGS: [&str; 7] = [
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    // No settings, hooks, plugins, skills, commands, agents or MCP servers from any file.
    "--safe-mode",
    "--setting-sources=",
    "--disable-slash-commands",
];

const HEADLESS_VARIABLES: [(&str, &str); 2] = [
    // `@file` in a prompt would read around the policy.
    ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
    ("CLAUDE_CODE_ENABLE_APPEND_SUBAGENT_PROMPT", "1"),
];

const VARIABLES: [(&str, &str); 12] = [
    // Lets root bypass the agent's own permissions, which the relay replaces.
    ("IS_SANDBOX", "1"),
    // Policy plans each command from the folder in which the agent starts.
    ("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR", "1"),
    // Policy reads each command as bash does, whatever `SHELL` names.
    ("CLAUDE_CODE_SHELL", "bash"),
    // A call is over when its result comes back, and its checkpoint is taken then.
    ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
    ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    // The transcript is saved before the result is shown, so the exit need not be waited for.
    ("CLAUDE_CODE_EAGER_FLUSH", "1"),
    ("CLAUDE_CODE_ENABLE_TASKS", "0"),
    ("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1"),
    ("CLAUDE_CODE_MAX_RETRIES", "4"),
    // A reply stays open while a call waits for a person. The run's own limit bounds that.
    ("API_TIMEOUT_MS", WEEK_IN_MILLISECONDS),
    ("CLAUDE_STREAM_IDLE_TIMEOUT_MS", WEEK_IN_MILLISECONDS),
];

const WEEK_IN_MILLISECONDS: &str = "604800000";

/// The file in the config folder that each command's shell reads first.
pub(crate) const BEFORE_COMMAND: &str = "before-command.sh";

/// What differs from one start of Claude Code to another.
pub(crate) struct Start<'a> {
    pub program: &'a Program,
    pub config_folder: &'a Path,
    /// The name of the folder for [long outputs](long_output).
    pub outputs_folder: &'a str,
    /// The conversation to go on with.
    pub resume: Option<&'a str>,
    pub tools: Vec<&'static str>,
}

/// The command of a run with no interface.
pub(crate) fn headless(
    context: &dyn ReinContext,
    program: &Program,
    resume: Option<&str>,
    outputs_folder: &str,
) -> Result<Command> {
    let config_folder = context.outside()?.state_folder();
    let tools = mapping::own_tools(context.tools());
    let mut command =
        Start { program, config_folder, outputs_folder, resume, tools }.command(context)?;
    let script = format!("state=$CLAUDE_CONFIG_DIR && {CLEAN_STATE} && {START}");
    let shell = ["/bin/sh", "-c", &script, long_output::COPY_AT_EXIT];
    command.argv.splice(..0, shell.map(String::from));
    command.argv.extend(HEADLESS_FLAGS.map(String::from));
    command.env.extend(HEADLESS_VARIABLES.map(|(name, value)| (name.into(), value.into())));
    Ok(command)
}

impl Start<'_> {
    /// What a headless run and the interface have in common.
    pub(crate) fn command(&self, context: &dyn ReinContext) -> Result<Command> {
        let relay = context.outside()?.relay()?;
        let mut command = Command::new(self.program.argv());
        command.argv.extend([
            "--permission-mode=bypassPermissions".into(),
            "--strict-mcp-config".into(),
            format!("--model={}", relay.model),
            format!("--tools={}", self.tools.join(",")),
        ]);
        command.argv.extend(self.resume.map(|id| format!("--resume={id}")));

        let key = if relay.subscription { "CLAUDE_CODE_OAUTH_TOKEN" } else { "ANTHROPIC_API_KEY" };
        let config_folder = self.config_folder.display();
        let count = |tokens: Option<u64>| tokens.map(|tokens| tokens.to_string());
        let of_this_start = [
            ("ANTHROPIC_BASE_URL", Some(relay.origin.clone())),
            (key, Some(relay.key.clone())),
            ("CLAUDE_CONFIG_DIR", Some(config_folder.to_string())),
            ("CLAUDE_ENV_FILE", Some(format!("{config_folder}/{BEFORE_COMMAND}"))),
            (long_output::FOLDER_VARIABLE, Some(self.outputs_folder.to_owned())),
            ("CLAUDE_CODE_MAX_CONTEXT_TOKENS", count(relay.context_window)),
            ("CLAUDE_CODE_MAX_OUTPUT_TOKENS", count(relay.max_output_tokens)),
        ];
        let set = of_this_start.into_iter().filter_map(|(name, value)| Some((name.into(), value?)));
        command.env.extend(VARIABLES.map(|(name, value)| (name.into(), value.into())));
        command.env.extend(set);
        Ok(command)
    }
}
