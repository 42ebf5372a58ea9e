//! A Temporal worker: the workflow `glas.run`, and the activity of the same name behind it.

mod activity;
mod options;
mod progress;
mod worker;
mod workflow;

use std::sync::Arc;

use clap::{ArgMatches, Args as _, FromArgMatches as _};
use glas_core::channel::{Channel, ChannelContext};
use glas_core::registry::{Extension, NoConfig};
use glas_core::{Code, Error, Result, async_trait};

use crate::options::WorkerArgs;

const ID: &str = "temporal";
const COMMAND: &str = "worker";

glas_core::register_extension!(
    Extension::channel(ID, "Takes runs from a Temporal task queue", |_: NoConfig| Ok(
        TemporalChannel(None)
    ))
    .commands(|| vec![WorkerArgs::augment_args(clap::Command::new(COMMAND))])
);

/// It has options only under `worker`.
struct TemporalChannel(Option<WorkerArgs>);

#[async_trait]
impl Channel for TemporalChannel {
    fn to_serve(&self, arguments: &ArgMatches) -> Result<Option<Arc<dyn Channel>>> {
        let options = WorkerArgs::from_arg_matches(
            arguments.subcommand_matches(COMMAND).unwrap_or(arguments),
        )
        .map_err(|error| Error::new(Code::BAD_REQUEST, error.to_string()))?;
        Ok(Some(Arc::new(Self(Some(options)))))
    }

    async fn serve(&self, context: Arc<dyn ChannelContext>) -> Result<()> {
        let options = self.0.clone().ok_or_else(|| {
            Error::new(Code::BAD_REQUEST, "`serve` does not run it").hint(
                "remove `[channels.temporal]` from the settings, and start `glas-harness worker`",
            )
        })?;
        worker::run(options, context).await
    }

    fn is_exclusive(&self) -> bool {
        false
    }
}
