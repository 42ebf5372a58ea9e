//! Turns a run's events into what stderr shows. It does no I/O.

mod live;
mod open_call;
mod questions;
mod records;
mod scrollback;

use std::collections::{HashMap, HashSet, VecDeque};

use glas_core::Timestamp;
use glas_core::approval::{Approval, ApprovalMode};
use glas_core::chat::OWN_COMMAND;
use glas_core::event::{CallResult, Event};
use glas_core::session::SessionState;

use self::open_call::OpenCall;
use self::questions::{Asked, settles};
use self::scrollback::{LastShown, Scrollback};
use super::prompt;
use super::typing::Typing;
use crate::view::approval::Settlement;
use crate::view::foot::{ContextUse, Tally};
use crate::view::layout::{Layout, paint_line};
use crate::view::{PLAIN, YELLOW, paint};

#[derive(Default)]
pub(crate) struct RunProgress {
    mode: ApprovalMode,
    prompts: Prompts,
    verbosity: Verbosity,
    in_chat: bool,
    stage: Stage,
    began: Option<Timestamp>,
    /// The run, and then its subagents in the order of their numbers. An outside agent's own subagent
    /// has no run, so the call that started it stands for it.
    runs: Vec<String>,
    /// What each of the run's delegations was for, by call id, until its subagent has a number.
    delegations: HashMap<String, String>,
    /// Notices before the agent begins are the same in every run of a chat, so each is shown once.
    opening_notices: HashSet<String>,
    /// The approval whose prompt is on the screen.
    open: Option<Approval>,
    /// Events that wait, so as not to write over the prompt.
    held: VecDeque<Event>,
    /// The unfinished calls, oldest first.
    calls: Vec<OpenCall>,
    /// The result of a call that is not known yet, since it ran unasked.
    unclaimed: Option<CallResult>,
    /// Whether the run's model traffic is recorded.
    has_turns: bool,
    /// Text that has overtaken the records of the calls before it, while that can happen.
    early_text: Option<String>,
    /// The run's approvals, by their ids.
    asked: HashMap<String, Asked>,
    /// The approvals whose question was shown, each with its call: a grant serves several.
    questions: HashSet<(String, String)>,
    /// Likewise, those whose end is known.
    settled: HashSet<(String, String)>,
    tally: Tally,
    shown: Scrollback,
    /// Set in a chat whose person can type during a turn.
    pub(crate) typing: Option<Typing>,
    /// Whether they are doing so now. No question is put meanwhile.
    is_typing: bool,
    /// The end of what the person's own command has printed, and then all of it.
    own_output: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Verbosity {
    Quiet,
    #[default]
    Normal,
    Verbose,
}

#[derive(Default, PartialEq)]
enum Prompts {
    #[default]
    Never,
    On,
    NotInThisRun,
}

#[derive(Default, PartialEq)]
enum Stage {
    #[default]
    Starting,
    Working,
    Cancelling,
    Ended,
}

impl RunProgress {
    pub(super) fn new(mode: ApprovalMode, prompts: bool, verbosity: Verbosity) -> Self {
        let prompts = if prompts { Prompts::On } else { Prompts::Never };
        Self { mode, prompts, verbosity, ..Self::default() }
    }

    /// Starts afresh for a chat's next run, but for the notices that need no repeating.
    pub(crate) fn next_turn(&mut self) {
        let (opening_notices, layout) =
            (std::mem::take(&mut self.opening_notices), self.shown.layout);
        let fresh = Self::new(self.mode, self.prompts != Prompts::Never, self.verbosity);
        *self = Self { opening_notices, in_chat: true, typing: self.typing.take(), ..fresh };
        self.lay_out(layout);
    }

    /// It holds for all that is shown from now on.
    pub(super) fn lay_out(&mut self, layout: Layout) {
        self.shown.layout = layout;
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

    pub(crate) fn is_quiet(&self) -> bool {
        self.verbosity == Verbosity::Quiet
    }

    /// What there is to show for good since the last time.
    pub(super) fn take(&mut self) -> String {
        std::mem::take(&mut self.shown.out)
    }

    pub(super) fn has_news(&self) -> bool {
        !self.shown.out.is_empty()
    }

    pub(super) fn open_question(&self) -> Option<&str> {
        Some(&self.open.as_ref()?.id)
    }

    pub(super) fn asked(&self) -> Option<&Approval> {
        self.open.as_ref()
    }

    pub(crate) fn was_silent(&self) -> bool {
        self.shown.last == LastShown::Nothing
    }

    pub(super) fn streamed_text(&self) -> bool {
        self.shown.has_text
    }

    pub(crate) fn context(&self) -> Option<ContextUse> {
        self.tally.context
    }

    pub(crate) fn own_output(&self) -> &str {
        &self.own_output
    }

    pub(super) fn set_typing(&mut self, is_typing: bool) {
        self.is_typing = is_typing;
        self.release();
    }

    pub(crate) fn on_event(&mut self, event: Event) {
        match &event {
            Event::Output(output) if output.call_id == OWN_COMMAND => {
                return self.own_output.clone_from(&output.tail);
            }
            Event::Result(result) if result.call_id == OWN_COMMAND => {
                return self.own_output.clone_from(&result.text);
            }
            _ => {}
        }
        if self.open_question().is_some_and(|id| settles(&event, id)) {
            self.open = None;
            self.shown.out.push('\n');
            if let Event::ApprovalSettled(settled) = &event {
                self.settle(&settled.run_id, &Settlement::from(&**settled));
            }
        }
        // These show nothing by themselves, and would pile up behind a prompt.
        if let Event::Output(output) = &event
            && let Some(open) = self.call(&output.run_id, &output.call_id)
        {
            return open.tail.clone_from(&output.tail);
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

    pub(super) fn cancelling(&mut self) {
        self.stage = Stage::Cancelling;
        self.stop_asking("Cancelling. Press Ctrl-C again to quit at once.");
    }

    /// As [`cancelling`](Self::cancelling), after Esc.
    pub(super) fn interrupting(&mut self) {
        self.stage = Stage::Cancelling;
        self.stop_asking("Cancelling.");
    }

    /// Closes the prompt, says why, and opens no other.
    pub(super) fn stop_asking(&mut self, why: &str) {
        if self.prompts() {
            self.prompts = Prompts::NotInThisRun;
        }
        // A prompt leaves its line open, and so does the echo of Ctrl-C.
        let may_have_echo =
            self.shown.layout.columns.is_none() && !matches!(self.shown.last, LastShown::Text(_));
        if self.open.take().is_some() || may_have_echo {
            self.shown.out.push('\n');
        }
        self.tell(&paint(YELLOW, why));
        self.release();
    }

    /// Shows painted lines of Glas's own.
    pub(super) fn tell(&mut self, lines: &str) {
        self.end_text();
        let layout = self.shown.layout;
        let rows: Vec<_> = lines.lines().flat_map(|line| layout.rows("", "  ", line)).collect();
        self.shown.add("", &rows);
    }

    fn release(&mut self) {
        while self.open.is_none()
            && !self.question_waits()
            && let Some(event) = self.held.pop_front()
        {
            match event {
                Event::Text(delta) if !self.is_quiet() => match &mut self.early_text {
                    Some(early) => *early += &delta,
                    None => self.shown.text(&delta),
                },
                Event::Notice(notice) => self.notice(&notice),
                Event::State { to: SessionState::Processing, .. } => self.begin_work(),
                Event::Record(record) => self.record(&record),
                Event::Output(output) => {
                    if let Some(open) = self.call(&output.run_id, &output.call_id) {
                        open.tail = output.tail;
                    }
                }
                Event::Result(result) => self.result(*result),
                Event::ApprovalRequested(asked) => self.ask(*asked),
                Event::ApprovalSettled(settled) => {
                    self.settle(&settled.run_id, &Settlement::from(&*settled));
                }
                Event::Finished(_) | Event::Aborted(_) => {
                    for open in std::mem::take(&mut self.calls) {
                        self.show_call(&open);
                    }
                    self.end_text();
                    self.shown.close();
                    self.stage = Stage::Ended;
                }
                _ => {}
            }
        }
    }

    fn begin_work(&mut self) {
        if self.stage == Stage::Starting {
            self.stage = Stage::Working;
        }
    }

    fn release_text(&mut self) {
        if let Some(early) = self.early_text.take() {
            self.shown.text(&early);
        }
    }

    fn end_text(&mut self) {
        self.release_text();
        self.shown.end_text();
    }

    fn notice(&mut self, notice: &str) {
        if self.stage != Stage::Starting || self.opening_notices.insert(notice.to_owned()) {
            let lines: Vec<_> = notice.trim().lines().map(|line| paint_line(PLAIN, line)).collect();
            self.tell(&format!("{} {}", paint(YELLOW.bold(), "note:"), lines.join("\n  ")));
        }
    }
}

#[cfg(test)]
mod tests;
