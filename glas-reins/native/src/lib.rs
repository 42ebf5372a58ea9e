//! The native agent loop of glas-harness.

mod agent;
mod compaction;
mod conversation;
mod prompt;
mod repeats;
mod size;
mod summary;
mod text_calls;
mod window;

use std::sync::Arc;

use glas_core::evidence::Enforcement;
use glas_core::registry::{Extension, NoConfig};
use glas_core::rein::{Capability, Installation, Rein, ReinContext, ReinTraits};
use glas_core::{Result, async_trait};

glas_core::register_extension!(Extension::rein(
    "native",
    "Glas's own agent, for any model that calls tools",
    |_: NoConfig| Ok(Native)
));

struct Native;

#[async_trait]
impl Rein for Native {
    fn describe(&self) -> ReinTraits {
        ReinTraits::new(
            Enforcement::Mediated,
            [
                Capability::ShellExecution,
                Capability::FileEditing,
                Capability::MultiTurn,
                Capability::Interrupt,
                Capability::Streaming,
                Capability::Compact,
                Capability::Mcp,
                Capability::Subagents,
                Capability::AsksFirst,
            ],
        )
    }

    async fn check(&self) -> Result<Installation> {
        Ok(Installation::new(Some(env!("CARGO_PKG_VERSION").into()), Vec::new()))
    }

    async fn run(&self, context: Arc<dyn ReinContext>) -> Result<String> {
        agent::run(context.as_ref()).await
    }
}
