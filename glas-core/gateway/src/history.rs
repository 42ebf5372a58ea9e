//! Reading what runs have done: their evidence, journals, transcripts, patches and bundles.

mod finding;
mod following;
mod transcripts;

use std::sync::Arc;
use std::time::{Duration, Instant};

use glas_core::actor::Caller;
use glas_core::evidence::ExecutionEvidence;
use glas_core::harness::{Feed, Follower, Journal, Page};
use glas_core::session::Session;
use glas_core::{Code, Error, Result};
use glas_store::{Chain, StoredRun, is_channel_chain};
use serde_json::Value;

use self::following::{PAGE, RunFollower};
use crate::folders::keys;
use crate::queue::RunQueue;
use crate::sessions::Sessions;
use crate::storage::Storage;
use crate::{access, waiting};

/// How often the feed is asked for what another process may have written.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) struct RunHistory {
    storage: Arc<Storage>,
    queue: Arc<RunQueue>,
    sessions: Arc<Sessions>,
}

impl RunHistory {
    pub(crate) fn new(
        storage: &Arc<Storage>,
        queue: &Arc<RunQueue>,
        sessions: &Arc<Sessions>,
    ) -> Self {
        Self { storage: storage.clone(), queue: queue.clone(), sessions: sessions.clone() }
    }

    pub(crate) async fn session(&self, caller: &Caller, name: &str) -> Result<Session> {
        self.sessions.recover_all().await?;
        Ok(self.sessions.names().session_to_read(caller, name).await?.session)
    }

    pub(crate) async fn sessions(&self, caller: &Caller, page: Page) -> Result<Vec<Session>> {
        self.sessions.recover_all().await?;
        let actor = access::only_actor(caller);
        self.storage.store().read(move |store| store.sessions(actor.as_ref(), &page)).await
    }

    /// That of a run which goes on is added up from its records so far.
    pub(crate) async fn evidence(&self, run: StoredRun) -> Result<ExecutionEvidence> {
        let mut evidence = run.evidence;
        if evidence.outcome.is_none() {
            self.storage.ledger(&evidence.run_id).await?.fill(&mut evidence);
            self.queue.unstarted.mark(&mut evidence);
        }
        Ok(evidence)
    }

    pub(crate) async fn journal(&self, caller: &Caller, run: &str) -> Result<Journal> {
        if is_channel_chain(run) && caller.limits.is_none() {
            let name = run.to_owned();
            let chain =
                self.storage.store().read(move |store| store.checked_chain(&name, Chain::Own));
            return Ok(Journal { records: chain.await?, later: Vec::new() });
        }
        let run = self.sessions.names().run_to_read(caller, run).await?;
        waiting::expire_overdue(&self.storage, &run).await?;
        self.storage.checked_journal(&run).await
    }

    pub(crate) async fn patch(&self, caller: &Caller, run: &str) -> Result<Vec<u8>> {
        self.storage.patch(&self.sessions.names().ended_run(caller, run).await?.evidence).await
    }

    /// Signing fails if the stored evidence does not say what the records say.
    pub(crate) async fn bundle(
        &self,
        caller: &Caller,
        run: &str,
        with_transcript: bool,
    ) -> Result<Value> {
        let run = self.sessions.names().ended_run(caller, run).await?;
        let journal = self.storage.checked_journal(&run).await?;
        let transcript =
            if with_transcript { Some(self.to_bundle(&run, &journal).await?) } else { None };
        keys(self.storage.folders().data()).sign_with(&run.evidence, &journal.records, transcript)
    }

    pub(crate) async fn follow(
        &self,
        caller: &Caller,
        run: &str,
        after: u64,
    ) -> Result<Box<dyn Follower>> {
        let run = self.sessions.names().run_to_read(caller, run).await?;
        Ok(Box::new(RunFollower::new(&self.storage, &self.queue, &self.sessions, run, after)))
    }

    pub(crate) async fn feed(
        &self,
        caller: &Caller,
        after: Option<u64>,
        timeout: Duration,
    ) -> Result<Feed> {
        if caller.limits.is_some() {
            let cause = "only an operator may read every run's records";
            return Err(Error::new(Code::FORBIDDEN, cause).hint("follow one run instead"));
        }
        let (began, store) = (Instant::now(), self.storage.store());
        let mut feed = store.feed(after, PAGE).await?;
        while feed.records.is_empty() && began.elapsed() < timeout {
            tokio::time::sleep(POLL_INTERVAL).await;
            feed = store.feed(Some(feed.cursor), PAGE).await?;
        }
        Ok(feed)
    }
}
