//! `cancel`: stops a run.

use glas_core::Result;
use glas_core::approval::ApprovalStatus;
use glas_core::channel::Status;
use glas_core::evidence::ExecutionEvidence;
use glas_core::harness::{Page, RunFilter};

use super::{CommandContext, waiting};
use crate::view::{self, put};
use crate::{output, screen};

pub(super) const ABOUT: &str = "Stop a run, in whichever process it is";
pub(super) const EXAMPLES: &str = "Example:
  glas-harness cancel last";

#[derive(clap::Args)]
pub(super) struct Args {
    /// A run's id, the start of one, or `last`
    run: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    let (harness, user) = (&context.harness, &context.user);
    let named = harness.run_to_change(user, &args.run).await?;
    let before = open_approvals(context, &named).await.unwrap_or_default();
    let mut evidence = harness.cancel(user, &named.run_id).await?;
    if args.json {
        output::json(&evidence)?;
        return Ok(Status::Success);
    }
    let mut withdrew = String::new();
    for id in before {
        if harness.approval(user, &id).await?.status == ApprovalStatus::Withdrawn {
            put!(withdrew, "withdrew {id}, so its call will not run");
        }
    }
    if named.outcome.is_none() || withdrew.is_empty() {
        let left = waiting::to_show(context, &mut evidence).await;
        output::styled(&view::evidence::ending(&evidence, None))?;
        output::styled(&view::waiting::standing(&left, screen::layout(&std::io::stdout())))?;
    }
    output::styled(&withdrew)?;
    Ok(Status::Success)
}

/// The approvals that the session's runs left waiting, and that are pending or approved.
async fn open_approvals(context: &CommandContext, run: &ExecutionEvidence) -> Result<Vec<String>> {
    let Some(session_id) = run.session_id.clone() else { return Ok(Vec::new()) };
    let filter = RunFilter { session_id: Some(session_id), ..RunFilter::default() };
    let mut ids = Vec::new();
    for run in context.harness.runs(&context.user, filter, Page::default()).await? {
        for asked in waiting::left_by(context, &run).await? {
            let is_open =
                matches!(asked.status, ApprovalStatus::Pending | ApprovalStatus::Approved);
            if is_open && !ids.contains(&asked.id) {
                ids.push(asked.id);
            }
        }
    }
    Ok(ids)
}
