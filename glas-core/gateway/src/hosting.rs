//! Running channels: for as long as `serve` lasts, or briefly after a command.

mod context;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{OptionFuture, join_all};
use glas_core::channel::{Channel, ChannelContext};
use glas_core::{Code, Error, Result};
use glas_store::Claim;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use self::context::Context;
use crate::Gateway;
use crate::traffic::{Capacity, Phase};

/// How long a channel has for its last words.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
/// How often a standby looks whether a channel's one reader is gone.
const TAKEOVER_INTERVAL: Duration = Duration::from_millis(250);

/// A channel, and its extension's id.
pub type Hosted = (&'static str, Arc<dyn Channel>);

impl Gateway {
    /// What the channel `id` is given outside `serve`.
    pub fn channel_context(&self, id: &'static str) -> Arc<dyn ChannelContext> {
        Arc::new(Context { gateway: self.clone(), id, peers: Arc::new([]) })
    }

    /// Makes this the gateway of a long-lived process.
    pub fn stay(&self, capacity: Capacity) {
        self.traffic.bound(capacity);
    }

    /// Whether more runs may follow in this process, so that a sandbox is worth keeping.
    pub(crate) fn is_staying(&self) -> bool {
        self.traffic.is_bounded()
    }

    /// Runs `channels` until one fails or `stop` returns, then drains. When `stop` returns a second
    /// time, runs are interrupted at once.
    pub async fn serve(
        &self,
        channels: Vec<Hosted>,
        capacity: Capacity,
        mut stop: impl AsyncFnMut(),
    ) -> Result<()> {
        self.catalog()?;
        self.stay(capacity);
        let peers: Arc<[Hosted]> = channels.into();
        let mut tasks = JoinSet::new();
        for (id, channel) in peers.iter().cloned() {
            let context =
                Arc::new(Context { gateway: self.clone(), id, peers: Arc::clone(&peers) });
            tasks.spawn(self.clone().host((id, channel), context));
        }
        let result = tokio::select! {
            () = stop() => Ok(()),
            Err(error) = first_failure(&mut tasks) => Err(error),
        };
        self.traffic.enter(Phase::Draining);
        let load = self.traffic.load();
        tracing::info!(running = load.running, queued = load.queued, "stopping");
        tokio::select! {
            () = self.traffic.drained() => {}
            () = stop() => {}
            () = sleep(Duration::from_secs(capacity.drain_seconds.into())) => {}
        }
        self.traffic.enter(Phase::Halting);
        self.traffic.drained().await;
        let _ = timeout(FLUSH_TIMEOUT, async { while tasks.join_next().await.is_some() {} }).await;
        tasks.shutdown().await;
        result
    }

    /// Lets `channels` send what this process has recorded, unless another process is doing so.
    pub async fn flush(&self, channels: Vec<Hosted>) {
        if !self.store.has_written() {
            return;
        }
        let flushes = channels.into_iter().map(async |(id, channel)| {
            let Ok(Some(_claim)) = self.try_lead(id, &*channel).await else { return };
            if let Err(error) = channel.flush(self.channel_context(id)).await {
                tracing::warn!(channel = id, %error, "could not send everything");
            }
        });
        let _ = timeout(FLUSH_TIMEOUT, join_all(flushes)).await;
    }

    /// A reader whose lease lapses is dropped at once, and stands by like any other.
    async fn host(self, (id, channel): Hosted, context: Arc<Context>) -> Result<()> {
        let mut told = false;
        loop {
            match self.try_lead(id, &*channel).await {
                Ok(Some(claim)) => {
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
                Ok(None) if told => {}
                Ok(None) => {
                    tracing::info!(
                        channel = id,
                        "another process has this channel; waiting to take over"
                    );
                    told = true;
                }
                Err(error) if self.may_pass(&error) => {}
                Err(error) => return Err(error),
            }
            if timeout(TAKEOVER_INTERVAL, self.traffic.stopping()).await.is_ok() {
                return Ok(());
            }
        }
    }

    /// A database server comes back by itself, which a file does not.
    fn may_pass(&self, error: &Error) -> bool {
        self.store.is_shared() && [Code::STORE_UNAVAILABLE, Code::INTERRUPTED].contains(&error.code)
    }

    /// The right to work the channel, with the claim that it takes; `None` while another process has it.
    async fn try_lead(&self, id: &str, channel: &dyn Channel) -> Result<Option<Option<Claim>>> {
        if !channel.is_exclusive() {
            return Ok(Some(None));
        }
        Ok(self.store.try_claim(&claim_name(id)).await?.map(Some))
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
