//! What all model traffic has in common: the budget, the record of each turn, and its text.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use glas_core::event::Event;
use glas_core::id::new_id;
use glas_core::model::{ModelReply, TokenUsage};
use glas_core::tool::ToolCall;
use glas_core::{Result, text};

use super::budget::{Budget, Reservation};
use crate::lock;
use crate::recorder::{Recorder, is_exact};
use crate::records::milliseconds;
use glas_core::journal::{ModelReplied, ModelRequested, ModelRetried, ModelWasted};

/// For a provider that reports no usage. English and code both come near it.
const BYTES_A_TOKEN: usize = 4;
const MAX_NAME_BYTES: usize = 256;

pub(super) struct Meter {
    recorder: Arc<Recorder>,
    budget: Budget,
    used_ids: Arc<Mutex<HashSet<String>>>,
    /// The turn whose text is being shown, or 0. Another's is shown when it is whole.
    speaker: AtomicU64,
}

/// One request, from its reservation to its reply.
pub(super) struct Metered<'a> {
    meter: &'a Meter,
    pub(super) reserved: Reservation<'a>,
    /// Whether its text is the agent's own, rather than a side request's.
    speaks: bool,
    began: Instant,
    held: Mutex<String>,
}

impl Meter {
    pub(super) fn new(
        recorder: Arc<Recorder>,
        budget: Budget,
        used_ids: Arc<Mutex<HashSet<String>>>,
    ) -> Self {
        Self { recorder, budget, used_ids, speaker: 0.into() }
    }

    /// Takes a turn for a request of `at_least` tokens.
    pub(super) fn begin(&self, at_least: u64, speaks: bool) -> Result<Metered<'_>> {
        let reserved = self.budget.reserve(at_least)?;
        self.recorder.post_record(ModelRequested { turn: reserved.turn })?;
        Ok(Metered { meter: self, reserved, speaks, began: Instant::now(), held: Mutex::default() })
    }

    /// Gives a call an id that is unique in the session and fit to type, and arguments that can be stored.
    fn tame(&self, call: &mut ToolCall) -> Result<()> {
        let plain = call.id.len() <= MAX_NAME_BYTES
            && call.id.starts_with(|c: char| c.is_ascii_alphanumeric())
            && call.id.bytes().all(|byte| byte.is_ascii_graphic())
            && self.recorder.masker.text(&call.id) == call.id;
        if !plain || !lock(&self.used_ids).insert(call.id.clone()) {
            call.id = new_id("call")?;
        }
        if !is_exact(&call.arguments) {
            call.arguments = call.arguments.to_string().into();
        }
        Ok(())
    }
}

impl Metered<'_> {
    pub(super) fn text(&self, more: &str) {
        if !self.speaks {
            return;
        }
        let speaker = self.meter.speaker.compare_exchange(
            0,
            self.reserved.turn,
            Ordering::Relaxed,
            Ordering::Relaxed,
        );
        let mut held = lock(&self.held);
        if speaker.is_ok() || speaker == Err(self.reserved.turn) {
            self.show(self.meter.recorder.masker.stream(&mut held, more));
        } else {
            held.push_str(more);
        }
    }

    /// An attempt failed, and another may follow. A write that fails here fails the next one too.
    pub(super) fn failed(&self, cause: &str, next: &str) {
        self.flush();
        self.meter.recorder.notice(&format!("{cause}; {next}"));
        let _ = self.meter.recorder.post_record(ModelRetried { cause: cause.to_owned() });
    }

    pub(super) fn wasted(&self, reported: TokenUsage) {
        let (usage, cost_usd) = self.meter.budget.charge(reported);
        let _ = self.meter.recorder.post_record(ModelWasted { usage, cost_usd });
    }

    /// Charges and records the reply, and returns its usage. Past a limit, none of its calls may run.
    pub(super) fn replied(
        mut self,
        reply: &mut ModelReply,
        request_bytes: impl FnOnce() -> Result<usize>,
    ) -> Result<TokenUsage> {
        self.flush();
        self.reserved.free();
        let meter = self.meter;
        reply.message.calls.iter_mut().try_for_each(|call| meter.tame(call))?;
        let tokens = |bytes: usize| bytes.div_ceil(BYTES_A_TOKEN) as u64;
        let reported = match reply.usage {
            Some(usage) => usage,
            None => TokenUsage {
                input: tokens(request_bytes()?),
                output: tokens(serde_json::to_vec(&reply.message)?.len()),
                ..TokenUsage::default()
            },
        };
        let (usage, cost_usd) = meter.budget.charge(reported);
        meter.recorder.post_record(ModelReplied {
            text: if self.speaks { reply.message.text.clone() } else { String::new() },
            stop: reply.stop,
            reported_id: reply
                .reported_model
                .as_deref()
                .map(|id| text::head(id, MAX_NAME_BYTES).to_owned()),
            usage,
            estimated: reply.usage.is_none(),
            cost_usd,
            latency_ms: milliseconds(self.began),
        })?;
        meter.budget.check().map(|()| usage)
    }

    fn flush(&self) {
        self.show(
            self.meter.recorder.masker.text(&std::mem::take(&mut *lock(&self.held))).into_owned(),
        );
        let _ = self.meter.speaker.compare_exchange(
            self.reserved.turn,
            0,
            Ordering::Relaxed,
            Ordering::Relaxed,
        );
    }

    fn show(&self, text: String) {
        if !text.is_empty() {
            self.meter.recorder.emit(Event::Text(text));
        }
    }
}

impl Drop for Metered<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}
