//! What calls give back: shown while a command prints it, and kept beside the record of the call's end.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use glas_core::Result;
use glas_core::digest::Digest;
use glas_core::event::{CallOutput, CallResult, Event};
use glas_core::journal::{ToolFinished, ToolUnasked};
use glas_core::text::{self, HeadTail};
use glas_core::tool::MAX_OUTPUT_BYTES;
use glas_core::transcript::{MAX_KEPT_DIFF_BYTES, MAX_KEPT_OUTPUT_BYTES};
use tokio::sync::Notify;

use crate::{JournalWriter, Recorder, lock, plain_text};

/// The least time between two showings of a command's output, and before the first.
const LIVE_INTERVAL: Duration = Duration::from_millis(100);
const LIVE_BYTES: usize = 2048;
/// Room for the line that tells of a cut.
const CUT_NOTE_BYTES: usize = 128;
/// An event has no more of a text, so that a reader who falls behind holds little.
const EVENT_BYTES: usize = MAX_OUTPUT_BYTES + 2048;

/// What one running call has printed.
pub struct PrintedOutput {
    kept: Mutex<HeadTail>,
    grew: Notify,
}

/// That of each running call, by its id. It outlasts a call that is cut off, whose end then keeps it.
pub(crate) type RunningOutputs = Mutex<HashMap<String, Arc<PrintedOutput>>>;

/// The texts of one call, masked and within their caps.
#[derive(Default)]
pub struct CallTexts {
    result: Option<String>,
    output: Option<String>,
    diff: Option<String>,
}

impl PrintedOutput {
    pub fn push(&self, bytes: &[u8]) {
        lock(&self.kept).push(bytes);
        self.grew.notify_one();
    }
}

impl Recorder {
    /// Where a running call puts what it prints.
    pub fn output_of(&self, call_id: &str) -> Arc<PrintedOutput> {
        let empty = || {
            let kept = HeadTail::new(MAX_KEPT_OUTPUT_BYTES - CUT_NOTE_BYTES).into();
            Arc::new(PrintedOutput { kept, grew: Notify::new() })
        };
        Arc::clone(lock(self.outputs()).entry(call_id.to_owned()).or_insert_with(empty))
    }

    /// Tells the caller the last lines of `printed` whenever there are new ones.
    pub async fn show_output(&self, call_id: &str, printed: &PrintedOutput) -> Infallible {
        loop {
            printed.grew.notified().await;
            tokio::time::sleep(LIVE_INTERVAL).await;
            // More is masked than is shown, so that a secret at the start of what is shown is found.
            let end = lock(&printed.kept).end(2 * LIVE_BYTES);
            let masked = self.masker().stream(&mut String::new(), &end);
            let (run_id, call_id) = (self.run_id().to_owned(), call_id.to_owned());
            let tail = text::tail(&masked, LIVE_BYTES).to_owned();
            self.emit(Event::Output(CallOutput { run_id, call_id, tail }));
        }
    }

    /// Gathers the texts of a call that has ended. `result` is masked already. `whole` is the text
    /// from which that was cut, if it was.
    pub fn call_texts(
        &self,
        call_id: &str,
        result: Option<String>,
        whole: Option<String>,
        diff: Option<String>,
    ) -> CallTexts {
        let output = self.take_printed(call_id).or(whole);
        let output = output.map(|output| self.keepable(output, MAX_KEPT_OUTPUT_BYTES));
        let has_more =
            |output: &String| result.as_ref().is_none_or(|it| !it.starts_with(&plain_text(output)));
        CallTexts {
            output: output.filter(has_more),
            diff: diff.map(|diff| self.keepable(diff, MAX_KEPT_DIFF_BYTES)),
            result,
        }
    }

    /// The texts of a call that an outside agent ran. `output` is what its tool itself gave.
    pub fn reported_texts(
        &self,
        result: String,
        output: Option<String>,
        diff: Option<String>,
    ) -> CallTexts {
        let output = output.map(|output| self.keepable(output, MAX_KEPT_OUTPUT_BYTES));
        CallTexts {
            output: output.filter(|output| output.trim_end() != result.trim_end()),
            diff: diff.map(|diff| self.keepable(diff, MAX_KEPT_DIFF_BYTES)),
            result: Some(result),
        }
    }

    /// What a call that has ended has printed, if anything. It is not masked yet.
    fn take_printed(&self, call_id: &str) -> Option<String> {
        let printed = lock(self.outputs()).remove(call_id)?;
        let text = std::mem::replace(&mut *lock(&printed.kept), HeadTail::new(0)).into_text();
        (!text.is_empty()).then_some(text)
    }

    /// `text`, masked and within `cap` bytes.
    pub fn keepable(&self, mut text: String, cap: usize) -> String {
        self.masker().string(&mut text);
        if text.len() > cap {
            // A byte that is not UTF-8 has become three. Undoing that spares binary output a second cut.
            text = text.replace(char::REPLACEMENT_CHARACTER, "?");
        }
        if text.len() > cap { HeadTail::cut(&text, cap - CUT_NOTE_BYTES) } else { text }
    }
}

impl JournalWriter<'_> {
    /// Records a call's end with the digests of its texts, and keeps those.
    pub fn finish_call(&mut self, finished: ToolFinished, texts: CallTexts) -> Result<()> {
        let [result_digest, output_digest, diff_digest] =
            self.keep(&finished.call_id, texts, finished.reported_by_agent)?;
        self.record(&ToolFinished { result_digest, output_digest, diff_digest, ..finished })
    }

    /// As [`finish_call`](Self::finish_call), for a call that an agent ran without asking.
    pub fn record_unasked(&mut self, unasked: ToolUnasked, result: String) -> Result<()> {
        let texts = CallTexts { result: Some(result), ..CallTexts::default() };
        let [result_digest, ..] = self.keep(&unasked.call_id, texts, true)?;
        self.record(&ToolUnasked { result_digest, ..unasked })
    }

    fn keep(
        &mut self,
        call_id: &str,
        texts: CallTexts,
        is_reported: bool,
    ) -> Result<[Option<Digest>; 3]> {
        let (CallTexts { result, output, diff }, recorder) = (texts, self.recorder());
        if result.is_some() || output.is_some() || diff.is_some() {
            // Glas cuts the middle of a long output, but an outside agent may cut its end.
            let [first, second] = if is_reported { [&output, &result] } else { [&result, &output] };
            let text = first.as_deref().or(second.as_deref()).unwrap_or_default();
            let is_cut = (output.is_some() && !is_reported)
                || text.len() > EVENT_BYTES
                || diff.as_ref().is_some_and(|diff| diff.len() > EVENT_BYTES);
            self.emit(Event::Result(Box::new(CallResult {
                run_id: recorder.run_id().to_owned(),
                call_id: call_id.to_owned(),
                text: HeadTail::cut(text, EVENT_BYTES),
                diff: diff.as_deref().map(|diff| whole_lines(diff, EVENT_BYTES).to_owned()),
                is_cut,
                is_kept: recorder.keeps_results(),
            })));
        }
        let mut digests = [None, None, None];
        for (text, digest) in [result, output, diff].into_iter().zip(&mut digests) {
            let Some(text) = text else { continue };
            let digest = digest.insert(Digest::of(&text));
            if recorder.keeps_results() {
                self.store().put_result(recorder.run_id(), digest, text)?;
            }
        }
        Ok(digests)
    }
}

/// The first lines of `text` that fit `max` bytes.
fn whole_lines(text: &str, max: usize) -> &str {
    if text.len() <= max {
        return text;
    }
    text::head(text, text::head(text, max).rfind('\n').map_or(0, |end| end + 1))
}
