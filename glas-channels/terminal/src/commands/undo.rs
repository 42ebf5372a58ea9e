//! `undo`: takes back an apply or a call.

use glas_core::Result;
use glas_core::calls::RunCall;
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
    let report = report(context, &undone).await;
    output::data(args.target.json, &undone, |_| report)?;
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

pub(super) async fn report(context: &CommandContext, undone: &Undone) -> String {
    let heading = if undone.call_ids.is_empty() {
        format!("Took back the apply of {}", undone.run_id)
    } else if let [call_id] = undone.call_ids.as_slice() {
        format!("Reversed {call_id} of {}", undone.run_id)
    } else {
        let (count, run_id) = (undone.call_ids.len(), &undone.run_id);
        format!("Reversed {count} calls of {run_id}, whose changes were recorded together")
    };
    let mut together = String::new();
    if undone.call_ids.len() > 1 {
        // The undo is done, so it is told even if the calls cannot be read.
        let calls = context.harness.calls(&context.user, &undone.run_id).await.unwrap_or_default();
        for id in &undone.call_ids {
            let what = calls.iter().rfind(|call| call.call_id == *id).map(RunCall::one_line);
            together += &paint(PLAIN, format!("  {id}  {}", what.unwrap_or_default()));
            together.push('\n');
        }
    }
    let output = block("│ ", undone.output.as_deref().unwrap_or_default());
    format!("{}\n{together}{}{output}", paint(PLAIN, heading), files(&undone.files, usize::MAX))
}
