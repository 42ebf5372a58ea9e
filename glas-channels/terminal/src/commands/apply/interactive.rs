//! `--interactive`: puts a review to the person at the terminal.

use std::io::{self, IsTerminal as _};

use glas_core::review::{OnConflict, ReviewKind};
use glas_core::{Code, Error, Result};

use super::picker::Picker;
use crate::commands::CommandContext;
use crate::commands::choices::ApplySelection;
use crate::commands::run::prompt::Keyboard;
use crate::commands::run::signals::Signals;
use crate::output;
use crate::view::remarks;

pub(super) fn keyboard() -> Result<Keyboard> {
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        let cause = "--interactive needs a terminal on stdin and stderr";
        return Err(Error::new(Code::BAD_REQUEST, cause)
            .hint("name the paths to apply, as in `glas-harness apply last src/a.rs`"));
    }
    Ok(Keyboard::new(io::stdin())?)
}

/// Adds the person's picks to `chosen`, bound to the review that they saw.
pub(super) async fn choose(
    context: &CommandContext,
    chosen: &mut ApplySelection,
    mut keyboard: Keyboard,
) -> Result<()> {
    let review = context.harness.review(&context.user, &chosen.run.run_id, &chosen.options).await?;
    if !review.remarks.conflicts.is_empty() {
        let suggestions = chosen.suggestions(context, review.repo.as_deref());
        output::progress(&remarks::conflicts(&review.remarks.conflicts, &suggestions));
        // The answers would be lost when the apply refused.
        if chosen.options.conflicts == OnConflict::Refuse {
            return Err(super::in_conflict());
        }
    }
    let mut picks = Vec::new();
    if review.kind == ReviewKind::Pending {
        let (mut picker, mut signals) = (Picker::new(&review), Signals::listen()?);
        while let Some(question) = picker.question() {
            output::progress(&question);
            let line = tokio::select! {
                biased;
                () = signals.next(true) => None,
                line = keyboard.line() => line,
            };
            // Ctrl-D gives a line without an end.
            let Some(line) = line.filter(|line| !line.is_empty()) else {
                output::progress("\n");
                return Err(Error::new(Code::CANCELLED, "stopped, and nothing was changed"));
            };
            picker.answer(&line);
        }
        picks = picker.into_picks();
    }
    (chosen.options.picks, chosen.options.reviewed) = (Some(picks), Some(review.digest));
    Ok(())
}
