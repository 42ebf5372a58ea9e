//! What the chat says around the agent's turns.

use std::path::Path;

use glas_core::evidence::{ExecutionEvidence, Outcome, UsageEvidence};
use glas_core::text;

use super::foot::{self, ContextUse};
use super::layout::{Layout, paint_line};
use super::{BOLD, CYAN, DIM, PLAIN, YELLOW, block, count, error, evidence, paint, span};

const NAMED_FILES: usize = 3;
const RECAP_BYTES: usize = 600;

/// With `last`, the newest run of a resumed session, it also says where that left off.
pub(crate) fn greeting(
    profile: &str,
    repo: Option<&Path>,
    last: Option<&ExecutionEvidence>,
) -> String {
    let place = repo.map(|repo| format!(", on a copy of {}", text::path_label(repo)));
    let mut out = String::new();
    put!(out, "{}{}", paint(BOLD, profile), paint(PLAIN, place.unwrap_or_default()));
    put!(out, "{}\n", paint(DIM, "/help lists the commands. Esc interrupts, and Ctrl-D leaves."));
    if let Some(last) = last {
        put!(out, "{}", paint(DIM, format!("> {}", last.title)));
        let said = last.summary.as_deref().unwrap_or_default().trim();
        let shown = text::head(said, RECAP_BYTES);
        let more = if shown.len() < said.len() { "…" } else { "" };
        put!(out, "{}", block(&paint(DIM, "│ "), &format!("{shown}{more}")));
    }
    out
}

/// The rows of a person's message.
pub(crate) fn message(text: &str, layout: Layout) -> Vec<String> {
    let mark = paint(CYAN.bold(), "> ");
    let lines = text.trim().lines().map(|line| paint_line(BOLD, line));
    lines.flat_map(|line| layout.rows(&mark, &mark, &line)).collect()
}

/// Nothing, unless the turn left work or running commands, or did not complete. What the turn `before` said of the
/// session's other work is not said again.
pub(crate) fn ending(run: &ExecutionEvidence, before: Option<&ExecutionEvidence>) -> String {
    let mut out = match run.outcome {
        Some(Outcome::Cancelled) => paint(YELLOW, "Interrupted.") + "\n",
        _ => run.error.as_ref().map(error).unwrap_or_default(),
    };
    out += &evidence::unasked(run);
    let commands = paint(DIM, "/diff /apply /undo");
    if let Some(changes) = run.changes.as_ref().filter(|changes| !changes.files.is_empty()) {
        let paths: Vec<_> = changes.files.iter().map(|file| file.path.as_str()).collect();
        let changed =
            if paths.len() > NAMED_FILES { count(paths.len(), "file") } else { paths.join(", ") };
        put!(out, "Changed {}  {commands}", paint(BOLD, changed));
    }
    if let Some(changes) = run.changes.as_ref().filter(|changes| !changes.commits.is_empty()) {
        let commits = paint(BOLD, count(changes.commits.len(), "commit"));
        put!(out, "Made {commits}  {}", paint(DIM, "/apply --branch"));
    }
    let is_told = before.is_some_and(|before| {
        (&before.left_behind, &before.other_refs) == (&run.left_behind, &run.other_refs)
    });
    let other_work = evidence::other_work_in_brief(run);
    if !other_work.is_empty() && (!is_told || !run.not_in_patch.is_empty()) {
        put!(out, "{other_work}{}", paint(DIM, "/diff tells how to take them."));
    }
    for command in &run.left_running {
        put!(out, "Still running: {}  {}", paint(BOLD, command), paint(DIM, "/stop"));
    }
    out
}

/// The line that closes a turn: its time, tokens and cost, and how full the context is.
pub(crate) fn foot(run: &ExecutionEvidence, context: Option<ContextUse>) -> String {
    let mut parts = run.usage.as_ref().map(|used| foot::parts(used, context)).unwrap_or_default();
    let Some(end) = run.finished_at.filter(|_| !parts.is_empty()) else { return String::new() };
    parts.insert(0, paint(DIM, span(run.started_at, end)));
    foot::line(&parts) + "\n"
}

/// The last run's usage and the session's.
pub(crate) fn usage(runs: &[ExecutionEvidence]) -> String {
    let total = total(runs);
    let rows = [("last message", used(runs).pop().unwrap_or(&total)), ("session", &total)];
    glas_print::table(&rows.map(|(label, used)| [paint(DIM, label), evidence::usage(used)]))
}

/// A run's usage includes its subagents'.
fn used(runs: &[ExecutionEvidence]) -> Vec<&UsageEvidence> {
    let own = runs.iter().filter(|run| run.parent_run_id.is_none());
    own.filter_map(|run| run.usage.as_ref()).filter(|used| used.turns > 0).collect()
}

pub(crate) fn total(runs: &[ExecutionEvidence]) -> UsageEvidence {
    let used = used(runs);
    let sum = |part: fn(&UsageEvidence) -> u64| {
        used.iter().map(|used| part(used)).fold(0, u64::saturating_add)
    };
    UsageEvidence {
        input_tokens: sum(|used| used.input_tokens),
        cached_tokens: sum(|used| used.cached_tokens),
        output_tokens: sum(|used| used.output_tokens),
        turns: sum(|used| used.turns),
        estimated_turns: sum(|used| used.estimated_turns),
        // One unknown cost makes the total unknown. A run whose requests all failed has none to know.
        cost_usd: used
            .iter()
            .filter(|used| {
                used.cost_usd.is_some() || used.input_tokens > 0 || used.output_tokens > 0
            })
            .map(|used| used.cost_usd)
            .reduce(|a, b| Some(a? + b?))
            .flatten(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{plain, with_other_work_only};

    #[test]
    fn only_use_without_a_price_makes_the_total_unknown() {
        let run = |input_tokens, cost_usd| {
            let mut run = with_other_work_only();
            run.usage = Some(UsageEvidence {
                turns: 1,
                input_tokens,
                cost_usd,
                ..UsageEvidence::default()
            });
            run
        };
        assert_eq!(total(&[run(9, Some(2.0)), run(0, None)]).cost_usd, Some(2.0));
        assert_eq!(total(&[run(9, Some(2.0)), run(9, None)]).cost_usd, None);
    }

    #[test]
    fn other_work_is_told_once() {
        let run = with_other_work_only();
        assert!(plain(&ending(&run, None)).contains("Left behind"));
        assert_eq!(plain(&ending(&run, Some(&run))), "Made 1 commit  /apply --branch\n");
    }
}
