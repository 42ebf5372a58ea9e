//! Codex's settings, and the home that is written afresh for each run without an interface.

use std::path::{Path, PathBuf};
use std::time::Duration;

use glas_core::outside::Relay;
use glas_core::rein::ReinContext;
use glas_core::workspace::{Command, Exit, Streams, Workspace};
use glas_core::{Code, Error, Result};
use glas_workspace::agent::{Program, failure};
use glas_workspace::capture;
use serde_json::{Map, Value, json};

use crate::NAME;

const KEY_VARIABLE: &str = "GLAS_RELAY_KEY";
pub(crate) const CATALOG_FILE: &str = "models.json";
const MAX_CATALOG_BYTES: usize = 32 << 20;
const TIMEOUT: Duration = Duration::from_mins(1);
/// A reply is held for as long as an approval takes; the gateway has the time limits.
const IDLE_MILLISECONDS: u64 = 7 * 24 * 3600 * 1000;

/// Enters the state folder `$1`. Commands can write there, and as Codex's home it would supply settings,
/// variables, hooks, roles and rules. Only conversations and typed prompts are kept.
pub(crate) const EMPTY_STATE: &str = r#"cd "$1" &&
find . -mindepth 1 -maxdepth 1 ! -name sessions ! -name history.jsonl -exec rm -rf {} +"#;
const WRITE_HOME: &str = r#"&& printf %s "$2" > config.toml && cat > "$3""#;

/// What would act without a call, run code inside one, reach the network, or wait for a person.
const FEATURES_OFF: [&str; 25] = [
    "api_key_model_discovery",
    "apps",
    "browser_use",
    "browser_use_external",
    "code_mode",
    "code_mode_host",
    "code_mode_only",
    "computer_use",
    "daemon_auto_start",
    "enable_request_compression",
    "goals",
    "hooks",
    "image_generation",
    "js_repl",
    "memories",
    "model_catalog_lookup",
    "multi_agent_v2",
    "plugins",
    "remote_plugin",
    "shell_snapshot",
    "skill_mcp_dependency_install",
    "sleep_tool",
    "tool_suggest",
    "unbounded_connection_retries",
    "workspace_dependencies",
];

/// Sets the home up, and gives the command that starts Codex's server.
pub(crate) async fn prepare(context: &dyn ReinContext, program: &Program) -> Result<Command> {
    let outside = context.outside()?;
    let (relay, home) = (outside.relay()?, outside.state_folder());
    let config = to_toml(&config(relay, &**context.workspace(), home, &[]))?;
    let catalog = catalog(context, program).await?.to_string();
    let script = format!("{EMPTY_STATE} {WRITE_HOME}");
    let reset = ["sh", "-c", &script, "sh", &home.to_string_lossy(), &config, CATALOG_FILE];
    output(context, Command::new(reset), &catalog).await?;
    Ok(command(program, relay, home, &["app-server"]))
}

pub(crate) fn command(
    program: &Program,
    relay: &Relay,
    home: &Path,
    arguments: &[&str],
) -> Command {
    Command {
        env: vec![
            ("CODEX_HOME".into(), home.to_string_lossy().into_owned()),
            (KEY_VARIABLE.into(), relay.key.clone()),
        ],
        ..Command::new(program.argv().iter().map(String::as_str).chain(arguments.iter().copied()))
    }
}

/// The models that Codex knows, each with plain tools.
pub(crate) async fn catalog(context: &dyn ReinContext, program: &Program) -> Result<Value> {
    // The home is not yet to be trusted, and `/` has no settings.
    let (relay, home) = (context.outside()?.relay()?, Path::new("/"));
    let listing = command(program, relay, home, &["debug", "models", "--bundled"]);
    with_direct_tools(&output(context, listing, "").await?)
        .ok_or_else(|| unsupported("its list of models is not understood"))
}

pub(crate) fn to_toml(config: &Value) -> Result<String> {
    toml::to_string(config)
        .map_err(|error| Error::new(Code::INTERNAL, format!("Codex's settings: {error}")))
}

/// `skills_off` are the files of the skills that Codex would find by itself.
pub(crate) fn config(
    relay: &Relay,
    workspace: &dyn Workspace,
    home: &Path,
    skills_off: &[&str],
) -> Value {
    let skills: Vec<_> =
        skills_off.iter().map(|path| json!({ "path": path, "enabled": false })).collect();
    let untrusted = |folder: &Path| {
        let whole: PathBuf = workspace.info().root.iter().chain(folder).collect();
        (whole.to_string_lossy().into_owned(), json!({ "trust_level": "untrusted" }))
    };
    let projects: Map<_, _> = workspace.workdir().ancestors().map(untrusted).collect();
    let features: Map<_, _> =
        FEATURES_OFF.iter().map(|&name| (name.into(), false.into())).collect();
    let mut config = json!({
        "model": relay.model,
        "model_provider": "glas",
        "model_providers": { "glas": {
            "name": "glas",
            "base_url": format!("{}/v1", relay.origin),
            "wire_api": "responses",
            "env_key": KEY_VARIABLE,
            "request_max_retries": 2,
            "stream_max_retries": 1,
            "stream_idle_timeout_ms": IDLE_MILLISECONDS,
        } },
        "model_catalog_json": home.join(CATALOG_FILE).to_string_lossy(),
        "approval_policy": "never",
        "sandbox_mode": "danger-full-access",
        "projects": projects,
        "project_root_markers": [],
        "project_doc_max_bytes": 0,
        // A login shell would first run whatever is in the home's profile.
        "allow_login_shell": false,
        "check_for_update_on_startup": false,
        "web_search": "disabled",
        "analytics": { "enabled": false },
        "feedback": { "enabled": false },
        "skills": { "include_instructions": false, "bundled": { "enabled": false }, "config": skills },
        "tools": {
            "update_plan": { "enabled": true },
            "experimental_request_user_input": { "enabled": false },
        },
        "features": features,
    });
    if let (Some(fields), Some(window)) = (config.as_object_mut(), relay.context_window) {
        fields.insert("model_context_window".into(), window.into());
    }
    config
}

/// Codex's catalog gives most models one tool, which runs JavaScript that calls the others out of
/// the relay's sight, and no setting overrides that. This is the catalog with plain tools for all.
fn with_direct_tools(catalog: &str) -> Option<Value> {
    let mut catalog: Value = serde_json::from_str(catalog).ok()?;
    for model in catalog.get_mut("models")?.as_array_mut()? {
        let model = model.as_object_mut()?;
        model.remove("tool_mode");
        model.remove("multi_agent_version");
        model.insert("experimental_supported_tools".into(), json!([]));
        model.insert("supports_search_tool".into(), false.into());
        model.insert("use_responses_lite".into(), false.into());
    }
    Some(catalog)
}

pub(crate) async fn output(
    context: &dyn ReinContext,
    command: Command,
    input: &str,
) -> Result<String> {
    let process = context.workspace().spawn(Command { streams: Streams::Piped, ..command }).await;
    let process =
        process.map_err(|error| failure(NAME, format_args!("could not be started: {error}")))?;
    let ended = capture(process, input.as_bytes(), TIMEOUT, MAX_CATALOG_BYTES).await?;
    if ended.exit.is_some_and(Exit::success) {
        return Ok(ended.stdout);
    }
    let exit = ended.exit.map_or("out of time".into(), |exit| exit.to_string());
    Err(unsupported(&format!("{exit}: {}", ended.stderr.trim())))
}

fn unsupported(why: &str) -> Error {
    failure(NAME, format_args!("could not be set up: {why}"))
        .hint("check that its version is the one that docs/reins/codex.md names")
}
