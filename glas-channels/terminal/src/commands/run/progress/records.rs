//! What each record of a run's tree changes on the screen.

use glas_core::calls::{CallState, RunCall};
use glas_core::event::CallResult;
use glas_core::journal::{Record, RecordBody};
use glas_core::model::StopReason;

use super::open_call::OpenCall;
use super::questions::Asked;
use super::{RunProgress, Verbosity};
use crate::view::call::block::{Detail, under_way};
use crate::view::call::words::{Kind, Words, words};
use crate::view::{DIM, call, chat, markdown, paint};

impl RunProgress {
    pub(super) fn record(&mut self, record: &Record) {
        let run = &record.run_id;
        if !self.runs.contains(run) {
            self.runs.push(run.clone());
        }
        let is_top = self.runs.first() == Some(run);
        match record.parse() {
            Ok(RecordBody::ToolDecided(_) | RecordBody::ToolUnasked(_)) => {
                self.begin_call(record, is_top);
            }
            Ok(RecordBody::ToolFinished(finished)) => {
                self.add_to_call(&finished.call_id, record);
                let index = self.calls.iter().rposition(|open| open.is(run, &finished.call_id));
                if let Some(open) = index.map(|index| self.calls.remove(index)) {
                    self.show_call(&open);
                }
                if self.calls.is_empty() {
                    self.release_text();
                }
            }
            Ok(RecordBody::RolledBack(rolled_back)) => {
                if !rolled_back.call_id.as_ref().is_some_and(|id| self.add_to_call(id, record)) {
                    self.show_line(run, &call::rolled_back(&rolled_back));
                }
            }
            Ok(RecordBody::ApprovalRequested(asked)) => {
                self.asked.insert(asked.approval.id.clone(), Asked::from(&asked.approval));
                self.add_to_call(&asked.approval.call_id, record);
            }
            Ok(RecordBody::ApprovalSettled(settled)) => self.settle(run, &settled.into()),
            Ok(RecordBody::ApprovalUsed(used)) => {
                self.add_to_call(&used.call_id, record);
                self.settle(run, &used.into());
            }
            Ok(RecordBody::SubagentStarted(started)) => {
                self.add_to_call(&started.call_id, record);
            }
            Ok(RecordBody::ModelRequested(_)) if is_top => {
                self.has_turns = true;
                self.release_text();
            }
            Ok(RecordBody::ModelReplied(reply)) => {
                self.tally.add(&reply, is_top);
                // The next reply goes on where one that ran out of tokens stopped.
                let is_whole = !reply.text.is_empty() && reply.stop != StopReason::Length;
                if let Some(parent) = &reply.parent_call_id {
                    self.show_subagent_text(parent, &reply.text);
                } else if is_top && is_whole {
                    self.shown.end_reply();
                }
            }
            Ok(RecordBody::PersonSaid(said)) => {
                self.end_text();
                self.shown.add("", &chat::message(&said.text, self.shown.layout));
            }
            Ok(RecordBody::ModelWasted(wasted)) => self.tally.charge(wasted.usage, wasted.cost_usd),
            Ok(body) => {
                if let Some(line) = call::subagent(&body).filter(|_| !is_top && !self.is_quiet()) {
                    self.show_line(run, &line);
                }
            }
            Err(error) => self.notice(&error.message),
        }
    }

    pub(super) fn result(&mut self, result: CallResult) {
        match self.call(&result.run_id, &result.call_id) {
            Some(open) => open.result = Some(result),
            None => self.unclaimed = Some(result),
        }
    }

    pub(super) fn call(&mut self, run_id: &str, call_id: &str) -> Option<&mut OpenCall> {
        self.calls.iter_mut().rfind(|open| open.is(run_id, call_id))
    }

    /// A subagent's lines go behind its number.
    pub(super) fn label(&self, run_id: &str) -> String {
        match self.runs.iter().position(|known| known == run_id) {
            Some(number @ 1..) => call::subagent_label(number),
            _ => String::new(),
        }
    }

    pub(super) fn call_label(&self, call: &RunCall) -> String {
        self.label(call.parent_call_id.as_ref().unwrap_or(&call.run_id))
    }

    fn number_subagent(&mut self, parent_call_id: &str) {
        if self.runs.iter().any(|known| known == parent_call_id) {
            return;
        }
        self.runs.push(parent_call_id.to_owned());
        if let Some(work) = self.delegations.remove(parent_call_id).filter(|_| !self.is_quiet()) {
            self.show_line(parent_call_id, &call::subagent_started(&work));
        }
    }

    /// The text of an outside agent's own subagent is not streamed, since several may speak at once.
    fn show_subagent_text(&mut self, parent_call_id: &str, text: &str) {
        if self.is_quiet() || text.trim().is_empty() {
            return;
        }
        self.number_subagent(parent_call_id);
        let label = self.label(parent_call_id);
        let rows = markdown::whole(&paint(DIM, "│ "), text, self.shown.layout.beside(&label));
        self.shown.add(&label, &rows.lines().map(String::from).collect::<Vec<_>>());
    }

    fn begin_call(&mut self, record: &Record, is_top: bool) {
        let Some(mut open) = OpenCall::new(record) else { return };
        if let Some(parent) = &open.call.parent_call_id {
            self.number_subagent(parent);
        }
        let Words { kind, subject, .. } = words(&open.call.tool, &open.call.arguments);
        if kind == Kind::Subagent {
            self.delegations.insert(open.call.call_id.clone(), subject);
        }
        if is_top {
            self.end_text();
        }
        if matches!(open.call.state, CallState::Denied | CallState::Failed | CallState::Unasked) {
            open.result = self.unclaimed.take().filter(|it| open.is(&it.run_id, &it.call_id));
            return self.show_call(&open);
        }
        // Records are written in the background, so the next reply can come before a call's end.
        if is_top && self.has_turns {
            self.early_text = Some(String::new());
        }
        self.announce(&open);
        self.calls.push(open);
    }

    /// With no live rows, only this line tells that a command has begun.
    fn announce(&mut self, open: &OpenCall) {
        let (call, layout) = (&open.call, self.shown.layout);
        if layout.columns.is_none()
            && !self.is_quiet()
            && call.state == CallState::Running
            && words(&call.tool, &call.arguments).kind == Kind::Command
        {
            self.shown.add(&self.call_label(call), &[under_way(call, "○", "", layout)]);
        }
    }

    /// Says whether the call is open.
    fn add_to_call(&mut self, call_id: &str, record: &Record) -> bool {
        self.call(&record.run_id, call_id).map(|open| open.add(record)).is_some()
    }

    pub(super) fn show_call(&mut self, open: &OpenCall) {
        let detail = match self.verbosity {
            Verbosity::Quiet if !open.needs_attention() => return,
            Verbosity::Verbose => Detail::Long,
            _ => Detail::Brief,
        };
        let label = self.call_label(&open.call);
        let rows = open.rows(detail, self.shown.layout.beside(&label), self.in_chat);
        self.shown.add(&label, &rows);
    }

    fn show_line(&mut self, run_id: &str, line: &str) {
        let label = self.label(run_id);
        if label.is_empty() {
            self.end_text();
        }
        self.shown.add(&label, &self.shown.layout.beside(&label).rows("", "    ", line));
    }
}
