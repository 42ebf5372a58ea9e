//! `cancel`: stops a run.

use glas_core::Result;
use glas_core::channel::Status;

use super::CommandContext;
use crate::{output, view};

pub(super) const ABOUT: &str = "Stop a run, in whichever process it is";
pub(super) const EXAMPLES: &str = "Example:
  glas-harness cancel last";

#[derive(clap::Args)]
pub(super) struct Args {
    /// A run's id, the start of one, or `last`
    run: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    let evidence = context.harness.cancel(&context.user, &args.run).await?;
    output::data(args.json, &evidence, |run| view::evidence::ending(run, None))?;
    Ok(Status::Success)
}
