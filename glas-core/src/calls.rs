//! A run's tool calls and how each stands, added up from its journal.
//!
//! [`Harness::calls`](crate::harness::Harness::calls) reads the journals and applies [`of_tree`].

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::approval::{Answered, ApprovalStatus};
use crate::harness::Journal;
use crate::journal::{
    Act, ActFinished, ApprovalSettled, CallStatus, Record, RecordBody, RolledBack, ToolDecided,
    ToolFinished, ToolUnasked,
};
use crate::plan::Decision;
use crate::{Result, Timestamp, common};

/// One call, with all that was recorded about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RunCall {
    /// The run that made it, which may be a subagent's.
    pub run_id: String,
    /// 0 for a call of the run that was asked about, 1 for its subagent's, and so on.
    pub depth: usize,
    /// For a subagent's call, the call that started that subagent. An outside agent's own subagent
    /// has no run, so there both calls have the same `run_id` and `depth`.
    pub parent_call_id: Option<String>,
    /// Its id.
    pub call_id: String,
    /// Its tool.
    pub tool: String,
    /// Its arguments, with secrets masked.
    pub arguments: Value,
    /// What policy decided, or would have decided about an unasked call.
    pub decision: Decision,
    /// By which rule.
    pub rule: String,
    /// Why, as the model is told.
    pub reason: Option<String>,
    /// How it stands.
    pub state: CallState,
    /// The newest approval that it needed.
    pub approval: Option<CallApproval>,
    /// When it was decided.
    #[schemars(with = "String")]
    pub decided_at: Timestamp,
    /// When it ended.
    #[schemars(with = "Option<String>")]
    pub finished_at: Option<Timestamp>,
    /// The record of its end, with the changes that stayed.
    pub finished: Option<ToolFinished>,
    /// Its changes that rules did not let stay.
    pub rolled_back: Vec<RolledBack>,
    /// Whether a person has reversed it since.
    pub undone: bool,
    /// The runs of the subagents that it started.
    pub subagents: Vec<String>,
}

/// An approval that a call needed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CallApproval {
    /// Its id.
    pub id: String,
    /// Where it stands.
    pub status: ApprovalStatus,
    /// Who answered, and what they added.
    pub answer: Option<Answered>,
}

/// How a call stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallState {
    /// It waits for a person. It may go on waiting after its run has ended.
    Waiting,
    /// It was approved, and its run ended before it could start. It is left to the session's
    /// next run, which has it under the same id.
    HandedOver,
    /// It was allowed or approved, and has not ended.
    Running,
    /// It ran and succeeded.
    Succeeded,
    /// It ran and failed, or its arguments did not fit its tool.
    Failed,
    /// Policy did not let it run.
    Denied,
    /// It needed an approval and did not get one. Its `approval` tells why.
    NotApproved,
    /// Its run was stopped or crashed during it. It may have taken effect, wholly or in part.
    Interrupted,
    /// It ran, and some or all of its changes were taken back by a rule.
    RolledBack,
    /// An observed agent ran it without asking, or against a denial.
    Unasked,
}

impl RunCall {
    /// The tool and its main argument, as [`common::one_line`] gives them.
    pub fn one_line(&self) -> String {
        common::one_line(&self.tool, &self.arguments)
    }

    /// Whether it did not run because its arguments did not fit its tool.
    pub fn is_invalid(&self) -> bool {
        self.rule == ToolDecided::INVALID_ARGUMENTS
    }

    /// Whether its run ended while it waited for a person, and left it to the session's next run.
    pub fn is_deferred(&self) -> bool {
        self.finished.as_ref().is_some_and(|end| end.deferred)
    }

    /// Whether it has changed something that has not been undone since.
    pub fn has_change_to_undo(&self) -> bool {
        let changed_files = self.finished.as_ref().is_some_and(|end| !end.files.is_empty());
        !self.undone && (changed_files || self.is_undone_by_backend())
    }

    /// Whether it acted outside the session's files, so that its own backend must reverse it.
    pub fn is_undone_by_backend(&self) -> bool {
        self.finished.as_ref().is_some_and(|end| end.undo.is_some())
    }

    fn new(record: &Record, call: ToolUnasked, state: CallState) -> Self {
        let ToolUnasked { call_id, tool, arguments, decision, rule, .. } = call;
        Self {
            run_id: record.run_id.clone(),
            depth: 0,
            parent_call_id: None,
            call_id,
            tool,
            arguments,
            decision,
            rule,
            reason: None,
            state,
            approval: None,
            decided_at: record.time,
            finished_at: None,
            finished: None,
            rolled_back: Vec::new(),
            undone: false,
            subagents: Vec::new(),
        }
    }

    /// As the call of a subagent that `parent` started.
    pub(crate) fn below(self, parent: Option<&Self>) -> Self {
        let Some(parent) = parent else { return self };
        let parent_call_id = self.parent_call_id.or_else(|| Some(parent.call_id.clone()));
        Self { depth: parent.depth + 1, parent_call_id, ..self }
    }

    fn is_open(&self) -> bool {
        self.finished.is_none() && matches!(self.state, CallState::Waiting | CallState::Running)
    }

    /// The state of a call that asked, and that its run did not start.
    fn unstarted(&self) -> CallState {
        match self.approval.as_ref().map(|approval| approval.status) {
            Some(ApprovalStatus::Pending) => CallState::Waiting,
            Some(ApprovalStatus::Approved) => CallState::HandedOver,
            _ => CallState::NotApproved,
        }
    }

    fn finish(&mut self, time: Timestamp, finished: ToolFinished) {
        self.state = match finished.status {
            CallStatus::Denied if finished.deferred || self.decision == Decision::Ask => {
                self.unstarted()
            }
            CallStatus::Denied => CallState::Denied,
            CallStatus::Unknown => CallState::Interrupted,
            _ if !self.rolled_back.is_empty() => CallState::RolledBack,
            CallStatus::Ok => CallState::Succeeded,
            CallStatus::Error => CallState::Failed,
        };
        (self.finished_at, self.finished) = (Some(time), Some(finished));
    }

    /// The checkpoint whose reversal undoes it.
    fn checkpoint(&self) -> Option<u64> {
        self.finished.as_ref().filter(|end| end.undo.is_none())?.checkpoint
    }
}

/// The calls of one run, in the order in which they were decided. It fails if a record is damaged.
pub fn of_run(journal: &Journal) -> Result<Vec<RunCall>> {
    let mut calls = CallList::default();
    for record in journal.records.iter().chain(&journal.later) {
        calls.add(record)?;
    }
    Ok(calls.calls)
}

/// As [`of_run`], with each subagent's calls after the call that started it. `subagents` has the
/// journals of all runs below `top`, by run id. One that is missing has made no call yet.
pub fn of_tree(
    top: &Journal,
    subagents: impl IntoIterator<Item = (String, Journal)>,
) -> Result<Vec<RunCall>> {
    let mut unvisited: HashMap<_, _> = subagents.into_iter().collect();
    let (mut all, mut stack) = (Vec::new(), of_run(top)?);
    stack.reverse();
    while let Some(call) = stack.pop() {
        for journal in call.subagents.iter().rev().filter_map(|run_id| unvisited.remove(run_id)) {
            stack.extend(of_run(&journal)?.into_iter().rev().map(|child| child.below(Some(&call))));
        }
        all.push(call);
    }
    Ok(all)
}

#[derive(Default)]
struct CallList {
    calls: Vec<RunCall>,
    /// Where in `calls` each id was last decided. An outside agent may ask about one id twice.
    newest: HashMap<String, usize>,
}

impl CallList {
    fn add(&mut self, record: &Record) -> Result<()> {
        match record.parse()? {
            RecordBody::ToolDecided(decided) => self.decide(record, decided),
            RecordBody::ToolUnasked(call) => {
                self.calls.push(RunCall::new(record, call, CallState::Unasked));
            }
            RecordBody::ApprovalRequested(asked) => self.change(&asked.approval.call_id, |call| {
                let (id, status) = (asked.approval.id, ApprovalStatus::Pending);
                call.approval = Some(CallApproval { id, status, answer: None });
                if call.is_open() {
                    call.state = CallState::Waiting;
                }
            }),
            RecordBody::ApprovalSettled(settled) => self.settle(settled),
            RecordBody::ApprovalSettledLater(later) => self.settle(later.settled),
            RecordBody::ApprovalUsed(used) => self.change(&used.call_id, |call| {
                let (id, status) = (used.approval_id, ApprovalStatus::Approved);
                call.approval = Some(CallApproval { id, status, answer: used.answer });
                if call.is_open() {
                    call.state = CallState::Running;
                }
            }),
            RecordBody::RolledBack(rolled_back) => {
                if let Some(call_id) = rolled_back.call_id.clone() {
                    self.change(&call_id, |call| call.rolled_back.push(rolled_back));
                }
            }
            RecordBody::SubagentStarted(started) => {
                self.change(&started.call_id, |call| call.subagents.push(started.child_run_id));
            }
            RecordBody::ToolFinished(finished) => {
                self.change(&finished.call_id.clone(), |call| call.finish(record.time, finished));
            }
            RecordBody::ActFinished(ActFinished {
                act: Act::UndoCall { call_id },
                status: CallStatus::Ok,
                ..
            }) => self.undo(&call_id),
            _ => {}
        }
        Ok(())
    }

    /// An approval can outlive its run, and is then settled after the call has ended.
    fn settle(&mut self, settled: ApprovalSettled) {
        let ApprovalSettled { approval_id: id, call_id, status, answer } = settled;
        self.change(&call_id, |call| {
            call.approval = Some(CallApproval { id, status, answer });
            if call.finished.as_ref().is_some_and(|end| end.status == CallStatus::Denied) {
                call.state = call.unstarted();
            }
        });
    }

    fn decide(&mut self, record: &Record, decided: ToolDecided) {
        let parent_call_id = decided.parent_call_id;
        let ToolDecided { call_id, tool, arguments, parts, decision, rule, reason, .. } = decided;
        let state = match decision {
            Decision::Allow => CallState::Running,
            Decision::Ask => CallState::Waiting,
            Decision::Deny if rule == ToolDecided::INVALID_ARGUMENTS => CallState::Failed,
            Decision::Deny => CallState::Denied,
        };
        self.newest.insert(call_id.clone(), self.calls.len());
        let call =
            ToolUnasked { call_id, tool, arguments, parts, decision, rule, result_digest: None };
        self.calls.push(RunCall { parent_call_id, reason, ..RunCall::new(record, call, state) });
    }

    /// A record may name no call of this run, as for changes that a background process made.
    fn change(&mut self, call_id: &str, change: impl FnOnce(&mut RunCall)) {
        if let Some(call) = self.newest.get(call_id).and_then(|index| self.calls.get_mut(*index)) {
            change(call);
        }
    }

    /// Calls that overlapped share a checkpoint, so undoing one takes back the files of all.
    fn undo(&mut self, call_id: &str) {
        let named = self.calls.iter().filter(|call| call.call_id == call_id);
        let shared: Vec<_> = named.filter_map(RunCall::checkpoint).collect();
        for call in &mut self.calls {
            call.undone |= call.call_id == call_id
                || call.checkpoint().is_some_and(|checkpoint| shared.contains(&checkpoint));
        }
    }
}

#[cfg(test)]
mod tests;
