//! What `approve` and `deny` share.

use glas_core::Result;
use glas_core::actor::Actor;
use glas_core::approval::{Answer, Choice};
use glas_core::channel::Status;

use super::CommandContext;
use crate::{output, view};

#[derive(clap::Args)]
pub(super) struct AnswerArgs {
    /// The approval's id, as `approvals` lists it
    id: String,
    /// A note for the journal and the agent
    #[arg(long, short = 'm', value_name = "TEXT")]
    comment: Option<String>,
    /// Who answers; only an `adm` actor can [default: adm and the OS user]
    #[arg(long, value_name = "TYPE:ID")]
    actor: Option<Actor>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl AnswerArgs {
    pub(super) async fn give(self, choice: Choice, context: &CommandContext) -> Result<Status> {
        let answer = Answer { choice, comment: self.comment };
        let approval =
            context.harness.decide(&context.caller(self.actor), &self.id, answer).await?;
        output::data(self.json, &approval, |approval| {
            let call = match approval.host() {
                Some(host) => view::paint(view::PLAIN, host),
                None => view::call::brief(&approval.tool, &approval.arguments),
            };
            format!("{call}\n  {}\n", view::approval::settled(approval))
        })?;
        Ok(Status::Success)
    }
}
