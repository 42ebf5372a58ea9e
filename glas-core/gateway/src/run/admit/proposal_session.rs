//! A session of proposals: it takes no rein's run, and keeps no files that nobody changed.

use glas_core::approval::ApprovalStatus;
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::request::ExecutionRequest;
use glas_core::{Code, Error, Result};
use glas_enforce::approvals::{is_overdue, retire};
use glas_enforce::files;
use glas_store::{Claim, Handover, StoredSession};

use crate::run::accepted::{ProposedCall, RunKind};
use crate::sessions::{OwnedSession, Sessions};
use crate::storage::Storage;

/// Readies an owned session for a proposal or for a rein, or says why it cannot take that run.
pub(super) async fn fit_session(
    storage: &Storage,
    stored: &mut StoredSession,
    request: &ExecutionRequest,
    kind: &RunKind,
) -> Result<()> {
    let proposed = match kind {
        RunKind::Proposal(proposed) => Some(proposed),
        RunKind::Top | RunKind::Proof(_) | RunKind::Subagent(_) => None,
    };
    if request.session_id.is_none() {
        stored.proposals = proposed.is_some();
        return Ok(());
    }
    let wrong = |kind: &str, fix: &str| {
        let cause = format!("the session {} {kind}", stored.session.id);
        Err(Error::new(Code::BAD_REQUEST, cause).hint(fix))
    };
    match (stored.proposals, proposed) {
        (false, None) => Ok(()),
        (false, Some(_)) => wrong("is that of an agent", "leave the session out"),
        (true, None) => wrong(
            "holds proposals, and has no agent",
            "apply its changes, and start a new session on the repo",
        ),
        (true, Some(proposed)) => clear_handover(storage, stored, proposed).await,
    }
}

/// No agent is there to be told anything. An approval that outlived its run holds the session,
/// as it did before, until its call has had one try.
async fn clear_handover(
    storage: &Storage,
    stored: &mut StoredSession,
    proposed: &ProposedCall,
) -> Result<()> {
    let mut approvals = std::mem::take(&mut stored.handover).approvals;
    let last = storage.run(&stored.session.last_run_id).await?;
    if proposed.resumed {
        stored.handover =
            Handover { approvals: Vec::from_iter(approvals.pop()), ..Handover::default() };
    }
    for id in approvals {
        let wanted = id.clone();
        let found = storage.store().read(move |store| store.approval(&wanted)).await?;
        let open = found.live && !is_overdue(&found.approval);
        let is_untried = last.evidence.outcome == Some(Outcome::Interrupted)
            || found.approval.run_id == last.evidence.run_id;
        if open && !proposed.resumed && is_untried {
            let cause = format!("the session is in use by {}", found.approval.run_id);
            return Err(Error::new(Code::CONFLICT, cause)
                .hint(format!("have a person answer {id}, and get that proposal's record")));
        }
        storage
            .recorder_for(&last, &last.evidence.actor)?
            .commit(move |writer| retire(writer, &id, ApprovalStatus::Withdrawn))
            .await?;
    }
    Ok(())
}

/// Ends the session that a proposal began, unless its call was approved or still may be.
/// Otherwise every read would leave a copy of the repo behind.
pub(super) async fn drop_unused(
    storage: &Storage,
    sessions: &Sessions,
    run: &ExecutionEvidence,
    claim: Claim,
) -> Claim {
    let in_use = run.outcome == Some(Outcome::Interrupted)
        || run.tool_calls.is_some_and(|calls| calls.approved > 0);
    let Some(id) = run.session_id.clone().filter(|_| !in_use) else { return claim };
    let Ok(stored) = storage.session(&id).await else { return claim };
    if !stored.handover.approvals.is_empty() {
        return claim;
    }
    let (folder, owned) = (storage.folders().session(&id), OwnedSession { stored, claim });
    let dropped = async {
        sessions.end(&owned, None, "unchanged").await?;
        storage
            .store()
            .write(&owned.stored.session.id, move |store| store.empty_session(&id))
            .await?;
        files::remove(folder).await
    };
    if let Err(error) = dropped.await {
        tracing::warn!(run_id = run.run_id, %error, "left a proposal's files for `gc`");
    }
    owned.claim
}
