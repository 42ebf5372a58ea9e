//! The gateway's side of the relay.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use glas_core::model::{ModelReply, TokenUsage};
use glas_core::plan::{Decision, Effect, Part};
use glas_core::tool::{ToolCall, ToolResult, ToolSpec};
use glas_core::workspace::Listener;
use glas_core::{Code, Error, Result, async_trait, text};
use glas_model::relay::{self, Amendment, Fault, Governor, Incoming, Release, Turn};

use super::Outside;
use crate::door::Cleared;
use crate::lock;
use crate::run::meter::Metered;
use crate::run::model::Model;

/// Agents retry a dead route for minutes, or for ever.
const DEFAULT_RETRIES: u32 = 2;
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);
/// An agent needs time to start, however soon the route's model must answer.
const LEAST_TIMEOUT: Duration = Duration::from_secs(30);

pub(in crate::run) struct Gate<'a> {
    outside: &'a Outside,
    model: &'a Model,
    broken_in_a_row: AtomicU32,
    /// How many turns are on their way, and when the last one ended.
    activity: Mutex<(u32, Instant)>,
}

struct GatedTurn<'a> {
    busy: Busy<'a>,
    metered: Metered<'a>,
    request_bytes: usize,
}

struct Busy<'a>(&'a Gate<'a>);

impl<'a> Gate<'a> {
    /// Serves the agent until something ends the run.
    pub(in crate::run) async fn serve(
        outside: &'a Outside,
        model: &'a Model,
        listener: Box<dyn Listener>,
    ) -> Error {
        let key = outside.agent.relay.as_ref().map_or("", |relay| &relay.key);
        let gate = Self {
            outside,
            model,
            broken_in_a_row: 0.into(),
            activity: Mutex::new((0, Instant::now())),
        };
        tokio::select! {
            error = relay::serve(listener, model.endpoint.clone(), key, &gate) => error,
            error = gate.until_hung() => error,
        }
    }

    async fn until_hung(&self) -> Error {
        let timeout =
            self.model.endpoint.stall_timeout.unwrap_or(DEFAULT_TIMEOUT).max(LEAST_TIMEOUT);
        loop {
            tokio::time::sleep(timeout / 10).await;
            let (turns, since) = *lock(&self.activity);
            if turns == 0 && since.elapsed() > timeout && lock(&self.outside.awaited).is_empty() {
                let cause = format!(
                    "the agent hangs: it has run no call and asked nothing for {timeout:?}"
                );
                return Error::new(Code::AGENT_FAILED, cause)
                    .hint("the route's `stall_timeout_seconds` sets that time");
            }
        }
    }

    /// What the model is to be told in place of the agent's result, unless the agent runs the call.
    async fn decide(
        &self,
        call: &ToolCall,
        running: &mut Vec<Cleared>,
    ) -> Result<Option<ToolResult>> {
        let door = &self.outside.door;
        if self.outside.agent.added.iter().any(|tool| tool.name == call.name) {
            return door.call(&self.outside.agent.toolbox.real(call)).await.map(Some);
        }
        let mapped = self.outside.map(call);
        if mapped.sweeps && door.judge.tells_reads_apart() {
            let own =
                ToolCall { id: call.id.clone(), name: mapped.tool, arguments: mapped.arguments };
            return door.call_as(own, Some(call.clone())).await.map(Some);
        }
        self.outside.release(call, mapped, running).await
    }
}

#[async_trait]
impl Governor for Gate<'_> {
    fn awaits(&self, call_id: &str) -> bool {
        lock(&self.outside.awaited).contains(call_id)
    }

    async fn begin(&self, request: Incoming) -> Result<Box<dyn Turn + '_>> {
        lock(&self.activity).0 += 1;
        let busy = Busy(self);
        if !request.results.is_empty() {
            self.outside.report(request.results).await?;
        }
        let metered = self.model.meter.begin(0, request.offers_tools)?;
        Ok(Box::new(GatedTurn { busy, metered, request_bytes: request.bytes }))
    }

    fn refused(&self, cause: &str) -> Result<()> {
        let cause = text::preview(&self.mask(cause), 300);
        Err(Error::new(Code::AGENT_FAILED, format!("the agent's request was refused: {cause}"))
            .hint("check that this version of the agent is one that docs/reins.md lists"))
    }

    fn amendment(&self, call_id: &str) -> Option<Arc<Amendment>> {
        lock(&self.outside.amendments).get(call_id).cloned()
    }

    fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.outside.door.recorder.masker.text(text)
    }

    fn allows_hosted(&self, name: &str, effect: Effect) -> bool {
        let call =
            ToolCall { id: String::new(), name: name.to_owned(), arguments: serde_json::json!({}) };
        let undoable = effect != Effect::External;
        if !undoable && self.outside.door.notes.is_planning() {
            return false;
        }
        self.outside.door.judge.rule(&call, &[Part::new(effect)], undoable).ruling.decision
            == Decision::Allow
    }

    fn added_tools(&self) -> &[ToolSpec] {
        &self.outside.agent.added
    }
}

#[async_trait]
impl Turn for GatedTurn<'_> {
    fn allowance(&self) -> u64 {
        self.metered.reserved.allowance
    }

    fn text(&self, more: &str) {
        self.metered.text(more);
    }

    async fn decide(
        self: Box<Self>,
        mut reply: ModelReply,
        originals: Vec<String>,
    ) -> Result<Vec<Release>> {
        let Self { busy, metered, request_bytes } = *self;
        let gate = busy.0;
        gate.broken_in_a_row.store(0, Ordering::Relaxed);
        metered.replied(&mut reply, || Ok(request_bytes))?;
        let mut releases = Vec::new();
        for (call, original) in reply.message.calls.iter().zip(originals) {
            let answer = gate.decide(call, &mut *gate.outside.running.lock().await).await?;
            releases.push(Release { id: call.id.clone(), withheld: answer.is_some() });
            if let Some(ToolResult { text, is_error, .. }) = answer {
                gate.outside
                    .amend(&call.id, Amendment { original: Some(original), text, is_error })?;
            }
        }
        Ok(releases)
    }

    fn fail(self: Box<Self>, error: Error, fault: Fault, usage: Option<TokenUsage>) -> Result<()> {
        let gate = self.busy.0;
        if let Some(usage) = usage {
            self.metered.wasted(usage);
        }
        let retries = gate.model.endpoint.max_retries.unwrap_or(DEFAULT_RETRIES);
        match fault {
            // The agent would blame its placeholder key, and no retry helps.
            Fault::Status(401..=403) => Err(error),
            Fault::Broken if gate.broken_in_a_row.fetch_add(1, Ordering::Relaxed) >= retries => {
                Err(error)
            }
            _ => {
                self.metered.failed(&error.message, "the agent was told");
                Ok(())
            }
        }
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        let mut activity = lock(&self.0.activity);
        *activity = (activity.0 - 1, Instant::now());
    }
}
