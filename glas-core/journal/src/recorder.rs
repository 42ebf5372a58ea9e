//! The one way into a run's journal: it masks, writes, and only then tells the caller.

use std::sync::{Arc, Mutex, OnceLock};

use glas_core::actor::Actor;
use glas_core::event::Event;
use glas_core::journal::Body;
use glas_core::session::SessionState;
use glas_core::{Code, Error, Result};
use glas_store::{Durability, Store, StoredRun, StoredSession, Transaction};
use tokio::sync::oneshot;

use crate::events::EventHold;
use crate::results::RunningOutputs;
use crate::session_state::StateTracker;
use crate::{EventSink, Masker, as_recordable, lock};

/// Writes about one run, on behalf of one actor.
pub struct Recorder {
    run_id: String,
    session_id: String,
    actor: Actor,
    first_masker: Masker,
    /// Replaces the first once the secrets that come from commands have been read.
    full_masker: OnceLock<Masker>,
    store: Store,
    subagent: bool,
    events: Option<EventSink>,
    /// The first write that failed with nobody waiting for it. It fails every later one.
    failure: Mutex<Option<Error>>,
    state: Mutex<StateTracker>,
    outputs: RunningOutputs,
}

/// One transaction of a [`Recorder`].
pub struct JournalWriter<'a> {
    store: &'a Transaction<'a>,
    recorder: &'a Recorder,
    events: Vec<Event>,
}

impl Recorder {
    /// Writes about `run` on behalf of `actor`, and sends no events.
    pub fn new(store: &Store, run: &StoredRun, actor: &Actor, masker: Masker) -> Self {
        Self {
            run_id: run.evidence.run_id.clone(),
            session_id: run.session_id.clone(),
            actor: actor.clone(),
            first_masker: masker,
            full_masker: OnceLock::new(),
            store: store.clone(),
            subagent: run.evidence.parent_run_id.is_some(),
            events: None,
            failure: Mutex::default(),
            state: Mutex::default(),
            outputs: Mutex::default(),
        }
    }

    /// Makes it the recorder of a live run, whose session is in `state`.
    pub fn live(self, events: EventSink, state: SessionState) -> Self {
        Self { events: Some(events), state: StateTracker::starting_in(state).into(), ..self }
    }

    /// For a subagent, whose records, notices and questions go to this run's caller.
    pub fn for_subagent(&self, run: &StoredRun, masker: Masker) -> Self {
        Self { events: self.events.clone(), ..Self::new(&self.store, run, &self.actor, masker) }
    }

    pub fn run_id(&self) -> &str {
        &self.run_id
    }

    pub fn session_id(&self) -> &str {
        &self.session_id
    }

    pub fn actor(&self) -> &Actor {
        &self.actor
    }

    pub fn is_subagent(&self) -> bool {
        self.subagent
    }

    pub fn keeps_results(&self) -> bool {
        let retention = self.store.retention();
        retention.keep && retention.keep_days != Some(0)
    }

    pub(crate) fn outputs(&self) -> &RunningOutputs {
        &self.outputs
    }

    pub fn masker(&self) -> &Masker {
        self.full_masker.get().unwrap_or(&self.first_masker)
    }

    /// Masks with `masker` from now on, for everyone who holds this recorder. It works once.
    pub fn replace_masker(&self, masker: Masker) -> Result<()> {
        let twice = |_| Error::new(Code::INTERNAL, "a run's secrets were read twice");
        self.full_masker.set(masker).map_err(twice)
    }

    /// Writes all of `job` or none of it, and waits until that and all before it are on the disk.
    pub async fn commit<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(&mut JournalWriter<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.write(Durability::Synced, job).await
    }

    /// Writes all of `job` or none of it, and waits for that.
    pub async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        durability: Durability,
        job: impl FnOnce(&mut JournalWriter<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (done, result) = oneshot::channel();
        self.submit(durability, job, |outcome| drop(done.send(outcome)))?;
        result.await.map_err(|_| Error::new(Code::STORE_UNAVAILABLE, "the store has stopped"))?
    }

    /// Queues a write that no action waits for.
    pub fn post(
        self: &Arc<Self>,
        job: impl FnOnce(&mut JournalWriter<'_>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.queue(Durability::Ordered, None, job)
    }

    /// Starts a write to the disk, and goes on meanwhile. The next [`commit`](Self::commit) waits
    /// for it or fails with it, and the caller hears of nothing later before it.
    pub fn begin_commit(
        self: &Arc<Self>,
        job: impl FnOnce(&mut JournalWriter<'_>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.queue(Durability::Synced, self.events.as_ref().map(EventSink::hold), job)
    }

    fn queue(
        self: &Arc<Self>,
        durability: Durability,
        hold: Option<EventHold>,
        job: impl FnOnce(&mut JournalWriter<'_>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let recorder = Arc::clone(self);
        self.submit(durability, job, move |outcome| {
            if let Err(error) = outcome {
                lock(&recorder.failure).get_or_insert(error);
            }
            drop(hold);
        })
    }

    pub fn post_record(self: &Arc<Self>, body: impl Body + Send + 'static) -> Result<()> {
        self.post(move |writer| writer.record(&body))
    }

    /// Waits for the queued writes and reports one that failed. Later writes are tried afresh.
    pub async fn drain(&self) -> Result<()> {
        self.store.read(|_| Ok(())).await?;
        lock(&self.failure).take().map_or(Ok(()), Err)
    }

    /// Tells the caller. A subagent's text is not the answer to them, so it is not passed on.
    pub fn emit(&self, event: Event) {
        let is_hidden = self.subagent && matches!(event, Event::Text(_));
        if let (Some(sink), false) = (&self.events, is_hidden) {
            sink.tell(event);
        }
    }

    pub fn notice(&self, text: &str) {
        self.emit(Event::Notice(self.masker().text(text).into_owned()));
    }

    /// Moves the session to `to`. A subagent leaves the session's state to its parent.
    pub fn enter(&self, to: SessionState) {
        if !self.subagent {
            lock(&self.state).enter(to, |event| self.emit(event));
        }
    }

    fn submit<T: 'static>(
        self: &Arc<Self>,
        durability: Durability,
        job: impl FnOnce(&mut JournalWriter<'_>) -> Result<T> + Send + 'static,
        done: impl FnOnce(Result<T>) + Send + 'static,
    ) -> Result<()> {
        self.healthy()?;
        let state = lock(&self.state).take_unsaved();
        let (writing, telling) = (Arc::clone(self), self.events.clone());
        let job = move |store: &Transaction<'_>| {
            writing.healthy()?;
            if let Some(state) = state {
                store.set_session_state(&writing.session_id, state)?;
            }
            let mut writer = JournalWriter { store, recorder: &writing, events: Vec::new() };
            Ok((job(&mut writer)?, writer.events))
        };
        self.store.submit(&self.session_id, durability, job, move |outcome| {
            done(outcome.map(|(value, events)| {
                if let Some(sink) = &telling {
                    for event in events {
                        sink.tell_at_once(event);
                    }
                }
                value
            }));
        })
    }

    fn healthy(&self) -> Result<()> {
        lock(&self.failure).clone().map_or(Ok(()), Err)
    }
}

impl<'a> JournalWriter<'a> {
    pub fn store(&self) -> &'a Transaction<'a> {
        self.store
    }

    pub fn recorder(&self) -> &'a Recorder {
        self.recorder
    }

    /// Changes the stored session of the recorder's run.
    pub fn update_session(&self, change: impl FnOnce(&mut StoredSession)) -> Result<StoredSession> {
        self.store.update_session(&self.recorder.session_id, change)
    }

    pub fn record<B: Body>(&mut self, body: &B) -> Result<()> {
        let Recorder { run_id, actor, .. } = self.recorder;
        self.record_in(run_id, actor, body)
    }

    /// Records in the chain of any run, on behalf of any actor.
    pub fn record_in<B: Body>(&mut self, run_id: &str, actor: &Actor, body: &B) -> Result<()> {
        let body = as_recordable(body, self.recorder.masker())?;
        let record = self.store.append(run_id, actor, B::TYPE, body)?;
        tracing::debug!(run_id, seq = record.seq, kind = B::TYPE, "recorded");
        self.emit(Event::Record(Box::new(record)));
        Ok(())
    }

    /// Records in the chain of a run that has ended. That is no event of the recorder's own run.
    pub fn record_later<B: Body>(&self, run_id: &str, actor: &Actor, body: &B) -> Result<()> {
        let body = as_recordable(body, self.recorder.masker())?;
        self.store.append(run_id, actor, B::TYPE, body).map(drop)
    }

    /// Tells the caller once the transaction has been committed.
    pub fn emit(&mut self, event: Event) {
        self.events.push(event);
    }
}
