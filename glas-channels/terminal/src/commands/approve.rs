//! `approve`: says yes to a pending call.

use glas_core::Result;
use glas_core::approval::Choice;
use glas_core::channel::Status;

use super::CommandContext;
use super::answer::AnswerArgs;

pub(super) const ABOUT: &str = "Let a waiting call run";
pub(super) const EXAMPLES: &str = r#"Examples:
  glas-harness approve apr_8b20c4d17e5f9a3b6c01
  glas-harness approve apr_8b20c4d17e5f9a3b6c01 --for-session --comment "Checked the target""#;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    reply: AnswerArgs,
    /// Also grant the same call for the rest of its session
    #[arg(long)]
    for_session: bool,
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    let choice = if args.for_session { Choice::ApproveForSession } else { Choice::Approve };
    args.reply.give(choice, context).await
}
