//! Which call set each of an outside agent's own subagents to work, as its rein hears it.

use std::collections::HashSet;
use std::sync::Mutex;

use glas_journal::lock;

use super::reports::Reports;

#[derive(Default)]
pub(super) struct Subagents {
    /// The run's allowed calls. One that does not wait may end before its subagent is told of.
    allowed: Mutex<HashSet<String>>,
    /// By the agent's id for the subagent.
    started_by: Reports<String>,
}

impl Subagents {
    pub(super) fn add_allowed(&self, call_id: &str) {
        lock(&self.allowed).insert(call_id.to_owned());
    }

    /// `call_id` is the agent's word and goes into records, so only an allowed call of this run counts.
    pub(super) fn set(&self, agent_id: &str, call_id: &str) {
        if lock(&self.allowed).contains(call_id) {
            self.started_by.edit(|calls| {
                calls.insert(agent_id.to_owned(), call_id.to_owned());
            });
        }
    }

    /// The call that started the subagent, once that is told.
    pub(super) async fn parent_call(&self, agent_id: &str) -> Option<String> {
        // A person can start one too, with a command of the agent's.
        if lock(&self.allowed).is_empty() {
            return None;
        }
        self.started_by.wait_for(agent_id, |call_id| call_id.is_some()).await
    }
}
