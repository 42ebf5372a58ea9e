//! What the rein of an outside agent gets, and through which an `observed` one passes on its agent's word.

use std::path::Path;

use glas_checkpoint::ScanMode;
use glas_core::event::Event;
use glas_core::outside::{OutsideContext, Relay};
use glas_core::tool::{ToolCall, ToolResult};
use glas_core::{Code, Error, Result, SecretString, async_trait, text};

use super::Outside;
use crate::door::Proposal;
use crate::lock;
use glas_core::journal::{AgentStarted, ToolUnasked};

#[async_trait]
impl OutsideContext for Outside {
    fn relay(&self) -> Result<&Relay> {
        self.agent
            .relay
            .as_ref()
            .ok_or_else(|| Error::new(Code::INTERNAL, "only a gated rein has a relay"))
    }

    fn state_folder(&self) -> &Path {
        &self.agent.state_folder
    }

    fn handed_over(&self) -> &[(String, SecretString)] {
        &self.agent.handed_over
    }

    fn report_version(&self, version: &str) -> Result<()> {
        self.door.recorder.post_record(AgentStarted { version: text::preview(version, 100) })
    }

    fn say(&self, text: &str) {
        let recorder = &self.door.recorder;
        recorder.emit(Event::Text(recorder.masker.stream(&mut lock(&self.held_text), text)));
    }

    async fn permit(&self, call: &ToolCall) -> Result<Option<String>> {
        self.flush_text();
        // An agent may ask again about a call, with other arguments.
        self.report(vec![asked_again(call)]).await?;
        let mut running = self.running.lock().await;
        let denial =
            self.release(call, self.map(call), &mut running).await?.map(|denial| denial.text);
        if denial.is_some() {
            lock(&self.denied).insert(call.id.clone());
        }
        Ok(denial)
    }

    async fn observe(&self, call: &ToolCall, result: &ToolResult) -> Result<()> {
        self.flush_text();
        if lock(&self.awaited).contains(&call.id) {
            return self
                .report(vec![ToolResult { call_id: call.id.clone(), ..result.clone() }])
                .await;
        }
        let denied = lock(&self.denied).remove(&call.id);
        if denied && result.is_error {
            return Ok(());
        }
        let Proposal { call, judgement, .. } = self.propose(call, self.map(call)).await;
        let ruling = judgement.verdict.ruling;
        let how = if denied { "although it was denied" } else { "without asking" };
        let notice = format!(
            "the agent ran `{}` {how}; rule `{}` says {}",
            call.name, ruling.rule, ruling.decision
        );
        self.door.recorder.notice(&notice);
        let unasked = ToolUnasked {
            call_id: call.id,
            tool: call.name,
            arguments: call.arguments,
            parts: judgement.parts,
            decision: ruling.decision,
            rule: ruling.rule,
        };
        self.door.recorder.commit(move |writer| writer.record(&unasked)).await?;
        self.door.workspace.pull().await?;
        self.door
            .effects
            .settle_strays(ScanMode::Incremental, Some((&self.door.asker, &*self.door.workspace)))
            .await
    }
}

impl Outside {
    /// Shows what [`say`](OutsideContext::say) held back as the possible start of a secret.
    pub(in crate::run) fn flush_text(&self) {
        let (recorder, held) = (&self.door.recorder, std::mem::take(&mut *lock(&self.held_text)));
        if !held.is_empty() {
            recorder.emit(Event::Text(recorder.masker.text(&held).into_owned()));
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
