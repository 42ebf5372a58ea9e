//! The approvals that a session's runs have left waiting.

use glas_core::actor::Caller;
use glas_core::approval::{Approval, ApprovalStatus};
use glas_core::evidence::Outcome;
use glas_core::{Code, Error, Result};
use glas_enforce::approvals::{self, is_overdue, settle};
use glas_store::{StoredApproval, StoredRun, Transaction};

use crate::access;
use crate::storage::Storage;

/// Whether the run ended in a way that can leave an approval waiting.
pub(crate) fn may_have_left(run: &StoredRun) -> bool {
    run.evidence.parent_run_id.is_none()
        && matches!(run.evidence.outcome, Some(Outcome::Interrupted | Outcome::LimitExceeded))
}

/// Each as it stands now.
pub(crate) async fn left_in(storage: &Storage, session_id: &str) -> Result<Vec<Approval>> {
    Ok(stored_in(storage, session_id).await?.into_iter().map(|stored| stored.approval).collect())
}

async fn stored_in(storage: &Storage, session_id: &str) -> Result<Vec<StoredApproval>> {
    let id = session_id.to_owned();
    let read = move |store: &Transaction<'_>| {
        let ids = store.session(&id)?.handover.approvals;
        ids.iter().map(|id| store.approval(id)).collect()
    };
    storage.store().read(read).await
}

/// Makes the session due to go on, if a run that has ended left this approval, which has just been answered.
pub(crate) fn note_answer(store: &Transaction<'_>, approval: &Approval) -> Result<()> {
    let stored = store.session(&approval.session_id)?;
    if approval.answer.is_none() || !stored.handover.approvals.contains(&approval.id) {
        return Ok(());
    }
    store.set_answered_run(&approval.session_id, Some(&stored.session.last_run_id))
}

/// No run watches the deadline of such an approval, so whoever reads about its call records the expiry.
pub(crate) async fn expire_overdue(storage: &Storage, run: &StoredRun) -> Result<()> {
    if !may_have_left(run) {
        return Ok(());
    }
    for Approval { id, .. } in
        left_in(storage, &run.session_id).await?.into_iter().filter(is_overdue)
    {
        let recorder = storage.recorder_for(run, &run.evidence.actor)?;
        recorder.commit(move |writer| settle(writer, &id, ApprovalStatus::Expired, None)).await?;
    }
    Ok(())
}

/// Whether the run has the approval, or had it before a later run took it over.
pub(crate) fn was_asked_by(stored: &StoredApproval, run_id: &str) -> bool {
    stored.approval.run_id == run_id || stored.earlier.iter().any(|ask| ask.run_id == run_id)
}

/// What the session's next run would take over from `run`. Its last run stands for the whole session.
pub(crate) async fn left_by(storage: &Storage, run: &StoredRun) -> Result<Vec<StoredApproval>> {
    let run_id = &run.evidence.run_id;
    let is_last = storage.session(&run.session_id).await?.session.last_run_id == *run_id;
    let mut left = stored_in(storage, &run.session_id).await?;
    left.retain(|stored| is_last || was_asked_by(stored, run_id));
    Ok(left)
}

/// Withdraws these approvals, after a yes too, and keeps their session from going on by itself.
pub(crate) async fn withdraw(
    storage: &Storage,
    left: Vec<StoredApproval>,
    caller: &Caller,
) -> Result<()> {
    for StoredApproval { approval, .. } in left.iter().filter(|stored| stored.live) {
        access::check_own(caller, &approval.actor, &approval.id)?;
    }
    for StoredApproval { approval, .. } in left {
        let recorder =
            storage.recorder_for(&storage.run(&approval.run_id).await?, &caller.actor)?;
        let withdrawn = recorder.commit(move |writer| {
            approvals::withdraw(writer, &approval.id)?;
            writer.store().set_answered_run(&approval.session_id, None)
        });
        withdrawn.await?;
        storage.store().wake_owner(recorder.session_id());
    }
    Ok(())
}

/// A new run would decide a waiting call again as its own, which a limited caller may not do to another's.
pub(crate) async fn require_none_of_others(
    storage: &Storage,
    session_id: &str,
    caller: &Caller,
) -> Result<()> {
    if caller.limits.is_none() {
        return Ok(());
    }
    for StoredApproval { approval, live, .. } in stored_in(storage, session_id).await? {
        if live && !is_overdue(&approval) && !access::may_see(caller, &approval.actor) {
            let Approval { id, actor, run_id, .. } = approval;
            let cause =
                format!("the session has a call of {actor} waiting, under the approval {id}");
            return Err(Error::new(Code::CONFLICT, cause).hint(format!(
                "send this again once that is answered and the session has gone on, or ask an operator to cancel {run_id}"
            )));
        }
    }
    Ok(())
}
