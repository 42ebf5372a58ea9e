//! What a run leaves in its session for the next one.

use glas_core::approval::{Approval, ApprovalStatus};
use glas_core::digest::Digest;
use glas_core::evidence::Outcome;
use glas_core::session::SessionState;
use glas_core::text::HeadTail;
use glas_core::tool::MAX_OUTPUT_BYTES;
use glas_core::{Result, Timestamp};
use glas_enforce::approvals::{is_grant, retire};
use glas_journal::{CarryOver, JournalWriter};
use glas_store::{Handover, Retention, StoredApproval, StoredRun};

/// Room for a result that was cut already, with what it says about that.
const RESULT_BYTES: usize = MAX_OUTPUT_BYTES + 2048;

/// Frees the session, and leaves in it what its next run must tell the agent.
pub(super) fn hand_over(
    writer: &mut JournalWriter<'_>,
    run: &StoredRun,
    mut left: CarryOver,
    outliving: &[Approval],
    retention: Retention,
) -> Result<()> {
    let (store, run_id) = (writer.store(), run.evidence.run_id.as_str());
    for call in &mut left.unanswered {
        if let Some(digest) = left.result_digests.get(&call.call_id)
            && let Some(text) = store.result(run_id, digest, retention)?
            && Digest::of(&text) == *digest
        {
            call.text = HeadTail::cut(&text, RESULT_BYTES);
        }
    }
    let inherited = store.session(&run.session_id)?.handover.approvals;
    if !inherited.is_empty() || !outliving.is_empty() {
        // A refused run has done nothing with an answer, so the session stays due.
        let stays_due = run.evidence.outcome == Some(Outcome::Refused)
            && store.answered_run(&run.session_id)?.is_some();
        let is_answered = stays_due || outliving.iter().any(|approval| approval.answer.is_some());
        store.set_answered_run(&run.session_id, is_answered.then_some(run_id))?;
    }
    let (mut approvals, mut waits_again) = (Vec::new(), false);
    for id in inherited {
        let StoredApproval { approval, live, .. } = store.approval(&id)?;
        let is_asked_again =
            outliving.iter().any(|left| left.id == id || left.call_id == approval.call_id);
        if is_asked_again {
            waits_again = true;
        } else if !left.replied && !left.used_approvals.contains(&id) {
            approvals.push(id.clone());
        }
        // One that this run's agent was told of, and did not use, ends here. So does one that a new id replaced.
        let has_ended = (left.replied || is_asked_again) && outliving.iter().all(|it| it.id != id);
        if has_ended && live && !is_grant(&approval) {
            retire(writer, &id, ApprovalStatus::Withdrawn)?;
        }
    }
    approvals.extend(outliving.iter().map(|approval| approval.id.clone()));
    // The run got no further than the call that it took over, so its agent has not had its message.
    let unheard = left.message.take().filter(|_| waits_again && !left.replied);
    store.update_session(&run.session_id, |stored| {
        (stored.busy, stored.session.updated_at) = (None, Timestamp::now());
        stored.checked = stored.checked.max(run.span.map(|span| span.to));
        let handover = &mut stored.handover;
        if left.replied {
            *handover = Handover::default();
        }
        let settled_now =
            |call_id: &str| left.unanswered.iter().any(|call| call.call_id == call_id);
        handover.calls.retain(|call| !settled_now(&call.call_id));
        handover.calls.append(&mut left.unanswered);
        handover.approvals = approvals;
        handover
            .news
            .extend(unheard.map(|text| format!("While your call waited, the user wrote: {text}")));
        if run.evidence.session_id.is_none() {
            (stored.listed, stored.session.state) = (false, SessionState::Dead);
        }
    })?;
    Ok(())
}
