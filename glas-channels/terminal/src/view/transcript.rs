//! What a run was asked, said and did.

use std::collections::{BTreeSet, HashMap};

use glas_core::calls::RunCall;
use glas_core::evidence::ExecutionEvidence;
use glas_core::plan::Decision;
use glas_core::text;
use glas_core::transcript::{KeptText, RunTranscript, Step, Transcript, TranscriptCall};
use serde_json::Value;

use super::approval::Settlement;
use super::call::block::{CallView, Detail, margin};
use super::call::{self, subagent_label};
use super::layout::{Layout, joined, paint_line};
use super::{
    BOLD, DIM, PLAIN, YELLOW, chat, evidence, local_time, markdown, paint, printed, status,
};

const NOT_KEPT: &str = "Some results and diffs were not kept. The first release kept none, and \
    `[results]` in the settings can turn keeping off or shorten it.";
/// With so much of a call's id, the command that shows the call fits 80 columns beside its mark.
const SHORT_ID_BYTES: usize = 12;

#[derive(Clone, Copy)]
pub(crate) struct TranscriptView {
    pub(crate) layout: Layout,
    pub(crate) detail: Detail,
    /// Whether the reader can type the chat's commands.
    pub(crate) in_chat: bool,
}

/// One run's text as it grows.
struct Page {
    view: TranscriptView,
    out: String,
    subagents: usize,
    /// Whether the last thing added was one row of a call.
    ends_in_line: bool,
    /// The ids of all calls that `--call` looks among, once no more can be added.
    final_ids: Option<BTreeSet<String>>,
}

impl TranscriptView {
    pub(crate) fn runs(self, transcript: &Transcript) -> String {
        let runs: Vec<_> = transcript.runs.iter().map(|run| self.run(run)).collect();
        runs.join("\n") + &self.missing(transcript)
    }

    /// The one call of `transcript`, with its arguments and each of its texts.
    pub(crate) fn call(self, transcript: &Transcript) -> String {
        let mut page = Page::new(self, String::new());
        for run in &transcript.runs {
            page.out += &self.heading(&run.evidence);
            run.calls().for_each(|made| page.in_sections(made));
        }
        page.out + &self.missing(transcript)
    }

    fn run(self, run: &RunTranscript) -> String {
        let mut page = Page::new(self, self.heading(&run.evidence));
        // A chat's command looks in the session's later runs too.
        if run.evidence.outcome.is_some() && !self.in_chat {
            page.final_ids = Some(call_ids(run));
        }
        page.steps(run, "");
        page.out + "\n" + &evidence::at_the_end(&run.evidence)
    }

    fn heading(self, run: &ExecutionEvidence) -> String {
        let began = local_time(run.started_at, "%Y-%m-%d %H:%M:%S %Z");
        let mut about = vec![run.actor.to_string(), run.profile.reference.clone()];
        about.extend(run.model.as_ref().map(|model| model.id.clone()));
        about.extend(run.source.as_ref().map(|source| source.repo.clone()));
        let about = self.layout.rows("", "  ", &paint(DIM, about.join(" · ")));
        format!("{}  {}\n{}", paint(BOLD, &run.run_id), paint(DIM, began), joined(&about))
    }

    fn missing(self, transcript: &Transcript) -> String {
        if !transcript.runs.iter().any(|run| lacks_texts(run, self.detail)) {
            return String::new();
        }
        let label = paint(YELLOW.bold(), "note:");
        format!("\n{}", joined(&self.layout.rows("", "  ", &format!("{label} {NOT_KEPT}"))))
    }
}

fn call_ids(run: &RunTranscript) -> BTreeSet<String> {
    let below = run.calls().flat_map(|made| &made.subagent_runs).flat_map(call_ids);
    run.calls().map(|made| made.call.call_id.clone()).chain(below).collect()
}

/// The start of `id` if none of the other `ids` has it, and else all of it.
fn short_id<'a>(id: &'a str, ids: &BTreeSet<String>) -> &'a str {
    let start = text::head(id, SHORT_ID_BYTES);
    let alike = ids.range(start.to_owned()..).take(2).filter(|other| other.starts_with(start));
    if alike.count() == 1 && start.trim() == start { start } else { id }
}

/// The steps of an outside agent's own subagents, by the call that started each.
type StepsByParent<'a> = HashMap<&'a str, Vec<&'a Step>>;

/// The agent's own steps, and those of its subagents that have no run.
fn by_parent(steps: &[Step]) -> (Vec<&Step>, StepsByParent<'_>) {
    let (mut own, mut below) = (Vec::new(), StepsByParent::new());
    for step in steps {
        let parent = match step {
            Step::Text { parent_call_id, .. } => parent_call_id.as_deref(),
            Step::Call(made) => made.call.parent_call_id.as_deref(),
            _ => None,
        };
        parent.and_then(|parent| below.get_mut(parent)).unwrap_or(&mut own).push(step);
        if let Step::Call(made) = step {
            below.entry(&made.call.call_id).or_default();
        }
    }
    (own, below)
}

fn kept(text: Option<&KeptText>) -> Option<&str> {
    text?.text.as_deref()
}

/// A fuller output is looked for only for the full detail.
fn is_lost(made: &TranscriptCall, detail: Detail) -> bool {
    let output = made.output.as_ref().filter(|_| detail == Detail::Full);
    [made.result.as_ref(), made.diff.as_ref(), output]
        .into_iter()
        .flatten()
        .any(|kept| kept.text.is_none())
}

fn lacks_texts(run: &RunTranscript, detail: Detail) -> bool {
    run.calls().any(|made| {
        is_lost(made, detail) || made.subagent_runs.iter().any(|run| lacks_texts(run, detail))
    })
}

/// What became of the call's approval, and whether its texts are gone.
fn answers(made: &TranscriptCall, detail: Detail) -> Vec<String> {
    let RunCall { call_id, decision, rule, approval, .. } = &made.call;
    let answer = approval.iter().map(|approval| {
        let line = Settlement::of_call(call_id, approval).line();
        match decision {
            Decision::Ask => format!("{line}  {}", call::rule(rule)),
            _ => format!("asked while it ran: {line}"),
        }
    });
    answer.chain(is_lost(made, detail).then(|| paint(DIM, "its result was not kept"))).collect()
}

impl Page {
    fn new(view: TranscriptView, out: String) -> Self {
        Self { view, out, subagents: 0, ends_in_line: false, final_ids: None }
    }

    /// Adds rows that were laid out beside `label`, after an empty one.
    fn add(&mut self, label: &str, rows: &str) {
        self.add_rows(label, rows, false);
    }

    /// Calls of one line each need no empty row between them.
    fn add_rows(&mut self, label: &str, rows: &str, is_line: bool) {
        if !(self.ends_in_line && is_line) {
            self.out.push('\n');
        }
        self.ends_in_line = is_line;
        self.out.extend(rows.lines().flat_map(|row| [label, row, "\n"]));
    }

    fn steps(&mut self, run: &RunTranscript, label: &str) {
        self.add(label, &joined(&chat::message(&run.task, self.view.layout.beside(label))));
        let (own, mut below) = by_parent(&run.steps);
        self.some_steps(&own, &mut below, label);
    }

    fn some_steps(&mut self, steps: &[&Step], below: &mut StepsByParent<'_>, label: &str) {
        let layout = self.view.layout.beside(label);
        for step in steps {
            match step {
                Step::Text { text, .. } => {
                    self.add(label, &markdown::whole(&paint(DIM, "│ "), text, layout));
                }
                Step::Message { text, .. } => {
                    self.add(label, &joined(&chat::message(text, layout)));
                }
                Step::Call(made) => {
                    // The fuller output is there if it was asked for, or the result may lack its end.
                    let (output, result) = (kept(made.output.as_ref()), kept(made.result.as_ref()));
                    let is_cut = made.output.is_some()
                        && output.is_none()
                        && !is_lost(made, self.view.detail);
                    let texts = (output.or(result), kept(made.diff.as_ref()));
                    self.call(made, texts, is_cut, label);
                    self.subagents(made);
                    if let Some(steps) =
                        below.remove(&*made.call.call_id).filter(|it| !it.is_empty())
                    {
                        self.subagents += 1;
                        self.some_steps(&steps, below, &subagent_label(self.subagents));
                    }
                }
                Step::Changed { files } => {
                    let mut rows = vec![paint(BOLD, "● Changed outside any call")];
                    for file in files {
                        let line = format!("{} {}", status(file.status), paint(PLAIN, &file.path));
                        rows.extend(layout.rows(&margin(), &margin(), &line));
                    }
                    self.add(label, &joined(&rows));
                }
                Step::RolledBack(undone) => {
                    self.add(label, &joined(&layout.rows("", "    ", &call::rolled_back(undone))));
                }
                _ => {}
            }
        }
    }

    fn call(
        &mut self,
        made: &TranscriptCall,
        (result, diff): (Option<&str>, Option<&str>),
        is_cut: bool,
        label: &str,
    ) {
        let TranscriptView { layout, detail, in_chat } = self.view;
        let RunCall { run_id, call_id, .. } = &made.call;
        let id = self.final_ids.as_ref().map_or(call_id.as_str(), |ids| short_id(call_id, ids));
        let command = &call::transcript_command(run_id, id, in_chat);
        let answers = &answers(made, detail);
        let view =
            CallView { call: &made.call, result, diff, is_cut, is_kept: true, answers, command };
        let rows = view.rows(detail, layout.beside(label));
        self.add_rows(label, &joined(&rows), rows.len() == 1);
    }

    fn subagents(&mut self, made: &TranscriptCall) {
        for run in &made.subagent_runs {
            self.subagents += 1;
            let label = subagent_label(self.subagents);
            self.steps(run, &label);
            let ExecutionEvidence { run_id, outcome, error, .. } = &run.evidence;
            let cause = error.as_ref().map(|error| format!(": {}", error.message));
            let cause = paint(PLAIN, cause.unwrap_or_default());
            let line =
                format!("subagent {}{cause}  {}", evidence::outcome(*outcome), paint(DIM, run_id));
            self.add(&label, &joined(&self.view.layout.beside(&label).rows("", "    ", &line)));
        }
    }

    fn in_sections(&mut self, made: &TranscriptCall) {
        self.call(made, (None, kept(made.diff.as_ref())), false, "");
        self.section("Arguments", &arguments(&made.call.arguments));
        let output = kept(made.output.as_ref());
        let result_heading = if output.is_some() { "What the model got" } else { "Result" };
        for (heading, text) in [("Output", output), (result_heading, kept(made.result.as_ref()))] {
            if let Some(text) = text {
                self.section(heading, &printed::lines(text));
            }
        }
        self.subagents(made);
    }

    fn section(&mut self, heading: &str, lines: &[String]) {
        let (mut rows, margin) = (vec![paint(BOLD, heading)], margin());
        for line in lines {
            rows.extend(self.view.layout.rows(&margin, &margin, &paint_line(PLAIN, line)));
        }
        self.add("", &joined(&rows));
    }
}

/// Each argument, with a text of several lines below its name.
fn arguments(arguments: &Value) -> Vec<String> {
    let Some(fields) = arguments.as_object() else { return vec![arguments.to_string()] };
    let mut lines = Vec::new();
    for (name, value) in fields {
        let text = value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned);
        if text.contains('\n') {
            lines.push(format!("{name}:"));
            lines.extend(text.split_terminator('\n').map(|line| format!("  {line}")));
        } else {
            lines.push(format!("{name}: {text}"));
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_id_is_shortened_only_where_its_start_is_its_own() {
        let all = ["toolu_8c59aa01", "toolu_8c59aa02", "toolu_8c59ab01", "call_1", "call_10"];
        let ids = all.map(String::from).into();
        assert_eq!(
            all.map(|id| super::short_id(id, &ids)),
            ["toolu_8c59aa01", "toolu_8c59aa02", "toolu_8c59ab", "call_1", "call_10"]
        );
    }
}
