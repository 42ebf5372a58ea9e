//! One line for each thing that happens to a tool call. `block` shows a whole call.

pub(crate) mod block;
mod diff;
mod todos;
pub(crate) mod words;

use glas_core::journal::{RecordBody, RolledBack, RunFinished, ToolDecided};
use glas_core::plan::Decision;
use glas_core::{common, text};
use serde_json::Value;

use super::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, YELLOW, paint, quoted};

const SUBJECT_BYTES: usize = 80;
const ROLLED_BACK_PATHS: usize = 5;
/// So much of a run's id tells it from the others, and leaves room on the line.
const RUN_ID_BYTES: usize = 12;

/// The decision, the call and the rule.
pub(crate) fn decided(call: &ToolDecided) -> String {
    let decision = match call.decision {
        Decision::Allow => paint(GREEN, "✓ allow"),
        Decision::Ask => paint(YELLOW.bold(), "? ask  "),
        Decision::Deny if call.rule == ToolDecided::INVALID_ARGUMENTS => paint(RED, "✗ error"),
        Decision::Deny => paint(RED.bold(), "✗ deny "),
    };
    let elevated = if call.elevated { paint(RED.bold(), "ELEVATED ") } else { String::new() };
    format!("{decision} {elevated}{}  {}", brief(&call.tool, &call.arguments), rule(&call.rule))
}

/// The tool, and the start of the argument that says most about the call.
pub(crate) fn brief(tool: &str, arguments: &Value) -> String {
    let subject = paint(PLAIN, common::subject(tool, arguments));
    format!("{} {subject}", paint(BOLD, text::preview(tool, SUBJECT_BYTES)))
}

/// As [`brief`], with a plain verb in place of a common tool's name.
pub(crate) fn in_words(tool: &str, arguments: &Value) -> String {
    let words::Words { verb: [verb, ..], subject, .. } = words::words(tool, arguments);
    format!("{} {}", paint(BOLD, verb), paint(PLAIN, text::preview(&subject, 2 * SUBJECT_BYTES)))
}

/// The command that shows all of a call, unpainted.
pub(crate) fn transcript_command(run_id: &str, call_id: &str, in_chat: bool) -> String {
    let id = quoted(&[call_id]);
    if in_chat {
        return format!("/transcript --call {id}");
    }
    format!("glas-harness transcript {} --call {id}", text::head(run_id, RUN_ID_BYTES))
}

/// What goes before each line of the subagent with this number.
pub(crate) fn subagent_label(number: usize) -> String {
    paint(CYAN, format!("  ↳{number} "))
}

pub(crate) fn rolled_back(rolled_back: &RolledBack) -> String {
    let paths = rolled_back.files.iter().take(ROLLED_BACK_PATHS).map(|file| file.path.as_str());
    let paths = paths.collect::<Vec<_>>().join(", ");
    let paths = match rolled_back.files.len().saturating_sub(ROLLED_BACK_PATHS) {
        0 => paths,
        more => format!("{paths} and {more} more"),
    };
    let label = paint(RED.bold(), "↩ rolled back");
    format!("{label} {}  {}", paint(PLAIN, paths), rule(&rolled_back.rule))
}

/// The start or the end of a subagent's run, from its own record.
pub(crate) fn subagent(body: &RecordBody) -> Option<String> {
    let event = match body {
        RecordBody::RunStarted(started) => return Some(subagent_started(&started.request.title)),
        RecordBody::RunFinished(RunFinished { outcome, error: None, .. }) => outcome.to_string(),
        RecordBody::RunFinished(RunFinished { outcome, error: Some(error), .. }) => {
            format!("{outcome}: {}", error.message)
        }
        _ => return None,
    };
    Some(paint(DIM, format!("subagent {event}")))
}

pub(crate) fn subagent_started(work: &str) -> String {
    paint(DIM, format!("subagent started: {}", text::preview(work, SUBJECT_BYTES)))
}

pub(crate) fn rule(id: &str) -> String {
    paint(DIM, format!("[{id}]"))
}
