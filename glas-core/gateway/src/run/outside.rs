//! Governing an agent that executes its own tools: each call goes through the door under its common
//! name, and stays open until the agent tells how it ended.

mod gated;
mod observed;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use glas_core::outside::{MappedCall, Relay};
use glas_core::plan::{Effect, Part};
use glas_core::rein::Rein;
use glas_core::tool::{ToolCall, ToolOutput, ToolResult, ToolSpec};
use glas_core::{Result, SecretString};
use glas_model::relay::Amendment;

pub(super) use self::gated::Gate;
use super::toolbox::Toolbox;
use super::workdir;
use crate::door::judge::{OUTSIDE_WORKSPACE, Site};
use crate::door::{Cleared, Door, Ended, Proposal};
use crate::lock;
use glas_core::journal::RelayAmended;

const ADRIFT: &str = "Your working folder was moved or removed, so where your paths lead can no longer be \
    told. Give your last message now; the next run starts in that folder again.";

pub(super) struct Agent {
    pub(super) rein: Arc<dyn Rein>,
    /// The rein's id, as records name what performs a call.
    pub(super) route: String,
    pub(super) relay: Option<Relay>,
    pub(super) state_folder: PathBuf,
    pub(super) handed_over: Vec<(String, SecretString)>,
    /// The gateway's tools that the agent does not have, which the gateway performs for it.
    pub(super) added: Vec<ToolSpec>,
    pub(super) toolbox: Arc<Toolbox>,
}

pub(super) struct Outside {
    door: Arc<Door>,
    agent: Agent,
    /// The calls that the agent may be running. Its lock takes calls through the door one at a time.
    running: tokio::sync::Mutex<Vec<Cleared>>,
    /// Their ids, for those who cannot wait for that lock.
    awaited: Mutex<HashSet<String>>,
    amendments: Mutex<Amendments>,
    /// The calls that an observed agent was refused, and has not yet reported on.
    denied: Mutex<HashSet<String>>,
    held_text: Mutex<String>,
    /// Whether the folder in which the agent started has been gone in this run.
    adrift: AtomicBool,
}

type Amendments = HashMap<String, Arc<Amendment>>;

impl Outside {
    pub(super) fn new(door: Arc<Door>, agent: Agent, amendments: Amendments) -> Self {
        Self {
            door,
            agent,
            running: tokio::sync::Mutex::default(),
            awaited: Mutex::default(),
            amendments: Mutex::new(amendments),
            denied: Mutex::default(),
            held_text: Mutex::default(),
            adrift: AtomicBool::new(false),
        }
    }

    /// A tool that the rein does not know is `external`, under its own name. If that is also a
    /// common tool's, it gets another, so that a rule for the common tool does not allow it.
    fn map(&self, call: &ToolCall) -> MappedCall {
        self.agent.rein.map_call(call, &self.door.workspace.start_folder()).unwrap_or_else(|| {
            let prefix = if self.door.judge.tool(&call.name).is_some() { "unmapped_" } else { "" };
            let name = format!("{prefix}{}", call.name);
            MappedCall::new(name, call.arguments.clone(), vec![Part::new(Effect::External)])
        })
    }

    async fn propose(&self, agent_call: &ToolCall, mapped: MappedCall) -> Proposal {
        let began = Instant::now();
        let MappedCall { tool, arguments, plan, folder, .. } = mapped;
        let call = ToolCall { id: agent_call.id.clone(), name: tool, arguments };
        let site = Site::Sandbox(&*self.door.workspace);
        let mut judgement =
            self.door.judge.judge_mapped(&call, plan, folder.as_deref(), site).await;
        if self.is_adrift().await {
            judgement = judgement.denied(OUTSIDE_WORKSPACE, ADRIFT.into());
        }
        Proposal {
            call,
            agent_call: Some(agent_call.clone()),
            route: Some(self.agent.route.clone()),
            judgement,
            began,
        }
    }

    /// An agent may follow its folder to a new place, and stay there when the old one is made again.
    async fn is_adrift(&self) -> bool {
        if !workdir::is_in_place(&*self.door.workspace).await {
            self.adrift.store(true, Ordering::Relaxed);
        }
        self.adrift.load(Ordering::Relaxed)
    }

    /// Lets the agent run a call, or gives the denial.
    async fn release(
        &self,
        call: &ToolCall,
        mapped: MappedCall,
        running: &mut Vec<Cleared>,
    ) -> Result<Option<ToolResult>> {
        match self.door.clear(self.propose(call, mapped).await).await? {
            Ok(cleared) => {
                lock(&self.awaited).insert(call.id.clone());
                running.push(cleared);
                Ok(None)
            }
            Err(denial) => Ok(Some(denial)),
        }
    }

    /// Closes the calls that these results answer.
    async fn report(&self, results: Vec<ToolResult>) -> Result<()> {
        let mut running = self.running.lock().await;
        let mut ended = Vec::new();
        for ToolResult { call_id, text, is_error, .. } in results {
            if let Some(at) = running.iter().position(|cleared| cleared.cause.call.id == call_id) {
                let output = if is_error { ToolOutput::error(text) } else { ToolOutput::ok(text) };
                ended.push(Ended { cleared: running.remove(at), output, reported: true });
            }
        }
        if ended.is_empty() {
            return Ok(());
        }
        for finished in self.door.finish(ended).await? {
            let call_id = finished.result.call_id;
            if !finished.notes.is_empty() {
                self.amend(
                    &call_id,
                    Amendment { original: None, text: finished.notes, is_error: true },
                )?;
            }
            lock(&self.awaited).remove(&call_id);
        }
        Ok(())
    }

    /// Recorded, so that the model's view holds in the session's later runs too.
    fn amend(&self, call_id: &str, amendment: Amendment) -> Result<()> {
        let Amendment { original, text, is_error } = amendment.clone();
        lock(&self.amendments).insert(call_id.to_owned(), Arc::new(amendment));
        self.door.recorder.post_record(RelayAmended {
            call_id: call_id.to_owned(),
            original,
            text,
            is_error,
        })
    }
}

/// What the relay changed about calls in the session's earlier runs.
pub(super) fn earlier_amendments(
    store: &glas_store::Transaction<'_>,
    session_id: &str,
) -> Result<Amendments> {
    let mut amendments = HashMap::new();
    for run in store.runs_of(session_id)? {
        store.each_record(&run.evidence.run_id, glas_store::Chain::Own, |record| {
            if let Some(RelayAmended { call_id, original, text, is_error }) = record.body_as() {
                amendments.insert(call_id, Arc::new(Amendment { original, text, is_error }));
            }
        })?;
    }
    Ok(amendments)
}
