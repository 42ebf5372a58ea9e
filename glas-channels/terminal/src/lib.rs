//! The terminal channel: `run`, `chat`, and the commands that look at runs and act on them.

mod commands;
#[cfg(test)]
mod fixtures;
mod output;
mod pager;
mod screen;
mod view;

use glas_core::channel::{Channel, Invocation, Status};
use glas_core::registry::{Extension, NoConfig};
use glas_core::{Result, async_trait};

/// The extension's id, and the channel that records name.
const ID: &str = glas_core::channel::COMMAND_LINE;

struct TerminalChannel;

#[async_trait]
impl Channel for TerminalChannel {
    async fn command(&self, invocation: Invocation) -> Result<Status> {
        commands::dispatch(invocation).await
    }
}

glas_core::register_extension!(
    Extension::channel(ID, "Runs, approvals and evidence on the command line", |_: NoConfig| {
        Ok(TerminalChannel)
    })
    .commands(commands::all)
);
