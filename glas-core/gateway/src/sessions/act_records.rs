//! Writing and reading the end of an act, which both the act itself and recovery do.

use std::sync::Arc;

use glas_core::harness::Journal;
use glas_core::journal::{Act, ActFinished, CallStatus, bodies};
use glas_core::{Result, Timestamp};
use glas_journal::Recorder;
use glas_store::StoredSession;

/// Frees the session, makes the act's `change` to it, and records the end, in one transaction.
pub(crate) async fn finish_act(
    recorder: &Arc<Recorder>,
    finished: ActFinished,
    change: impl FnOnce(&mut StoredSession) + Send + 'static,
) -> Result<()> {
    recorder
        .commit(move |writer| {
            writer.update_session(|stored| {
                (stored.busy, stored.session.updated_at) = (None, Timestamp::now());
                change(stored);
            })?;
            writer.record(&finished)
        })
        .await
}

/// The checkpoints up to which a run was applied and not taken back, oldest first.
pub(crate) fn standing_applies(journal: &Journal) -> Result<Vec<u64>> {
    let mut standing = Vec::new();
    for ActFinished { act, status, .. } in bodies(&journal.later)? {
        match (act, status) {
            (Act::Apply { to }, CallStatus::Ok) => standing.push(to),
            (Act::Unapply { .. }, CallStatus::Ok) => _ = standing.pop(),
            _ => {}
        }
    }
    Ok(standing)
}
