//! The context of an outside agent's rein. An `observed` rein reports its agent's calls through it.

use std::path::Path;
use std::sync::Arc;

use glas_core::event::Event;
use glas_core::journal::{AgentSaid, AgentStarted};
use glas_core::outside::{CallEnding, OutputSource, OutsideContext, Relay};
use glas_core::tool::{ToolCall, ToolResult};
use glas_core::{Code, Error, Result, SecretString, async_trait, text};
use glas_journal::lock;

use super::OutsideAgent;
use super::calls::OutsideCallState;

/// A longer speech takes several records.
const MAX_SAID_BYTES: usize = 64 << 10;

#[async_trait]
impl OutsideContext for OutsideAgent {
    fn relay(&self) -> Result<&Relay> {
        self.relay
            .as_ref()
            .ok_or_else(|| Error::new(Code::INTERNAL, "only a gated rein has a relay"))
    }

    fn state_folder(&self) -> &Path {
        &self.state_folder
    }

    fn handed_over(&self) -> &[(String, SecretString)] {
        &self.handed_over
    }

    fn report_version(&self, version: &str) -> Result<()> {
        self.scope.recorder().post_record(AgentStarted { version: text::preview(version, 100) })
    }

    fn say(&self, text: &str) {
        self.show(self.scope.recorder().masker().stream(&mut lock(&self.held_text), text));
        if lock(&self.said).len() > MAX_SAID_BYTES {
            self.record_said();
        }
    }

    async fn permit(&self, call: &ToolCall) -> Result<Option<String>> {
        self.flush_text();
        // An agent may ask again about a call, with other arguments.
        self.report(vec![asked_again(call)]).await?;
        let _turn = self.turn.lock().await;
        Ok(self.release(call, self.map(call)).await?.map(|denial| denial.text))
    }

    async fn observe(&self, call: &ToolCall, result: &ToolResult) -> Result<()> {
        self.flush_text();
        if self.calls.is_open(&call.id) {
            return self
                .report(vec![ToolResult { call_id: call.id.clone(), ..result.clone() }])
                .await;
        }
        let denied = matches!(self.calls.take(&call.id), Some(OutsideCallState::Denied));
        if denied && result.is_error {
            return Ok(());
        }
        let judged = self.judge(call, self.map(call)).await;
        self.pipeline.record_unasked(judged, result.text.clone(), denied).await
    }

    fn take_outputs_from(&self, source: Arc<dyn OutputSource>) {
        *lock(&self.output_source) = Some(source);
    }

    fn expect_ending(&self, call_id: &str) {
        if self.calls.is_open(call_id) {
            self.endings.expect(call_id);
        }
    }

    fn report_ending(&self, call_id: &str, ending: CallEnding) {
        if self.calls.is_open(call_id) {
            self.endings.set(call_id, ending);
        }
    }

    fn report_result(&self, result: ToolResult) {
        if self.calls.is_open(&result.call_id) {
            lock(&self.skipped).add(result);
        }
    }

    fn report_subagent(&self, agent_id: &str, call_id: &str) {
        self.subagents.set(agent_id, call_id);
    }
}

impl OutsideAgent {
    /// Shows what [`say`](OutsideContext::say) held back as the possible start of a secret, and
    /// records all that the agent has said.
    pub(in crate::run::drive) fn flush_text(&self) {
        let held = std::mem::take(&mut *lock(&self.held_text));
        self.show(self.scope.recorder().masker().text(&held).into_owned());
        self.record_said();
    }

    fn show(&self, text: String) {
        if !text.is_empty() {
            lock(&self.said).push_str(&text);
            self.scope.recorder().emit(Event::Text(text));
        }
    }

    /// A write that fails here fails the run's next one too.
    fn record_said(&self) {
        let text = std::mem::take(&mut *lock(&self.said));
        if !text.is_empty() {
            let _ = self.scope.recorder().post_record(AgentSaid { text });
        }
    }
}

/// A run that fails or is stopped keeps its agent's last words.
impl Drop for OutsideAgent {
    fn drop(&mut self) {
        self.flush_text();
    }
}

fn asked_again(call: &ToolCall) -> ToolResult {
    ToolResult::new(
        &call.id,
        "The agent asked about this call again, and never reported on it.",
        true,
    )
}
