//! Tells a live run's events, in the order in which they happened.

use std::sync::{Arc, Mutex};

use glas_core::event::Event;
use tokio::sync::{broadcast, mpsc};

use crate::lock;

/// Where a live run's events go: to its caller, and to whoever follows it.
#[derive(Clone)]
pub struct EventSink {
    caller: mpsc::UnboundedSender<Event>,
    followers: broadcast::Sender<Event>,
    backlog: Arc<Mutex<HeldEvents>>,
}

#[derive(Default)]
struct HeldEvents {
    holds: usize,
    events: Vec<Event>,
}

/// Keeps later events back while a write that came before them is under way.
pub(crate) struct EventHold(EventSink);

impl EventSink {
    pub fn new(caller: mpsc::UnboundedSender<Event>, followers: broadcast::Sender<Event>) -> Self {
        Self { caller, followers, backlog: Arc::default() }
    }

    pub(crate) fn tell(&self, event: Event) {
        let mut backlog = lock(&self.backlog);
        if backlog.holds == 0 {
            self.tell_at_once(event);
        } else {
            backlog.events.push(event);
        }
    }

    /// Skips the backlog. It is for the events of a finished write, which are in order already.
    pub(crate) fn tell_at_once(&self, event: Event) {
        if self.followers.receiver_count() > 0 {
            let _ = self.followers.send(event.clone());
        }
        // A caller who has stopped listening does not stop the run.
        let _ = self.caller.send(event);
    }

    pub(crate) fn hold(&self) -> EventHold {
        lock(&self.backlog).holds += 1;
        EventHold(self.clone())
    }
}

impl Drop for EventHold {
    fn drop(&mut self) {
        let mut backlog = lock(&self.0.backlog);
        backlog.holds -= 1;
        if backlog.holds == 0 {
            backlog.events.drain(..).for_each(|event| self.0.tell_at_once(event));
        }
    }
}
