//! Who owns a session, and closing what an owner that died left open.

use std::sync::Arc;
use std::time::{Duration, Instant};

use glas_core::evidence::ExecutionEvidence;
use glas_core::journal::Act;
use glas_core::{Code, Error, Result};
use glas_store::{Busy, Claim, StoredRun, StoredSession};

use crate::Gateway;
use crate::credentials::Secrets;
use crate::recorder::Recorder;

/// Long enough for another command to finish recovering the session, or applying it.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A session that this process alone may act on, with nothing left open in it.
pub(crate) struct Owned {
    pub(crate) stored: StoredSession,
    pub(crate) claim: Claim,
}

impl Gateway {
    /// A session that cannot be recovered now must not stop commands that are about others: whoever
    /// asks to own it gets the error.
    pub(crate) async fn recover_all(&self) -> Result<()> {
        #[expect(
            clippy::redundant_closure_for_method_calls,
            reason = "the method is not general over lifetimes"
        )]
        for id in self.store.read(|store| store.busy_sessions()).await? {
            if !self.traffic.runs_in(&id)
                && let Err(error) = self.try_own(&id).await
            {
                tracing::warn!(session = id, %error, "could not recover a session");
            }
        }
        Ok(())
    }

    pub(crate) async fn own(&self, session_id: &str) -> Result<Owned> {
        let began = Instant::now();
        while began.elapsed() < CLAIM_TIMEOUT {
            if let Some(owned) = self.try_own(session_id).await? {
                return Ok(owned);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        let in_use = format!("the session {session_id} is in use");
        Err(match self.stored_session(session_id).await?.busy {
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
    pub(crate) async fn try_own(&self, session_id: &str) -> Result<Option<Owned>> {
        let Some(claim) = self.store.try_claim(session_id).await? else { return Ok(None) };
        let mut stored = self.stored_session(session_id).await?;
        if let Some(Busy { run_id, act, machine }) = stored.busy.clone() {
            if let Some(machine) = machine.filter(|there| Some(there) != self.machine().as_ref()) {
                let cause =
                    format!("a write to the checkout of {session_id} was cut, on {machine}");
                return Err(Error::new(Code::CONFLICT, cause)
                    .hint("run any command there, such as `glas-harness runs`, to settle it"));
            }
            let run = self.stored_run(&run_id).await?;
            let recorder = self.recorder_for(&run, &run.evidence.actor)?;
            match act {
                Act::Run => Box::pin(self.close_interrupted(recorder, run, &stored)).await?,
                act => self.close_cut_act(&recorder, act).await?,
            }
            stored = self.stored_session(session_id).await?;
        }
        Ok(Some(Owned { stored, claim }))
    }

    /// The evidence of a run that may be going on in any process, once it has ended.
    pub(crate) async fn wait_for_end(&self, run_id: &str) -> Result<ExecutionEvidence> {
        let mut watch = None;
        loop {
            let run = self.stored_run(run_id).await?;
            if run.evidence.outcome.is_some() {
                return Ok(run.evidence);
            }
            let watch = watch.get_or_insert_with(|| self.store.watch(&run.session_id));
            self.try_own(&run.session_id).await?;
            watch.changed().await;
        }
    }

    /// Tells this data folder from the others that share the store.
    pub(crate) fn machine(&self) -> Option<String> {
        self.store.is_shared().then(|| {
            let host = rustix::system::uname();
            format!("{}:{}", host.nodename().to_string_lossy(), self.folders.data().display())
        })
    }

    /// A recorder for what happens to a run outside it.
    pub(crate) fn recorder_for(
        &self,
        run: &StoredRun,
        actor: &glas_core::actor::Actor,
    ) -> Result<Arc<Recorder>> {
        let masker = Secrets::default().masker(self.catalog().ok())?;
        Ok(Arc::new(Recorder::new(&self.store, run, actor, masker)))
    }

    pub(crate) async fn stored_run(&self, id: &str) -> Result<StoredRun> {
        let id = id.to_owned();
        self.store.read(move |store| store.run(&id)).await
    }

    pub(crate) async fn stored_session(&self, id: &str) -> Result<StoredSession> {
        let id = id.to_owned();
        self.store.read(move |store| store.session(&id)).await
    }
}
