//! Telling whoever limits the runs at work that this one waits for a person.

use glas_core::async_trait;

/// A run's turn to work, which it does not need while it only waits.
#[async_trait]
pub trait RunTurn: Send + Sync {
    /// A call of the run has begun to wait for a person.
    fn begin_wait(&self);

    /// It waits no longer, because of an answer or because it was stopped.
    fn end_wait(&self);

    /// Returns once the run may work.
    async fn take(&self);
}

/// Counts as a wait until it is dropped.
pub(super) struct Waiting<'a>(&'a dyn RunTurn);

impl<'a> Waiting<'a> {
    pub(super) fn begin(turn: &'a dyn RunTurn) -> Self {
        turn.begin_wait();
        Self(turn)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.end_wait();
    }
}
