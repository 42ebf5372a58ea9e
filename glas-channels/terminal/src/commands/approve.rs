//! `approve`: says yes to a pending call or connection.

use glas_core::Result;
use glas_core::approval::Choice;
use glas_core::channel::Status;

use super::CommandContext;
use super::answer::AnswerArgs;

pub(super) const ABOUT: &str = "Let a waiting call run, or a connection go ahead";
pub(super) const EXAMPLES: &str = r#"Examples:
  glas-harness approve apr_8b20c4d17e5f9a3b6c01
  glas-harness approve apr_8b20c4d17e5f9a3b6c01 --for-session --comment "Checked the target"
  glas-harness approve apr_8b20c4d17e5f9a3b6c01 --for-repo"#;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    reply: AnswerArgs,
    /// Also grant the same call, or the host, for the rest of its session
    #[arg(long)]
    for_session: bool,
    /// Grant the host in every run of this actor on this repo, until `hosts revoke`
    #[arg(long, conflicts_with = "for_session")]
    for_repo: bool,
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    let choice = match (args.for_repo, args.for_session) {
        (true, _) => Choice::ApproveForRepo,
        (_, true) => Choice::ApproveForSession,
        _ => Choice::Approve,
    };
    args.reply.give(choice, context).await
}
