//! `approvals`: lists what waits for an answer.

use glas_core::channel::Status;
use glas_core::{Result, Timestamp};

use super::CommandContext;
use crate::output;
use crate::view::approval::{how_to_answer, question};

pub(super) const ABOUT: &str = "List the calls that wait for an answer, oldest first";
pub(super) const EXAMPLES: &str = "Examples:
  glas-harness approvals
  glas-harness approvals --json";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    let pending = context.harness.approvals(&context.user).await?;
    if pending.is_empty() && !args.json {
        output::progress("Nothing waits for an answer.\n");
    }
    output::data(args.json, &pending, |pending| {
        let now = Timestamp::now();
        let shown = pending.iter().map(|asked| question(asked, now) + &how_to_answer(asked));
        shown.collect::<Vec<_>>().join("\n")
    })?;
    Ok(Status::Success)
}
