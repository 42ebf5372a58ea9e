//! Who owns a session, and what only its owner may do: recover it, and end it.

mod act_records;
mod checkout;
mod conversation;
mod names;
mod recovery;

use std::sync::Arc;
use std::time::{Duration, Instant};

use glas_core::actor::{Actor, Caller};
use glas_core::approval::ApprovalStatus;
use glas_core::evidence::ExecutionEvidence;
use glas_core::journal::{Act, SessionEnded};
use glas_core::session::{Session, SessionState};
use glas_core::{Code, Error, Result, Timestamp};
use glas_enforce::approvals::{is_repo_grant, retire};
use glas_enforce::files::{self, SESSION_HOMES};
use glas_store::{Busy, Claim, StoredSession};

pub(crate) use self::act_records::{finish_act, standing_applies};
pub(crate) use self::checkout::Checkout;
use self::names::Names;
pub(crate) use self::names::is_last;
use self::recovery::Recovery;
use crate::access;
use crate::queue::RunQueue;
use crate::sandboxes::{Reaper, Sandboxes};
use crate::storage::Storage;

/// Long enough for another command to finish recovering the session, or applying it.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A session that this process alone may act on, with nothing left open in it.
pub(crate) struct OwnedSession {
    pub(crate) stored: StoredSession,
    pub(crate) claim: Claim,
}

pub(crate) struct Sessions {
    storage: Arc<Storage>,
    queue: Arc<RunQueue>,
    sandboxes: Arc<Sandboxes>,
    reaper: Arc<Reaper>,
}

impl Sessions {
    pub(crate) fn new(
        storage: &Arc<Storage>,
        queue: &Arc<RunQueue>,
        sandboxes: &Arc<Sandboxes>,
        reaper: &Arc<Reaper>,
    ) -> Self {
        Self {
            storage: storage.clone(),
            queue: queue.clone(),
            sandboxes: sandboxes.clone(),
            reaper: reaper.clone(),
        }
    }

    pub(crate) fn names(&self) -> Names<'_> {
        Names::new(&self.storage, self)
    }

    /// Seeing a session is not enough to act in it: an operator may have started it for this actor.
    pub(crate) async fn check_reach(&self, caller: &Caller, session_id: &str) -> Result<()> {
        let session = self.storage.session(session_id).await?.session;
        access::check_reach(caller, &session.profile_ref, &session)
    }

    /// Whether the caller is an operator or began the session, and so sees everyone's runs in it.
    pub(crate) async fn is_owned_by(&self, caller: &Caller, session_id: &str) -> Result<bool> {
        let Some(actor) = access::only_actor(caller) else { return Ok(true) };
        Ok(self.storage.session(session_id).await?.session.actor == actor)
    }

    /// Closes what dead processes left open in any session.
    ///
    /// A session that cannot be recovered now must not stop commands that are about others: whoever
    /// asks to own it gets the error.
    pub(crate) async fn recover_all(&self) -> Result<()> {
        #[expect(
            clippy::redundant_closure_for_method_calls,
            reason = "the method is not general over lifetimes"
        )]
        for id in self.storage.store().read(|store| store.busy_sessions()).await? {
            if !self.queue.runs_in(&id)
                && let Err(error) = self.try_own(&id).await
            {
                tracing::warn!(session = id, %error, "could not recover a session");
            }
        }
        Ok(())
    }

    pub(crate) async fn own(&self, session_id: &str) -> Result<OwnedSession> {
        let began = Instant::now();
        while began.elapsed() < CLAIM_TIMEOUT {
            if let Some(owned) = self.try_own(session_id).await? {
                return Ok(owned);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        let in_use = format!("the session {session_id} is in use");
        Err(match self.storage.session(session_id).await?.busy {
            Some(Busy { run_id, act: Act::Run, .. }) => {
                Error::new(Code::CONFLICT, format!("{in_use} by {run_id}")).hint(format!(
                    "wait for that run, or stop it with `glas-harness cancel {run_id}`"
                ))
            }
            _ => Error::new(Code::CONFLICT, format!("{in_use} by another command"))
                .hint("try again when that has ended"),
        })
    }

    /// `None` while a living process owns the session.
    pub(crate) async fn try_own(&self, session_id: &str) -> Result<Option<OwnedSession>> {
        let Some(claim) = self.storage.store().try_claim(session_id).await? else {
            return Ok(None);
        };
        let mut stored = self.storage.session(session_id).await?;
        if let Some(busy) = stored.busy.clone() {
            Box::pin(Recovery::new(&self.storage, &self.reaper).close(&stored, busy)).await?;
            stored = self.storage.session(session_id).await?;
        }
        Box::pin(self.sandboxes.recover_background(&mut stored)).await?;
        Ok(Some(OwnedSession { stored, claim }))
    }

    /// Checks what background commands have changed. Gives what the changes themselves do not show.
    pub(crate) async fn check_background(&self, owned: &mut OwnedSession) -> Result<Vec<String>> {
        Ok(Box::pin(self.sandboxes.check_background(&mut owned.stored)).await?.beside_changes())
    }

    /// The evidence of a run that may be going on in any process, once it has ended.
    pub(crate) async fn wait_for_end(&self, run_id: &str) -> Result<ExecutionEvidence> {
        let mut watch = None;
        loop {
            let run = self.storage.run(run_id).await?;
            if run.evidence.outcome.is_some() {
                return Ok(run.evidence);
            }
            let watch = watch.get_or_insert_with(|| self.storage.store().watch(&run.session_id));
            self.try_own(&run.session_id).await?;
            watch.changed().await;
        }
    }

    pub(crate) async fn end_on_request(&self, caller: &Caller, name: &str) -> Result<Session> {
        let id = self.names().session_to_change(caller, name).await?.session.id;
        self.check_reach(caller, &id).await?;
        self.end(&self.own(&id).await?, Some(&caller.actor), "asked").await
    }

    /// Ends a session. Its approvals, grants, sandbox and home end with it. Its files stay until `gc`, so it can still be applied.
    pub(crate) async fn end(
        &self,
        owned: &OwnedSession,
        by: Option<&Actor>,
        cause: &str,
    ) -> Result<Session> {
        let session = &owned.stored.session;
        Sandboxes::require_no_background(&owned.stored, None)?;
        self.sandboxes.end_session(&session.id).await;
        self.reaper.reap(|left| left.session_id == session.id).await;
        // `gc` finds what cannot be removed now.
        let _ =
            files::remove(self.storage.folders().session(&session.id).join(SESSION_HOMES)).await;
        if session.state == SessionState::Dead {
            return Ok(self.storage.session(&session.id).await?.session);
        }
        let run = self.storage.run(&session.last_run_id).await?;
        let ended = SessionEnded { session_id: session.id.clone(), cause: cause.to_owned() };
        self.storage
            .recorder_for(&run, by.unwrap_or(&session.actor))?
            .commit(move |writer| {
                for stored in writer.store().live_approvals(Some(&ended.session_id))? {
                    if !is_repo_grant(&stored.approval) {
                        retire(writer, &stored.approval.id, ApprovalStatus::Withdrawn)?;
                    }
                }
                writer.record(&ended)?;
                let stored = writer.store().update_session(&ended.session_id, |stored| {
                    (stored.session.state, stored.session.updated_at) =
                        (SessionState::Dead, Timestamp::now());
                })?;
                Ok(stored.session)
            })
            .await
    }
}
