//! Ending a session.

use glas_core::actor::Actor;
use glas_core::approval::ApprovalStatus;
use glas_core::session::{Session, SessionState};
use glas_core::{Result, Timestamp};

use crate::ownership::Owned;
use crate::sandboxes::SESSION_HOMES;
use crate::{Gateway, files};
use glas_core::journal::SessionEnded;

impl Gateway {
    /// Its approvals, grants, sandbox and home end with it. Its files stay until `gc`, so it can still be applied.
    pub(crate) async fn end(
        &self,
        owned: &Owned,
        by: Option<&Actor>,
        cause: &str,
    ) -> Result<Session> {
        let session = &owned.stored.session;
        self.pool.end_session(&session.id).await;
        self.reap(|left| left.session_id == session.id).await;
        // `gc` finds what cannot be removed now.
        let _ = files::remove(self.folders.session(&session.id).join(SESSION_HOMES)).await;
        if session.state == SessionState::Dead {
            return Ok(self.stored_session(&session.id).await?.session);
        }
        let run = self.stored_run(&session.last_run_id).await?;
        let ended = SessionEnded { session_id: session.id.clone(), cause: cause.to_owned() };
        self.recorder_for(&run, by.unwrap_or(&session.actor))?
            .commit(move |writer| {
                for stored in writer.store.live_approvals(Some(&ended.session_id))? {
                    writer.retire(&stored.approval.id, ApprovalStatus::Withdrawn)?;
                }
                writer.record(&ended)?;
                let stored = writer.store.update_session(&ended.session_id, |stored| {
                    (stored.session.state, stored.session.updated_at) =
                        (SessionState::Dead, Timestamp::now());
                })?;
                Ok(stored.session)
            })
            .await
    }
}
