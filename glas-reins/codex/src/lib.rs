//! The Codex rein of glas-harness.

mod ending;
mod install;
mod interface;
mod long_output;
mod mapping;
mod server;
mod settings;
mod shell_patch;
mod stdin;
mod thread;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use glas_core::common::CommonTool;
use glas_core::evidence::Enforcement;
use glas_core::launch::{Interface, InterfaceOptions};
use glas_core::model::Protocol;
use glas_core::outside::{BareOutput, CallEnding, MappedCall};
use glas_core::registry::Extension;
use glas_core::rein::{Capability, Installation, Rein, ReinContext, ReinTraits};
use glas_core::tool::{ToolCall, ToolResult};
use glas_core::{Result, async_trait};
use glas_workspace::agent::check_program;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::interface::CodexInterface;

const NAME: &str = "Codex";

glas_core::register_extension!(
    Extension::rein("codex", "OpenAI's Codex, gated by the relay", |codex: Codex| {
        check_program(codex.program.as_deref()).map(|()| codex)
    })
    .tools(
        const {
            &[
                CommonTool::ReadFile.name(),
                CommonTool::WriteFile.name(),
                CommonTool::SearchReplace.name(),
                CommonTool::RunTerminalCmd.name(),
                CommonTool::Delegate.name(),
                CommonTool::TodoWrite.name(),
            ]
        }
    )
);

/// How to find Codex.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Codex {
    /// Its program; by default `codex` on the `PATH`.
    program: Option<PathBuf>,
}

#[async_trait]
impl Rein for Codex {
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
            .speaking([Protocol::OpenaiResponses])
            .reading(glas_core::setup::Convention::Codex)
            .telemetry_hosts([
                "ab.chatgpt.com:443",
                "chatgpt.com:443",
                "persistent.oaistatic.com:443",
            ])
            .vendor("openai")
            .with_interface()
            .taking_images()
    }

    async fn check(&self) -> Result<Installation> {
        Ok(install::find(self.program.as_deref())?.1)
    }

    async fn run(&self, context: Arc<dyn ReinContext>) -> Result<String> {
        let (program, installation) = install::find(self.program.as_deref())?;
        let command = settings::prepare(context.as_ref(), &program).await?;
        thread::run(context.as_ref(), command, installation.version.is_none()).await
    }

    async fn interface(
        &self,
        context: Arc<dyn ReinContext>,
        options: InterfaceOptions,
    ) -> Result<Arc<dyn Interface>> {
        let (program, installation) = install::find(self.program.as_deref())?;
        let has_no_version = installation.version.is_none();
        Ok(Arc::new(CodexInterface::prepare(&*context, &program, options, has_no_version).await?))
    }

    fn ending(&self, call: &ToolCall, result: &ToolResult) -> CallEnding {
        ending::of(&call.name, &result.text)
    }

    fn bare_output(&self, call: &ToolCall, result: &ToolResult) -> Option<BareOutput> {
        ending::bare_output(&call.name, &result.text).map(BareOutput::new)
    }

    fn subagent_headers(&self) -> &'static [&'static str] {
        &["thread-id", "x-codex-parent-thread-id"]
    }

    fn map_call(&self, call: &ToolCall, _root: &Path) -> Option<MappedCall> {
        mapping::map(&call.name, &call.arguments)
    }

    fn complete_arguments(&self, call: &ToolCall) -> Option<serde_json::Value> {
        mapping::in_bash(&call.name, &call.arguments)
    }
}
