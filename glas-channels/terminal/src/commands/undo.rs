//! `undo`: takes back an apply or a call.

use glas_core::Result;
use glas_core::channel::Status;
use glas_core::harness::Undone;

use super::choices::{MovedRepoFlag, RunAccess};
use super::uninterrupted::uninterrupted;
use super::{CommandContext, RunArgs};
use crate::output;
use crate::view::{PLAIN, block, files, paint};

pub(super) const ABOUT: &str = "Take back a run's apply, or reverse one of its calls";
pub(super) const EXAMPLES: &str = "Examples:
  glas-harness undo
  glas-harness undo last --call call_2";

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    target: RunArgs,
    /// Reverse this call; `audit` shows the ids
    #[arg(long, value_name = "ID")]
    call: Option<String>,
    #[command(flatten)]
    moved: MovedRepoFlag,
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    // The gateway takes `last` as the session's newest apply, which may not be of its newest run.
    // So the name is passed on as it is, unless the checkout has moved and the run must be found
    // first.
    let run = match args.moved.repo {
        Some(_) => args.moved.find(context, &args.target.run, RunAccess::Changing).await?.run_id,
        None => args.target.run,
    };
    let undone = perform(context, &run, args.call.as_deref()).await?;
    output::data(args.target.json, &undone, report)?;
    Ok(Status::Success)
}

pub(super) async fn perform(
    context: &CommandContext,
    run: &str,
    call: Option<&str>,
) -> Result<Undone> {
    let undoing = context.harness.undo(&context.user, run, call);
    // Only the undo of an apply writes to the checkout.
    if call.is_some() { undoing.await } else { uninterrupted("undo", undoing).await?.0 }
}

pub(super) fn report(undone: &Undone) -> String {
    let heading = if undone.call_ids.is_empty() {
        format!("Took back the apply of {}", undone.run_id)
    } else {
        format!("Reversed {} of {}", undone.call_ids.join(", "), undone.run_id)
    };
    let output = block("│ ", undone.output.as_deref().unwrap_or_default());
    format!("{}\n{}{output}", paint(PLAIN, heading), files(&undone.files, usize::MAX))
}
