//! `show`: one run's evidence.

use glas_core::Result;
use glas_core::channel::Status;

use super::{CommandContext, RunArgs, waiting};
use crate::{output, screen, view};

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
    let mut evidence = context.harness.evidence(&context.user, &args.target.run).await?;
    if args.target.json {
        output::json(&evidence)?;
        return Ok(Status::Success);
    }
    let left = waiting::to_show(context, &mut evidence).await;
    let left = view::waiting::in_full(&left, screen::layout(&std::io::stdout()));
    output::styled(&(view::evidence::full(&evidence) + &left))?;
    Ok(Status::Success)
}
