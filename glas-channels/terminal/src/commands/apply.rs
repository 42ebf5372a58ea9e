//! `apply`: brings a run's changes into the source.

pub(super) mod automatic;
mod interactive;
mod picker;

use glas_core::channel::Status;
use glas_core::harness::Applied;
use glas_core::review::OnConflict;
use glas_core::session::Session;
use glas_core::{Code, Error, Result};

use super::Context;
use super::choices::{Choices, Chosen, Purpose};
use super::uncut::uncut;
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
    choices: Choices,
    /// Choose hunk by hunk, on a terminal; a hunk that you refuse leaves the agent's workspace too
    #[arg(long, short, conflicts_with = "branch")]
    interactive: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn execute(args: Args, context: &Context) -> Result<Status> {
    perform(args, context, None).await
}

/// A chat gives its `session`.
pub(super) async fn perform(
    args: Args,
    context: &Context,
    session: Option<&Session>,
) -> Result<Status> {
    let keyboard = args.interactive.then(interactive::keyboard).transpose()?;
    let mut chosen = args.choices.resolve(context, session, Purpose::Changing).await?;
    if let Some(keyboard) = keyboard {
        interactive::choose(context, &mut chosen, keyboard).await?;
    }
    let done = write(context, &chosen).await?;
    output::data(args.json, &done, |done| applied::report(done, &chosen.options))?;
    if !args.json {
        output::progress(&applied::afterword(&done, &chosen.ways(context, Some(&done.repo))));
    }
    Ok(Status::Success)
}

/// Applies what was chosen. A conflict is shown with the ways on.
async fn write(context: &Context, chosen: &Chosen) -> Result<Applied> {
    let (harness, user, run_id) = (&context.harness, &context.user, &chosen.run.run_id);
    let Chosen { options, .. } = chosen;
    let applying = harness.apply(user, run_id, options.clone());
    let (result, was_signalled) = uncut("apply", applying).await?;
    // A branch has its own reasons to refuse, and a signal asks for no more work.
    let may_be_a_merge = options.conflicts == OnConflict::Refuse && options.branch.is_none();
    if result.as_ref().is_err_and(|error| error.code == Code::CONFLICT)
        && may_be_a_merge
        && !was_signalled
        && let Ok(review) = harness.review(user, run_id, options).await
        && !review.remarks.conflicts.is_empty()
    {
        let ways = chosen.ways(context, review.repo.as_deref());
        output::progress(&remarks::conflicts(&review.remarks.conflicts, &ways));
        return Err(in_conflict());
    }
    result
}

fn in_conflict() -> Error {
    Error::new(Code::CONFLICT, "the changes are in conflict with yours, so nothing was changed")
}
