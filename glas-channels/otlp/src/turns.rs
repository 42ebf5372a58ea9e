//! A span for each model request, retries included.

use glas_core::Timestamp;
use glas_core::journal::{ModelReplied, RecordBody};
use glas_core::model::StopReason;
use serde_json::json;

use crate::run::TracedRun;
use crate::span::{CLIENT, OtlpSpan, span_id};

pub(crate) fn spans(run: &TracedRun) -> Vec<OtlpSpan> {
    let (mut spans, mut waiting) = (Vec::new(), Vec::<OtlpSpan>::new());
    for (record, body) in run.records() {
        match body {
            RecordBody::ModelRequested(requested) => {
                let id = span_id(&record.run_id, &format!("turn {}", record.seq));
                let mut span = OtlpSpan::new(id, CLIENT, "chat", run.model_id(), record.time);
                run.name_model(span.set("glas.turn", requested.turn));
                waiting.push(span);
            }
            RecordBody::ModelRetried(retried) => {
                if let Some(span) = waiting.last_mut() {
                    let cause = json!(run.exports_content().then_some(&retried.cause));
                    span.event("glas.model.retried", record.time, &[("glas.cause", cause)]);
                    span.end = Some(record.time);
                }
            }
            RecordBody::ModelReplied(replied) => {
                if let Some(asked) = answered(&waiting, record.time, replied.latency_ms) {
                    spans.push(reply(
                        waiting.remove(asked),
                        record.time,
                        replied,
                        run.exports_content(),
                    ));
                }
            }
            _ => {}
        }
    }
    for mut span in waiting {
        // An outside agent asks anew after a failure. The last request went on until the run ended.
        if spans.iter().all(|later: &OtlpSpan| later.start < span.start) {
            span.end = None;
        }
        span.fail("no_reply", None);
        spans.push(span);
    }
    spans.sort_by_key(|span| span.start);
    spans
}

/// A reply does not name its request, and an outside agent may have several under way. It is the
/// one that began nearest to the reply's latency ago.
fn answered(waiting: &[OtlpSpan], replied_at: Timestamp, latency_ms: f64) -> Option<usize> {
    let miss =
        |start: Timestamp| (replied_at.duration_since(start).as_millis_f64() - latency_ms).abs();
    let misses = waiting.iter().map(|span| miss(span.start)).enumerate();
    misses.min_by(|(_, one), (_, other)| one.total_cmp(other)).map(|(index, _)| index)
}

fn reply(mut span: OtlpSpan, time: Timestamp, replied: &ModelReplied, content: bool) -> OtlpSpan {
    let finish_reason = match replied.stop {
        StopReason::Finished => "stop".to_owned(),
        StopReason::Refusal => "content_filter".to_owned(),
        other => other.to_string(),
    };
    span.end = Some(time);
    span.set("gen_ai.response.model", &replied.reported_id)
        .set("gen_ai.response.finish_reasons", [&finish_reason])
        .set("gen_ai.usage.input_tokens", replied.usage.input)
        .set("gen_ai.usage.cache_read.input_tokens", replied.usage.cache_read)
        .set("gen_ai.usage.cache_write.input_tokens", replied.usage.cache_write)
        .set("gen_ai.usage.output_tokens", replied.usage.output)
        .set("glas.usage.estimated", replied.estimated)
        .set("glas.usage.cost_usd", replied.cost_usd);
    if content && !replied.text.is_empty() {
        span.set_output(&replied.text, &finish_reason);
    }
    span
}
