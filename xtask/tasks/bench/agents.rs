//! How each peer is started: with no sandbox and no approvals, and nothing that waits for a network.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result};
use serde_json::{Value, json};

use crate::harness::TASK;

pub(crate) const HOME: &str = "/home/bench";
pub(crate) const CLAUDE_MODEL: &str = "claude-sonnet-4-6";
const MODEL: &str = "scripted-model";
/// As npm's packages name it.
const PROCESSOR: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };

pub(crate) struct Agent {
    pub name: &'static str,
    /// Its shell tool, and the argument that takes the command.
    pub shell: (&'static str, &'static str),
    /// Whether a run takes seconds, so that it has fewer rounds.
    pub is_slow: bool,
    /// Writes its settings, and gives the command that does the task.
    pub command: fn(&AgentSetup) -> Result<Command>,
}

pub(crate) struct AgentSetup<'a> {
    /// The folder of the development tools.
    pub installed: &'a Path,
    pub base_url: &'a str,
    /// The tools that Claude Code may offer, or empty for its own choice.
    pub tools: &'a str,
}

pub(crate) const CLAUDE_CODE: Agent =
    Agent { name: "Claude Code", shell: ("Bash", "command"), is_slow: false, command: claude };

pub(crate) const AGENTS: [Agent; 5] = [
    CLAUDE_CODE,
    Agent { name: "Codex", shell: ("exec_command", "cmd"), is_slow: false, command: codex },
    Agent { name: "OpenCode", shell: ("bash", "command"), is_slow: true, command: opencode },
    Agent { name: "Hermes Agent", shell: ("terminal", "command"), is_slow: true, command: hermes },
    Agent { name: "OpenClaw", shell: ("exec", "command"), is_slow: true, command: openclaw },
];

/// The program itself: npm's launcher is a stub, as no install script has run.
pub(crate) fn claude_program(installed: &Path) -> PathBuf {
    installed
        .join(format!("agents/node_modules/@anthropic-ai/claude-code-linux-{PROCESSOR}/claude"))
}

/// With the switches of `glas-reins/claude-code/src/launch.rs`, less what only the relay needs.
fn claude(setup: &AgentSetup) -> Result<Command> {
    const FLAGS: &str = "--print --verbose --output-format=stream-json --safe-mode \
        --permission-mode=bypassPermissions --setting-sources= --strict-mcp-config \
        --disable-slash-commands";
    const ON: &str = "DISABLE_ATTACHMENTS DISABLE_BACKGROUND_TASKS DISABLE_AUTO_MEMORY \
        DISABLE_NONESSENTIAL_TRAFFIC EAGER_FLUSH ENABLE_TODO_TOOLS";
    let mut claude = Command::new(claude_program(setup.installed));
    claude.arg(TASK).args(FLAGS.split(' ')).arg(format!("--model={CLAUDE_MODEL}"));
    claude.args((!setup.tools.is_empty()).then(|| format!("--tools={}", setup.tools)));
    claude.envs(ON.split(' ').map(|name| (format!("CLAUDE_CODE_{name}"), "1"))).envs([
        ("IS_SANDBOX", "1"),
        ("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR", "1"),
        ("CLAUDE_CODE_ENABLE_TASKS", "0"),
        ("ANTHROPIC_API_KEY", "dummy"),
        ("ANTHROPIC_BASE_URL", setup.base_url.strip_suffix("/v1").context("no /v1 in the URL")?),
    ]);
    Ok(claude)
}

fn codex(setup: &AgentSetup) -> Result<Command> {
    let settings = format!(
        "model = '{MODEL}'\nmodel_provider = 'bench'\nallow_login_shell = false\n\
         check_for_update_on_startup = false\nweb_search = 'disabled'\nanalytics.enabled = false\n\
         features = {{ plugins = false, apps = false, shell_snapshot = false }}\n\
         [model_providers.bench]\nname = 'bench'\nbase_url = '{}'\nwire_api = 'responses'\n",
        setup.base_url
    );
    write(".codex/config.toml", &settings)?;
    let package = format!("agents/node_modules/@openai/codex-linux-{PROCESSOR}");
    let program = format!("{package}/vendor/{ARCH}-unknown-linux-musl/bin/codex");
    let mut codex = Command::new(setup.installed.join(program));
    codex.args(["exec", "--json", "--sandbox", "danger-full-access", TASK]);
    Ok(codex)
}

#[expect(clippy::unnecessary_wraps, reason = "the same signature as the others")]
fn opencode(setup: &AgentSetup) -> Result<Command> {
    const OFF: &str = "AUTOUPDATE CLAUDE_CODE DEFAULT_PLUGINS LSP_DOWNLOAD MODELS_FETCH";
    let settings = json!({
        "model": format!("bench/{MODEL}"),
        "enabled_providers": ["bench"],
        "provider": { "bench": {
            "npm": "@ai-sdk/openai-compatible",
            "options": { "baseURL": setup.base_url, "apiKey": "dummy" },
            "models": { MODEL: {} },
        }},
        "permission": { "*": "allow" },
        "share": "disabled", "snapshot": false, "lsp": false, "formatter": false,
    });
    let program = format!("agents/node_modules/opencode-linux-{PROCESSOR}/bin/opencode");
    let mut opencode = Command::new(setup.installed.join(program));
    opencode.args(["run", "--pure", "--format", "json", "--title", "Bench", TASK]);
    opencode.envs(OFF.split(' ').map(|name| (format!("OPENCODE_DISABLE_{name}"), "1")));
    opencode.env("OPENCODE_CONFIG_CONTENT", settings.to_string());
    Ok(opencode)
}

fn hermes(setup: &AgentSetup) -> Result<Command> {
    let settings = json!({
        "model": {
            "provider": "custom", "default": MODEL, "base_url": setup.base_url, "api_key": "dummy",
            "context_length": 200_000,
        },
        "agent": { "max_turns": 200 },
        "security": { "allow_lazy_installs": false },
    });
    write(".hermes/config.yaml", &settings)?;
    let mut hermes = Command::new(setup.installed.join("hermes/bin/hermes"));
    hermes.args(["-z", TASK]);
    Ok(hermes)
}

fn openclaw(setup: &AgentSetup) -> Result<Command> {
    let settings: Value = json!({
        "models": { "providers": { "bench": {
            "baseUrl": setup.base_url, "apiKey": "dummy", "api": "openai-completions",
            "models": [{ "id": MODEL, "name": MODEL, "contextWindow": 200_000 }],
        }}},
        "agents": { "defaults": { "model": { "primary": format!("bench/{MODEL}") } } },
    });
    write(".openclaw/openclaw.json", &settings)?;
    let mut openclaw = Command::new(setup.installed.join("node/bin/node"));
    openclaw.arg(setup.installed.join("openclaw/node_modules/openclaw/openclaw.mjs"));
    openclaw.args(["agent", "exec", TASK, "--cwd", "/ws", "--json", "--state-dir"]);
    openclaw.arg(Path::new(HOME).join(".openclaw"));
    openclaw.env("NODE_COMPILE_CACHE", Path::new(HOME).join("compiled"));
    Ok(openclaw)
}

fn write(path: &str, settings: &dyn std::fmt::Display) -> Result<()> {
    let file = Path::new(HOME).join(path);
    file.parent().map(fs_err::create_dir_all).transpose()?;
    Ok(fs_err::write(file, settings.to_string())?)
}
