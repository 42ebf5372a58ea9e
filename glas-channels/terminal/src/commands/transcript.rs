//! `transcript`: what a run was asked, said and did.

use glas_core::Result;
use glas_core::channel::Status;
use glas_core::session::Session;
use glas_core::transcript::TranscriptOptions;

use super::{CommandContext, LAST, waiting};
use crate::view::call::block::Detail;
use crate::view::transcript::TranscriptView;
use crate::view::waiting::in_full;
use crate::{output, pager, screen};

pub(super) const ABOUT: &str = "Show what a run said and did, with each call's output and edit";
pub(super) const EXAMPLES: &str = "Examples:
  glas-harness transcript
  glas-harness transcript run_3f9a --call call_7
  glas-harness transcript ses_5c1d --session
  glas-harness transcript last --full --json

On a terminal it goes through $GLAS_PAGER, $PAGER or less.";

#[derive(Debug, PartialEq, clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "these are the command's flags")]
pub(super) struct Args {
    /// A run's id, the start of one, or `last`; or a session's id, for all of its runs
    #[arg(default_value = LAST)]
    run: String,
    /// Only the call with this id, or the start of one, with all of its arguments and output
    #[arg(long, value_name = "ID")]
    call: Option<String>,
    /// Every run of the session
    #[arg(long)]
    session: bool,
    /// Cut nothing, and show what reads and searches gave too
    #[arg(long)]
    full: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Do not start a pager
    #[arg(long)]
    no_pager: bool,
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    perform(args, context, None).await
}

/// In a chat, `last` is the newest run of its session, and a call may be of any of its runs.
pub(super) async fn perform(
    args: Args,
    context: &CommandContext,
    chat: Option<&Session>,
) -> Result<Status> {
    let (harness, user, name) = (&context.harness, &context.user, args.run.trim());
    let mut options = TranscriptOptions::default();
    (options.session, options.call_id, options.full) = (args.session, args.call, args.full);
    let own = chat.filter(|_| name.eq_ignore_ascii_case(LAST));
    let run = if let Some(session) = own {
        options.session |= options.call_id.is_some();
        session.last_run_id.clone()
    } else if name.to_ascii_lowercase().starts_with("ses_") {
        options.session = true;
        harness.session(user, name).await?.last_run_id
    } else {
        name.to_owned()
    };
    let mut transcript = harness.transcript(user, &run, &options).await?;
    if args.json {
        output::json(&transcript)?;
        return Ok(Status::Success);
    }
    let is_one_call = options.call_id.is_some();
    let view = TranscriptView {
        layout: screen::layout(&std::io::stdout()),
        detail: if args.full || is_one_call { Detail::Full } else { Detail::Long },
        in_chat: own.is_some(),
    };
    let mut left = Vec::new();
    for run in transcript.runs.iter_mut().filter(|_| !is_one_call) {
        left.extend(waiting::to_show(context, &mut run.evidence).await);
    }
    left.dedup_by(|a, b| a.id == b.id);
    let text = if is_one_call { view.call(&transcript) } else { view.runs(&transcript) };
    let text = text + &in_full(&left, view.layout);
    if args.no_pager {
        output::styled(&text)?;
    } else {
        pager::page(&text).await?;
    }
    Ok(Status::Success)
}
