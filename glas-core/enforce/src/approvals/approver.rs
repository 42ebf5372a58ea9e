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
use glas_store::{AskedFiles, EarlierAsk, Store, StoredApproval, Transaction};
use tokio::sync::watch;

use glas_core::journal::{ApprovalRequested, ApprovalUsed};
use glas_journal::{JournalWriter, Recorder};

use super::turn::Waiting;
use super::{CallFiles, RunTurn, is_grant, is_overdue, refusal, retire, settle};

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
    /// When the run reaches its time limit, or one above it does.
    pub run_ends_at: Timestamp,
    /// Whether the session's next run can take over a call that this one leaves waiting.
    pub can_hand_over: bool,
    pub turn: Option<Arc<dyn RunTurn>>,
    /// Changes whenever the store may hold an answer for this run.
    pub wakes: watch::Receiver<()>,
}

pub(crate) struct Question<'a> {
    pub(crate) call: &'a ToolCall,
    pub(crate) ruling: &'a Ruling,
    pub(crate) elevated: bool,
    pub(crate) after_the_fact: bool,
    pub(crate) diff: Option<String>,
    /// Given for a call that has not started.
    pub(crate) files: Option<CallFiles<'a>>,
}

/// A question as it will be stored.
pub(crate) struct PreparedQuestion {
    asked: StoredApproval,
    /// An earlier approval of the same call, whose files have changed since.
    outdated: Option<String>,
}

impl PreparedQuestion {
    /// The rule's reason, and why it is asked again if it is.
    pub(crate) fn reason(&self) -> Option<String> {
        self.asked.approval.reason.clone()
    }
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
        self.put(self.prepare(question).await?).await
    }

    /// The first half of [`ask`](Self::ask), which writes nothing.
    pub(crate) async fn prepare(&self, question: Question<'_>) -> Result<PreparedQuestion> {
        let mut asked = self.approval_for(&question)?;
        let outdated = match &question.files {
            Some(files) => self.outdated(&mut asked.approval, files).await?,
            None => None,
        };
        Ok(PreparedQuestion { asked, outdated })
    }

    /// The second half of [`ask`](Self::ask).
    pub(crate) async fn put(&self, question: PreparedQuestion) -> Result<ApprovalOutcome> {
        let PreparedQuestion { asked, outdated } = question;
        let call_id = asked.approval.call_id.clone();
        let mode = match self.settings.mode {
            // Nobody can answer in advance a question that they have not heard.
            ApprovalMode::Yes if asked.approval.rule == Approval::QUESTION => ApprovalMode::Deny,
            mode => mode,
        };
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
                if let Some(id) = outdated {
                    retire(writer, &id, ApprovalStatus::Withdrawn)?;
                }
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
            let waiting = self.settings.turn.as_deref().map(Waiting::begin);
            approval = self.wait(approval).await?;
            drop(waiting);
            // A yes to a call is used only after this, so it still holds if the run ends first. One
            // to changes would be lost then, so their check takes the turn once they are recorded.
            if !approval.after_the_fact {
                self.take_turn().await;
            }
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

    /// Returns once the run may work, which is at once unless it has waited for a person.
    pub(crate) async fn take_turn(&self) {
        if let Some(turn) = &self.settings.turn {
            turn.take().await;
        }
    }

    /// Stores a question about a host, and returns it once it is settled. A yes is not used up.
    /// The agent may be at work meanwhile, so the session's state stays as it is.
    pub async fn ask_about_host(&self, call: &ToolCall, reason: String) -> Result<Approval> {
        let rule = Approval::UNLISTED_HOST.to_owned();
        let ruling = &Ruling { decision: Decision::Ask, rule, reason: Some(reason) };
        let question = Question {
            call,
            ruling,
            elevated: false,
            after_the_fact: false,
            diff: None,
            files: None,
        };
        let asked = self.approval_for(&question)?;
        let stored = self.recorder.commit(move |writer| put_pending(writer, asked)).await?;
        self.wait(stored).await
    }

    /// The id of an approval of the same call that outlived its run, if the call's files have
    /// changed since. `asked` then says why it is put again.
    async fn outdated(
        &self,
        asked: &mut Approval,
        files: &CallFiles<'_>,
    ) -> Result<Option<String>> {
        let wanted = asked.clone();
        let earlier = self.store.read(move |store| find_earlier(store, &wanted)).await?;
        let Some(StoredApproval { approval, files: then, .. }) =
            earlier.filter(|earlier| !is_grant(&earlier.approval))
        else {
            return Ok(None);
        };
        let then = if let Some(then) = then {
            then
        } else {
            // The first release stored no checkpoint with an approval, so its run's last one stands in.
            let run_id = approval.run_id.clone();
            let span = self.store.read(move |store| store.run(&run_id)).await?.span;
            AskedFiles { checkpoint: span.map_or(0, |span| span.to), ..files.now.clone() }
        };
        // Checkpoints leave out ignored files, whose change shows only in the diff.
        let other_diff =
            || (approval.diff != asked.diff).then(|| "its diff has changed".to_owned());
        let Some(change) = files.change_since(then).await.or_else(other_diff) else {
            return Ok(None);
        };
        let reason = asked.reason.take().unwrap_or_default();
        let mut reason = format!("{reason} Asked again, because {change} since {}.", approval.id);
        self.recorder.masker().string(&mut reason);
        asked.reason = Some(reason.trim_start().to_owned());
        Ok(Some(approval.id))
    }

    fn approval_for(&self, question: &Question<'_>) -> Result<StoredApproval> {
        let Question { call, ruling, elevated, after_the_fact, .. } = *question;
        let mut diff = question.diff.clone();
        let mut arguments = call.arguments.clone();
        self.recorder.masker().json(&mut arguments);
        if let Some(diff) = &mut diff {
            self.recorder.masker().string(diff);
        }
        let requested_at = Timestamp::now();
        let mut approval = Approval {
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
        };
        let files = question.files.as_ref().map(|files| files.now.clone());
        if !(self.settings.can_hand_over && (files.is_some() || approval.is_whole_call())) {
            approval.expires_at = approval.expires_at.min(self.settings.run_ends_at);
        }
        Ok(StoredApproval { files, ..StoredApproval::new(approval, true) })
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

/// The session's grant for the same call, or an approval of it that outlived its run.
fn find_earlier(store: &Transaction<'_>, asked: &Approval) -> Result<Option<StoredApproval>> {
    for stored in store.live_approvals(Some(&asked.session_id))? {
        let approval = &stored.approval;
        if !is_same_call(approval, asked) {
            continue;
        }
        // A call that was left waiting keeps its approval in another actor's run. A grant goes no further.
        let is_taken_over = || -> Result<bool> {
            Ok((!is_grant(approval) || approval.call_id == asked.call_id)
                && store.session(&asked.session_id)?.handover.approvals.contains(&approval.id))
        };
        // One that a living run waits for, such as a sibling subagent's, is that run's alone.
        if (approval.actor == asked.actor || is_taken_over()?)
            && (is_grant(approval) || store.run(&approval.run_id)?.evidence.outcome.is_some())
        {
            return Ok(Some(stored));
        }
    }
    Ok(None)
}

/// Stores `asked`, unless an earlier approval answers it. One that still waits moves to this run.
fn open(writer: &mut JournalWriter<'_>, mut asked: StoredApproval) -> Result<Approval> {
    if let Some(StoredApproval { approval, earlier, .. }) =
        find_earlier(writer.store(), &asked.approval)?
    {
        if approval.status == ApprovalStatus::Approved {
            return Ok(approval);
        }
        let Approval { id, requested_at, expires_at, run_id, call_id, .. } = approval;
        let expires_at = expires_at.min(asked.approval.expires_at);
        asked.approval = Approval { id, requested_at, expires_at, ..asked.approval };
        asked.earlier = earlier;
        asked.earlier.push(EarlierAsk { run_id, call_id });
    } else {
        retire_replaced(writer, &asked.approval)?;
    }
    put_pending(writer, asked)
}

/// A call has one live approval, also when another rule or tool profile now asks about it.
fn retire_replaced(writer: &mut JournalWriter<'_>, asked: &Approval) -> Result<()> {
    for id in writer.store().session(&asked.session_id)?.handover.approvals {
        let StoredApproval { approval, live, .. } = writer.store().approval(&id)?;
        if live && approval.call_id == asked.call_id && !is_grant(&approval) {
            retire(writer, &id, ApprovalStatus::Withdrawn)?;
        }
    }
    Ok(())
}

fn put_pending(writer: &mut JournalWriter<'_>, asked: StoredApproval) -> Result<Approval> {
    writer.store().put_approval(&asked)?;
    writer.record(&ApprovalRequested { approval: asked.approval.clone() })?;
    Ok(asked.approval)
}

fn is_same_call(a: &Approval, b: &Approval) -> bool {
    (&a.tool, &a.arguments_digest, &a.policy_digest, &a.rule, a.after_the_fact)
        == (&b.tool, &b.arguments_digest, &b.policy_digest, &b.rule, b.after_the_fact)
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
    let live = is_grant(&approval);
    writer.store().put_approval(&StoredApproval::new(approval, live))?;
    Ok(true)
}
