//! What a rein reports of its agent, which may come a little after the request that needs it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::watch;

/// An agent sends an event and the request that goes with it at about the same time.
const WAIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Reports<T> {
    by_id: watch::Sender<HashMap<String, T>>,
    /// Set once an agent has been late, so that it does not slow each of its requests.
    gave_up: AtomicBool,
}

impl<T: Clone> Reports<T> {
    pub(super) fn edit(&self, change: impl FnOnce(&mut HashMap<String, T>)) {
        self.by_id.send_modify(change);
    }

    /// The report on `id`, as soon as `is_there` holds of it or the wait is over.
    pub(super) async fn wait_for(
        &self,
        id: &str,
        is_there: impl Fn(Option<&T>) -> bool,
    ) -> Option<T> {
        if !self.gave_up.load(Ordering::Relaxed) {
            let mut by_id = self.by_id.subscribe();
            let arrival = by_id.wait_for(|by_id| is_there(by_id.get(id)));
            if tokio::time::timeout(WAIT, arrival).await.is_err() {
                self.gave_up.store(true, Ordering::Relaxed);
            }
        }
        self.by_id.borrow().get(id).cloned()
    }
}
