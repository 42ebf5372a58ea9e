//! Following one run's events as they happen, in whichever process the run is.

use std::collections::VecDeque;
use std::sync::Arc;

use glas_core::event::Event;
use glas_core::harness::Follower;
use glas_core::{Result, async_trait};
use glas_store::{SessionWatch, StoredRun};
use tokio::sync::broadcast::{self, error::RecvError};

use crate::queue::RunQueue;
use crate::sessions::Sessions;
use crate::storage::Storage;

/// The most records that one reader has in memory.
pub(super) const PAGE: u32 = 128;

pub(super) struct RunFollower {
    storage: Arc<Storage>,
    queue: Arc<RunQueue>,
    sessions: Arc<Sessions>,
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

impl RunFollower {
    pub(super) fn new(
        storage: &Arc<Storage>,
        queue: &Arc<RunQueue>,
        sessions: &Arc<Sessions>,
        run: StoredRun,
        after: u64,
    ) -> Self {
        Self {
            storage: storage.clone(),
            queue: queue.clone(),
            sessions: sessions.clone(),
            live: queue.listen(&run.session_id, &run.evidence.run_id),
            run_id: run.evidence.run_id,
            session_id: run.session_id,
            seq: after,
            ready: VecDeque::new(),
            watch: None,
            behind: true,
            ended: false,
        }
    }

    async fn catch_up(&mut self) -> Result<()> {
        let (run_id, seq) = (self.run_id.clone(), self.seq);
        let read = move |store: &glas_store::Transaction<'_>| {
            Ok((store.records_after(&run_id, seq, PAGE)?, store.run(&run_id)?.evidence))
        };
        let (records, evidence) = self.storage.store().read(read).await?;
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
            let watch = || self.storage.store().watch(&self.session_id);
            self.watch.get_or_insert_with(watch).changed().await;
            self.behind = true;
            // Its owner may have died. Recovery must not be dropped halfway with this future.
            let (sessions, session_id) = (self.sessions.clone(), self.session_id.clone());
            if !self.queue.runs_in(&session_id) {
                let _ =
                    tokio::spawn(async move { sessions.try_own(&session_id).await.is_ok() }).await;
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
impl Follower for RunFollower {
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
