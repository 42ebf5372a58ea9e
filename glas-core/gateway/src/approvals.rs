//! Listing and settling stored approvals. A run asks for one in [`crate::door`].

use glas_core::actor::{ActorType, Caller};
use glas_core::approval::{Answer, Answered, Approval, ApprovalStatus, Choice};
use glas_core::{Code, Error, Result, Timestamp};
use glas_store::StoredApproval;

use crate::recorder::Writer;
use crate::{Gateway, access};
use glas_core::journal::ApprovalSettled;

const MAX_COMMENT_BYTES: usize = 4096;

impl Gateway {
    pub(crate) async fn pending_approvals(&self, caller: &Caller) -> Result<Vec<Approval>> {
        let live = self.store.read(|store| store.live_approvals(None)).await?;
        let mut pending = Vec::new();
        for StoredApproval { approval, .. } in live {
            if is_overdue(&approval) {
                self.settle(&approval, &approval.actor.clone(), ApprovalStatus::Expired, None)
                    .await?;
            } else if approval.status == ApprovalStatus::Pending
                && access::may_see(caller, &approval.actor)
            {
                pending.push(approval);
            }
        }
        Ok(pending)
    }

    pub(crate) async fn visible_approval(&self, caller: &Caller, id: &str) -> Result<Approval> {
        let wanted = id.trim().to_ascii_lowercase();
        let approval = self.store.read(move |store| store.approval(&wanted)).await?.approval;
        if !access::may_see(caller, &approval.actor) {
            return Err(StoredApproval::unknown(id));
        }
        if is_overdue(&approval) {
            return self.settle(&approval, &approval.actor, ApprovalStatus::Expired, None).await;
        }
        Ok(approval)
    }

    pub(crate) async fn answer(
        &self,
        caller: &Caller,
        id: &str,
        answer: Answer,
    ) -> Result<Approval> {
        if caller.actor.kind != ActorType::Adm {
            return Err(Error::new(Code::FORBIDDEN, format!("{} is not a person", caller.actor))
                .hint("only an `adm` actor can answer an approval"));
        }
        if answer.comment.as_ref().is_some_and(|comment| comment.len() > MAX_COMMENT_BYTES) {
            return Err(Error::new(Code::BAD_REQUEST, "the comment is longer than 4 KiB")
                .hint("shorten it"));
        }
        let approval = self.visible_approval(caller, id).await?;
        self.check_reach_of(caller, &approval.session_id).await?;
        let status = match answer.choice {
            Choice::Approve | Choice::ApproveForSession => ApprovalStatus::Approved,
            Choice::Deny => ApprovalStatus::Denied,
        };
        let answered = Answered {
            by: caller.actor.clone(),
            channel: caller.channel.clone(),
            at: Timestamp::now(),
            comment: answer.comment.filter(|comment| !comment.trim().is_empty()),
            // A plan, a question or a proposal is put anew each time, however alike.
            for_session: answer.choice == Choice::ApproveForSession
                && !self.stored_session(&approval.session_id).await?.proposals
                && ![Approval::PLAN, Approval::QUESTION].contains(&approval.rule.as_str()),
            in_advance: false,
        };
        let at = answered.at;
        let settled = self.settle(&approval, &caller.actor, status, Some(answered)).await?;
        if settled.answer.as_ref().is_none_or(|answer| answer.at != at) {
            let cause = format!(
                "the approval {} is no longer pending: it is {}",
                settled.id, settled.status
            );
            return Err(Error::new(Code::CONFLICT, cause)
                .hint("`glas-harness approvals` lists those that are"));
        }
        Ok(settled)
    }

    async fn settle(
        &self,
        approval: &Approval,
        actor: &glas_core::actor::Actor,
        status: ApprovalStatus,
        answer: Option<Answered>,
    ) -> Result<Approval> {
        let recorder = self.recorder_for(&self.stored_run(&approval.run_id).await?, actor)?;
        let id = approval.id.clone();
        let settled = recorder.commit(move |writer| writer.settle(&id, status, answer)).await?;
        self.store.wake_owner(&settled.session_id);
        Ok(settled)
    }
}

impl Writer<'_> {
    /// Settles an approval if it is still pending, and returns it as it now stands. Past its time
    /// it expires, whatever the answer.
    pub(crate) fn settle(
        &mut self,
        id: &str,
        status: ApprovalStatus,
        answer: Option<Answered>,
    ) -> Result<Approval> {
        let mut approval = self.store.approval(id)?.approval;
        if approval.status != ApprovalStatus::Pending {
            return Ok(approval);
        }
        (approval.status, approval.answer) =
            if is_overdue(&approval) { (ApprovalStatus::Expired, None) } else { (status, answer) };
        if let Some(Answered { comment: Some(comment), .. }) = &mut approval.answer {
            self.recorder.masker.string(comment);
        }
        let settled = ApprovalSettled {
            approval_id: approval.id.clone(),
            call_id: approval.call_id.clone(),
            status: approval.status,
            answer: approval.answer.clone(),
        };
        let actor = approval.answer.as_ref().map_or(&approval.actor, |answer| &answer.by);
        self.record_in(&approval.run_id, actor, &settled)?;
        let live = approval.status == ApprovalStatus::Approved;
        self.store.put_approval(&StoredApproval { approval: approval.clone(), live })?;
        Ok(approval)
    }

    /// Makes sure that an approval lets nothing more run. A pending one is settled as `status`.
    pub(crate) fn retire(&mut self, id: &str, status: ApprovalStatus) -> Result<()> {
        let approval = self.settle(id, status, None)?;
        self.store.put_approval(&StoredApproval { approval, live: false })
    }
}

pub(crate) fn is_overdue(approval: &Approval) -> bool {
    approval.status == ApprovalStatus::Pending && approval.expires_at <= Timestamp::now()
}

pub(crate) fn is_grant(approval: &Approval) -> bool {
    approval.answer.as_ref().is_some_and(|answer| answer.for_session)
}

/// What the model is told of an approval that was not given.
pub(crate) fn refusal(approval: &Approval) -> String {
    let what = match approval.status {
        ApprovalStatus::Denied if approval.rule == Approval::QUESTION => "they chose not to answer",
        ApprovalStatus::Denied => "a person said no",
        ApprovalStatus::Expired => "nobody answered before the request expired",
        ApprovalStatus::Unattended => "this run has nobody to ask",
        _ => "the request was withdrawn",
    };
    let mut text = match approval.rule.as_str() {
        Approval::QUESTION => format!("the question needs a person, and {what}."),
        rule => format!("rule `{rule}` needs a person's approval, and {what}."),
    };
    let comment = approval.answer.as_ref().and_then(|answer| answer.comment.as_ref());
    for (label, more) in
        [(" The rule's reason: ", approval.reason.as_ref()), (" Their comment: ", comment)]
    {
        text.extend(more.map(|more| format!("{label}{more}")));
    }
    text
}
