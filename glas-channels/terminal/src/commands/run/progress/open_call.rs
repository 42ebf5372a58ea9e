//! A call that has not ended, as its events have told it.

use glas_core::Timestamp;
use glas_core::calls::{self, CallState, RunCall};
use glas_core::event::CallResult;
use glas_core::harness::Journal;
use glas_core::journal::{ApprovalSettled, Body as _, Record};
use serde_json::{Value, json};

use crate::view::approval::Settlement;
use crate::view::call::block::{CallView, Detail};
use crate::view::call::transcript_command;
use crate::view::layout::Layout;

pub(super) struct OpenCall {
    pub(super) call: RunCall,
    /// When it began to wait or to run.
    pub(super) since: Timestamp,
    /// The end of what it has printed.
    pub(super) tail: String,
    pub(super) result: Option<CallResult>,
    /// What became of the approvals that had no question on the screen.
    pub(super) answers: Vec<String>,
    /// The records about it, which add up to `call` just as they do in a transcript.
    records: Journal,
}

impl OpenCall {
    pub(super) fn new(first: &Record) -> Option<Self> {
        let records = Journal { records: vec![first.clone()], later: Vec::new() };
        let call = calls::of_run(&records).ok()?.pop()?;
        let (tail, answers) = (String::new(), Vec::new());
        Some(Self { call, since: first.time, tail, result: None, answers, records })
    }

    pub(super) fn is(&self, run_id: &str, call_id: &str) -> bool {
        self.call.run_id == run_id && self.call.call_id == call_id
    }

    pub(super) fn add(&mut self, record: &Record) {
        self.records.records.push(record.clone());
        if let Some(call) = calls::of_run(&self.records).ok().and_then(|mut calls| calls.pop()) {
            if call.state != self.call.state {
                self.since = record.time;
            }
            self.call = call;
        }
    }

    /// Whoever answers writes the record of that, so the run's own events may lack it.
    pub(super) fn settle(&mut self, settled: &Settlement) {
        let (approval_id, call_id) = (settled.approval_id.clone(), settled.call_id.clone());
        let body = ApprovalSettled { approval_id, call_id, status: settled.status, answer: None };
        if let (Some(last), Value::Object(body)) = (self.records.records.last(), json!(body)) {
            self.add(&Record { kind: ApprovalSettled::TYPE.into(), body, ..last.clone() });
        }
    }

    /// Whether policy or a person stood in its way, or should have.
    pub(super) fn needs_attention(&self) -> bool {
        !matches!(self.call.state, CallState::Succeeded | CallState::Failed | CallState::Running)
    }

    pub(super) fn rows(&self, detail: Detail, layout: Layout, in_chat: bool) -> Vec<String> {
        let result = self.result.as_ref();
        let view = CallView {
            call: &self.call,
            result: result.map(|result| result.text.as_str()),
            diff: result.and_then(|result| result.diff.as_deref()),
            // The text of a call that was cut off is its fuller output already.
            is_cut: self.call.state != CallState::Interrupted
                && result.is_some_and(|result| result.is_cut),
            is_kept: result.is_none_or(|result| result.is_kept),
            answers: &self.answers,
            command: &transcript_command(&self.call.run_id, &self.call.call_id, in_chat),
        };
        view.rows(detail, layout)
    }
}
