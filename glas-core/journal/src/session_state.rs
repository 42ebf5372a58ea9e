//! A live run's view of its session's state.

use glas_core::event::Event;
use glas_core::session::SessionState;

#[derive(Default)]
pub(crate) struct StateTracker {
    /// `None` when no run is going on, so that nobody is told of changes.
    current: Option<SessionState>,
    /// A state is stored with the next write, so that it costs no transaction of its own.
    unsaved: Option<SessionState>,
}

impl StateTracker {
    pub(crate) fn starting_in(state: SessionState) -> Self {
        Self { current: Some(state), unsaved: None }
    }

    /// Moves to `to`, by way of `processing` and `idle` where there is no direct step to it.
    pub(crate) fn enter(&mut self, to: SessionState, mut tell: impl FnMut(Event)) {
        self.unsaved = Some(to);
        while let Some(from) = self.current.filter(|current| *current != to) {
            let ways = [to, SessionState::Processing, SessionState::Idle];
            let Some(to) = ways.into_iter().find(|next| from.may_become(*next)) else { break };
            self.current = Some(to);
            tell(Event::State { from, to });
        }
    }

    pub(crate) fn take_unsaved(&mut self) -> Option<SessionState> {
        self.unsaved.take()
    }
}
