//! The OpenCode reins of glas-harness.

mod api;
mod attach;
mod ending;
mod install;
mod interface;
mod launch;
mod long_output;
mod mapping;
mod run;
mod screen;
mod serve;
mod session;
mod settings;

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

use crate::install::Install;
use crate::interface::OpenCodeInterface;
use crate::launch::Launcher;
use crate::screen::Screen;

/// The agent as errors call it.
const NAME: &str = "OpenCode";

glas_core::register_extension!(
    Extension::rein(
        "opencode",
        "OpenCode, headless, as a server or on a terminal",
        |rein: OpenCode| { check_program(rein.program.as_deref()).map(|()| rein) }
    )
    .commands(attach::commands)
    .tools(
        const {
            &[
                CommonTool::ReadFile.name(),
                CommonTool::WriteFile.name(),
                CommonTool::SearchReplace.name(),
                CommonTool::Grep.name(),
                CommonTool::ListDir.name(),
                CommonTool::RunTerminalCmd.name(),
                CommonTool::Delegate.name(),
                CommonTool::TodoWrite.name(),
                CommonTool::WebFetch.name(),
            ]
        }
    )
);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OpenCode {
    /// The `opencode` program; found on the `PATH` by default.
    program: Option<PathBuf>,
    /// How it is driven.
    #[serde(default)]
    mode: Mode,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    /// As `opencode run`.
    #[default]
    Run,
    /// Through the HTTP API of `opencode serve`.
    Serve,
    /// As `serve`, with OpenCode's terminal interface for whoever attaches.
    Tui,
}

#[async_trait]
impl Rein for OpenCode {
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
            .speaking([
                Protocol::OpenaiChat,
                Protocol::AnthropicMessages,
                Protocol::OpenaiResponses,
            ])
            .reading(glas_core::setup::Convention::OpenCode)
            .telemetry_hosts([
                "api.opencode.ai:443",
                "app.opencode.ai:443",
                "models.opencode.ai:443",
            ])
            .with_interface()
            .taking_images()
    }

    async fn check(&self) -> Result<Installation> {
        Ok(Install::find(self.program.as_deref())?.describe())
    }

    async fn run(&self, context: Arc<dyn ReinContext>) -> Result<String> {
        let screen = match self.mode {
            Mode::Tui => Some(Screen::open(&context.workspace().info().id)?),
            Mode::Run | Mode::Serve => None,
        };
        let outputs = long_output::LongOutputs(Arc::clone(context.workspace()));
        context.outside()?.take_outputs_from(Arc::new(outputs));
        let launcher = Launcher::new(context, Install::find(self.program.as_deref())?).await?;
        match self.mode {
            Mode::Run => run::run(&launcher).await,
            Mode::Serve | Mode::Tui => serve::run(Arc::new(launcher), screen).await,
        }
    }

    async fn interface(
        &self,
        context: Arc<dyn ReinContext>,
        options: InterfaceOptions,
    ) -> Result<Arc<dyn Interface>> {
        let install = Install::find(self.program.as_deref())?;
        Ok(Arc::new(OpenCodeInterface::prepare(&*context, &install, options).await?))
    }

    fn ending(&self, call: &ToolCall, result: &ToolResult) -> CallEnding {
        ending::of(&call.name, &result.text)
    }

    fn bare_output(&self, call: &ToolCall, result: &ToolResult) -> Option<BareOutput> {
        ending::bare_output(&call.name, &result.text).map(BareOutput::new)
    }

    fn subagent_headers(&self) -> &'static [&'static str] {
        &["x-opencode-session-id", "x-opencode-parent-session-id"]
    }

    fn map_call(&self, call: &ToolCall, _root: &Path) -> Option<MappedCall> {
        mapping::map(call)
    }
}
