//! A run's turn to work, which it gives back while it and all its subagents only wait for a person.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use glas_core::async_trait;
use glas_enforce::RunTurn;
use glas_journal::lock;

use super::RunQueue;

/// A run shares it with its subagents.
pub(crate) struct Turn {
    queue: Arc<RunQueue>,
    state: Mutex<State>,
    /// Lets only one of the run's calls stand in line for it.
    taking: tokio::sync::Mutex<()>,
}

struct State {
    is_held: bool,
    has_ended: bool,
    /// How many things the run does at once. A subagent works in place of the call that started
    /// it, so only calls that run side by side add to this.
    branches: usize,
    /// How many of them wait for a person.
    waits: usize,
}

/// Calls that run side by side. The last one to end carries the run on.
pub(crate) struct Branches<'a> {
    turn: &'a Turn,
    extra: AtomicUsize,
}

impl Turn {
    pub(super) fn new(queue: &Arc<RunQueue>) -> Self {
        let state = State { is_held: false, has_ended: false, branches: 1, waits: 0 };
        Self {
            queue: Arc::clone(queue),
            state: state.into(),
            taking: tokio::sync::Mutex::default(),
        }
    }

    /// Returns once the run may work. One that goes on after an answer comes before new ones.
    pub(crate) async fn wait_for(&self, is_answered: bool) {
        let _taking = self.taking.lock().await;
        let is_needed = {
            let state = lock(&self.state);
            !state.is_held && !state.has_ended
        };
        if is_needed {
            self.queue.take_turn(is_answered).await;
            lock(&self.state).is_held = true;
        }
    }

    /// Takes the turn again after a wait that ended with no answer, as when a subagent ran out of time.
    pub(crate) async fn keep(&self) {
        let only_waits = lock(&self.state).only_waits();
        if !only_waits {
            self.wait_for(true).await;
        }
    }

    pub(crate) fn branch(&self, calls: usize) -> Branches<'_> {
        let extra = calls.saturating_sub(1);
        lock(&self.state).branches += extra;
        Branches { turn: self, extra: extra.into() }
    }

    /// Says whether the run was at work.
    pub(super) fn end(&self) -> bool {
        let mut state = lock(&self.state);
        state.has_ended = true;
        std::mem::take(&mut state.is_held)
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.state);
        change(&mut state);
        if state.only_waits() && std::mem::take(&mut state.is_held) {
            self.queue.give_turn_back();
        }
    }
}

impl State {
    fn only_waits(&self) -> bool {
        self.waits >= self.branches
    }
}

#[async_trait]
impl RunTurn for Turn {
    fn begin_wait(&self) {
        self.change(|state| state.waits += 1);
    }

    fn end_wait(&self) {
        lock(&self.state).waits -= 1;
    }

    async fn take(&self) {
        self.wait_for(true).await;
    }
}

impl Branches<'_> {
    pub(crate) fn end_one(&self) {
        let less = |extra: usize| extra.checked_sub(1);
        if self.extra.fetch_update(Ordering::Relaxed, Ordering::Relaxed, less).is_ok() {
            self.turn.change(|state| state.branches -= 1);
        }
    }
}

impl Drop for Branches<'_> {
    fn drop(&mut self) {
        let extra = *self.extra.get_mut();
        if extra > 0 {
            self.turn.change(|state| state.branches -= extra);
        }
    }
}
