//! The rein of glas-harness for any agent that speaks the Agent Client Protocol.

mod common;
mod config;
mod declared;
mod outcome;
mod placeholders;
mod reported;
mod session;
mod turn;

#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use glas_core::common::CommonTool;
use glas_core::evidence::Enforcement;
use glas_core::outside::MappedCall;
use glas_core::registry::Extension;
use glas_core::rein::{Capability, Installation, Rein, ReinContext, ReinTraits};
use glas_core::tool::ToolCall;
use glas_core::{Code, Error, Result, async_trait};
use glas_workspace::agent::Program;

use crate::common::TargetTool;
use crate::config::AcpRein;

const NAME: &str = "the ACP agent";

glas_core::register_extension!(
    Extension::rein("acp", "Any agent that speaks the Agent Client Protocol", AcpRein::checked)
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

impl AcpRein {
    fn find(&self) -> Result<Program> {
        Program::find("", Some(&self.program), "install it")
    }
}

#[async_trait]
impl Rein for AcpRein {
    fn describe(&self) -> ReinTraits {
        let gated = self.protocol.is_some();
        let maps = |tool| self.tools.values().any(|declared| declared.tool == tool);
        let capabilities = [
            (Capability::ShellExecution, !gated || maps(TargetTool::RunTerminalCmd)),
            (
                Capability::FileEditing,
                !gated || maps(TargetTool::WriteFile) || maps(TargetTool::SearchReplace),
            ),
            (Capability::MultiTurn, true),
            (Capability::Interrupt, true),
            (Capability::Streaming, true),
            (Capability::Compact, self.compacts),
            (Capability::Subagents, maps(TargetTool::Task)),
            // The protocol lets an agent run a tool without asking.
            (Capability::AsksFirst, gated),
        ];
        let capabilities: Vec<_> =
            capabilities.into_iter().filter_map(|(what, has)| has.then_some(what)).collect();
        let enforcement = if gated { Enforcement::Gated } else { Enforcement::Observed };
        ReinTraits::new(enforcement, capabilities)
            .speaking(self.protocol)
            .telemetry_hosts(&self.telemetry_hosts)
    }

    async fn check(&self) -> Result<Installation> {
        let program = self.find()?;
        if let Some(missing) = self.read_only.iter().find(|path| !path.exists()) {
            let cause = format!("the agent's read-only path {} does not exist", missing.display());
            return Err(Error::new(Code::PROFILE_INCOMPATIBLE, cause)
                .hint("correct `config.read_only` in the rein entry"));
        }
        let read_only = [program.read_only(), self.read_only.clone()].concat();
        Ok(Installation::new(program.package_version(), read_only))
    }

    async fn run(&self, context: Arc<dyn ReinContext>) -> Result<String> {
        session::run(context.as_ref(), self, &self.find()?).await
    }

    fn map_call(&self, call: &ToolCall, _root: &Path) -> Option<MappedCall> {
        match self.protocol {
            Some(_) => self.tools.get(&call.name)?.map(&call.arguments),
            None => reported::map(call),
        }
    }
}
