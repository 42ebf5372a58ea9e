//! How a run hears that it is to stop, or that an approval may have been answered.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt as _;
use futures_util::future::{BoxFuture, OptionFuture, Shared};
use glas_core::session::SessionState;
use glas_core::{Code, Error, Result};
use glas_journal::Recorder;
use glas_store::{Claim, WakeUps};
use tokio::sync::{oneshot, watch};

use super::accepted::RunHost;

/// A run also polls the store, since a process may die between writing there and waking the run.
const POLL_INTERVAL: Duration = Duration::from_secs(2);
const DRAIN_POLL_INTERVAL: Duration = Duration::from_millis(200);

pub(super) struct StopListener {
    host: Arc<RunHost>,
    recorder: Arc<Recorder>,
    source: WakeSource,
}

enum WakeSource {
    /// Any process can wake the owner of a session. The owner must stop if its claim lapses.
    Session { wake_ups: WakeUps, lapsed: Shared<BoxFuture<'static, Error>> },
    /// A subagent wakes with its parent, and stops when its parent no longer waits for it.
    Parent { abandoned: oneshot::Receiver<()>, wakes: watch::Receiver<()> },
}

impl StopListener {
    pub(super) fn of_session(
        host: &Arc<RunHost>,
        recorder: &Arc<Recorder>,
        claim: &Claim,
    ) -> Result<Self> {
        let source = WakeSource::Session {
            wake_ups: claim.wake_ups()?,
            lapsed: claim.lapsed().boxed().shared(),
        };
        Ok(Self { host: host.clone(), recorder: recorder.clone(), source })
    }

    /// The subagent stops when the sender is dropped.
    pub(super) fn of_subagent(
        host: &Arc<RunHost>,
        recorder: &Arc<Recorder>,
        wakes: watch::Receiver<()>,
    ) -> (Self, oneshot::Sender<()>) {
        let (waiting, abandoned) = oneshot::channel();
        let source = WakeSource::Parent { abandoned, wakes };
        (Self { host: host.clone(), recorder: recorder.clone(), source }, waiting)
    }

    /// Passes each wake-up on to `wake`, and returns why the run is to stop.
    pub(super) async fn until_stopped(&mut self, wake: watch::Sender<()>) -> Error {
        let Self { host, recorder, source } = self;
        let lapsed = match source {
            WakeSource::Session { lapsed, .. } => Some(lapsed.clone()),
            WakeSource::Parent { .. } => None,
        };
        tokio::select! {
            biased;
            Some(error) = OptionFuture::from(lapsed) => error,
            error = until_cancelled(host, recorder.run_id(), source, wake) => error,
            error = until_halted(host, recorder.session_id()) => error,
        }
    }
}

impl WakeSource {
    async fn next(&mut self) -> Result<()> {
        match self {
            Self::Session { wake_ups, .. } => wake_ups.wait().await,
            Self::Parent { abandoned, wakes } => tokio::select! {
                biased;
                _ = abandoned => Err(Error::new(Code::CANCELLED, "its parent run has stopped")),
                Ok(()) = wakes.changed() => Ok(()),
            },
        }
    }
}

async fn until_cancelled(
    host: &RunHost,
    run_id: &str,
    source: &mut WakeSource,
    wake: watch::Sender<()>,
) -> Error {
    let store = host.storage.store();
    loop {
        let id = run_id.to_owned();
        match store.read(move |store| store.cancelled_by(&id)).await {
            Ok(None) => wake.send_replace(()),
            Ok(Some(actor)) => return Error::new(Code::CANCELLED, format!("cancelled by {actor}")),
            // A server that stays away ends the lease, and with it the run.
            Err(_) if store.is_shared() => {}
            Err(error) => return error,
        }
        if let Ok(Err(error)) = tokio::time::timeout(POLL_INTERVAL, source.next()).await {
            return error;
        }
    }
}

/// Returns when a stopping process has no more time for a run, which is at once if it waits for a
/// person: the approval outlives it.
async fn until_halted(host: &RunHost, session_id: &str) -> Error {
    host.queue.stopping().await;
    while !host.queue.is_halting() {
        let stored = host.storage.session(session_id).await;
        if stored.is_ok_and(|stored| stored.session.state == SessionState::WaitingApproval) {
            break;
        }
        tokio::time::sleep(DRAIN_POLL_INTERVAL).await;
    }
    Error::new(Code::INTERRUPTED, "the gateway was stopped").hint(format!(
        "its finished work is kept; answer any approval that it waits for, or go on with `glas-harness run --session {session_id}`"
    ))
}
