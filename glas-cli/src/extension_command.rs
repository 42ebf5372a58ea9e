//! Performing a subcommand that an extension added.

use std::path::PathBuf;

use clap::ArgMatches;
use glas_core::Result;
use glas_core::channel::{Invocation, Status};
use glas_core::registry::{Extension, Kind};
use glas_core::subcommand::Subcommand;
use glas_gateway::Capacity;

use crate::command_line::full_name;
use crate::setup::{self, Setup};
use crate::{block_on, commands, start_logging};

/// Has the subcommand's handler perform it, or else its channel. A channel may instead ask to be
/// served, as `worker` does, and then runs until a signal comes.
pub(crate) fn run(
    setup: Setup,
    extension: &Extension,
    subcommand: &Subcommand,
    arguments: ArgMatches,
    catalogs: Vec<PathBuf>,
) -> Result<Status> {
    let request = CommandRequest { extension, subcommand, arguments, catalogs };
    if let Some(handler) = subcommand.handler() {
        return request.perform(setup, async |invocation| handler(invocation).await);
    }
    let channel = setup.settings.channel(extension)?;
    let Some(served) = channel.to_serve(&request.arguments)? else {
        return request.perform(setup, async |invocation| channel.command(invocation).await);
    };
    let setup = start_logging(setup, true)?;
    block_on(true, async {
        commands::serve::host(&setup, vec![(extension.id, served)]).await?;
        Ok(Status::Success)
    })
}

struct CommandRequest<'a> {
    extension: &'a Extension,
    subcommand: &'a Subcommand,
    arguments: ArgMatches,
    catalogs: Vec<PathBuf>,
}

impl CommandRequest<'_> {
    /// Provides what the subcommand has declared that it needs, then calls `perform`.
    fn perform(
        self,
        setup: Setup,
        perform: impl AsyncFnOnce(Invocation) -> Result<Status>,
    ) -> Result<Status> {
        let (setup, needs) = (start_logging(setup, false)?, self.subcommand.needs());
        block_on(false, async {
            if let Some(profile) = self.profile() {
                commands::models::offer_download(&setup, profile).await?;
            }
            let id = self.context_id();
            let with_gateway = setup.with_gateway(async |gateway| {
                if needs.keeps_sandboxes {
                    gateway.stay(Capacity::default());
                }
                let context = gateway.channel_context(id);
                perform(Invocation::new(context, setup::user(), self.arguments, self.catalogs))
                    .await
            });
            with_gateway.await
        })
    }

    /// The profile that the subcommand is about to run, if it declares one and was given one.
    fn profile(&self) -> Option<&String> {
        let (_, own) = self.arguments.subcommand()?;
        own.try_get_one(self.subcommand.needs().profile_argument?).ok()?
    }

    /// The name of the extension's stored state. A tool and a channel may have the same id, as `mcp`
    /// does, and must not share their state.
    fn context_id(&self) -> &'static str {
        match self.extension.kind() {
            Kind::Channel => self.extension.id,
            // A process performs one subcommand, so this leaks one name.
            _ => full_name(self.extension).leak(),
        }
    }
}
