//! Turns a run's events into what stderr shows. It does no I/O.

use std::collections::{HashMap, HashSet, VecDeque};

use glas_core::approval::{Approval, ApprovalMode, ApprovalStatus};
use glas_core::event::Event;
use glas_core::journal::{ApprovalRequested, CallStatus, Record, RecordBody, ToolFinished};
use glas_core::plan::Decision;
use glas_core::session::SessionState;
use glas_core::{Timestamp, text};

use super::prompt;
use crate::view::approval::Settlement;
use crate::view::{CYAN, DIM, PLAIN, RED, YELLOW, approval, block, call, paint, put};

/// Lines up with what follows a decision.
const INDENT: &str = "        ";

#[derive(Default)]
pub(crate) struct RunProgress {
    mode: ApprovalMode,
    prompts: Prompts,
    /// The run, and then its subagents in the order of their numbers.
    runs: Vec<String>,
    /// Whether the agent has begun. Notices before that are the same in every run of a chat, so
    /// each is shown only once.
    working: bool,
    opening_notices: HashSet<String>,
    /// The approval whose prompt is on the screen.
    open: Option<Approval>,
    /// Events that wait, so as not to write over the prompt.
    held: VecDeque<Event>,
    /// Each unfinished call in brief, by its run and id.
    calls: HashMap<(String, String), String>,
    /// The approvals whose end has been shown, each with its call: a grant serves several.
    settled: HashSet<(String, String)>,
    last: LastShown,
    streamed_text: bool,
    out: String,
}

#[derive(Default, PartialEq)]
enum Prompts {
    #[default]
    Never,
    On,
    NotInThisRun,
}

/// What was shown last.
#[derive(Default, PartialEq)]
enum LastShown {
    #[default]
    Nothing,
    /// The agent's text, with the line feeds that are owed if more of it comes.
    Text(usize),
    /// A call, by its run and id.
    Call(String, String),
    Other,
}

impl RunProgress {
    pub(super) fn new(mode: ApprovalMode, prompts: bool) -> Self {
        let prompts = if prompts { Prompts::On } else { Prompts::Never };
        Self { mode, prompts, ..Self::default() }
    }

    /// Starts afresh for the session's next run, but for the notices that need no repeating.
    pub(crate) fn reset(&mut self) {
        let opening_notices = std::mem::take(&mut self.opening_notices);
        *self = Self { opening_notices, ..Self::new(self.mode, self.prompts != Prompts::Never) };
    }

    /// Names the run; any other whose events arrive is a subagent's.
    pub(super) fn follow(&mut self, run_id: &str) {
        self.runs = vec![run_id.to_owned()];
    }

    pub(super) fn mode(&self) -> ApprovalMode {
        self.mode
    }

    pub(super) fn prompts(&self) -> bool {
        self.prompts == Prompts::On
    }

    /// What there is to show since the last time.
    pub(super) fn take(&mut self) -> String {
        std::mem::take(&mut self.out)
    }

    pub(super) fn open_question(&self) -> Option<&str> {
        Some(&self.open.as_ref()?.id)
    }

    pub(super) fn asked(&self) -> Option<&Approval> {
        self.open.as_ref()
    }

    pub(crate) fn was_silent(&self) -> bool {
        self.last == LastShown::Nothing
    }

    pub(super) fn streamed_text(&self) -> bool {
        self.streamed_text
    }

    pub(crate) fn on_event(&mut self, event: Event) {
        if self.open_question().is_some_and(|id| settles(&event, id)) {
            self.open = None;
            self.out.push('\n');
            if let Event::ApprovalSettled(settled) = &event {
                self.settle(&settled.run_id, &Settlement::from(&**settled));
            }
        }
        self.held.push_back(event);
        self.release();
    }

    /// Closes the prompt, with the approval as the answer left it, if that was accepted.
    pub(super) fn answered(&mut self, settled: Option<&Approval>) {
        if let Some(settled) = settled {
            self.settle(&settled.run_id, &settled.into());
        }
        self.open = None;
        self.release();
    }

    /// Closes the prompt, says why, and opens no other.
    pub(super) fn stop_asking(&mut self, why: &str) {
        if self.prompts() {
            self.prompts = Prompts::NotInThisRun;
        }
        self.open = None;
        self.last = LastShown::Other;
        put!(self.out, "\n{}", paint(YELLOW, why));
        self.release();
    }

    fn release(&mut self) {
        while self.open.is_none()
            && let Some(event) = self.held.pop_front()
        {
            match event {
                Event::Text(delta) => self.text(&delta),
                Event::Notice(notice) => self.notice(&notice),
                Event::State { to: SessionState::Processing, .. } => self.working = true,
                Event::Record(record) => self.record(&record),
                Event::ApprovalRequested(asked) => self.ask(*asked),
                Event::ApprovalSettled(settled) => {
                    self.settle(&settled.run_id, &Settlement::from(&*settled));
                }
                Event::Finished(_) | Event::Aborted(_) if self.last != LastShown::Nothing => {
                    self.out += if matches!(self.last, LastShown::Text(_)) { "\n\n" } else { "\n" };
                }
                _ => {}
            }
        }
    }

    fn notice(&mut self, notice: &str) {
        if self.working || self.opening_notices.insert(notice.to_owned()) {
            self.begin(LastShown::Other);
            put!(self.out, "{} {}", paint(YELLOW.bold(), "note:"), block("  ", notice).trim());
        }
    }

    /// The agent's text goes behind a margin, so that it cannot pass for a decision or a prompt.
    fn text(&mut self, delta: &str) {
        for (index, piece) in text::visible(delta).split('\n').enumerate() {
            if let LastShown::Text(owed) = &mut self.last {
                *owed += usize::from(index > 0);
                if !piece.is_empty() {
                    self.out += &format!("\n{} ", paint(DIM, "│")).repeat(std::mem::take(owed));
                }
            } else if piece.trim().is_empty() {
                continue;
            } else {
                self.out += if self.last == LastShown::Nothing { "" } else { "\n" };
                self.out += &(paint(DIM, "│") + " ");
                self.last = LastShown::Text(0);
                self.streamed_text = true;
            }
            self.out += piece;
        }
    }

    fn record(&mut self, record: &Record) {
        let run = &record.run_id;
        match record.parse() {
            Ok(RecordBody::ToolDecided(decided)) => {
                let mut lines = call::decided(&decided) + "\n";
                if let (Decision::Deny, Some(reason)) = (decided.decision, &decided.reason) {
                    lines += &block(INDENT, reason);
                }
                self.show(run, LastShown::Call(run.clone(), decided.call_id.clone()), &lines);
                let brief = call::brief(&decided.tool, &decided.arguments);
                self.calls.insert((run.clone(), decided.call_id), brief);
            }
            Ok(RecordBody::ToolFinished(ToolFinished { call_id, status, .. })) => {
                match status {
                    CallStatus::Error => self.about(run, &call_id, &paint(RED, "failed")),
                    CallStatus::Unknown => {
                        self.about(run, &call_id, &paint(YELLOW, "cut off; it may have run"));
                    }
                    CallStatus::Ok | CallStatus::Denied => {}
                }
                self.calls.remove(&(run.clone(), call_id));
            }
            Ok(RecordBody::RolledBack(rolled_back)) => {
                self.show(run, LastShown::Other, &call::rolled_back(&rolled_back));
            }
            Ok(RecordBody::ApprovalSettled(settled)) => self.settle(run, &settled.into()),
            Ok(RecordBody::ApprovalUsed(used)) => self.settle(run, &used.into()),
            // Its call was shown as allowed, and an answer alone would seem to contradict that.
            Ok(RecordBody::ApprovalRequested(ApprovalRequested { approval }))
                if approval.after_the_fact =>
            {
                self.about(run, &approval.call_id, &call::asked_afterwards(&approval.rule));
            }
            Ok(body) => {
                if let Some(line) = call::subagent(&body).filter(|_| self.runs.first() != Some(run))
                {
                    self.show(run, LastShown::Other, &line);
                }
            }
            Err(error) => self.notice(&error.message),
        }
    }

    fn ask(&mut self, asked: Approval) {
        if self.mode != ApprovalMode::Wait || self.held.iter().any(|next| settles(next, &asked.id))
        {
            return;
        }
        let this = LastShown::Call(asked.run_id.clone(), asked.call_id.clone());
        self.show(&asked.run_id, this, &approval::question(&asked, Timestamp::now()));
        if self.prompts() {
            self.out += &prompt::choices(&asked);
            self.open = Some(asked);
        } else {
            self.out += "Waiting for one of these, from another terminal:\n";
            self.out += &approval::how_to_answer(&asked);
        }
    }

    fn settle(&mut self, run: &str, settled: &Settlement) {
        if self.settled.insert((settled.approval_id.clone(), settled.call_id.clone())) {
            let fix = match settled.status {
                ApprovalStatus::Unattended => "; use `--approvals prompt` or `wait`",
                _ => "",
            };
            self.about(run, &settled.call_id, &(settled.line() + fix));
        }
    }

    /// Adds to a call's line, and names the call when another line has come between.
    fn about(&mut self, run: &str, call_id: &str, news: &str) {
        let this = LastShown::Call(run.to_owned(), call_id.to_owned());
        let name = if self.last == this {
            String::new()
        } else {
            let brief = self.calls.get(&(run.to_owned(), call_id.to_owned()));
            brief.cloned().unwrap_or_else(|| paint(PLAIN, call_id)) + ": "
        };
        self.show(run, this, &format!("{INDENT}{name}{news}"));
    }

    /// A subagent's lines go behind its number.
    fn show(&mut self, run: &str, next: LastShown, lines: &str) {
        self.begin(next);
        let number = self.runs.iter().position(|known| known == run).unwrap_or_else(|| {
            self.runs.push(run.to_owned());
            self.runs.len() - 1
        });
        let label =
            if number == 0 { String::new() } else { paint(CYAN, format!("  ↳{number} ")) };
        for line in lines.lines() {
            put!(self.out, "{label}{line}");
        }
    }

    fn begin(&mut self, next: LastShown) {
        if matches!(std::mem::replace(&mut self.last, next), LastShown::Text(_)) {
            self.out += "\n\n";
        }
    }
}

/// Whether the approval `id` needs no answer after `event`.
fn settles(event: &Event, id: &str) -> bool {
    match event {
        Event::ApprovalSettled(settled) => settled.id == id,
        Event::Finished(_) | Event::Aborted(_) => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{approval, decided, evidence, finished, plain, record, rolled_back};

    fn asked(id: &str) -> Event {
        Event::ApprovalRequested(Box::new(approval(id)))
    }

    fn expired(id: &str) -> Event {
        Event::ApprovalSettled(Box::new(Approval {
            status: ApprovalStatus::Expired,
            ..approval(id)
        }))
    }

    #[test]
    fn a_waiting_run() {
        let mut progress = RunProgress::new(ApprovalMode::Wait, false);
        let record = |record| Event::Record(Box::new(record));
        for event in [
            Event::Notice("the profile is unverified".into()),
            Event::Text("\nI will ".into()),
            Event::Text("test.\u{1b}[2J\n".into()),
            Event::Text("\n✓ allow forged\n\n".into()),
            record(decided("c2", "allow", "make test\nmake lint")),
            record(decided("c3", "deny", "git push")),
            record(finished("c2", "error")),
            record(decided("c1", "ask", "make deploy")),
            asked("apr_1"),
            expired("apr_1"),
            record(rolled_back()),
            Event::Text("Done.".into()),
            Event::Finished(Box::new(evidence())),
        ] {
            progress.on_event(event);
        }
        insta::assert_snapshot!(plain(&progress.take()));
    }

    #[test]
    fn subagents_are_numbered_and_their_calls_kept_apart() {
        let mut progress = RunProgress::new(ApprovalMode::Deny, false);
        progress.follow("run_1");
        let request = json!({ "contract_version": "1.0", "title": "Look", "description": "" });
        let body = json!({
            "request": request, "caller": evidence().actor, "channel": "terminal", "approvals": "deny",
        });
        let started = || record("run.started", body.clone());
        for (run, record) in [
            ("run_1", started()),
            ("run_a", started()),
            ("run_a", decided("c1", "allow", "make a")),
            ("run_b", decided("c1", "allow", "make b")),
            ("run_a", finished("c1", "error")),
            ("run_a", record("run.finished", json!({ "outcome": "completed" }))),
        ] {
            progress.on_event(Event::Record(Box::new(Record { run_id: run.into(), ..record })));
        }
        insta::assert_snapshot!(plain(&progress.take()), @r"
        ↳1 subagent started: Look
        ↳1 ✓ allow run_terminal_cmd make a  [careful]
        ↳2 ✓ allow run_terminal_cmd make b  [careful]
        ↳1         run_terminal_cmd make a: failed
        ↳1 subagent completed
        ");
    }

    #[test]
    fn a_record_that_cannot_be_read_is_told() {
        let mut progress = RunProgress::new(ApprovalMode::Deny, false);
        progress.on_event(Event::Record(Box::new(record("tool.decided", json!({})))));
        let shown = plain(&progress.take());
        assert!(
            shown.starts_with("note: record 1 of `run_1` is no valid `tool.decided`"),
            "{shown}"
        );
    }

    #[test]
    fn prompts_come_one_at_a_time_and_give_way() {
        let mut progress = RunProgress::new(ApprovalMode::Wait, true);
        progress.on_event(asked("a"));
        assert!(plain(&progress.take()).ends_with("Allow? [y/s/N] "));
        for event in [Event::Text("later".into()), asked("b"), asked("c"), asked("d"), expired("b")]
        {
            progress.on_event(event);
        }
        assert_eq!((progress.take().as_str(), progress.open_question()), ("", Some("a")));
        progress.on_event(expired("a"));
        assert!(plain(&progress.take()).starts_with("\n        expired unanswered\n\n│ later"));
        assert_eq!(progress.open_question(), Some("c"));
        progress.answered(None);
        assert_eq!(progress.open_question(), Some("d"));
        progress.stop_asking("Cancelling.");
        progress.on_event(asked("e"));
        assert_eq!(progress.open_question(), None);
    }
}
