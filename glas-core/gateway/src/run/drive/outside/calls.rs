//! The state of each of an outside agent's calls.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use glas_core::Result;
use glas_core::common::CommonTool;
use glas_core::journal::{Body as _, RelayAmended, bodies};
use glas_core::tool::ToolCall;
use glas_enforce::AuthorizedCall;
use glas_journal::lock;
use glas_model::relay::{Amendment, MESSAGE_KEY};
use glas_store::{Chain, Transaction};

/// By call id. A call that has ended, and that the model sees as its agent does, is not in it.
#[derive(Default)]
pub(super) struct Calls(Mutex<HashMap<String, OutsideCallState>>);

pub(super) enum OutsideCallState {
    /// The agent may be running it.
    Running(AuthorizedCall),
    /// The agent has told how it ended, and its changes are being checked.
    Finishing,
    /// It was refused, and the agent has not reported on it.
    Denied,
    /// It has ended, and the model must see it otherwise than its agent does.
    Amended(Arc<Amendment>),
}

impl Calls {
    /// The calls that the relay amended in the session's earlier runs.
    pub(super) fn of_session(store: &Transaction<'_>, session_id: &str) -> Result<Self> {
        let (mut records, calls) = (Vec::new(), Self::default());
        for run in store.runs_of(session_id)? {
            store.each_record(&run.evidence.run_id, Chain::Own, |record| {
                records.extend((record.kind == RelayAmended::TYPE).then_some(record));
            })?;
        }
        let mut amended: Vec<RelayAmended> = bodies(&records)?;
        for entry in store.relayed(session_id)? {
            amended.push(serde_json::from_value(entry)?);
        }
        for RelayAmended { call_id, original, text, is_error } in amended {
            if let Some(text) = text {
                let amendment = Amendment { original, text, is_error };
                calls.set(&call_id, OutsideCallState::Amended(amendment.into()));
            }
        }
        Ok(calls)
    }

    pub(super) fn set(&self, id: &str, state: OutsideCallState) {
        lock(&self.0).insert(id.to_owned(), state);
    }

    pub(super) fn take(&self, id: &str) -> Option<OutsideCallState> {
        lock(&self.0).remove(id)
    }

    /// The call, if it was running.
    pub(super) fn begin_finishing(&self, id: &str) -> Option<AuthorizedCall> {
        let mut calls = lock(&self.0);
        let state = calls.get_mut(id)?;
        match std::mem::replace(state, OutsideCallState::Finishing) {
            OutsideCallState::Running(call) => Some(call),
            other => {
                *state = other;
                None
            }
        }
    }

    /// The commands that the agent may be running.
    pub(super) fn open_commands(&self) -> Vec<ToolCall> {
        let calls = lock(&self.0);
        let running = calls.values().filter_map(|state| match state {
            OutsideCallState::Running(call) => Some(call.call()),
            _ => None,
        });
        running.filter(|call| call.name == CommonTool::RunTerminalCmd.name()).cloned().collect()
    }

    pub(super) fn open_ids(&self) -> Vec<String> {
        let calls = lock(&self.0);
        calls.iter().filter(|(_, state)| state.is_open()).map(|(id, _)| id.clone()).collect()
    }

    pub(super) fn is_open(&self, id: &str) -> bool {
        lock(&self.0).get(id).is_some_and(OutsideCallState::is_open)
    }

    pub(super) fn any_open(&self) -> bool {
        lock(&self.0).values().any(OutsideCallState::is_open)
    }

    pub(super) fn amends_messages(&self) -> bool {
        lock(&self.0).keys().any(|key| key.starts_with(MESSAGE_KEY))
    }

    pub(super) fn amendment(&self, id: &str) -> Option<Arc<Amendment>> {
        match lock(&self.0).get(id)? {
            OutsideCallState::Amended(amendment) => Some(Arc::clone(amendment)),
            OutsideCallState::Running(_)
            | OutsideCallState::Finishing
            | OutsideCallState::Denied => None,
        }
    }
}

impl OutsideCallState {
    fn is_open(&self) -> bool {
        matches!(self, Self::Running(_) | Self::Finishing)
    }
}
