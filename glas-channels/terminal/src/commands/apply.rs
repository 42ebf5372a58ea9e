//! `apply`: brings a run's changes into the source.

pub(super) mod automatic;
mod interactive;
mod picker;

use glas_core::channel::Status;
use glas_core::harness::Applied;
use glas_core::review::OnConflict;
use glas_core::session::Session;
use glas_core::{Code, Error, Result};

use super::CommandContext;
use super::choices::{ApplyFlags, ApplySelection, RunAccess};
use super::uninterrupted::uninterrupted;
use crate::output;
use crate::view::{applied, remarks};

pub(super) const ABOUT: &str =
    "Merge a run's changes into the source checkout, or make a new branch of them";
pub(super) const EXAMPLES: &str = "Examples:
  glas-harness apply
  glas-harness apply last src/parser.rs tests
  glas-harness apply --interactive
  glas-harness apply --include dist/report.html
  glas-harness apply last --branch agent/fix-parser

`diff` with the same arguments shows it beforehand. The checkout changes wholly or not at all.";

#[derive(Debug, PartialEq, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    choices: ApplyFlags,
    /// Choose hunk by hunk, on a terminal; a hunk that you refuse leaves the agent's workspace too
    #[arg(long, short, conflicts_with = "branch")]
    interactive: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    perform(args, context, None).await
}

/// In a chat, `session` is the chat's, and `last` then means its newest run.
pub(super) async fn perform(
    args: Args,
    context: &CommandContext,
    session: Option<&Session>,
) -> Result<Status> {
    let keyboard = args.interactive.then(interactive::keyboard).transpose()?;
    let mut chosen = args.choices.resolve(context, session, RunAccess::Changing).await?;
    if let Some(keyboard) = keyboard {
        interactive::choose(context, &mut chosen, keyboard).await?;
    }
    let done = write(context, &chosen).await?;
    output::data(args.json, &done, |done| applied::report(done, &chosen.options))?;
    if !args.json {
        output::progress(&applied::follow_up(
            &done,
            &chosen.suggestions(context, Some(&done.repo)),
        ));
    }
    Ok(Status::Success)
}

/// Applies what was chosen. A conflict is shown with the commands that get past it.
async fn write(context: &CommandContext, chosen: &ApplySelection) -> Result<Applied> {
    let (harness, user, run_id) = (&context.harness, &context.user, &chosen.run.run_id);
    let ApplySelection { options, .. } = chosen;
    let applying = harness.apply(user, run_id, options.clone());
    let (result, was_signalled) = uninterrupted("apply", applying).await?;
    // Conflicts are looked up only after a merge that was refused. A branch fails for other
    // reasons, and after a signal the user wants no further work.
    let may_be_a_merge = options.conflicts == OnConflict::Refuse && options.branch.is_none();
    let mut unseen = options.clone();
    unseen.unseen = true;
    if result.as_ref().is_err_and(|error| error.code == Code::CONFLICT)
        && may_be_a_merge
        && !was_signalled
        && let Ok(review) = harness.review(user, run_id, &unseen).await
        && !review.remarks.conflicts.is_empty()
    {
        let suggestions = chosen.suggestions(context, review.repo.as_deref());
        output::progress(&remarks::conflicts(&review.remarks.conflicts, &suggestions));
        return Err(in_conflict());
    }
    result
}

fn in_conflict() -> Error {
    Error::new(Code::CONFLICT, "the changes are in conflict with yours, so nothing was changed")
}
