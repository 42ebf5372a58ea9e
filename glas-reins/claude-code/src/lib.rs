//! The Claude Code rein of glas-harness.

mod bare_output;
mod command;
mod ending;
mod interface;
mod long_output;
mod mapping;
mod turn;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use glas_core::evidence::Enforcement;
use glas_core::launch::{Interface, InterfaceOptions};
use glas_core::model::Protocol;
use glas_core::outside::{BareOutput, CallEnding, MappedCall};
use glas_core::registry::Extension;
use glas_core::rein::{Capability, Installation, Rein, ReinContext, ReinTraits};
use glas_core::tool::{ToolCall, ToolResult};
use glas_core::{Result, async_trait};
use glas_workspace::agent::{Program, check_program};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::interface::{ClaudeInterface, PlanFolders};

const NAME: &str = "Claude Code";

glas_core::register_extension!(
    Extension::rein("claude-code", "Claude Code, behind the relay", |rein: ClaudeCode| {
        check_program(rein.program.as_deref())?;
        Ok(rein)
    })
    .tools(&mapping::COMMON_NAMES)
);

/// The `config` of a Claude Code rein entry.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ClaudeCode {
    /// The program; `claude` on the `PATH` by default.
    #[serde(default)]
    program: Option<PathBuf>,
    #[serde(skip)]
    plan_folders: PlanFolders,
}

#[async_trait]
impl Rein for ClaudeCode {
    fn describe(&self) -> ReinTraits {
        let capabilities = [
            Capability::ShellExecution,
            Capability::FileEditing,
            Capability::MultiTurn,
            Capability::Interrupt,
            Capability::Streaming,
            Capability::Compact,
            Capability::Subagents,
            Capability::AsksFirst,
        ];
        ReinTraits::new(Enforcement::Gated, capabilities)
            .speaking([Protocol::AnthropicMessages])
            .vendor("anthropic")
            .with_interface()
            .taking_images()
            .reading(glas_core::setup::Convention::Claude)
            .telemetry_hosts([
                // The model is reached through the relay, so only events and flags go here.
                "api.anthropic.com:443",
                "browser-intake-us5-datadoghq.com:443",
                "downloads.claude.ai:443",
                "http-intake.logs.us5.datadoghq.com:443",
            ])
    }

    async fn check(&self) -> Result<Installation> {
        let program = self.program()?;
        Ok(Installation::new(version(&program), program.read_only()))
    }

    async fn run(&self, context: Arc<dyn ReinContext>) -> Result<String> {
        let program = self.program()?;
        turn::run(context.as_ref(), &program, version(&program).is_some()).await
    }

    async fn interface(
        &self,
        context: Arc<dyn ReinContext>,
        options: InterfaceOptions,
    ) -> Result<Arc<dyn Interface>> {
        let program = self.program()?;
        interface::check_version(version(&program).as_deref())?;
        let prepared =
            ClaudeInterface::prepare(context.as_ref(), &program, options, &self.plan_folders);
        Ok(Arc::new(prepared.await?))
    }

    fn ending(&self, _call: &ToolCall, result: &ToolResult) -> CallEnding {
        ending::of_result(result)
    }

    fn bare_output(&self, call: &ToolCall, result: &ToolResult) -> Option<BareOutput> {
        bare_output::of(&call.name, &result.text, result.is_error)
    }

    fn subagent_headers(&self) -> &'static [&'static str] {
        &["x-claude-code-agent-id"]
    }

    fn map_call(&self, call: &ToolCall, root: &Path) -> Option<MappedCall> {
        mapping::map(self.plan_folders.follow(call).as_ref().unwrap_or(call), root)
    }
}

impl ClaudeCode {
    fn program(&self) -> Result<Program> {
        let install = "install it with `npm install -g @anthropic-ai/claude-code`";
        let found = Program::find("claude", self.program.as_deref(), install)?;
        // npm's launcher is a stub until an install script has run.
        let system = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
        let processor = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
        let native = ["", "-musl"].into_iter().find_map(|libc| {
            let package = format!("@anthropic-ai/claude-code-{system}-{processor}{libc}");
            found.in_package(&package, "claude")
        });
        Ok(native.unwrap_or(found))
    }
}

/// The npm package's version, or the one that the vendor's installer names the file after.
fn version(program: &Program) -> Option<String> {
    program.package_version().or_else(|| {
        program.path.parent()?.ends_with("claude/versions").then_some(())?;
        Some(program.path.file_name()?.to_str()?.to_owned())
    })
}
