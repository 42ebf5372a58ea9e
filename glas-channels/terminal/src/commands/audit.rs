//! `audit`: a run's journal.

use glas_core::Result;
use glas_core::channel::Status;
use glas_core::journal::{Body as _, ToolFinished};

use super::{CommandContext, RunArgs};
use crate::output;
use crate::view::{self, command, count};

pub(super) const ABOUT: &str = "Check a run's journal and print it";
pub(super) const EXAMPLES: &str = "Examples:
  glas-harness audit last
  glas-harness audit last --json | jq .type
  glas-harness audit last --later";

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    target: RunArgs,
    /// Print the chain of later acts, such as apply and undo, in place of the run's own
    #[arg(long)]
    later: bool,
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    let journal = context.harness.journal(&context.user, &args.target.run).await?;
    let records = if args.later { &journal.later } else { &journal.records };
    if args.target.json {
        output::json_lines(records)?;
    } else if records.is_empty() {
        output::progress("Nothing is recorded in this chain.\n");
    } else {
        output::styled(&view::journal::chain(records))?;
        if let Some(first) = journal.later.first().filter(|_| !args.later) {
            output::styled(&format!(
                "\nA chain of later acts has {}: {}\n",
                count(journal.later.len(), "record"),
                command(&["audit", &first.run_id, "--later"])
            ))?;
        }
        if let Some(ended) = records.iter().find(|record| record.kind == ToolFinished::TYPE) {
            let transcript = command(&["transcript", &ended.run_id]);
            output::progress(&format!("\nEach call's output and edit: {transcript}\n"));
        }
    }
    Ok(Status::Success)
}
