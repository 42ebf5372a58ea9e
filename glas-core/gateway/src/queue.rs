//! The runs of this process: how many may work at once, who follows them, and stopping them all.

mod turn;
mod unstarted;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use glas_core::channel::Load;
use glas_core::event::Event;
use glas_core::{Code, Error, Result};
use glas_journal::lock;
use serde::Deserialize;
use tokio::sync::{broadcast, watch};

pub(crate) use self::turn::Turn;
use self::unstarted::UnstartedRuns;

/// How far a follower may fall behind before it goes back to the store.
const FOLLOWER_BACKLOG: usize = 128;

/// What a long-lived process takes on.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Capacity {
    /// Runs at work at once.
    pub max_runs: std::num::NonZeroU16,
    /// Runs that wait, for their turn or for a person.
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
    capacity: OnceLock<Capacity>,
    phase: watch::Sender<Phase>,
    counts: watch::Sender<Counts>,
    /// The new runs that wait for a turn, in order.
    new_line: tokio::sync::Mutex<()>,
    /// The answered runs that do.
    answered_line: tokio::sync::Mutex<()>,
    /// Each run's id and where its events go, by session.
    live: Mutex<HashMap<String, (String, broadcast::Sender<Event>)>>,
    pub(crate) unstarted: UnstartedRuns,
}

#[derive(Default)]
struct Counts {
    load: Load,
    /// How many runs are in the answered line. No new run starts before them.
    answered: usize,
}

/// Counts a run in the answered line until it is dropped.
struct InAnsweredLine<'a>(&'a RunQueue);

/// One run's place in the process, from before it is accepted until it has ended.
pub(crate) struct QueueSlot {
    queue: Arc<RunQueue>,
    session_id: Option<String>,
    turn: Arc<Turn>,
}

impl RunQueue {
    pub(crate) fn bound(&self, capacity: Capacity) {
        let _ = self.capacity.set(capacity);
    }

    /// Fails when the queue is full, or the process is stopping.
    pub(crate) fn take_slot(self: &Arc<Self>) -> Result<QueueSlot> {
        let room = self.capacity.get().map_or(usize::MAX, |capacity| {
            usize::from(capacity.max_runs.get()) + usize::from(capacity.max_queued)
        });
        let mut refusal = None;
        self.counts.send_modify(|Counts { load, .. }| {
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
                turn: Arc::new(Turn::new(self)),
            }),
        }
    }

    pub(crate) fn load(&self) -> Load {
        self.counts.borrow().load
    }

    /// Waits until one more run may work, and counts it as running. Turns are given in order.
    async fn take_turn(&self, is_answered: bool) {
        let max_runs = self.capacity.get().map_or(usize::MAX, |it| it.max_runs.get().into());
        let _counted = is_answered.then(|| InAnsweredLine::join(self));
        let _first = if is_answered { &self.answered_line } else { &self.new_line }.lock().await;
        let mut changes = self.counts.subscribe();
        let take = |Counts { load, answered }: &mut Counts| {
            let is_free = load.running < max_runs && (is_answered || *answered == 0);
            if is_free {
                (load.queued, load.running) = (load.queued - 1, load.running + 1);
            }
            is_free
        };
        while !self.counts.send_if_modified(take) {
            let _ = changes.changed().await;
        }
    }

    /// Counts a run that was at work as queued again, however full the queue is.
    fn give_turn_back(&self) {
        self.counts.send_modify(|Counts { load, .. }| {
            (load.queued, load.running) = (load.queued + 1, load.running - 1);
        });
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
        let _ = self.counts.subscribe().wait_for(|counts| counts.load == Load::default()).await;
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

    pub(crate) fn turn(&self) -> &Arc<Turn> {
        &self.turn
    }
}

impl<'a> InAnsweredLine<'a> {
    fn join(queue: &'a RunQueue) -> Self {
        queue.counts.send_modify(|counts| counts.answered += 1);
        Self(queue)
    }
}

impl Drop for InAnsweredLine<'_> {
    fn drop(&mut self) {
        self.0.counts.send_modify(|counts| counts.answered -= 1);
    }
}

impl Drop for QueueSlot {
    fn drop(&mut self) {
        if let Some(session_id) = &self.session_id {
            lock(&self.queue.live).remove(session_id);
        }
        let was_running = self.turn.end();
        self.queue.counts.send_modify(|Counts { load, .. }| {
            *if was_running { &mut load.running } else { &mut load.queued } -= 1;
        });
    }
}
