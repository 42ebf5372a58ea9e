//! `/undo`, which learns from the journals what still stands.

use glas_core::evidence::ExecutionEvidence;
use glas_core::journal::{Record, ToolFinished};
use glas_core::{Code, Error, Result, Timestamp};

use super::line::Undo;
use crate::commands::{self, Context};
use crate::output;

/// What one run did that can be taken back.
struct Ledger {
    /// Its calls that changed something and have not been undone, with when they ended.
    calls: Vec<(Timestamp, ToolFinished)>,
    /// When it was applied, for each apply that has not been taken back.
    applies: Vec<Timestamp>,
    was_taken_back: bool,
}

/// With `automatic`, the chat applies each run by itself.
pub(super) async fn undo(
    context: &Context,
    runs: &[ExecutionEvidence],
    what: &Undo,
    automatic: bool,
) -> Result<()> {
    let mut choices = Vec::new();
    for run in runs {
        let Ledger { mut calls, applies, was_taken_back } = Ledger::read(context, run).await?;
        // The undo of an automatic apply has taken these calls' files out of the workspace too.
        if automatic && was_taken_back && *what == Undo::Last {
            calls.retain(|(_, call)| call.undo.is_some());
        }
        choices.extend(applies.into_iter().map(|time| (time, &run.run_id, None)));
        choices
            .extend(calls.into_iter().map(|(time, call)| (time, &run.run_id, Some(call.call_id))));
    }
    choices.retain(|(_, _, call)| match what {
        Undo::Last => true,
        Undo::Apply => call.is_none(),
        Undo::Call(id) => call.as_ref() == Some(id),
    });
    let (_, run, call) = choices.into_iter().max_by_key(|(time, ..)| *time).ok_or_else(|| {
        let missing = |cause: &str| Error::new(Code::NOT_FOUND, cause);
        match what {
            Undo::Last => missing("there is nothing to undo"),
            Undo::Apply => missing("there is no apply to take back"),
            Undo::Call(id) => missing(&format!("no change of a call `{id}` is left to undo"))
                .hint("`glas-harness audit RUN` lists a run's calls"),
        }
    })?;
    let undone = commands::undo::perform(context, run, call.as_deref()).await?;
    output::styled(&commands::undo::report(&undone))
}

impl Ledger {
    async fn read(context: &Context, run: &ExecutionEvidence) -> Result<Self> {
        let journal = context.harness.journal(&context.user, &run.run_id).await?;
        let finished = |record: &Record| Some((record.time, record.body_as::<ToolFinished>()?));
        let calls = journal.records.iter().filter_map(finished);
        let calls = calls.filter(|(_, call)| !call.files.is_empty() || call.undo.is_some());
        let mut ledger = Self { calls: calls.collect(), applies: vec![], was_taken_back: false };
        for record in journal.later.iter().filter(|record| record.kind == "act.finished") {
            let field = |name| record.body.get(name)?.as_str();
            match (field("status"), field("act"), field("call_id")) {
                (Some("ok"), Some("apply"), _) => ledger.applies.push(record.time),
                (Some("ok"), Some("unapply"), _) => {
                    ledger.was_taken_back = ledger.applies.pop().is_some();
                }
                (Some("ok"), Some("undo_call"), Some(id)) => ledger.strike(id),
                _ => {}
            }
        }
        Ok(ledger)
    }

    /// Calls that overlapped share a checkpoint, and are undone together.
    fn strike(&mut self, id: &str) {
        let call = self.calls.iter().map(|(_, call)| call).find(|call| call.call_id == id);
        let shared = call.filter(|call| call.undo.is_none()).and_then(|call| call.checkpoint);
        self.calls.retain(|(_, call)| {
            call.call_id != id && (shared.is_none() || call.checkpoint != shared)
        });
    }
}
