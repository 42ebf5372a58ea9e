//! `/undo`, which learns from the journals what still stands.

use glas_core::calls::RunCall;
use glas_core::evidence::ExecutionEvidence;
use glas_core::journal::{Act, ActFinished, CallStatus, RecordBody};
use glas_core::{Code, Error, Result, Timestamp};

use super::line::UndoTarget;
use crate::commands::{self, CommandContext};
use crate::output;

/// What has become of one run's applies.
#[derive(Default)]
struct ApplyHistory {
    /// When it was applied, for each apply that has not been taken back.
    applies: Vec<Timestamp>,
    was_taken_back: bool,
}

/// Takes back the newest apply or call of `runs` that fits `what`. With `automatic`, the chat applies
/// each run by itself.
pub(super) async fn undo(
    context: &CommandContext,
    runs: &[ExecutionEvidence],
    what: &UndoTarget,
    automatic: bool,
) -> Result<()> {
    let mut choices = Vec::new();
    // A subagent's calls come with those of its parent.
    for run in runs.iter().filter(|run| run.parent_run_id.is_none()) {
        let ApplyHistory { applies, was_taken_back } = ApplyHistory::read(context, run).await?;
        let mut calls = context.harness.calls(&context.user, &run.run_id).await?;
        calls.retain(RunCall::has_change_to_undo);
        // The undo of an automatic apply has taken these calls' files out of the workspace too.
        if automatic && was_taken_back && *what == UndoTarget::Last {
            calls.retain(RunCall::is_undone_by_backend);
        }
        choices.extend(applies.into_iter().map(|time| (Some(time), run.run_id.clone(), None)));
        choices.extend(
            calls.into_iter().map(|call| (call.finished_at, call.run_id, Some(call.call_id))),
        );
    }
    choices.retain(|(_, _, call)| match what {
        UndoTarget::Last => true,
        UndoTarget::Apply => call.is_none(),
        UndoTarget::Call(id) => call.as_ref() == Some(id),
    });
    let (_, run, call) = choices.into_iter().max_by_key(|(time, ..)| *time).ok_or_else(|| {
        let missing = |cause: &str| Error::new(Code::NOT_FOUND, cause);
        match what {
            UndoTarget::Last => missing("there is nothing to undo"),
            UndoTarget::Apply => missing("there is no apply to take back"),
            UndoTarget::Call(id) => missing(&format!("no change of a call `{id}` is left to undo"))
                .hint("`glas-harness audit RUN` lists a run's calls"),
        }
    })?;
    let undone = commands::undo::perform(context, &run, call.as_deref()).await?;
    output::styled(&commands::undo::report(context, &undone).await)
}

impl ApplyHistory {
    async fn read(context: &CommandContext, run: &ExecutionEvidence) -> Result<Self> {
        let mut history = Self::default();
        for record in context.harness.journal(&context.user, &run.run_id).await?.later {
            if let RecordBody::ActFinished(ActFinished { act, status: CallStatus::Ok, .. }) =
                record.parse()?
            {
                match act {
                    Act::Apply { .. } => history.applies.push(record.time),
                    Act::Unapply { .. } => history.was_taken_back = history.applies.pop().is_some(),
                    _ => {}
                }
            }
        }
        Ok(history)
    }
}
