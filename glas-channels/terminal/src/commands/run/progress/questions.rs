//! Approvals on the screen: their questions, one at a time, and what became of them.

use glas_core::Timestamp;
use glas_core::approval::{Approval, ApprovalMode, ApprovalStatus};
use glas_core::event::Event;

use super::scrollback::LastShown;
use super::{RunProgress, prompt};
use crate::view::approval::{self, Settlement};
use crate::view::call::{self, words::words};
use crate::view::layout::width;
use crate::view::{PLAIN, YELLOW, paint};

/// What is remembered of an approval until it is settled.
pub(super) struct Asked {
    pub(super) rule: String,
    pub(super) host: Option<String>,
    pub(super) after_the_fact: bool,
}

impl From<&Approval> for Asked {
    fn from(approval: &Approval) -> Self {
        let (rule, host) = (approval.rule.clone(), approval.host().map(Into::into));
        Self { rule, host, after_the_fact: approval.after_the_fact }
    }
}

/// Whether the approval `id` needs no answer after `event`.
pub(super) fn settles(event: &Event, id: &str) -> bool {
    match event {
        Event::ApprovalSettled(settled) => settled.id == id,
        Event::Finished(_) | Event::Aborted(_) => true,
        _ => false,
    }
}

impl RunProgress {
    /// Whether the next event is a question that waits for the person to finish a message.
    pub(super) fn question_waits(&self) -> bool {
        let Some(Event::ApprovalRequested(asked)) = self.held.front() else { return false };
        self.is_typing && self.prompts() && !self.held.iter().any(|next| settles(next, &asked.id))
    }

    pub(super) fn ask(&mut self, asked: Approval) {
        if self.mode != ApprovalMode::Wait || self.held.iter().any(|next| settles(next, &asked.id))
        {
            return;
        }
        self.end_text();
        let label = self.label(&asked.run_id);
        let (layout, rest) = (self.shown.layout.beside(&label), paint(YELLOW, "┃ ↪ "));
        let mut rows = Vec::new();
        for line in approval::question(&asked, Timestamp::now()).lines() {
            if layout.columns.is_none_or(|all| width(line) <= all) && !line.contains('\t') {
                rows.push(line.to_owned());
            } else {
                rows.extend(layout.rows("", &rest, line));
            }
        }
        self.shown.add(&label, &rows);
        self.shown.last = LastShown::Question(asked.id.clone());
        self.questions.insert((asked.id.clone(), asked.call_id.clone()));
        self.asked.insert(asked.id.clone(), Asked::from(&asked));
        if self.prompts() {
            self.shown.out += &prompt::choices(&asked);
            self.open = Some(asked);
        } else {
            self.shown.out += "Waiting for one of these, from another terminal:\n";
            self.shown.out += &approval::how_to_answer(&asked);
        }
    }

    /// A question on the screen gets its answer at once. Any other answer is shown with its call.
    pub(super) fn settle(&mut self, run: &str, settled: &Settlement) {
        let key = (settled.approval_id.clone(), settled.call_id.clone());
        let was_shown = self.questions.contains(&key);
        if !self.settled.insert(key) {
            return;
        }
        if let Some(open) = self.call(run, &settled.call_id) {
            open.settle(settled);
        }
        let fix = match settled.status {
            ApprovalStatus::Unattended => "; use `--approvals prompt` or `wait`",
            _ => "",
        };
        let (line, label) = (settled.line() + fix, self.label(run));
        let layout = self.shown.layout.beside(&label);
        if self.shown.last == LastShown::Question(settled.approval_id.clone()) && was_shown {
            self.shown.last = LastShown::Block;
            return self.shown.append(&label, &layout.rows("  ", "    ", &line));
        }
        let asked = self.asked.get(&settled.approval_id);
        let open = self.calls.iter_mut().rfind(|open| open.is(run, &settled.call_id));
        let subject = match (asked.and_then(|asked| asked.host.as_ref()), open) {
            (Some(host), _) => format!("connect to {host}"),
            (None, Some(open)) if was_shown => {
                glas_core::text::preview(&words(&open.call.tool, &open.call.arguments).subject, 60)
            }
            (None, Some(open)) => {
                let rule = call::rule(asked.map_or(&open.call.rule, |asked| &asked.rule));
                let is_late = asked.is_some_and(|asked| asked.after_the_fact);
                let about = if is_late { "keeping its changes: " } else { "" };
                return open.answers.push(format!("{about}{line}  {rule}"));
            }
            (None, None) => settled.call_id.clone(),
        };
        let line = format!("{}: {line}", paint(PLAIN, subject));
        self.shown.add(&label, &layout.rows(&paint(YELLOW.bold(), "? "), "    ", &line));
    }
}
