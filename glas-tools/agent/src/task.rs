//! Starting a subagent, and telling its parent what came of it.

use std::fmt::Write as _;

use glas_core::Result;
use glas_core::common::Delegate;
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::run::{Delegation, RunContext};
use glas_core::text::{preview, visible_line};
use glas_core::tool::ToolOutput;

use crate::failure;

const MAX_TITLE_BYTES: usize = 72;
const MAX_FILES_LISTED: usize = 50;

pub(crate) async fn delegate(task: Delegate, run: &dyn RunContext) -> Result<ToolOutput> {
    let prompt = task.prompt.ok_or_else(|| failure("`prompt` must be a string"))?;
    // Models often send an empty string for an argument that they mean to leave out.
    let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
    let title = preview(given(task.title).as_ref().unwrap_or(&prompt), MAX_TITLE_BYTES);
    let delegation = Delegation::new(title, prompt, given(task.profile));
    let child = run.delegate(delegation).await?;
    let completed = child.outcome == Some(Outcome::Completed);
    Ok(if completed { ToolOutput::ok(report(&child)) } else { ToolOutput::error(report(&child)) })
}

/// The facts come first, so that nothing that the subagent wrote can pass for one of them.
fn report(child: &ExecutionEvidence) -> String {
    let mut text = format!("Subagent {}", child.run_id);
    if let Some(outcome) = child.outcome {
        let _ = write!(text, ": {outcome}");
    }
    if let Some(error) = &child.error {
        let _ = write!(text, " ({})", visible_line(&error.message));
    }
    let files = child.changes.as_ref().map_or(&[][..], |changes| &changes.files);
    for file in files.iter().take(MAX_FILES_LISTED) {
        let _ = write!(text, "\n{} {}", file.status, visible_line(&file.path));
    }
    if files.len() > MAX_FILES_LISTED {
        let _ = write!(text, "\nand {} more files", files.len() - MAX_FILES_LISTED);
    }
    if let Some(summary) = &child.summary {
        let _ = write!(text, "\n\nIts last message:\n{summary}");
    }
    text
}
