//! `deny`: says no to a pending call.

use glas_core::Result;
use glas_core::approval::Choice;
use glas_core::channel::Status;

use super::CommandContext;
use super::answer::AnswerArgs;

pub(super) const ABOUT: &str = "Turn a waiting call down";
pub(super) const EXAMPLES: &str = r#"Example:
  glas-harness deny apr_8b20c4d17e5f9a3b6c01 --comment "Leave the CI files alone""#;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    reply: AnswerArgs,
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    args.reply.give(Choice::Deny, context).await
}
