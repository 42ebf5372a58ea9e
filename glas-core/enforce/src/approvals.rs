//! Stored approvals: asking for one, settling it, and making sure that it works only once.

mod approver;
mod call_files;
mod turn;

use glas_core::approval::{Answered, Approval, ApprovalStatus};
use glas_core::journal::{ApprovalSettled, ApprovalSettledLater};
use glas_core::{Result, Timestamp};
use glas_journal::JournalWriter;
use glas_store::StoredApproval;

pub(crate) use self::approver::{ApprovalOutcome, PreparedQuestion, Question};
pub use self::approver::{Approver, ApproverSettings};
pub(crate) use self::call_files::CallFiles;
pub use self::turn::RunTurn;

/// Settles an approval if it is still pending, and returns it as it now stands. Past its time
/// it expires, whatever the answer.
pub fn settle(
    writer: &mut JournalWriter<'_>,
    id: &str,
    status: ApprovalStatus,
    answer: Option<Answered>,
) -> Result<Approval> {
    let mut stored = writer.store().approval(id)?;
    if stored.approval.status != ApprovalStatus::Pending {
        return Ok(stored.approval);
    }
    let approval = &mut stored.approval;
    (approval.status, approval.answer) =
        if is_overdue(approval) { (ApprovalStatus::Expired, None) } else { (status, answer) };
    if let Some(Answered { comment: Some(comment), .. }) = &mut approval.answer {
        writer.recorder().masker().string(comment);
    }
    record_settled(writer, stored)
}

/// Takes back an approval that is pending, or that was given and has not been used.
pub fn withdraw(writer: &mut JournalWriter<'_>, id: &str) -> Result<()> {
    let mut stored = writer.store().approval(id)?;
    if stored.live && stored.approval.status == ApprovalStatus::Approved {
        (stored.approval.status, stored.approval.answer) = (ApprovalStatus::Withdrawn, None);
        return record_settled(writer, stored).map(drop);
    }
    settle(writer, id, ApprovalStatus::Withdrawn, None).map(drop)
}

/// Stores how it now stands, and tells each run that has waited for it.
fn record_settled(writer: &mut JournalWriter<'_>, mut stored: StoredApproval) -> Result<Approval> {
    let approval = &stored.approval;
    let settled = ApprovalSettled {
        approval_id: approval.id.clone(),
        call_id: approval.call_id.clone(),
        status: approval.status,
        answer: approval.answer.clone(),
    };
    let actor = approval.answer.as_ref().map_or(&approval.actor, |answer| &answer.by);
    if approval.run_id == writer.recorder().run_id() {
        writer.record_in(&approval.run_id, actor, &settled)?;
    } else {
        writer.record_later(&approval.run_id, actor, &settled)?;
    }
    for earlier in &stored.earlier {
        let settled = ApprovalSettled { call_id: earlier.call_id.clone(), ..settled.clone() };
        let later = ApprovalSettledLater { settled, settled_in: approval.run_id.clone() };
        writer.record_later(&earlier.run_id, actor, &later)?;
    }
    stored.live = approval.status == ApprovalStatus::Approved;
    writer.store().put_approval(&stored)?;
    Ok(stored.approval)
}

/// Makes sure that an approval lets nothing more run. A pending one is settled as `status`.
pub fn retire(writer: &mut JournalWriter<'_>, id: &str, status: ApprovalStatus) -> Result<()> {
    let approval = settle(writer, id, status, None)?;
    writer.store().put_approval(&StoredApproval::new(approval, false))
}

pub fn is_overdue(approval: &Approval) -> bool {
    approval.status == ApprovalStatus::Pending && approval.expires_at <= Timestamp::now()
}

/// Whether it can still be answered.
pub fn is_waiting(approval: &Approval) -> bool {
    approval.status == ApprovalStatus::Pending && !is_overdue(approval)
}

/// Whether it was given for the session or the repo, and so outlasts its run.
pub fn is_grant(approval: &Approval) -> bool {
    approval.answer.as_ref().is_some_and(|answer| answer.for_session || answer.for_repo)
}

/// Whether it was given for the repo, and so outlasts its session.
pub fn is_repo_grant(approval: &Approval) -> bool {
    approval.answer.as_ref().is_some_and(|answer| answer.for_repo)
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
