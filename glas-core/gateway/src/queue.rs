//! The runs of this process: how many may work at once, who follows them, and stopping them all.

mod unstarted;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use glas_core::channel::Load;
use glas_core::event::Event;
use glas_core::{Code, Error, Result};
use glas_journal::lock;
use serde::Deserialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, broadcast, watch};

use self::unstarted::UnstartedRuns;

/// How far a follower may fall behind before it goes back to the store.
const FOLLOWER_BACKLOG: usize = 128;

/// What a long-lived process takes on.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Capacity {
    /// Runs at work at once, those that wait for a person included.
    pub max_runs: std::num::NonZeroU16,
    /// Runs that wait for their turn.
    pub max_queued: u16,
    /// How long runs may go on once the process has been told to stop.
    pub drain_seconds: u32,
}

impl Default for Capacity {
    fn default() -> Self {
        let max_runs = std::num::NonZeroU16::MIN.saturating_add(511);
        Self { max_runs, max_queued: 512, drain_seconds: 30 }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    #[default]
    Open,
    /// No run is accepted, and none waits for a person.
    Draining,
    /// Every run is interrupted.
    Halting,
}

#[derive(Default)]
pub(crate) struct RunQueue {
    bounds: OnceLock<(Capacity, Arc<Semaphore>)>,
    phase: watch::Sender<Phase>,
    load: watch::Sender<Load>,
    /// Each run's id and where its events go, by session.
    live: Mutex<HashMap<String, (String, broadcast::Sender<Event>)>>,
    pub(crate) unstarted: UnstartedRuns,
}

/// One run's place in the process, from before it is accepted until it has ended.
pub(crate) struct QueueSlot {
    queue: Arc<RunQueue>,
    session_id: Option<String>,
    running: bool,
    permit: Option<OwnedSemaphorePermit>,
}

impl RunQueue {
    pub(crate) fn bound(&self, capacity: Capacity) {
        let turns = Semaphore::new(capacity.max_runs.get().into());
        let _ = self.bounds.set((capacity, Arc::new(turns)));
    }

    /// Fails when the queue is full, or the process is stopping.
    pub(crate) fn take_slot(self: &Arc<Self>) -> Result<QueueSlot> {
        let room = self.bounds.get().map_or(usize::MAX, |(capacity, _)| {
            usize::from(capacity.max_runs.get()) + usize::from(capacity.max_queued)
        });
        let mut refusal = None;
        self.load.send_modify(|load| {
            if *self.phase.borrow() != Phase::Open {
                refusal = Some(("the gateway is stopping", "try again when it has restarted"));
            } else if load.running + load.queued >= room {
                refusal = Some((
                    "the gateway's queue of runs is full",
                    "try again shortly, or raise `max_runs` or `max_queued` under `[serve]`",
                ));
            } else {
                load.queued += 1;
            }
        });
        match refusal {
            Some((cause, fix)) => Err(Error::new(Code::BUSY, cause).hint(fix)),
            None => Ok(QueueSlot {
                queue: Arc::clone(self),
                session_id: None,
                running: false,
                permit: None,
            }),
        }
    }

    pub(crate) fn load(&self) -> Load {
        *self.load.borrow()
    }

    pub(crate) fn runs_in(&self, session_id: &str) -> bool {
        lock(&self.live).contains_key(session_id)
    }

    /// The events from now on, if the run is going on in this process.
    pub(crate) fn listen(
        &self,
        session_id: &str,
        run_id: &str,
    ) -> Option<broadcast::Receiver<Event>> {
        let live = lock(&self.live);
        live.get(session_id).filter(|(id, _)| id == run_id).map(|(_, events)| events.subscribe())
    }

    pub(crate) fn enter(&self, phase: Phase) {
        self.phase.send_modify(|current| *current = phase.max(*current));
    }

    pub(crate) async fn stopping(&self) {
        let _ = self.phase.subscribe().wait_for(|phase| *phase != Phase::Open).await;
    }

    pub(crate) async fn drained(&self) {
        self.stopping().await;
        let _ = self.load.subscribe().wait_for(|load| *load == Load::default()).await;
    }

    pub(crate) fn is_halting(&self) -> bool {
        *self.phase.borrow() == Phase::Halting
    }
}

impl QueueSlot {
    /// Names the run, whose session this process has claimed. Returns where its events go.
    pub(crate) fn register(&mut self, session_id: &str, run_id: &str) -> broadcast::Sender<Event> {
        let events = broadcast::Sender::new(FOLLOWER_BACKLOG);
        lock(&self.queue.live).insert(session_id.to_owned(), (run_id.to_owned(), events.clone()));
        self.session_id = Some(session_id.to_owned());
        events
    }

    /// Waits until the run may work. Turns are given in order.
    pub(crate) async fn turn(&mut self) {
        if let Some((_, turns)) = self.queue.bounds.get() {
            self.permit = Arc::clone(turns).acquire_owned().await.ok();
        }
        self.running = true;
        self.queue.load.send_modify(|load| {
            (load.queued, load.running) = (load.queued - 1, load.running + 1);
        });
    }
}

impl Drop for QueueSlot {
    fn drop(&mut self) {
        if let Some(session_id) = &self.session_id {
            lock(&self.queue.live).remove(session_id);
        }
        self.queue.load.send_modify(|load| {
            *if self.running { &mut load.running } else { &mut load.queued } -= 1;
        });
    }
}
