//! The context of an outside agent's rein. An `observed` rein reports its agent's calls through it.

use std::path::Path;

use glas_core::event::Event;
use glas_core::journal::AgentStarted;
use glas_core::outside::{OutsideContext, Relay};
use glas_core::tool::{ToolCall, ToolResult};
use glas_core::{Code, Error, Result, SecretString, async_trait, text};
use glas_journal::lock;

use super::OutsideAgent;
use super::calls::OutsideCallState;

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
        let recorder = self.scope.recorder();
        recorder.emit(Event::Text(recorder.masker().stream(&mut lock(&self.held_text), text)));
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
        self.pipeline.record_unasked(self.judge(call, self.map(call)).await, denied).await
    }
}

impl OutsideAgent {
    /// Shows what [`say`](OutsideContext::say) held back as the possible start of a secret.
    pub(in crate::run::drive) fn flush_text(&self) {
        let (recorder, held) = (self.scope.recorder(), std::mem::take(&mut *lock(&self.held_text)));
        if !held.is_empty() {
            recorder.emit(Event::Text(recorder.masker().text(&held).into_owned()));
        }
    }
}

fn asked_again(call: &ToolCall) -> ToolResult {
    ToolResult::new(
        &call.id,
        "The agent asked about this call again, and never reported on it.",
        true,
    )
}
