//! `runs`: lists runs.

use std::path::PathBuf;

use glas_core::channel::Status;
use glas_core::harness::RunFilter;
use glas_core::{Result, Timestamp};

use super::filters::FilterFlags;
use super::{CommandContext, ListArgs};
use crate::output;
use crate::view::runs::RunList;

pub(super) const ABOUT: &str = "List runs, newest first";
pub(super) const EXAMPLES: &str = "Examples:
  glas-harness runs
  glas-harness runs --repo . --since 7d --path src/auth
  glas-harness runs --search 'login test' --actor atm:nightly
  glas-harness runs --limit 100 --json";

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    filters: FilterFlags,
    /// Only runs that changed this file, or anything below this folder: from the top of the repo, or with ./ from here
    #[arg(long, value_name = "PATH")]
    path: Option<String>,
    /// Only runs whose title has each of these words, in any letter case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    search: Option<String>,
    /// Only runs with a pending approval, their own or a subagent's
    #[arg(long)]
    needs_approval: bool,
    #[command(flatten)]
    listing: ListArgs,
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    let Args { filters, path, search, needs_approval, listing } = args;
    let filter = RunFilter {
        period: filters.period()?,
        repo: filters.repo,
        actor: filters.actor,
        profile: filters.harness_profile,
        reference: filters.reference,
        path,
        search,
        needs_approval,
        ..RunFilter::default()
    };
    let (harness, user) = (&context.harness, &context.user);
    if listing.json {
        output::json(&harness.runs(user, filter, listing.page()).await?)?;
        return Ok(Status::Success);
    }
    let runs = harness.listed_runs(user, filter.clone(), listing.page()).await?;
    if runs.is_empty() && filter != RunFilter::default() {
        output::progress("No run matches.\n");
        if filter.path.is_some_and(|path| !path.starts_with(['.', '/'])) {
            output::progress("--path begins at the top of the repo; with ./ it begins here.\n");
        }
        return Ok(Status::Success);
    }
    let size = rustix::termios::tcgetwinsize(std::io::stdout()).ok();
    let columns = size.map(|size| usize::from(size.ws_col)).filter(|columns| *columns > 0);
    let home = columns.and_then(|_| std::env::var_os("HOME")).map(PathBuf::from);
    let list = RunList { now: Timestamp::now(), columns, home };
    listing.print("runs", &runs, |runs| list.show(runs))
}
