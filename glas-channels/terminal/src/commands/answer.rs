//! What `approve` and `deny` share.

use glas_core::Result;
use glas_core::actor::Actor;
use glas_core::approval::{Answer, Approval, ApprovalStatus, Choice};
use glas_core::channel::Status;
use glas_core::evidence::Outcome;

use super::CommandContext;
use crate::{output, view};

#[derive(clap::Args)]
pub(super) struct AnswerArgs {
    /// The approval's id, as `approvals` lists it, or the start of it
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
            let call = match (approval.host(), approval.changed_by_no_call()) {
                (Some(host), _) => view::paint(view::PLAIN, host),
                (_, Some(paths)) => {
                    view::paint(view::PLAIN, format!("keep the changes to {}", paths.join(", ")))
                }
                _ => view::call::in_words(&approval.tool, &approval.arguments),
            };
            format!("{call}\n  {}\n", view::approval::settled(approval))
        })?;
        // The answer stands, whatever becomes of this advice.
        output::progress(&how_to_go_on(context, &approval).await.unwrap_or_default());
        Ok(Status::Success)
    }
}

/// Nothing, unless the run that asked has ended and left the call to its session's next run.
async fn how_to_go_on(context: &CommandContext, approval: &Approval) -> Result<String> {
    let CommandContext { harness, user, .. } = context;
    let run = harness.evidence(user, &approval.run_id).await?;
    if !matches!(run.outcome, Some(Outcome::Interrupted | Outcome::LimitExceeded)) {
        return Ok(String::new());
    }
    if run.rein.is_none() {
        let next = "Its run has ended. `serve` makes the call, or else the proposer's next `get_invocation` does.\n";
        return Ok(if approval.status == ApprovalStatus::Approved { next } else { "" }.into());
    }
    let mut words = vec!["resume", &approval.session_id];
    words.extend(context.catalogs.iter().flat_map(|folder| ["--catalog", folder]));
    let profiles = harness.profiles(user).await?;
    let lead = if profiles.iter().any(|profile| profile.reference == run.profile.reference) {
        "A running `serve` or `chat` goes on with the session by itself. Otherwise:"
    } else {
        "Its profile is not in this catalog, so add the `--catalog` that the run had to:"
    };
    Ok(format!("Its run has ended. {lead}\n  {}\n", view::command(&words)))
}
