//! Putting a question to a person, as a stored approval that works once.

use std::sync::Arc;
use std::time::Duration;

use glas_core::approval::{Answered, Approval, ApprovalMode, ApprovalStatus};
use glas_core::digest::Digest;
use glas_core::event::Event;
use glas_core::id::new_id;
use glas_core::plan::Decision;
use glas_core::session::SessionState;
use glas_core::tool::ToolCall;
use glas_core::{Result, Timestamp, actor::Caller};
use glas_policy::Ruling;
use glas_store::{Store, StoredApproval};
use tokio::sync::watch;

use glas_core::journal::{ApprovalRequested, ApprovalUsed};
use glas_journal::{JournalWriter, Recorder};

use super::{is_grant, is_overdue, refusal, settle};

/// Asks people on behalf of one run.
pub struct Approver {
    store: Store,
    recorder: Arc<Recorder>,
    settings: ApproverSettings,
}

/// How a run's questions are put.
pub struct ApproverSettings {
    pub mode: ApprovalMode,
    /// Who started the run, and so who answers in advance.
    pub caller: Caller,
    /// An approval holds only under the tool profile that asked for it.
    pub policy_digest: Digest,
    pub timeout: Duration,
    /// Changes whenever the store may hold an answer for this run.
    pub wakes: watch::Receiver<()>,
}

pub(crate) struct Question<'a> {
    pub(crate) call: &'a ToolCall,
    pub(crate) ruling: &'a Ruling,
    pub(crate) elevated: bool,
    pub(crate) after_the_fact: bool,
    pub(crate) diff: Option<String>,
}

pub(crate) enum ApprovalOutcome {
    Granted { approval_id: String, comment: Option<String> },
    Refused { approval_id: String, why: String },
}

impl Approver {
    pub fn new(store: Store, recorder: Arc<Recorder>, settings: ApproverSettings) -> Self {
        Self { store, recorder, settings }
    }

    /// Stores the question and waits for its answer. A yes is used up before this returns.
    pub(crate) async fn ask(&self, question: Question<'_>) -> Result<ApprovalOutcome> {
        let call_id = question.call.id.clone();
        let mode = match self.settings.mode {
            // Nobody can answer in advance a question that they have not heard.
            ApprovalMode::Yes if question.ruling.rule == Approval::QUESTION => ApprovalMode::Deny,
            mode => mode,
        };
        let asked = self.approval_for(question)?;
        let in_advance = Answered {
            by: self.settings.caller.actor.clone(),
            channel: self.settings.caller.channel.clone(),
            at: Timestamp::now(),
            comment: None,
            for_session: false,
            for_repo: false,
            in_advance: true,
        };
        let mut approval = self
            .recorder
            .commit(move |writer| {
                let approval = open(writer, asked)?;
                match mode {
                    ApprovalMode::Yes => {
                        settle(writer, &approval.id, ApprovalStatus::Approved, Some(in_advance))
                    }
                    ApprovalMode::Wait => Ok(approval),
                    _ => settle(writer, &approval.id, ApprovalStatus::Unattended, None),
                }
            })
            .await?;
        if approval.status == ApprovalStatus::Pending {
            self.recorder.enter(SessionState::WaitingApproval);
            approval = self.wait(approval).await?;
            self.recorder.enter(SessionState::Processing);
        }
        let approval_id = approval.id.clone();
        if approval.status != ApprovalStatus::Approved {
            return Ok(ApprovalOutcome::Refused { approval_id, why: refusal(&approval) });
        }
        let comment = approval.answer.as_ref().and_then(|answer| answer.comment.clone());
        if !self.recorder.commit(move |writer| spend(writer, approval, call_id)).await? {
            return Ok(ApprovalOutcome::Refused {
                approval_id,
                why: "its approval was already used.".into(),
            });
        }
        Ok(ApprovalOutcome::Granted { approval_id, comment })
    }

    /// Stores a question about a host, and returns it once it is settled. A yes is not used up.
    /// The agent may be at work meanwhile, so the session's state stays as it is.
    pub async fn ask_about_host(&self, call: &ToolCall, reason: String) -> Result<Approval> {
        let rule = Approval::UNLISTED_HOST.to_owned();
        let ruling = &Ruling { decision: Decision::Ask, rule, reason: Some(reason) };
        let question =
            Question { call, ruling, elevated: false, after_the_fact: false, diff: None };
        let asked = self.approval_for(question)?;
        let stored = self.recorder.commit(move |writer| put_pending(writer, asked)).await?;
        self.wait(stored).await
    }

    fn approval_for(&self, question: Question<'_>) -> Result<Approval> {
        let Question { call, ruling, elevated, after_the_fact, mut diff } = question;
        let mut arguments = call.arguments.clone();
        self.recorder.masker().json(&mut arguments);
        if let Some(diff) = &mut diff {
            self.recorder.masker().string(diff);
        }
        let requested_at = Timestamp::now();
        Ok(Approval {
            id: new_id("ask")?,
            status: ApprovalStatus::Pending,
            session_id: self.recorder.session_id().to_owned(),
            run_id: self.recorder.run_id().to_owned(),
            actor: self.recorder.actor().clone(),
            call_id: call.id.clone(),
            tool: call.name.clone(),
            arguments,
            arguments_digest: Digest::of_json(&call.arguments)?,
            policy_digest: self.settings.policy_digest.clone(),
            rule: ruling.rule.clone(),
            reason: ruling.reason.clone(),
            elevated,
            after_the_fact,
            diff,
            requested_at,
            expires_at: requested_at.checked_add(self.settings.timeout).unwrap_or(Timestamp::MAX),
            answer: None,
        })
    }

    async fn wait(&self, mut approval: Approval) -> Result<Approval> {
        let mut wakes = self.settings.wakes.clone();
        let requested = Event::ApprovalRequested(Box::new(approval.clone()));
        self.recorder.post(|writer| {
            writer.emit(requested);
            Ok(())
        })?;
        while approval.status == ApprovalStatus::Pending {
            let left = Duration::try_from(approval.expires_at.duration_since(Timestamp::now()));
            let _ = tokio::time::timeout(left.unwrap_or_default(), wakes.changed()).await;
            let id = approval.id.clone();
            approval = if is_overdue(&approval) {
                self.recorder
                    .commit(move |writer| settle(writer, &id, ApprovalStatus::Expired, None))
                    .await?
            } else {
                self.store.read(move |store| store.approval(&id)).await?.approval
            };
        }
        self.recorder.emit(Event::ApprovalSettled(Box::new(approval.clone())));
        Ok(approval)
    }
}

/// Stores `asked`, unless the session has a grant for the same call, or an approval of it that
/// outlived its run.
fn open(writer: &mut JournalWriter<'_>, asked: Approval) -> Result<Approval> {
    let live = writer.store().live_approvals(Some(&asked.session_id))?;
    let mut earlier = None;
    for StoredApproval { approval, .. } in live {
        // One that a living run waits for, such as a sibling subagent's, is that run's alone.
        if is_same_call(&approval, &asked)
            && (is_grant(&approval)
                || writer.store().run(&approval.run_id)?.evidence.outcome.is_some())
        {
            earlier = Some(approval);
            break;
        }
    }
    let approval = match earlier {
        Some(earlier) if earlier.status == ApprovalStatus::Approved => return Ok(earlier),
        Some(Approval { id, requested_at, expires_at, .. }) => {
            Approval { id, requested_at, expires_at, ..asked }
        }
        None => asked,
    };
    put_pending(writer, approval)
}

fn put_pending(writer: &mut JournalWriter<'_>, approval: Approval) -> Result<Approval> {
    writer.store().put_approval(&StoredApproval { approval: approval.clone(), live: true })?;
    writer.record(&ApprovalRequested { approval: approval.clone() })?;
    Ok(approval)
}

fn is_same_call(a: &Approval, b: &Approval) -> bool {
    (&a.tool, &a.arguments_digest, &a.policy_digest, &a.rule, &a.actor, a.after_the_fact)
        == (&b.tool, &b.arguments_digest, &b.policy_digest, &b.rule, &b.actor, b.after_the_fact)
}

/// Says whether the approval was still there to use.
fn spend(writer: &mut JournalWriter<'_>, approval: Approval, call_id: String) -> Result<bool> {
    if !writer.store().approval(&approval.id)?.live {
        return Ok(false);
    }
    writer.record(&ApprovalUsed {
        approval_id: approval.id.clone(),
        call_id,
        after_the_fact: approval.after_the_fact,
        answer: approval.answer.clone(),
    })?;
    writer.store().put_approval(&StoredApproval { live: is_grant(&approval), approval })?;
    Ok(true)
}
