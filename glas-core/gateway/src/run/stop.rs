//! How a run hears that it is to stop, or that an approval may have been answered.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt as _;
use futures_util::future::{BoxFuture, OptionFuture, Shared};
use glas_core::session::SessionState;
use glas_core::{Code, Error, Result};
use glas_store::{Claim, WakeUps};
use tokio::sync::{oneshot, watch};

use crate::Gateway;
use crate::recorder::Recorder;

/// How often a run looks in the store unrung, in case a ringer died first.
const LOOK_INTERVAL: Duration = Duration::from_secs(2);
const DRAIN_LOOK_INTERVAL: Duration = Duration::from_millis(200);

pub(super) enum Stop {
    /// The session's own, which any process can ring.
    Bell { bell: WakeUps, lapsed: Shared<BoxFuture<'static, Error>> },
    /// A subagent hears its parent's rings, and stops when its parent no longer waits for it.
    Parent { abandoned: oneshot::Receiver<()>, wakes: watch::Receiver<()> },
}

impl Stop {
    pub(super) fn of(claim: &Claim) -> Result<Self> {
        Ok(Self::Bell { bell: claim.wake_ups()?, lapsed: claim.lapsed().boxed().shared() })
    }

    /// Passes each ring on to `wake`, and returns when the run is to stop.
    pub(super) async fn until_stopped(
        &mut self,
        gateway: Gateway,
        recorder: Arc<Recorder>,
        wake: watch::Sender<()>,
    ) -> Error {
        let lapsed = match self {
            Self::Bell { lapsed, .. } => Some(lapsed.clone()),
            Self::Parent { .. } => None,
        };
        tokio::select! {
            biased;
            Some(error) = OptionFuture::from(lapsed) => error,
            error = self.until_cancelled(&gateway, &recorder.run_id, wake) => error,
            error = until_halted(&gateway, &recorder.session_id) => error,
        }
    }

    async fn until_cancelled(
        &mut self,
        gateway: &Gateway,
        run_id: &str,
        wake: watch::Sender<()>,
    ) -> Error {
        loop {
            let id = run_id.to_owned();
            match gateway.store.read(move |store| store.cancelled_by(&id)).await {
                Ok(None) => wake.send_replace(()),
                Ok(Some(actor)) => {
                    return Error::new(Code::CANCELLED, format!("cancelled by {actor}"));
                }
                // A server that stays away ends the lease, and with it the run.
                Err(_) if gateway.store.is_shared() => {}
                Err(error) => return error,
            }
            if let Ok(Err(error)) = tokio::time::timeout(LOOK_INTERVAL, self.rung()).await {
                return error;
            }
        }
    }

    async fn rung(&mut self) -> Result<()> {
        match self {
            Self::Bell { bell, .. } => bell.wait().await,
            Self::Parent { abandoned, wakes } => tokio::select! {
                biased;
                _ = abandoned => Err(Error::new(Code::CANCELLED, "its parent run has stopped")),
                Ok(()) = wakes.changed() => Ok(()),
            },
        }
    }
}

/// Returns when a stopping process has no more time for a run, which is at once if it waits for a
/// person: the approval outlives it.
async fn until_halted(gateway: &Gateway, session_id: &str) -> Error {
    gateway.traffic.stopping().await;
    while !gateway.traffic.is_halting() {
        let stored = gateway.stored_session(session_id).await;
        if stored.is_ok_and(|stored| stored.session.state == SessionState::WaitingApproval) {
            break;
        }
        tokio::time::sleep(DRAIN_LOOK_INTERVAL).await;
    }
    Error::new(Code::INTERRUPTED, "the gateway was stopped").hint(format!(
        "its finished work is kept; answer any approval that it waits for, or go on with `glas-harness run --session {session_id}`"
    ))
}
