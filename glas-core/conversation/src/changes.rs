//! The commands `diff` and `undo`. Neither writes to the source checkout.

use std::fmt::Display;

use glas_core::actor::Caller;
use glas_core::calls::RunCall;
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::harness::{Harness, Page, RunFilter};
use glas_core::review::{ApplyOptions, Review};
use glas_core::{Code, Error, Result, text};

const MAX_DIFF_BYTES: usize = 16 << 10;
const MAX_REMARK_LINES: usize = 10;

/// The session's runs, newest first, without those of subagents.
async fn runs(
    harness: &dyn Harness,
    caller: &Caller,
    session: Option<&str>,
) -> Result<Vec<ExecutionEvidence>> {
    let Some(session) = session else { return Ok(Vec::new()) };
    let filter = RunFilter {
        session_id: Some(session.to_owned()),
        parent_run_id: Some(None),
        ..RunFilter::default()
    };
    harness.runs(caller, filter, Page::default()).await
}

/// What an apply of the session's newest run would write.
pub(crate) async fn diff(
    harness: &dyn Harness,
    caller: &Caller,
    session: Option<&str>,
) -> Result<String> {
    let mut runs = runs(harness, caller, session).await?.into_iter();
    let newest = runs.find(|run| run.outcome != Some(Outcome::Refused));
    let Some(run) = newest else { return Ok("Nothing has been changed.".into()) };
    Ok(show(&harness.review(caller, &run.run_id, &ApplyOptions::default()).await?))
}

/// The remarks come first, since a long patch is cut.
fn show(review: &Review) -> String {
    let (id, remarks) = (&review.run_id, &review.remarks);
    let patch = String::from_utf8_lossy(&review.patch);
    let more = format!("There is more. An operator sees it with: glas-harness diff {id}");
    let parts = [
        Some(review.caption().map_or_else(|| format!("An apply of {id} writes this."), Into::into)),
        remark("In conflict with the checkout, which stops an apply", &remarks.conflicts),
        remark("Too large for the patch, though an apply writes them", &review.not_in_patch),
        remark("Left behind", &remarks.left_behind),
        remark("Commits that an apply leaves out, and --branch keeps", &remarks.commits),
        remark("The agent's other branches and stashes", &remarks.other_refs),
        remark("Notes", &remarks.notes),
        Some(text::visible(text::head(&patch, MAX_DIFF_BYTES)).trim_end().to_owned()),
        (patch.len() > MAX_DIFF_BYTES).then_some(more),
    ];
    parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn remark(heading: &str, items: &[impl Display]) -> Option<String> {
    let line = |item| format!("- {}", text::visible_line(&format!("{item}")));
    let mut lines: Vec<_> = items.iter().take(MAX_REMARK_LINES).map(line).collect();
    if items.len() > MAX_REMARK_LINES {
        lines.push(format!("… and {} more", items.len() - MAX_REMARK_LINES));
    }
    (!lines.is_empty()).then(|| format!("{heading}:\n{}", lines.join("\n")))
}

/// Reverses the session's last change that still stands; one beyond its files only with `outside`.
pub(crate) async fn undo(
    harness: &dyn Harness,
    caller: &Caller,
    session: Option<&str>,
    outside: bool,
) -> Result<String> {
    let mut standing = Vec::new();
    for run in runs(harness, caller, session).await? {
        let calls = harness.calls(caller, &run.run_id).await?;
        standing.extend(calls.into_iter().filter(RunCall::has_change_to_undo));
    }
    let Some(call) = standing.into_iter().max_by_key(|call| call.finished_at) else {
        return Ok("There is nothing to undo.".into());
    };
    let RunCall { run_id: run, call_id, .. } = &call;
    if call.is_undone_by_backend() && !outside {
        return Err(Error::new(Code::FORBIDDEN, "the last change was outside the session's files")
            .hint(format!("an operator can run `glas-harness undo {run} --call {call_id}`")));
    }
    let undone = harness.undo(caller, run, Some(call_id)).await?;
    let mut lines = vec![format!("Undid {} of {run}.", undone.call_ids.join(", "))];
    let files = undone.files.iter().take(50);
    lines.extend(files.map(|file| format!("{} {}", file.status, text::visible_line(&file.path))));
    lines.extend(undone.output);
    Ok(lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use glas_core::review::ReviewKind;

    use super::*;

    #[test]
    fn remarks_stay_text_and_outlast_a_long_patch() {
        let patch = "+line\n".repeat(MAX_DIFF_BYTES).into_bytes();
        let mut review = Review::new("run_1".into(), ReviewKind::Applied, Vec::new(), patch);
        review.remarks.conflicts = vec!["a\nNotes:".into(); 12];
        let shown = show(&review);
        assert!(shown.starts_with("This is what was applied."));
        assert!(shown.contains("\n- a\\nNotes:\n… and 2 more\n\n+line\n"));
        assert!(shown.ends_with("glas-harness diff run_1") && shown.len() < 2 * MAX_DIFF_BYTES);
    }
}
