//! What all model traffic has in common: the budget, the record of each turn, and its text.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use glas_core::event::Event;
use glas_core::id::new_id;
use glas_core::journal::{ModelReplied, ModelRequested, ModelRetried, ModelWasted};
use glas_core::model::{ModelReply, TokenUsage};
use glas_core::tool::ToolCall;
use glas_core::{Result, text};
use glas_enforce::{BudgetReservation, RequestSize};
use glas_journal::{is_exact, lock, milliseconds};
use glas_model::Billing;

use crate::run::scope::RunScope;

/// English and code both come near it.
const BYTES_A_TOKEN: usize = 4;
const MAX_NAME_BYTES: usize = 256;
const WAITING: &str = "model requests wait for each other, since their longest replies together could pass \
    a limit; a lower `model.max_output_tokens` or higher `limits` let more of them go at once";

pub(super) struct Meter {
    scope: Arc<RunScope>,
    /// The turn whose text is being shown, or 0. Another's is shown when it is whole.
    speaker: AtomicU64,
    context_window: Option<u64>,
}

/// One request, from its reservation to its reply.
pub(super) struct MeteredTurn<'a> {
    meter: &'a Meter,
    number: u64,
    size: RequestSize,
    /// It is empty between an attempt that was charged and thrown away, and the next one.
    reserved: Mutex<Option<BudgetReservation<'a>>>,
    /// Whether its text is the agent's own, rather than a side request's.
    speaks: bool,
    /// For a turn of an outside agent's own subagent, the call that started that subagent.
    parent_call_id: Option<String>,
    began: Instant,
    held: Mutex<String>,
    /// What the provider said of the price of the attempt that is charged next.
    billing: Mutex<Billing>,
}

impl Meter {
    pub(super) fn new(scope: &Arc<RunScope>, context_window: Option<u64>) -> Self {
        Self { scope: scope.clone(), speaker: 0.into(), context_window }
    }

    /// Takes a turn from the budget. That may wait for other requests of the run tree.
    pub(super) async fn begin(&self, size: RequestSize, speaks: bool) -> Result<MeteredTurn<'_>> {
        let reserved = self.scope.budget().reserve(size, || self.notice_wait()).await?;
        self.scope.recorder().post_record(ModelRequested { turn: reserved.turn() })?;
        Ok(MeteredTurn {
            meter: self,
            number: reserved.turn(),
            size,
            reserved: Some(reserved).into(),
            speaks,
            parent_call_id: None,
            began: Instant::now(),
            held: Mutex::default(),
            billing: Mutex::default(),
        })
    }

    fn notice_wait(&self) {
        self.scope.recorder().notice(WAITING);
    }

    /// Gives a call an id that is unique in the session and fit to type, and arguments that can be stored.
    fn normalize(&self, call: &mut ToolCall) -> Result<()> {
        let plain = call.id.len() <= MAX_NAME_BYTES
            && call.id.starts_with(|c: char| c.is_ascii_alphanumeric())
            && call.id.bytes().all(|byte| byte.is_ascii_graphic())
            && self.scope.recorder().masker().text(&call.id) == call.id;
        if !plain || !self.scope.take_call_id(&call.id) {
            call.id = new_id("call")?;
        }
        if !is_exact(&call.arguments) {
            call.arguments = call.arguments.to_string().into();
        }
        Ok(())
    }
}

impl MeteredTurn<'_> {
    /// Makes it a subagent's turn. Its text is recorded, and as any subagent's is not streamed.
    pub(super) fn set_parent(&mut self, parent_call_id: Option<String>) {
        self.parent_call_id = parent_call_id;
    }

    pub(super) fn parent_call_id(&self) -> Option<&str> {
        self.parent_call_id.as_deref()
    }

    /// The most tokens that the budget leaves for the reply.
    pub(super) fn allowance(&self) -> u64 {
        lock(&self.reserved).as_ref().map_or(0, BudgetReservation::allowance)
    }

    /// Returns the allowance for the next attempt. After a wasted one the turn must reserve again,
    /// which may wait for other requests or reach a limit.
    pub(super) async fn reserve_attempt(&self) -> Result<u64> {
        if lock(&self.reserved).is_none() {
            let (meter, budget) = (self.meter, self.meter.scope.budget());
            let again =
                budget.reserve_retry(self.size, self.number, || meter.notice_wait()).await?;
            *lock(&self.reserved) = Some(again);
        }
        Ok(self.allowance())
    }

    pub(super) fn text(&self, more: &str) {
        if !self.speaks || self.parent_call_id.is_some() {
            return;
        }
        let speaker = self.meter.speaker.compare_exchange(
            0,
            self.number,
            Ordering::Relaxed,
            Ordering::Relaxed,
        );
        let mut held = lock(&self.held);
        if speaker.is_ok() || speaker == Err(self.number) {
            self.show(self.meter.scope.recorder().masker().stream(&mut held, more));
        } else {
            held.push_str(more);
        }
    }

    /// An attempt failed, and another may follow. A write that fails here fails the next one too.
    pub(super) fn failed(&self, cause: &str, next: &str) {
        self.flush();
        self.meter.scope.recorder().notice(&format!("{cause}; {next}"));
        let _ = self.meter.scope.recorder().post_record(ModelRetried { cause: cause.to_owned() });
    }

    pub(super) fn billed(&self, billing: Billing) {
        *lock(&self.billing) = billing;
    }

    /// Returns the usage as it was counted, its cost, and whether that is the provider's figure.
    fn charge(&self, reported: TokenUsage) -> (TokenUsage, Option<f64>, bool) {
        let Billing { cost_usd: stated, cache_write_1h } =
            std::mem::take(&mut *lock(&self.billing));
        let budget = self.meter.scope.budget();
        let (usage, cost_usd) = budget.charge_billed(reported, cache_write_1h, stated);
        (usage, cost_usd, stated.is_some())
    }

    /// Charges an attempt that gave no reply, which uses up the turn's reservation.
    pub(super) fn wasted(&self, reported: TokenUsage) {
        let (usage, cost_usd, cost_from_provider) = self.charge(reported);
        *lock(&self.reserved) = None;
        let wasted = ModelWasted { usage, cost_usd, cost_from_provider };
        let _ = self.meter.scope.recorder().post_record(wasted);
    }

    /// Charges and records the reply, and returns its usage. Past a limit, none of its calls may run.
    /// The reservation ends only after the charge, so that no other request gets to spend it too.
    pub(super) fn replied(
        self,
        reply: &mut ModelReply,
        request_bytes: impl FnOnce() -> Result<usize>,
    ) -> Result<TokenUsage> {
        self.flush();
        let meter = self.meter;
        reply.message.calls.iter_mut().try_for_each(|call| meter.normalize(call))?;
        let reported = match reply.usage {
            Some(usage) => usage,
            None => TokenUsage {
                input: estimate_tokens(request_bytes()?),
                output: estimate_tokens(serde_json::to_vec(&reply.message)?.len()),
                ..TokenUsage::default()
            },
        };
        let (usage, cost_usd, cost_from_provider) = self.charge(reported);
        meter.scope.recorder().post_record(ModelReplied {
            text: if self.speaks { reply.message.text.clone() } else { String::new() },
            stop: reply.stop,
            reported_id: reply
                .reported_model
                .as_deref()
                .map(|id| text::head(id, MAX_NAME_BYTES).to_owned()),
            usage,
            estimated: reply.usage.is_none(),
            cost_usd,
            cost_from_provider,
            aside: !self.speaks,
            parent_call_id: self.parent_call_id.clone(),
            context_window: meter.context_window,
            latency_ms: milliseconds(self.began),
        })?;
        meter.scope.budget().check().map(|()| usage)
    }

    fn flush(&self) {
        self.show(
            self.meter
                .scope
                .recorder()
                .masker()
                .text(&std::mem::take(&mut *lock(&self.held)))
                .into_owned(),
        );
        let _ = self.meter.speaker.compare_exchange(
            self.number,
            0,
            Ordering::Relaxed,
            Ordering::Relaxed,
        );
    }

    fn show(&self, text: String) {
        if !text.is_empty() {
            self.meter.scope.recorder().emit(Event::Text(text));
        }
    }
}

impl Drop for MeteredTurn<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}

pub(crate) fn estimate_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_A_TOKEN) as u64
}
