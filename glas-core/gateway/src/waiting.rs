//! The approvals that a session's runs have left waiting.

use glas_core::Result;
use glas_core::actor::Actor;
use glas_core::approval::{Approval, ApprovalStatus};
use glas_core::evidence::Outcome;
use glas_enforce::approvals::{is_overdue, settle};
use glas_store::{StoredRun, Transaction};

use crate::storage::Storage;

/// Whether the run ended in a way that can leave an approval waiting.
pub(crate) fn may_have_left(run: &StoredRun) -> bool {
    run.evidence.parent_run_id.is_none()
        && matches!(run.evidence.outcome, Some(Outcome::Interrupted | Outcome::LimitExceeded))
}

/// Each as it stands now.
pub(crate) async fn left_in(storage: &Storage, session_id: &str) -> Result<Vec<Approval>> {
    let id = session_id.to_owned();
    let read = move |store: &Transaction<'_>| {
        let ids = store.session(&id)?.handover.approvals;
        ids.iter().map(|id| Ok(store.approval(id)?.approval)).collect()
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

/// Withdraws what the run left waiting, and keeps its session from going on by itself.
pub(crate) async fn withdraw(storage: &Storage, run: &StoredRun, by: &Actor) -> Result<()> {
    let recorder = storage.recorder_for(run, by)?;
    let withdrawn = recorder.commit(|writer| {
        let (store, recorder) = (writer.store(), writer.recorder());
        let stored = store.session(recorder.session_id())?;
        if stored.session.last_run_id != recorder.run_id() {
            return Ok(());
        }
        for id in &stored.handover.approvals {
            settle(writer, id, ApprovalStatus::Withdrawn, None)?;
        }
        store.set_answered_run(recorder.session_id(), None)
    });
    withdrawn.await
}
