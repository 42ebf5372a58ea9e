//! Deciding about hosts that are not listed. It goes on apart from the connections, so that many
//! share one question, and a client that gives up does not take the question with it.

use std::collections::HashMap;

use futures_util::stream::{FuturesUnordered, StreamExt};
use glas_core::approval::HostGrant;
use glas_core::journal::NetworkGranted;
use glas_core::sandbox::Endpoint;
use glas_core::{Error, Result};
use tokio::sync::{mpsc, oneshot, watch};

use super::grants::Grants;
use super::questions::{Asker, MAX_QUESTIONS};

/// More than there can be questions, so that a granted host never waits behind those.
const MAX_DECIDING: usize = 2 * MAX_QUESTIONS;

/// The error is the reason to refuse.
type Verdict = Result<Permit, String>;
type Waiter = oneshot::Sender<Verdict>;

/// A connection's hold on a grant.
#[derive(Clone)]
pub(super) struct Permit {
    pub(super) approval_id: String,
    /// Its sender is dropped when the grant is taken back.
    holds: watch::Receiver<()>,
}

impl Permit {
    pub(super) async fn revoked(mut self) {
        let _ = self.holds.changed().await;
    }
}

/// Where connections bring their unlisted hosts.
pub(super) struct GateQueue(mpsc::Sender<(Endpoint, Waiter)>);

impl GateQueue {
    pub(super) async fn permit(&self, target: &Endpoint) -> Verdict {
        let (waiter, verdict) = oneshot::channel();
        let _ = self.0.send((target.clone(), waiter)).await;
        verdict.await.unwrap_or_else(|_| Err("the run is ending".into()))
    }
}

pub(super) struct UnlistedGate {
    grants: Grants,
    asker: Option<Asker>,
    wakes: watch::Receiver<()>,
    queue: mpsc::Receiver<(Endpoint, Waiter)>,
}

impl UnlistedGate {
    pub(super) fn new(
        grants: Grants,
        asker: Option<Asker>,
        wakes: watch::Receiver<()>,
    ) -> (GateQueue, Self) {
        let (sender, queue) = mpsc::channel(MAX_DECIDING);
        (GateQueue(sender), Self { grants, asker, wakes, queue })
    }

    /// Serves until the store fails.
    pub(super) async fn serve(self) -> Error {
        let Self { grants, asker, mut wakes, mut queue } = self;
        let mut waiting: HashMap<String, Vec<Waiter>> = HashMap::new();
        let mut in_use: HashMap<String, watch::Sender<()>> = HashMap::new();
        let mut deciding = FuturesUnordered::new();
        loop {
            let step = tokio::select! {
                biased;
                Some((host, decided)) = deciding.next() => {
                    let waiters = waiting.remove::<String>(&host).unwrap_or_default();
                    answer(&grants, &mut in_use, decided, waiters).await
                }
                Ok(()) = wakes.changed(), if !in_use.is_empty() => {
                    grants.ids().await.map(|live| in_use.retain(|id, _| live.contains(id)))
                }
                Some((target, waiter)) = queue.recv(), if deciding.len() < MAX_DECIDING => {
                    let waiters = waiting.entry(target.to_string()).or_insert_with(|| {
                        deciding.push(decide(&grants, asker.as_ref(), target));
                        Vec::new()
                    });
                    waiters.retain(|waiter| !waiter.is_closed());
                    waiters.push(waiter);
                    Ok(())
                }
                else => std::future::pending().await,
            };
            if let Err(error) = step {
                return error;
            }
        }
    }
}

/// The inner error is the reason to refuse.
type Decided = Result<Result<HostGrant, String>>;

async fn decide(grants: &Grants, asker: Option<&Asker>, target: Endpoint) -> (String, Decided) {
    let decided = match (grants.find(&target).await, asker) {
        (Err(error), _) => Err(error),
        (Ok(Some(grant)), _) => Ok(Ok(grant)),
        (Ok(None), Some(asker)) => asker.ask(grants, &target).await,
        (Ok(None), None) => Ok(Err(format!(
            "it is not listed, and this run has nobody to ask; to allow it, use \
             `--approvals prompt` or `wait`, or add `{target}` to `network` in the sandbox profile"
        ))),
    };
    (target.to_string(), decided)
}

/// A grant is recorded at its first use in the run, before any connection.
async fn answer(
    grants: &Grants,
    in_use: &mut HashMap<String, watch::Sender<()>>,
    decided: Decided,
    mut waiters: Vec<Waiter>,
) -> Result<()> {
    let decided = decided?;
    waiters.retain(|waiter| !waiter.is_closed());
    let verdict = match decided {
        _ if waiters.is_empty() => return Ok(()),
        Err(reason) => Err(reason),
        Ok(grant) => {
            let approval_id = grant.approval_id.clone();
            if !in_use.contains_key(&approval_id) {
                let granted = NetworkGranted { grant };
                grants.recorder().commit(move |writer| writer.record(&granted)).await?;
            }
            let holds = in_use.entry(approval_id.clone()).or_default().subscribe();
            Ok(Permit { approval_id, holds })
        }
    };
    for waiter in waiters {
        let _ = waiter.send(verdict.clone());
    }
    Ok(())
}
