//! How an outside agent's calls ended, as its rein hears it apart from their results.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use glas_core::outside::CallEnding;
use tokio::sync::watch;

/// An agent sends a call's event and its result at about the same time.
const WAIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Endings {
    /// By call id. `None` is one that is expected.
    told: watch::Sender<HashMap<String, Option<CallEnding>>>,
    /// Set once an agent has been late, so that it does not slow each of its calls.
    gave_up: AtomicBool,
}

impl Endings {
    pub(super) fn expect(&self, call_id: &str) {
        self.told.send_modify(|told| {
            told.entry(call_id.to_owned()).or_default();
        });
    }

    pub(super) fn set(&self, call_id: &str, ending: CallEnding) {
        self.told.send_modify(|told| {
            told.insert(call_id.to_owned(), Some(ending));
        });
    }

    /// Returns once the call's ending is expected no longer.
    pub(super) async fn wait_for(&self, call_id: &str) {
        if self.gave_up.load(Ordering::Relaxed) {
            return;
        }
        let mut told = self.told.subscribe();
        let arrival = told.wait_for(|told| told.get(call_id) != Some(&None));
        if tokio::time::timeout(WAIT, arrival).await.is_err() {
            self.gave_up.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn take(&self, call_id: &str) -> CallEnding {
        let mut ending = None;
        self.told.send_modify(|told| ending = told.remove(call_id).flatten());
        ending.unwrap_or_default()
    }
}
