//! A catalog of the contract's examples, and extensions that describe themselves and do nothing.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use glas_catalog::{Catalog, Resolved, Sources};
use glas_core::check::Finding;
use glas_core::evidence::Enforcement;
use glas_core::memory::{Hit, Memory, Scope};
use glas_core::plan::Plan;
use glas_core::registry::{ConfigFault, Extension, NoConfig, Registry};
use glas_core::rein::{Capability, Installation, Rein, ReinContext, ReinTraits};
use glas_core::sandbox::{SandboxProvider, SandboxRequest, SandboxTraits};
use glas_core::tool::{ToolBackend, ToolCall, ToolContext, ToolOutput, ToolSpec};
use glas_core::workspace::Workspace;
use glas_core::{Code, Error, Result, async_trait};

pub(crate) const PROFILE: &str = "profiles/example.yaml";
pub(crate) const ROUTE: &str = "routes/example.yaml";
pub(crate) const CREDENTIAL: &str = "credentials/example.yaml";
pub(crate) const SANDBOX: &str = "sandboxes/example.yaml";
pub(crate) const REIN: &str = "reins/example.yaml";
pub(crate) const TOOLS: &str = "tools/example.yaml";

pub(crate) const EXAMPLES: [(&str, &str); 6] = [
    (
        PROFILE,
        r#"contract_version: "1.0"
id: harness.example
version: 1.0.0
description: Small changes.
enabled: true
readiness: { state: unverified, reason: Not yet run. }   # a comment
rein: { id: rein-openweights, requires: [shell_execution, file_editing], enforcement: mediated }
model: { provider: openrouter, route: route.example, class: open-weight, id: qwen/qwen3-coder }
sandbox: { profile: profile.agent-dev-local, mode: all, scope: session, workspace_access: rw }
tool_profile: tools.example@1.0.0
limits: { max_tokens: 2000000, max_turns: 200, timeout_seconds: 3600 }
credential_routes: [credential.example]
"#,
    ),
    (
        ROUTE,
        r#"contract_version: "1.0"
id: route.example
protocol: openai-chat
base_url: https://openrouter.ai/api/v1
credential: credential.example
"#,
    ),
    (
        CREDENTIAL,
        r#"contract_version: "1.0"
id: credential.example
source: { env: OPENROUTER_API_KEY }
"#,
    ),
    (
        SANDBOX,
        r#"contract_version: "1.0"
id: profile.example
provider: bwrap
config:
  read_only: [/opt/toolchain]
  network: [github.com:443]
"#,
    ),
    (
        REIN,
        r#"contract_version: "1.0"
id: rein-example
extension: claude-code
capabilities: [shell_execution, file_editing, multi_turn, interrupt]
config: { program: /opt/claude/bin/claude }
"#,
    ),
    (
        TOOLS,
        r#"contract_version: "1.0"
id: tools.example
version: 1.0.0
tools: [read_file, write_file, search_replace, grep, list_dir, run_terminal_cmd]
default: deny
require_undo: true
rules:
  - { id: work, decision: allow, effects: [read, write, execute] }
  - { id: ci-files, decision: ask, effects: [write], paths: [".github/**"] }
  - { id: no-push, decision: deny, commands: ["git push *"], reason: A person publishes. }
"#,
    ),
];

pub(crate) const SIX: &[&str] =
    &["read_file", "write_file", "search_replace", "grep", "list_dir", "run_terminal_cmd"];

pub(crate) struct Folder(tempfile::TempDir);

impl Folder {
    pub(crate) fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn examples() -> Self {
        EXAMPLES.iter().fold(Self::empty(), |folder, (name, text)| folder.with(name, text))
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub(crate) fn edit(self, name: &str, old: &str, new: &str) -> Self {
        let text = self.text(name);
        assert!(text.contains(old), "{old}");
        self.with(name, text.replacen(old, new, 1))
    }

    pub(crate) fn load(&self) -> Result<Catalog> {
        Catalog::load(&Sources { user: Some(self.path("")), ..Sources::default() }, &registry())
    }

    pub(crate) fn resolve(&self) -> Resolved {
        self.load().unwrap().resolve("harness.example").unwrap()
    }

    /// The message of the load's error, without the folder's name.
    pub(crate) fn fault(&self) -> String {
        let error = self.load().err().expect("the catalog loads");
        assert_eq!(error.code, Code::CATALOG_INVALID);
        assert!(!format!("{error:?}").contains("SECRET"), "{error:?}");
        self.shorten(&error.message)
    }

    pub(crate) fn refusal(&self, reference: &str) -> String {
        let Error { code, message, hint } =
            self.load().unwrap().resolve(reference).err().expect("it resolves").error;
        self.shorten(&format!("{code}: {message} ({})", hint.unwrap()))
    }

    pub(crate) fn shorten(&self, text: &str) -> String {
        text.replace(self.path("").to_str().unwrap(), "")
    }
}

/// What the built-in tool profiles list besides the six.
const FURTHER: &[&str] = &[
    "start_command",
    "command_output",
    "stop_command",
    "update_goal",
    "ask_user_question",
    "enter_plan_mode",
    "exit_plan_mode",
    "memory_search",
    "memory_get",
    "memory_put",
    "memory_delete",
    "skill",
];

pub(crate) fn registry() -> Registry {
    let sandbox =
        |config: SandboxConfig| match config.network.iter().position(|host| !host.contains(':')) {
            Some(index) => Err(ConfigFault::at(&format!("network.{index}"), "a host needs a port")),
            None => Ok(Sandbox(config.read_only.into_iter().chain(config.toolchains).collect())),
        };
    let further = |_: NoConfig| Ok(Tools(FURTHER.iter().map(|&name| name.into()).collect()));
    let workspace = |_: NoConfig| Ok(Tools(SIX.iter().map(|&name| name.into()).collect()));
    [
        Extension::rein("native", "", |_: NoConfig| Ok(Agent(Enforcement::Mediated))),
        Extension::rein("gated", "", |_: serde_json::Value| Ok(Agent(Enforcement::Gated))),
        Extension::sandbox("bwrap", "", sandbox),
        Extension::sandbox("host", "", |_: NoConfig| Ok(Sandbox(Vec::new()))),
        Extension::tool("workspace", "", workspace).tools(SIX),
        Extension::tool("further", "", further).tools(FURTHER),
        Extension::memory("fs", "", |_: NoConfig| Ok(Notes)),
        Extension::tool("named", "", |names: Vec<String>| Ok(Tools(names))),
    ]
    .into_iter()
    .try_fold(Registry::default(), Registry::with)
    .unwrap()
}

#[derive(Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct SandboxConfig {
    read_only: Vec<String>,
    network: Vec<String>,
    toolchains: Vec<String>,
    #[serde(rename = "unlisted_hosts")]
    _unlisted_hosts: Option<String>,
}

fn never<T>() -> Result<T> {
    panic!("the catalog runs nothing")
}

struct Agent(Enforcement);

#[async_trait]
impl Rein for Agent {
    fn describe(&self) -> ReinTraits {
        use Capability::{
            AsksFirst, Compact, FileEditing, Interrupt, MultiTurn, ShellExecution, Streaming,
            Subagents,
        };
        let mcp = (self.0 == Enforcement::Mediated).then_some(Capability::Mcp);
        let mut traits = ReinTraits::new(
            self.0,
            [
                ShellExecution,
                FileEditing,
                MultiTurn,
                Interrupt,
                Streaming,
                Compact,
                Subagents,
                AsksFirst,
            ],
        );
        traits.capabilities.extend(mcp);
        traits
    }

    async fn check(&self) -> Result<Installation> {
        never()
    }

    async fn run(&self, _: Arc<dyn ReinContext>) -> Result<String> {
        never()
    }
}

/// Shows its config as `include_ignored`.
struct Sandbox(Vec<String>);

#[async_trait]
impl SandboxProvider for Sandbox {
    fn describe(&self) -> SandboxTraits {
        let mut traits = SandboxTraits::default();
        traits.include_ignored.clone_from(&self.0);
        traits
    }

    async fn check(&self) -> Vec<Finding> {
        never().unwrap()
    }

    async fn create(&self, _: SandboxRequest) -> Result<Arc<dyn Workspace>> {
        never()
    }
}

struct Tools(Vec<String>);

#[async_trait]
impl ToolBackend for Tools {
    fn tools(&self) -> Vec<ToolSpec> {
        let spec = |name: &String| ToolSpec {
            name: name.clone(),
            description: String::new(),
            parameters: true.into(),
        };
        self.0.iter().rev().map(spec).collect()
    }

    fn plan(&self, _: &ToolCall) -> Result<Plan> {
        never()
    }

    async fn execute(&self, _: &ToolCall, _: &dyn ToolContext) -> Result<ToolOutput> {
        never()
    }
}

struct Notes;

#[async_trait]
impl Memory for Notes {
    async fn get(&self, _: &Scope, _: &str) -> Result<Option<String>> {
        never()
    }

    async fn put(&self, _: &Scope, _: &str, _: &str) -> Result<()> {
        never()
    }

    async fn search(&self, _: &Scope, _: &str, _: usize) -> Result<Vec<Hit>> {
        never()
    }

    async fn delete(&self, _: &Scope, _: &str) -> Result<bool> {
        never()
    }
}
