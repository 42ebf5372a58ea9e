//! How the approvals that an ended run left waiting stand now.

use glas_core::approval::{Approval, ApprovalStatus};

use super::layout::{Layout, joined};
use super::{BOLD, DIM, PLAIN, YELLOW, approval, command, local_time, paint};

/// A sentence for each: its deadline, or what became of it.
pub(crate) fn standing(left: &[Approval], layout: Layout) -> String {
    let rows = left.iter().flat_map(|asked| {
        let id = paint(PLAIN, &asked.id);
        let line = if asked.status == ApprovalStatus::Pending {
            let until = local_time(asked.expires_at, "%Y-%m-%d %H:%M %Z");
            format!("{id} {}, until {until}.", paint(YELLOW, "waits for an answer"))
        } else {
            format!("{id}: {}", approval::settled(asked))
        };
        layout.rows("", "  ", &line)
    });
    joined(&rows.collect::<Vec<_>>())
}

/// The commands that answer those that are pending, each with its purpose.
pub(crate) fn steps(left: &[Approval]) -> Vec<(&'static str, String)> {
    let pending = left.iter().filter(|asked| asked.status == ApprovalStatus::Pending);
    let answers = pending.flat_map(|asked| {
        let mut approve = vec!["approve", &asked.id];
        if asked.rule == Approval::QUESTION {
            approve.extend(["--comment", "Your answer"]);
        }
        [("approve", command(&approve)), ("deny", command(&["deny", &asked.id]))]
    });
    answers.collect()
}

/// `steps` under their heading.
pub(crate) fn next(steps: Vec<(&str, String)>) -> String {
    let mut out = String::new();
    if !steps.is_empty() {
        put!(out, "\n{}", paint(BOLD, "Next"));
    }
    for (purpose, line) in steps {
        put!(out, "  {}  {line}", paint(DIM, format!("{purpose:<8}")));
    }
    out
}

/// [`standing`] and [`steps`], to follow a run's evidence or transcript.
pub(crate) fn in_full(left: &[Approval], layout: Layout) -> String {
    if left.is_empty() {
        return String::new();
    }
    format!("\n{}{}", standing(left, layout), next(steps(left)))
}
