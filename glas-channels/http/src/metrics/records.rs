//! The metrics that are added up from journal records.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::atomic::AtomicU64;

use glas_core::Timestamp;
use glas_core::journal::{Record, RecordBody};
use glas_core::model::TokenUsage;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::{Labels, add, seconds_from};

/// When each run that has not ended began.
pub(crate) type RunStartTimes = HashMap<String, Timestamp>;
type Counters = Family<Labels<1>, Counter>;

pub(super) struct RecordMetrics {
    started: Counter,
    finished: Counters,
    run_seconds: Histogram,
    decisions: Counters,
    decision_seconds: Histogram,
    calls: Counters,
    call_seconds: Histogram,
    approvals: Counters,
    model_requests: Counter,
    model_retries: Counter,
    model_seconds: Histogram,
    tokens: Counters,
    cost: Counter<f64, AtomicU64>,
    unpriced_tokens: Counter,
}

impl RecordMetrics {
    pub(super) fn new(to: &mut Registry) -> Self {
        let (one, many) = (Counter::default, Counters::default);
        Self {
            started: add(to, "runs_started", "Runs accepted, subagents too", one()),
            finished: add(to, "runs_finished", "Runs ended", many()),
            run_seconds: add(to, "run_seconds", "Time a run took", seconds_from(0.25)),
            decisions: add(to, "tool_decisions", "Calls judged by policy", many()),
            decision_seconds: add(to, "tool_decision_seconds", "Time to judge", seconds_from(1e-4)),
            calls: add(to, "tool_calls", "Calls ended", many()),
            call_seconds: add(to, "tool_call_seconds", "Time a call ran", seconds_from(0.004)),
            approvals: add(to, "approvals", "Approvals settled", many()),
            model_requests: add(to, "model_requests", "Requests to a model", one()),
            model_retries: add(to, "model_retries", "Requests that were tried again", one()),
            model_seconds: add(to, "model_reply_seconds", "Time to reply", seconds_from(0.016)),
            tokens: add(to, "model_tokens", "Tokens used", many()),
            cost: add(to, "model_cost_usd", "Cost of the use with a price", Counter::default()),
            unpriced_tokens: add(to, "model_unpriced_tokens", "Tokens with no price", one()),
        }
    }

    pub(super) fn count(
        &self,
        record: &Record,
        body: &RecordBody,
        start_times: &mut RunStartTimes,
    ) {
        match body {
            RecordBody::RunStarted(_) => {
                self.started.inc();
                start_times.insert(record.run_id.clone(), record.time);
            }
            RecordBody::RunFinished(finished) => {
                count_by(&self.finished, "outcome", finished.outcome, 1);
                if let Some(began) = start_times.remove(&record.run_id) {
                    self.run_seconds.observe(record.time.duration_since(began).as_secs_f64());
                }
            }
            RecordBody::ToolDecided(decided) => {
                count_by(&self.decisions, "decision", decided.decision, 1);
                self.decision_seconds.observe(decided.latency_ms / 1000.0);
            }
            RecordBody::ToolFinished(finished) => {
                let status =
                    if finished.deferred { "deferred".into() } else { finished.status.to_string() };
                count_by(&self.calls, "status", status, 1);
                if let Some(latency_ms) = finished.latency_ms {
                    self.call_seconds.observe(latency_ms / 1000.0);
                }
            }
            RecordBody::ApprovalSettled(settled) => {
                count_by(&self.approvals, "status", settled.status, 1);
            }
            RecordBody::ModelRequested(_) => _ = self.model_requests.inc(),
            RecordBody::ModelRetried(_) => _ = self.model_retries.inc(),
            RecordBody::ModelReplied(replied) => {
                self.model_seconds.observe(replied.latency_ms / 1000.0);
                self.count_use(replied.usage, replied.cost_usd);
            }
            RecordBody::ModelWasted(wasted) => self.count_use(wasted.usage, wasted.cost_usd),
            _ => {}
        }
    }

    /// Each request is in the chain of the one run that made it, so no subagent counts twice.
    fn count_use(&self, usage: TokenUsage, cost_usd: Option<f64>) {
        match cost_usd {
            Some(cost) => _ = self.cost.inc_by(cost),
            None => _ = self.unpriced_tokens.inc_by(usage.input.saturating_add(usage.output)),
        }
        count_by(&self.tokens, "direction", "input", usage.input);
        count_by(&self.tokens, "direction", "output", usage.output);
    }
}

/// `value` must come from a fixed set, such as an enum, or the number of series has no bound.
fn count_by(counters: &Counters, label: &'static str, value: impl Display, amount: u64) {
    counters.get_or_create(&[(label, value.to_string())]).inc_by(amount);
}
