//! Which call started each of an outside agent's own subagents, as its rein hears it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::watch;

/// An agent tells of a subagent at about the time of that one's first request.
const WAIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Subagents {
    /// By the agent's id for the subagent.
    started_by: watch::Sender<HashMap<String, String>>,
    /// Set once an agent has been late, so that it does not slow each of its requests.
    gave_up: AtomicBool,
}

impl Subagents {
    pub(super) fn set(&self, agent_id: &str, call_id: &str) {
        self.started_by.send_modify(|calls| {
            calls.insert(agent_id.to_owned(), call_id.to_owned());
        });
    }

    /// The call that started the subagent, once that is told.
    pub(super) async fn parent_call(&self, agent_id: &str) -> Option<String> {
        if !self.gave_up.load(Ordering::Relaxed) {
            let mut started_by = self.started_by.subscribe();
            let arrival = started_by.wait_for(|calls| calls.contains_key(agent_id));
            if tokio::time::timeout(WAIT, arrival).await.is_err() {
                self.gave_up.store(true, Ordering::Relaxed);
            }
        }
        self.started_by.borrow().get(agent_id).cloned()
    }
}
