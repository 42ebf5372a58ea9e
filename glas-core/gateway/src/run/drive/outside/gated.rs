//! The gateway's side of the relay.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use glas_core::model::{ModelReply, TokenUsage};
use glas_core::plan::Effect;
use glas_core::tool::{ToolCall, ToolResult, ToolSpec};
use glas_core::workspace::Listener;
use glas_core::{Code, Error, Result, async_trait, text};
use glas_model::Billing;
use glas_model::relay::{self, Amendment, Fault, Governor, RelayedRequest, Release, Turn};

use glas_journal::lock;

use super::OutsideAgent;
use super::calls::OutsideCallState;
use crate::run::drive::meter::MeteredTurn;
use crate::run::drive::model::Model;

/// Agents retry a dead route for minutes, or for ever.
const DEFAULT_RETRIES: u32 = 2;
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);
/// An agent needs time to start, however soon the route's model must answer.
const LEAST_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct RelayGovernor<'a> {
    outside: &'a OutsideAgent,
    model: &'a Model,
    broken_in_a_row: AtomicU32,
    /// How many turns are on their way, and when the last one ended.
    activity: Mutex<(u32, Instant)>,
}

struct GatedTurn<'a> {
    active: ActiveTurn<'a>,
    metered: MeteredTurn<'a>,
    request_bytes: usize,
}

/// What becomes of one of the model's calls. A result is told to the model in place of the agent's.
enum Handling {
    /// The agent runs it.
    Released,
    Denied(ToolResult),
    /// It went to a tool of Glas's own.
    Performed(ToolResult),
}

/// The permitted calls of a reply that is still held back. If it stays so, none of them has run.
struct Unreleased<'a> {
    outside: &'a OutsideAgent,
    call_ids: Vec<String>,
}

/// Counts a turn as under way for as long as it lives.
struct ActiveTurn<'a>(&'a RelayGovernor<'a>);

/// Serves a gated agent until something ends the run.
pub(in crate::run::drive) async fn serve_relay(
    outside: &OutsideAgent,
    model: &Model,
    listener: Box<dyn Listener>,
) -> Error {
    let key = outside.relay.as_ref().map_or("", |relay| &relay.key);
    let governor = RelayGovernor::new(outside, model);
    tokio::select! {
        error = relay::serve(listener, model.endpoint().clone(), key, &governor) => error,
        error = governor.until_hung() => error,
    }
}

impl<'a> RelayGovernor<'a> {
    pub(super) fn new(outside: &'a OutsideAgent, model: &'a Model) -> Self {
        let activity = Mutex::new((0, Instant::now()));
        Self { outside, model, broken_in_a_row: 0.into(), activity }
    }

    pub(super) async fn until_hung(&self) -> Error {
        let timeout =
            self.model.endpoint().stall_timeout.unwrap_or(DEFAULT_TIMEOUT).max(LEAST_TIMEOUT);
        loop {
            tokio::time::sleep(timeout / 10).await;
            let (turns, since) = *lock(&self.activity);
            if turns == 0 && since.elapsed() > timeout && !self.outside.calls.any_open() {
                let cause = format!(
                    "the agent hangs: it has run no call and asked nothing for {timeout:?}"
                );
                return Error::new(Code::AGENT_FAILED, cause)
                    .hint("the route's `stall_timeout_seconds` sets that time");
            }
        }
    }

    async fn decide(&self, call: &ToolCall) -> Result<Handling> {
        let OutsideAgent { pipeline, toolbox, added_tools, turn, scope, .. } = self.outside;
        let _turn = turn.lock().await;
        if added_tools.iter().any(|tool| tool.name == call.name) {
            return pipeline.call(&toolbox.resolve(call)).await.map(Handling::Performed);
        }
        let mapped = self.outside.map(call);
        if mapped.sweeps && scope.policies().tells_reads_apart() {
            let route = &scope.resolved().profile.rein.id;
            return pipeline.call_for_agent(call, mapped, route).await.map(Handling::Performed);
        }
        Ok(self.outside.release(call, mapped).await?.map_or(Handling::Released, Handling::Denied))
    }
}

#[async_trait]
impl Governor for RelayGovernor<'_> {
    fn awaits(&self, call_id: &str) -> bool {
        self.outside.calls.is_open(call_id)
    }

    async fn report(&self, results: Vec<ToolResult>, offers_tools: bool) -> Result<()> {
        // Checking the calls' changes may wait for a person, and the agent does not hang meanwhile.
        let _active = ActiveTurn::new(self);
        if !results.is_empty() {
            self.outside.report(results).await?;
        }
        self.outside.close_skipped(offers_tools).await
    }

    async fn begin(&self, request: RelayedRequest) -> Result<Box<dyn Turn + '_>> {
        let active = ActiveTurn::new(self);
        // An agent that hangs up on a request that waits for a person goes on with no answer.
        self.outside.scope.run().turn.keep().await;
        let parent_call_id = match &request.subagent {
            Some(agent_id) => self.outside.subagents.parent_call(agent_id).await,
            None => None,
        };
        let mut metered = self
            .model
            .begin_relayed(request.bytes, request.max_output_tokens, request.offers_tools)
            .await?;
        metered.set_parent(parent_call_id);
        Ok(Box::new(GatedTurn { active, metered, request_bytes: request.bytes }))
    }

    fn refused(&self, cause: &str) -> Result<()> {
        let cause = text::preview(&self.mask(cause), 300);
        Err(Error::new(Code::AGENT_FAILED, format!("the agent's request was refused: {cause}"))
            .hint("check that this version of the agent is one that docs/reins.md lists"))
    }

    fn amendment(&self, call_id: &str) -> Option<Arc<Amendment>> {
        self.outside.calls.amendment(call_id)
    }

    fn amends_messages(&self) -> bool {
        self.outside.calls.amends_messages()
    }

    fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.outside.scope.recorder().masker().text(text)
    }

    fn allows_hosted(&self, name: &str, effect: Effect) -> bool {
        self.outside.pipeline.allows_hosted(name, effect)
    }

    fn subagent_headers(&self) -> &[&str] {
        self.outside.scope.resolved().rein.subagent_headers()
    }

    fn added_tools(&self) -> &[ToolSpec] {
        &self.outside.added_tools
    }
}

#[async_trait]
impl Turn for GatedTurn<'_> {
    fn allowance(&self) -> u64 {
        self.metered.allowance()
    }

    fn text(&self, more: &str) {
        self.metered.text(more);
    }

    fn billed(&self, billing: Billing) {
        self.metered.billed(billing);
    }

    async fn decide(
        self: Box<Self>,
        mut reply: ModelReply,
        originals: Vec<String>,
    ) -> Result<Vec<Release>> {
        let Self { active, metered, request_bytes } = *self;
        let governor = active.0;
        governor.broken_in_a_row.store(0, Ordering::Relaxed);
        let parent_call_id = metered.parent_call_id().map(str::to_owned);
        metered.replied(&mut reply, || Ok(request_bytes))?;
        let mut releases = Vec::new();
        let mut unreleased = Unreleased { outside: governor.outside, call_ids: Vec::new() };
        for (call, original) in reply.message.calls.iter().zip(originals) {
            if let Some(parent_call_id) = &parent_call_id {
                governor.outside.pipeline.set_parent(&call.id, parent_call_id);
            }
            let arguments = governor.outside.scope.resolved().rein.complete_arguments(call);
            let completed =
                arguments.clone().map(|arguments| ToolCall { arguments, ..call.clone() });
            let handling = governor.decide(completed.as_ref().unwrap_or(call)).await?;
            let withheld = !matches!(handling, Handling::Released);
            unreleased.call_ids.extend((!withheld).then(|| call.id.clone()));
            let remark = match &handling {
                Handling::Released => None,
                Handling::Denied(denial) => {
                    governor.outside.remark_denied(call, denial, parent_call_id.is_some())
                }
                Handling::Performed(result) => governor.outside.remark_performed(call, result),
            };
            releases.push(Release { id: call.id.clone(), withheld, arguments, remark });
            let is_tool_output = matches!(handling, Handling::Performed(_));
            if let Handling::Denied(result) | Handling::Performed(result) = handling {
                let ToolResult { text, is_error, .. } = result;
                let amendment = Amendment { original: Some(original), text, is_error };
                governor.outside.amend(&call.id, amendment, is_tool_output)?;
            }
        }
        unreleased.call_ids.clear();
        Ok(releases)
    }

    fn abandon(self: Box<Self>, usage: Option<TokenUsage>) {
        if let Some(usage) = usage {
            self.metered.wasted(usage);
        }
    }

    fn fail(self: Box<Self>, error: Error, fault: Fault, usage: Option<TokenUsage>) -> Result<()> {
        let governor = self.active.0;
        if let Some(usage) = usage {
            self.metered.wasted(usage);
        }
        let retries = governor.model.endpoint().max_retries.unwrap_or(DEFAULT_RETRIES);
        match fault {
            // The agent would blame its placeholder key, and no retry helps.
            Fault::Status(401..=403) => Err(error),
            Fault::Broken
                if governor.broken_in_a_row.fetch_add(1, Ordering::Relaxed) >= retries =>
            {
                Err(error)
            }
            _ => {
                self.metered.failed(&error.message, "the agent was told");
                Ok(())
            }
        }
    }
}

impl Drop for Unreleased<'_> {
    fn drop(&mut self) {
        for id in &self.call_ids {
            if let Some(OutsideCallState::Running(call)) = self.outside.calls.take(id) {
                // Without this record, the run's end closes the call as one that may have run.
                let _ = self.outside.pipeline.close_unreleased(&call);
            }
        }
    }
}

impl<'a> ActiveTurn<'a> {
    fn new(governor: &'a RelayGovernor<'a>) -> Self {
        lock(&governor.activity).0 += 1;
        Self(governor)
    }
}

impl Drop for ActiveTurn<'_> {
    fn drop(&mut self) {
        let mut activity = lock(&self.0.activity);
        *activity = (activity.0 - 1, Instant::now());
    }
}
