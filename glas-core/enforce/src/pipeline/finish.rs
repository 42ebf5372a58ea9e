//! The end of a call: its checkpoint, what the model is told, and the record of both.

use std::collections::HashMap;
use std::path::Path;

use glas_checkpoint::ScanMode;
use glas_core::Result;
use glas_core::journal::{CallStatus, ToolFinished};
use glas_core::outside::BareOutput;
use glas_core::session::SessionState;
use glas_core::text::HeadTail;
use glas_core::tool::{MAX_OUTPUT_BYTES, ToolOutput, ToolResult};
use glas_core::transcript::MAX_KEPT_OUTPUT_BYTES;
use glas_journal::{CallTexts, JournalWriter};

use super::{AuthorizedCall, ToolPipeline, Touch};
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
    /// What the agent's tool itself gave, where the output has more.
    pub bare: Option<BareOutput>,
}

/// A call whose end is recorded.
pub struct FinishedCall {
    pub result: ToolResult,
    /// What was added to the output, about changes that were rolled back, hosts and limits.
    pub notes: String,
    /// Whether the notes end with instruction files. Those may be private, so no record holds them.
    pub has_instructions: bool,
}

impl ToolPipeline {
    /// Checks what the calls changed, and records how they ended.
    /// Calls that end together, and those that are still running, share one checkpoint.
    pub async fn finish(&self, ended: Vec<EndedCall>) -> Result<Vec<FinishedCall>> {
        let latencies: Vec<_> = ended.iter().map(|ended| ended.call.latency_ms()).collect();
        let (mut checked, mut news) = (None, String::new());
        if ended.iter().any(|ended| ended.call.running().mutates()) {
            let failed = ended.iter().any(|ended| ended.output.is_error);
            news = self.parts.services.host_news(failed).await;
            self.parts.changes.keep_planned().await?;
            self.parts.workspace.pull().await?;
            checked = self.parts.changes.check(ScanMode::Incremental, Some(self.live())).await?;
        }
        if ended.iter().any(|ended| ended.reported) {
            let outputs: Vec<_> = ended.iter().map(|ended| &*ended.output.text).collect();
            news += &self.parts.services.limit_news(&outputs);
        }
        let (mut finished, mut records) = (Vec::new(), Vec::new());
        // One checkpoint holds the work of them all, so a file's diff goes to the last that named it.
        let mut named_by = HashMap::new();
        for (index, ended) in ended.iter().enumerate() {
            named_by.extend(ended.call.running().written_files().into_iter().map(|it| (it, index)));
        }
        for (index, (EndedCall { call, mut output, reported, bare }, latency_ms)) in
            ended.into_iter().zip(latencies).enumerate()
        {
            let changes = call.running().take_changes();
            let is_own = |path: &str| named_by.get(Path::new(path)).is_none_or(|by| *by == index);
            let diff = self.parts.changes.diff(&changes, is_own).await?;
            let CallChanges { checkpoint, files, shared_with, mut notes, .. } = changes;
            output.is_error |= !notes.is_empty();
            notes += &std::mem::take(&mut news);
            // The relay puts the notes on a line after the agent's output.
            if reported && !notes.is_empty() && !output.text.is_empty() {
                output.text.push('\n');
            }
            output.text.push_str(&notes);
            let status = if output.is_error { CallStatus::Error } else { CallStatus::Ok };
            let call_id = call.call().id.clone();
            let (parts, parent_call_id) = (call.running().parts(), call.parent_call_id.as_deref());
            let touch = Touch { call_id: &call_id, parent_call_id, parts, files: &files };
            let instructions = self.parts.services.instructions_for(touch).await?;
            let record = ToolFinished {
                latency_ms: Some(latency_ms),
                exit_status: output.exit_status,
                timed_out: output.timed_out,
                still_running: output.still_running,
                output_end_lost: bare.as_ref().is_some_and(|bare| bare.end_lost),
                checkpoint,
                files,
                shared_with,
                undo: output.undo.take(),
                reported_by_agent: reported,
                ..ToolFinished::new(call_id, status, call.approval_id())
            };
            let (mut result, texts) =
                self.conclude(&record, output, bare.map(|bare| bare.text), diff);
            // They come after the cut, so that they take no room from the output.
            result.text += &instructions;
            notes += &instructions;
            finished.push(FinishedCall {
                result,
                notes,
                has_instructions: !instructions.is_empty(),
            });
            records.push((record, texts));
        }
        self.parts.recorder.enter(SessionState::Processing);
        // Recovery can find changed files again, but not how to undo an act outside.
        let is_irreplaceable = records.iter().any(|(record, _)| record.undo.is_some());
        let may_have_waited = checked.is_some();
        let save = move |writer: &mut JournalWriter<'_>| {
            checked.iter().try_for_each(|checked| checked.save(writer))?;
            records.into_iter().try_for_each(|(record, texts)| writer.finish_call(record, texts))
        };
        if is_irreplaceable {
            self.parts.recorder.commit(save).await?;
        } else {
            self.parts.recorder.begin_commit(save)?;
        }
        if may_have_waited {
            self.parts.approver.take_turn().await;
        }
        Ok(finished)
    }

    /// What the model is told of the call that `record` ends, and what is kept of it.
    pub(super) fn conclude(
        &self,
        record: &ToolFinished,
        output: ToolOutput,
        bare: Option<String>,
        diff: Option<String>,
    ) -> (ToolResult, CallTexts) {
        let recorder = &self.parts.recorder;
        // An outside agent has given its model all that it reports.
        let limit = if record.reported_by_agent {
            MAX_KEPT_OUTPUT_BYTES - OUTPUT_SLACK
        } else {
            MAX_OUTPUT_BYTES + OUTPUT_SLACK
        };
        let mut text = HeadTail::cut(&recorder.masker().text(&output.text), limit);
        let whole = (output.text.len() > limit).then_some(output.text);
        let (mut images, shown) = (output.images, if self.parts.vision { MAX_IMAGES } else { 0 });
        if images.len() > shown {
            images.truncate(shown);
            text += if self.parts.vision {
                "\n[Further images were left out.]"
            } else {
                "\n[An image was left out: this model is not shown images.]"
            };
        }
        let call_id = record.call_id.clone();
        let texts = if record.reported_by_agent {
            recorder.reported_texts(text.clone(), bare, diff)
        } else {
            recorder.call_texts(&call_id, Some(text.clone()), whole, diff)
        };
        (ToolResult { call_id, text, is_error: output.is_error, images }, texts)
    }
}
