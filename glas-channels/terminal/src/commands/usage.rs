//! `usage`: adds up tokens and cost.

use glas_core::Result;
use glas_core::channel::Status;
use glas_core::usage::{Grouping, UsageQuery};

use super::CommandContext;
use super::filters::{FilterFlags, local_zone};
use crate::{output, view};

pub(super) const ABOUT: &str = "Add up the tokens and cost of runs";
pub(super) const EXAMPLES: &str = "It covers the last 7 days unless told otherwise. A run counts on the local day on which it started,
and a subagent counts once, under its own model and profile.

Examples:
  glas-harness usage
  glas-harness usage --since 30d --by model
  glas-harness usage --since 2026-03-01 --until 2026-03-31 --by actor --repo . --json";

#[derive(clap::Args)]
pub(super) struct Args {
    /// What the rows stand for
    #[arg(long, value_name = "WHAT", value_enum, default_value_t, ignore_case = true)]
    by: Grouping,
    #[command(flatten)]
    filters: FilterFlags,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    let Args { by, filters, json } = args;
    let mut query = UsageQuery::default();
    query.by = by;
    query.time_zone = local_zone();
    query.period = filters.period()?;
    query.repo = filters.repo;
    query.actor = filters.actor;
    query.profile = filters.harness_profile;
    query.reference = filters.reference;
    let report = context.harness.usage(&context.user, &query).await?;
    output::data(json, &report, |report| view::usage::report(report, &query.time_zone))?;
    Ok(Status::Success)
}
