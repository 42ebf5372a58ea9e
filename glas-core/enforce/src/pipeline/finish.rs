//! The end of a call: its checkpoint, what the model is told, and the record of both.

use glas_checkpoint::ScanMode;
use glas_core::Result;
use glas_core::digest::Digest;
use glas_core::journal::{CallStatus, ToolFinished};
use glas_core::session::SessionState;
use glas_core::text::HeadTail;
use glas_core::tool::{MAX_OUTPUT_BYTES, ToolCall, ToolOutput, ToolResult};

use glas_journal::JournalWriter;

use super::{AuthorizedCall, ToolPipeline};
use crate::changes::CallChanges;

/// Room for what a tool says about its own cut, so that its output is not cut twice.
const OUTPUT_SLACK: usize = 1024;
const MAX_IMAGES: usize = 4;

/// A call that has run.
pub struct EndedCall {
    pub call: AuthorizedCall,
    pub output: ToolOutput,
    /// Whether an outside agent ran it, and the output is the agent's word.
    pub reported: bool,
}

/// A call whose end is recorded.
pub struct FinishedCall {
    pub result: ToolResult,
    /// What was added to the output, about changes that were rolled back and about hosts.
    pub notes: String,
}

impl ToolPipeline {
    /// Checks what the calls changed, and records how they ended.
    /// Calls that end together, and those that are still running, share one checkpoint.
    pub async fn finish(&self, ended: Vec<EndedCall>) -> Result<Vec<FinishedCall>> {
        let latencies: Vec<_> = ended.iter().map(|ended| ended.call.latency_ms()).collect();
        let (mut checked, mut host_news) = (None, String::new());
        if ended.iter().any(|ended| ended.call.running().mutates()) {
            let failed = ended.iter().any(|ended| ended.output.is_error);
            host_news = self.parts.services.host_news(failed).await;
            self.parts.changes.keep_planned().await?;
            self.parts.workspace.pull().await?;
            checked = self.parts.changes.check(ScanMode::Incremental, Some(self.live())).await?;
        }
        let (mut finished, mut records) = (Vec::new(), Vec::new());
        for (EndedCall { call, mut output, reported }, latency_ms) in
            ended.into_iter().zip(latencies)
        {
            let CallChanges { checkpoint, files, mut notes } = call.running().take_changes();
            output.is_error |= !notes.is_empty();
            notes += &std::mem::take(&mut host_news);
            output.text.push_str(&notes);
            let status = if output.is_error { CallStatus::Error } else { CallStatus::Ok };
            let (result, record) =
                self.conclude(call.running().call(), output, status, call.approval_id());
            finished.push(FinishedCall { result, notes });
            records.push(ToolFinished {
                latency_ms: Some(latency_ms),
                checkpoint,
                files,
                reported_by_agent: reported,
                ..record
            });
        }
        self.parts.recorder.enter(SessionState::Processing);
        // Recovery can find changed files again, but not how to undo an act outside.
        let is_irreplaceable = records.iter().any(|record| record.undo.is_some());
        let save = move |writer: &mut JournalWriter<'_>| {
            checked.iter().try_for_each(|checked| checked.save(writer))?;
            records.iter().try_for_each(|record| writer.record(record))
        };
        if is_irreplaceable {
            self.parts.recorder.commit(save).await?;
        } else {
            self.parts.recorder.begin_commit(save)?;
        }
        Ok(finished)
    }

    /// What the model is told, and the record of it.
    pub(super) fn conclude(
        &self,
        call: &ToolCall,
        output: ToolOutput,
        status: CallStatus,
        approval_id: Option<String>,
    ) -> (ToolResult, ToolFinished) {
        let mut text = HeadTail::cut(
            &self.parts.recorder.masker().text(&output.text),
            MAX_OUTPUT_BYTES + OUTPUT_SLACK,
        );
        let (mut images, shown) = (output.images, if self.parts.vision { MAX_IMAGES } else { 0 });
        if images.len() > shown {
            images.truncate(shown);
            text += if self.parts.vision {
                "\n[Further images were left out.]"
            } else {
                "\n[An image was left out: this model is not shown images.]"
            };
        }
        let finished = ToolFinished {
            call_id: call.id.clone(),
            status,
            latency_ms: Some(0.0),
            approval_id,
            result_digest: Some(Digest::of(&text)),
            checkpoint: None,
            files: Vec::new(),
            undo: output.undo,
            reported_by_agent: false,
        };
        (ToolResult { call_id: call.id.clone(), text, is_error: output.is_error, images }, finished)
    }
}
