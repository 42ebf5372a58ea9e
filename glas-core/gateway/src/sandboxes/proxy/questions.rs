//! Asking a person about a host: how often a run may, and what its model hears of the answers.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use glas_core::Result;
use glas_core::approval::{ApprovalStatus, HostGrant};
use glas_core::sandbox::Endpoint;
use glas_enforce::Approver;
use glas_journal::lock;
use tokio::sync::watch;

use super::grants::Grants;

pub(super) const MAX_QUESTIONS: usize = 20;

/// The hosts that a person has said no to, each with the reason to give in a later run.
pub(crate) type Denials = Arc<Mutex<HashMap<String, String>>>;

/// The questions of one run tree.
#[derive(Default)]
pub(crate) struct HostQuestions {
    asked: AtomicUsize,
    /// The hosts whose questions wait for an answer.
    open: watch::Sender<Vec<String>>,
    /// Why each host was refused that a person did not grant.
    refused: Mutex<HashMap<String, String>>,
    /// Shared by the runs that follow one another in a kept sandbox.
    denials: Denials,
    /// What became of each question, for the model.
    answers: Mutex<Vec<String>>,
}

impl HostQuestions {
    pub(crate) fn new(denials: Denials) -> Self {
        let refused = Mutex::new(lock(&denials).clone());
        Self { refused, denials, ..Self::default() }
    }

    /// Lines for a tool's result: the answers after the first `told`, and the questions still open.
    pub(crate) async fn news(&self, told: &AtomicUsize, wait_for_answers: bool) -> String {
        if wait_for_answers {
            let _ = self.open.subscribe().wait_for(Vec::is_empty).await;
        }
        let answers = lock(&self.answers);
        let untold = answers.iter().skip(told.swap(answers.len(), Ordering::Relaxed)).cloned();
        let open = self.open.borrow().clone();
        let open = open.iter().map(|host| {
            format!("A person has yet to answer about {host}. A connection to it waits for that.")
        });
        untold.chain(open).flat_map(|line| ["\n[".to_owned(), line, "]".to_owned()]).collect()
    }
}

/// Counts as open until it is dropped, which the run's end does too.
struct OpenQuestion<'a> {
    questions: &'a HostQuestions,
    host: &'a str,
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        self.questions.open.send_modify(|open| {
            if let Some(index) = open.iter().position(|host| host == self.host) {
                open.remove(index);
            }
        });
    }
}

/// Puts the questions of one sandbox.
pub(crate) struct Asker {
    approver: Approver,
    questions: Arc<HostQuestions>,
}

impl Asker {
    pub(crate) fn new(approver: Approver, questions: Arc<HostQuestions>) -> Self {
        Self { approver, questions }
    }

    /// The inner error is the reason to refuse.
    pub(super) async fn ask(
        &self,
        grants: &Grants,
        target: &Endpoint,
    ) -> Result<Result<HostGrant, String>> {
        let (questions, host) = (&*self.questions, target.to_string());
        if let Some(reason) = lock(&questions.refused).get(&host) {
            return Ok(Err(reason.clone()));
        }
        if questions.asked.fetch_add(1, Ordering::Relaxed) >= MAX_QUESTIONS {
            return Ok(Err(format!(
                "a run may ask about {MAX_QUESTIONS} hosts; continue in a new run, \
                 or add `{host}` to `network` in the sandbox profile"
            )));
        }
        let shown = grants.recorder().masker().text(&host).into_owned();
        questions.open.send_modify(|open| open.push(shown.clone()));
        let _open = OpenQuestion { questions, host: &shown };
        let (call, reason) = grants.question(target).await?;
        let approval = self.approver.ask_about_host(&call, reason).await?;
        let comment = approval.answer.as_ref().and_then(|answer| answer.comment.as_ref());
        let comment = comment.map(|text| format!(" (their comment: {text})")).unwrap_or_default();
        if let Some(grant) = approval.host_grant() {
            lock(&questions.answers).push(format!(
                "A person has allowed connections to {shown}{comment}. \
                 If a command gave up while it waited for that, run it again."
            ));
            return Ok(Ok(grant));
        }
        let reason = match approval.status {
            ApprovalStatus::Denied => format!("a person said no{comment}"),
            ApprovalStatus::Expired => "nobody answered before the request expired".to_owned(),
            _ => "the request was withdrawn".to_owned(),
        };
        lock(&questions.answers)
            .push(format!("Connections to {shown} are refused in this run: {reason}."));
        if approval.status == ApprovalStatus::Denied {
            let lasting =
                format!("{reason}, which holds until the background commands have stopped");
            lock(&questions.denials).insert(host.clone(), lasting);
        }
        lock(&questions.refused).insert(host, reason.clone());
        Ok(Err(reason))
    }
}
