//! `show`: one run's evidence.

use glas_core::Result;
use glas_core::channel::Status;

use super::{CommandContext, RunArgs};
use crate::{output, view};

pub(super) const ABOUT: &str = "Show a run's evidence";
pub(super) const EXAMPLES: &str = "Examples:
  glas-harness show
  glas-harness show run_3f9a --json";

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    target: RunArgs,
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    let evidence = context.harness.evidence(&context.user, &args.target.run).await?;
    output::data(args.target.json, &evidence, view::evidence::full)?;
    Ok(Status::Success)
}
