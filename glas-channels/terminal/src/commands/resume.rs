//! `resume`: goes on with a session after an answer, as `serve` does.

use std::io;

use glas_core::channel::Status;
use glas_core::{Code, Error, Result};

use super::run::{self, ApprovalFlags, VerbosityFlags};
use super::{CommandContext, LAST};
use crate::{output, screen, view};

pub(super) const ABOUT: &str =
    "Go on with a session once the approval that its run left is answered";
pub(super) const EXAMPLES: &str = "Example:
  glas-harness resume ses_5c1d0e7a92b4f6038d1e

The new run has the title, actor, references and --no-sync of the one that asked, and waits for
further answers. If the session has already gone on, nothing runs.";

#[derive(clap::Args)]
pub(super) struct Args {
    /// A session's id, the start of one, or `last`
    #[arg(default_value = LAST)]
    session: String,
    #[command(flatten)]
    verbosity: VerbosityFlags,
    /// Print the evidence, or null if nothing ran, and nothing else, on stdout
    #[arg(long)]
    json: bool,
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    let mut progress = ApprovalFlags::waiting().progress(true, args.verbosity)?;
    let Some(started) = context.harness.resume(&context.user, &args.session).await? else {
        return explain_no_run(&args, context).await;
    };
    let evidence = run::waiting::show(context, started, &mut progress).await?;
    let printed =
        if args.json { output::json(&evidence) } else { run::print_summary(&evidence, &progress) };
    let left = run::print_ending(context, &evidence, &progress).await;
    if !progress.is_quiet() {
        let (user, catalogs) = (&context.user.actor, &context.catalogs);
        output::progress(&run::next_steps(&evidence, &left, true, user, catalogs));
    }
    printed.map(|()| run::status(&evidence))
}

async fn explain_no_run(args: &Args, context: &CommandContext) -> Result<Status> {
    let session = context.harness.session(&context.user, &args.session).await?;
    let pending = context.harness.approvals(&context.user).await?;
    if let Some(asked) = pending.iter().find(|asked| asked.session_id == session.id) {
        let id = &asked.id;
        return Err(Error::new(Code::CONFLICT, format!("{id} has not been answered"))
            .hint(format!("run `glas-harness approve {id}` or `glas-harness deny {id}` first")));
    }
    let line = "Nothing to resume: the session has already gone on, or has no answer to act on. Its last run:";
    let rows = screen::layout(&io::stderr()).rows("", "", line);
    let command = view::command(&["transcript", &session.last_run_id]);
    output::progress(&format!("{}  {command}\n", view::layout::joined(&rows)));
    if args.json {
        output::json(&serde_json::Value::Null)?;
    }
    Ok(Status::Success)
}
