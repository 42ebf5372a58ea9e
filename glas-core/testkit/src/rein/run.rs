//! One run on a fixture, and the checks that every run must pass.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use glas_core::approval::{Answer, Approval};
use glas_core::event::Event;
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::harness::{Harness, Started};
use glas_core::journal::{Body, Record, ToolDecided, ToolFinished, bodies};
use glas_core::session::SessionState;
use serde::de::DeserializeOwned;

use super::{ReinFixture, processes};
use crate::Request;
use crate::model::lock;

/// Longer than the profile's time limit, which gives the better account of a run that hangs.
const TIMEOUT: Duration = Duration::from_mins(6);
const POLL: Duration = Duration::from_millis(20);

/// A run that goes on.
pub struct Run<'a> {
    fixture: &'a ReinFixture,
    pub(crate) harness: Arc<dyn Harness>,
    started: Started,
    events: Vec<Event>,
    earlier_requests: usize,
}

/// A run that has ended. It displays as an account for a failed check.
pub struct Ended {
    /// Its evidence.
    pub evidence: ExecutionEvidence,
    /// Its events, in order.
    pub events: Vec<Event>,
    /// Its journal.
    pub records: Vec<Record>,
    /// What reached the model during it.
    pub requests: Vec<Request>,
    pub(crate) harness: Arc<dyn Harness>,
}

impl<'a> Run<'a> {
    pub(super) fn new(
        fixture: &'a ReinFixture,
        harness: Arc<dyn Harness>,
        started: Started,
        earlier_requests: usize,
    ) -> Self {
        Self { fixture, harness, started, events: Vec::new(), earlier_requests }
    }

    /// Waits until `look` finds something, given the events so far. The run must not end first.
    pub async fn until<T>(&mut self, what: &str, look: impl Fn(&[Event]) -> Option<T>) -> T {
        let began = Instant::now();
        loop {
            if let Some(found) = look(&self.events) {
                return found;
            }
            assert!(began.elapsed() < TIMEOUT, "gave up waiting for {what}");
            match tokio::time::timeout(POLL, self.started.events.recv()).await {
                Ok(Some(event)) => self.events.push(event),
                Ok(None) => panic!("the run ended before {what}: {:#?}", self.events.last()),
                Err(_) => {}
            }
        }
    }

    /// Waits for the run's approval with this number, from 0.
    pub async fn approval(&mut self, number: usize) -> Approval {
        self.until("an approval", |events| approvals(events).nth(number).cloned()).await
    }

    /// Answers an approval.
    pub async fn decide(&self, approval: &Approval, answer: Answer) {
        self.harness.decide(&self.fixture.caller, &approval.id, answer).await.unwrap();
    }

    /// Cancels the run, and waits for its end.
    pub async fn cancel(self) -> Ended {
        self.harness.cancel(&self.fixture.caller, &self.started.run_id).await.unwrap();
        self.finish().await
    }

    /// Waits for the run's end, and makes the checks that every run must pass.
    pub async fn finish(mut self) -> Ended {
        let last = |events: &[Event]| match events.last() {
            Some(Event::Finished(evidence)) => Some(ExecutionEvidence::clone(evidence)),
            _ => None,
        };
        let evidence = self.until("its evidence", last).await;
        let Self { fixture, harness, events, earlier_requests, .. } = self;
        lock(&fixture.session).clone_from(&evidence.session_id);
        let records = harness.journal(&fixture.caller, &evidence.run_id).await.unwrap().records;
        let requests = fixture.model.requests().split_off(earlier_requests);
        let ended = Ended { evidence, events, records, requests, harness };
        ended.check_states();
        ended.check_calls_are_closed();
        ended.check_model_traffic(fixture);
        ended.check_nothing_is_left(fixture).await;
        ended
    }
}

impl Ended {
    /// Checks the outcome.
    #[track_caller]
    pub fn is(self, outcome: Outcome) -> Self {
        assert_eq!(self.evidence.outcome, Some(outcome), "the outcome\n{self}");
        self
    }

    /// The journal's records of one type, such as [`ToolDecided`].
    pub fn recorded<B: Body + DeserializeOwned>(&self) -> Vec<B> {
        bodies(&self.records).unwrap()
    }

    /// Each call's decision and rule, as in `deny no-push`.
    pub fn decisions(&self) -> Vec<String> {
        let calls = self.recorded::<ToolDecided>().into_iter();
        calls.map(|call| format!("{} {}", call.decision, call.rule)).collect()
    }

    /// The paths that the run changed.
    pub fn changed(&self) -> Vec<&str> {
        let files = self.evidence.changes.iter().flat_map(|changes| &changes.files);
        files.map(|file| file.path.as_str()).collect()
    }

    /// The tool results in the last request that offered tools.
    pub fn results(&self) -> Vec<String> {
        let last = self.requests.iter().rfind(|request| !request.tool_names().is_empty());
        last.map(Request::tool_results).unwrap_or_default()
    }

    /// Whether one of those results has `words` in it.
    pub fn told(&self, words: &str) -> bool {
        self.results().iter().any(|result| result.contains(words))
    }

    /// What Glas had to say.
    pub fn notices(&self) -> Vec<&str> {
        let notices = self.events.iter().filter_map(|event| match event {
            Event::Notice(notice) => Some(notice.as_str()),
            _ => None,
        });
        notices.collect()
    }

    fn check_states(&self) {
        let mut state = None;
        for (from, to) in transitions(&self.events) {
            let legal = state.is_none_or(|state| state == from) && from.may_become(to);
            assert!(legal, "state transitions: {from} to {to}, after {state:?}\n{self}");
            state = Some(to);
        }
        let last = match self.evidence.outcome {
            Some(Outcome::Refused) => return,
            Some(Outcome::Failed) => SessionState::Error,
            _ => SessionState::Idle,
        };
        assert_eq!(state, Some(last), "the last state\n{self}");
    }

    fn check_calls_are_closed(&self) {
        let mut decided: Vec<_> =
            self.recorded().into_iter().map(|call: ToolDecided| call.call_id).collect();
        let mut closed: Vec<_> =
            self.recorded().into_iter().map(|call: ToolFinished| call.call_id).collect();
        decided.sort();
        closed.sort();
        assert_eq!(decided, closed, "each decided call is closed once\n{self}");
    }

    fn check_model_traffic(&self, fixture: &ReinFixture) {
        for request in self.requests.iter().filter(|request| !request.bytes().is_empty()) {
            let keyed = request.headers.values().any(|value| value.ends_with(ReinFixture::KEY));
            assert!(keyed, "a request to {} lacks the route's key\n{self}", request.path);
            assert_eq!(
                request.body()["model"],
                fixture.subject.model,
                "the model is pinned\n{self}"
            );
            assert!(!request.mentions(ReinFixture::KEY), "the key is in the conversation\n{self}");
        }
    }

    async fn check_nothing_is_left(&self, fixture: &ReinFixture) {
        if let Some(sandbox) = &self.evidence.sandbox {
            assert!(sandbox.isolated && sandbox.destroyed, "the sandbox: {sandbox:?}\n{self}");
        }
        let began = Instant::now();
        while let left @ [_, ..] = &*processes::sandboxed(&fixture.path("")) {
            assert!(began.elapsed() < TIMEOUT, "leftover processes: {left:?}\n{self}");
            tokio::time::sleep(POLL).await;
        }
        // In another process: closing the store's files in this one would drop SQLite's locks.
        let mut grep = std::process::Command::new("grep");
        grep.args(["-rlsF", "-D", "skip", ReinFixture::KEY, "glas", "key"])
            .current_dir(fixture.path(""));
        let holders = grep.output().unwrap().stdout;
        assert_eq!(String::from_utf8_lossy(&holders), "key\n", "the files that hold the key");
    }
}

impl fmt::Display for Ended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "error: {:?}", self.evidence.error)?;
        writeln!(f, "summary: {:?}", self.evidence.summary)?;
        writeln!(f, "notices: {:?}", self.notices())?;
        writeln!(f, "decisions: {:?}", self.decisions())?;
        write!(f, "results, after {} requests: {:#?}", self.requests.len(), self.results())
    }
}

pub(super) fn transitions(events: &[Event]) -> impl Iterator<Item = (SessionState, SessionState)> {
    events.iter().filter_map(|event| match event {
        Event::State { from, to } => Some((*from, *to)),
        _ => None,
    })
}

pub(super) fn approvals(events: &[Event]) -> impl Iterator<Item = &Approval> {
    events.iter().filter_map(|event| match event {
        Event::ApprovalRequested(approval) => Some(&**approval),
        _ => None,
    })
}

/// The agent's text so far.
pub(super) fn text(events: &[Event]) -> String {
    let parts = events.iter().filter_map(|event| match event {
        Event::Text(text) => Some(text.as_str()),
        _ => None,
    });
    parts.collect()
}
