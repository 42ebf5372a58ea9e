//! Running channels: for as long as `serve` lasts, or briefly after a command.

mod context;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{OptionFuture, join_all};
use glas_core::channel::{Channel, ChannelContext};
use glas_core::harness::Harness;
use glas_core::{Code, Error, Result};
use glas_store::Claim;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use self::context::HostedContext;
use crate::queue::{Phase, RunQueue};
use crate::storage::Storage;

/// How long a channel has to send what is still unsent.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
/// How often a standby looks whether the process that has a channel is gone.
const TAKEOVER_INTERVAL: Duration = Duration::from_millis(250);

/// A channel, and its extension's id.
pub type Hosted = (&'static str, Arc<dyn Channel>);

/// Runs channels, and gives each its context.
#[derive(Clone)]
pub(crate) struct Channels {
    storage: Arc<Storage>,
    queue: Arc<RunQueue>,
    harness: Arc<dyn Harness>,
}

/// Whether this process may work a channel.
enum Lead {
    /// It may. An exclusive channel comes with the claim that keeps other processes out.
    Here(Option<Claim>),
    Elsewhere,
}

impl Channels {
    pub(crate) fn new(
        storage: &Arc<Storage>,
        queue: &Arc<RunQueue>,
        harness: Arc<dyn Harness>,
    ) -> Self {
        Self { storage: storage.clone(), queue: queue.clone(), harness }
    }

    /// What the extension `id` is given outside `serve`.
    pub(crate) fn context(&self, id: &'static str) -> Arc<dyn ChannelContext> {
        self.context_among(id, Arc::new([]))
    }

    /// Once it is to stop, runs have `drain_time` to end by themselves.
    pub(crate) async fn serve(
        &self,
        channels: Vec<Hosted>,
        drain_time: Duration,
        mut stop: impl AsyncFnMut(),
    ) -> Result<()> {
        let peers: Arc<[Hosted]> = channels.into();
        let mut tasks = JoinSet::new();
        for (id, channel) in peers.iter().cloned() {
            let context = self.context_among(id, Arc::clone(&peers));
            tasks.spawn(self.clone().host((id, channel), context));
        }
        let result = tokio::select! {
            () = stop() => Ok(()),
            Err(error) = first_failure(&mut tasks) => Err(error),
        };
        self.queue.enter(Phase::Draining);
        let load = self.queue.load();
        tracing::info!(running = load.running, queued = load.queued, "stopping");
        tokio::select! {
            () = self.queue.drained() => {}
            () = stop() => {}
            () = sleep(drain_time) => {}
        }
        self.queue.enter(Phase::Halting);
        self.queue.drained().await;
        let _ = timeout(FLUSH_TIMEOUT, async { while tasks.join_next().await.is_some() {} }).await;
        tasks.shutdown().await;
        result
    }

    /// Lets `channels` send what this process has recorded, unless another process is doing so.
    pub(crate) async fn flush(&self, channels: Vec<Hosted>) {
        if !self.storage.store().has_written() {
            return;
        }
        let flushes = channels.into_iter().map(async |(id, channel)| {
            let Ok(Lead::Here(_claim)) = self.try_lead(id, &*channel).await else { return };
            if let Err(error) = channel.flush(self.context(id)).await {
                tracing::warn!(channel = id, %error, "could not send everything");
            }
        });
        let _ = timeout(FLUSH_TIMEOUT, join_all(flushes)).await;
    }

    fn context_among(&self, id: &'static str, peers: Arc<[Hosted]>) -> Arc<HostedContext> {
        Arc::new(HostedContext::new(&self.storage, &self.queue, &self.harness, id, peers))
    }

    /// Serves one channel whenever this process may, and stands by while another does. A channel
    /// whose lease lapses is dropped at once, since another process may be taking it over.
    async fn host(self, (id, channel): Hosted, context: Arc<HostedContext>) -> Result<()> {
        let mut told = false;
        loop {
            match self.try_lead(id, &*channel).await {
                Ok(Lead::Here(claim)) => {
                    let lapsed = claim.as_ref().map(Claim::lapsed);
                    tokio::select! {
                        biased;
                        Some(error) = OptionFuture::from(lapsed) => {
                            tracing::warn!(channel = id, %error, "gave the channel up");
                        }
                        ended = channel.serve(context.clone()) => match ended {
                            Err(error) if self.may_pass(&error) => {
                                tracing::warn!(channel = id, %error, "starting the channel again");
                            }
                            ended => return ended.map_err(|e| e.context(format!("the channel `{id}`"))),
                        },
                    }
                }
                Ok(Lead::Elsewhere) if told => {}
                Ok(Lead::Elsewhere) => {
                    tracing::info!(
                        channel = id,
                        "another process has this channel; waiting to take over"
                    );
                    told = true;
                }
                Err(error) if self.may_pass(&error) => {}
                Err(error) => return Err(error),
            }
            if timeout(TAKEOVER_INTERVAL, self.queue.stopping()).await.is_ok() {
                return Ok(());
            }
        }
    }

    /// A database server comes back by itself, which a file does not.
    fn may_pass(&self, error: &Error) -> bool {
        self.storage.store().is_shared()
            && [Code::STORE_UNAVAILABLE, Code::INTERRUPTED].contains(&error.code)
    }

    async fn try_lead(&self, id: &str, channel: &dyn Channel) -> Result<Lead> {
        if !channel.is_exclusive() {
            return Ok(Lead::Here(None));
        }
        Ok(self
            .storage
            .store()
            .try_claim(&claim_name(id))
            .await?
            .map_or(Lead::Elsewhere, |claim| Lead::Here(Some(claim))))
    }
}

fn claim_name(channel_id: &str) -> String {
    format!("channel-{channel_id}")
}

async fn first_failure(tasks: &mut JoinSet<Result<()>>) -> Result<()> {
    while let Some(ended) = tasks.join_next().await {
        ended.map_err(|_| {
            Error::new(Code::INTERNAL, "a channel panicked").hint("report it to its authors")
        })??;
    }
    Ok(())
}
