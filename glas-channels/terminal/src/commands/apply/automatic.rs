//! `--apply`: a completed run's changes go straight into the checkout.

use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::request::ExecutionRequest;
use glas_core::review::{ApplyOptions, Remarks};
use glas_core::{Code, Error, Result};

use crate::commands::CommandContext;
use crate::commands::choices::ApplySelection;
use crate::output;
use crate::view::applied;

#[derive(Clone, Copy, clap::Args)]
pub(in crate::commands) struct Automatic {
    /// Write each completed run's changes straight into the checkout; `undo` takes them back
    #[arg(long)]
    pub apply: bool,
}

impl Automatic {
    /// Fails before any work is done that could not be applied.
    pub(in crate::commands) async fn check(
        self,
        context: &CommandContext,
        request: &ExecutionRequest,
    ) -> Result<()> {
        if !self.apply || request.repo.is_some() {
            return Ok(());
        }
        if let Some(id) = &request.session_id
            && context.harness.session(&context.user, id).await?.repo.is_some()
        {
            return Ok(());
        }
        Err(Error::new(Code::BAD_REQUEST, "--apply has no checkout to write to")
            .hint("begin a session with --repo DIR, or leave out --apply"))
    }

    /// Applies `run` if that is due, and says what came of it on stderr.
    pub(in crate::commands) async fn after(
        self,
        context: &CommandContext,
        run: &ExecutionEvidence,
        in_chat: bool,
    ) -> Result<()> {
        if !self.is_due(run) {
            return Ok(());
        }
        let mut options = ApplyOptions::default();
        options.automatic = true;
        let chosen = ApplySelection { run: run.clone(), options, in_chat };
        let mut done = super::write(context, &chosen).await?;
        // The run's closing lines have named these.
        done.remarks.left_behind.retain(|left| !run.left_behind.contains(left));
        done.remarks.other_refs.retain(|other| !run.other_refs.contains(other));
        if !done.files.is_empty() || done.remarks != Remarks::default() {
            let follow_up =
                applied::follow_up(&done, &chosen.suggestions(context, Some(&done.repo)));
            let gap = if in_chat { "\n" } else { "" };
            output::progress(&(applied::report(&done, &chosen.options) + &follow_up + gap));
        }
        Ok(())
    }

    pub(in crate::commands) fn is_due(self, run: &ExecutionEvidence) -> bool {
        self.apply && run.outcome == Some(Outcome::Completed)
    }
}
