//! `runs`: lists runs.

use glas_core::channel::Status;
use glas_core::evidence::ExecutionEvidence;
use glas_core::harness::RunFilter;
use glas_core::{Result, Timestamp, text};

use super::{CommandContext, ListArgs};
use crate::view::table::table;
use crate::view::{self, PLAIN, paint};

pub(super) const ABOUT: &str = "List runs, newest first";
pub(super) const EXAMPLES: &str = "Examples:
  glas-harness runs
  glas-harness runs --limit 100 --json";

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    listing: ListArgs,
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    let runs =
        context.harness.runs(&context.user, RunFilter::default(), args.listing.page()).await?;
    args.listing.print("runs", &runs, |runs| list(runs, Timestamp::now()))
}

fn list(runs: &[ExecutionEvidence], now: Timestamp) -> String {
    let rows = runs.iter().map(|run| {
        let subagent = if run.parent_run_id.is_some() { "↳ " } else { "" };
        [
            paint(PLAIN, &run.run_id),
            view::evidence::outcome(run.outcome),
            view::span(run.started_at, now),
            run.changes.as_ref().map_or("-".to_owned(), |changes| changes.files.len().to_string()),
            paint(PLAIN, text::preview(&run.profile.reference, 60)),
            paint(PLAIN, format!("{subagent}{}", text::preview(&run.title, 60))),
        ]
    });
    table(["RUN", "OUTCOME", "AGE", "FILES", "PROFILE", "TITLE"], rows)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{at, evidence, plain, refused};

    #[test]
    fn columns_line_up() {
        let mut child = evidence();
        (child.outcome, child.parent_run_id) = (None, Some("run_0".into()));
        insta::assert_snapshot!(plain(&list(&[child, evidence(), refused()], at(7300))));
    }
}
