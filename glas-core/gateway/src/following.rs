//! Reading records as they are written: one run's, or the whole store's.

use std::collections::VecDeque;
use std::time::Duration;

use glas_core::actor::Caller;
use glas_core::event::Event;
use glas_core::harness::{Feed, Follower};
use glas_core::{Code, Error, Result, async_trait};
use glas_store::SessionWatch;
use tokio::sync::broadcast::{self, error::RecvError};
use tokio::time::Instant;

use crate::Gateway;

/// How often the feed is asked for what another process may have written.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// The most records that one reader has in memory.
const PAGE: u32 = 128;

struct Following {
    gateway: Gateway,
    run_id: String,
    session_id: String,
    /// The newest record that is in `ready` or was handed out.
    seq: u64,
    ready: VecDeque<Event>,
    /// Absent when the run is not going on in this process.
    live: Option<broadcast::Receiver<Event>>,
    /// Wakes it when there is no `live`.
    watch: Option<SessionWatch>,
    /// Whether the store may hold records that `live` will not bring.
    behind: bool,
    ended: bool,
}

impl Gateway {
    pub(crate) async fn follower(
        &self,
        caller: &Caller,
        run: &str,
        after: u64,
    ) -> Result<Box<dyn Follower>> {
        let run = self.visible_run(caller, run).await?;
        Ok(Box::new(Following {
            gateway: self.clone(),
            live: self.traffic.listen(&run.session_id, &run.evidence.run_id),
            run_id: run.evidence.run_id,
            session_id: run.session_id,
            seq: after,
            ready: VecDeque::new(),
            watch: None,
            behind: true,
            ended: false,
        }))
    }

    pub(crate) async fn read_feed(
        &self,
        caller: &Caller,
        after: Option<u64>,
        timeout: Duration,
    ) -> Result<Feed> {
        if caller.limits.is_some() {
            return Err(Error::new(
                Code::FORBIDDEN,
                "only an operator may read every run's records",
            )
            .hint("follow one run instead"));
        }
        let began = Instant::now();
        let mut feed = self.store.feed(after, PAGE).await?;
        while feed.records.is_empty() && began.elapsed() < timeout {
            tokio::time::sleep(LOOK_INTERVAL).await;
            feed = self.store.feed(Some(feed.cursor), PAGE).await?;
        }
        Ok(feed)
    }
}

impl Following {
    async fn catch_up(&mut self) -> Result<()> {
        let (run_id, seq) = (self.run_id.clone(), self.seq);
        let read = move |store: &glas_store::Transaction<'_>| {
            Ok((store.records_after(&run_id, seq, PAGE)?, store.run(&run_id)?.evidence))
        };
        let (records, evidence) = self.gateway.store.read(read).await?;
        self.behind = records.len() == PAGE as usize;
        self.seq = records.last().map_or(seq, |record| record.seq);
        self.ready.extend(records.into_iter().map(|record| Event::Record(Box::new(record))));
        if !self.behind && evidence.outcome.is_some() {
            self.ready.push_back(Event::Finished(Box::new(evidence)));
        }
        Ok(())
    }

    async fn listen(&mut self) {
        let Some(live) = &mut self.live else {
            let watch = || self.gateway.store.watch(&self.session_id);
            self.watch.get_or_insert_with(watch).changed().await;
            self.behind = true;
            // Its owner may have died. Recovery must not be dropped halfway with this future.
            let (gateway, session_id) = (self.gateway.clone(), self.session_id.clone());
            if !gateway.traffic.runs_in(&session_id) {
                let _ =
                    tokio::spawn(async move { gateway.try_own(&session_id).await.is_ok() }).await;
            }
            return;
        };
        match live.recv().await {
            Ok(Event::Record(record)) if record.run_id != self.run_id || record.seq <= self.seq => {
            }
            Ok(Event::Record(record)) if record.seq == self.seq + 1 => {
                self.seq = record.seq;
                self.ready.push_back(Event::Record(record));
            }
            Ok(Event::Record(_) | Event::Finished(_)) | Err(RecvError::Lagged(_)) => {
                self.behind = true;
            }
            Ok(event) => self.ready.push_back(event),
            Err(RecvError::Closed) => (self.live, self.behind) = (None, true),
        }
    }
}

#[async_trait]
impl Follower for Following {
    async fn next(&mut self) -> Option<Event> {
        while !self.ended {
            if let Some(event) = self.ready.pop_front() {
                self.ended = matches!(event, Event::Finished(_) | Event::Aborted(_));
                return Some(event);
            }
            if !self.behind {
                self.listen().await;
            } else if let Err(error) = self.catch_up().await {
                self.ready.push_back(Event::Aborted(error));
            }
        }
        None
    }
}
