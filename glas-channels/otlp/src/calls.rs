//! A span for each tool call, from its decision to its end.

use std::collections::BTreeMap;

use glas_core::journal::{CallStatus, Record, RecordBody, ToolDecided, ToolUnasked};
use glas_core::plan::Decision;
use serde_json::{Value, json};

use crate::run::TracedRun;
use crate::span::{INTERNAL, OtlpSpan, span_id};

pub(crate) fn id(run_id: &str, call_id: &str) -> String {
    span_id(run_id, &format!("call {call_id}"))
}

pub(crate) fn spans(run: &TracedRun) -> Vec<OtlpSpan> {
    let mut calls = BTreeMap::new();
    for (record, body) in run.records() {
        let Some(call_id) = call_of(body) else { continue };
        match body {
            RecordBody::ToolDecided(ToolDecided { tool, arguments, decision, rule, .. })
            | RecordBody::ToolUnasked(ToolUnasked { tool, arguments, decision, rule, .. }) => {
                calls.entry(call_id).or_insert_with(|| {
                    let mut span = open(record, call_id, tool, *decision, rule);
                    if let RecordBody::ToolDecided(decided) = body {
                        span.set("glas.tool.elevated", decided.elevated);
                    }
                    if run.exports_content() {
                        span.set_arguments(arguments);
                    }
                    span
                });
            }
            _ => {}
        }
        if let Some(span) = calls.get_mut(call_id) {
            update(span, record, body);
        }
    }
    let mut spans: Vec<_> = calls.into_values().collect();
    spans.sort_by_key(|span| span.start);
    spans
}

/// The call whose span a record opens, ends or adds an event to.
fn call_of(body: &RecordBody) -> Option<&str> {
    Some(match body {
        RecordBody::ToolDecided(decided) => &decided.call_id,
        RecordBody::ToolUnasked(unasked) => &unasked.call_id,
        RecordBody::ToolFinished(finished) => &finished.call_id,
        RecordBody::ApprovalRequested(requested) => &requested.approval.call_id,
        RecordBody::ApprovalSettled(settled) => &settled.call_id,
        RecordBody::RolledBack(rolled_back) => rolled_back.call_id.as_ref()?,
        _ => return None,
    })
}

fn open(record: &Record, call_id: &str, tool: &str, decision: Decision, rule: &str) -> OtlpSpan {
    let mut span =
        OtlpSpan::new(id(&record.run_id, call_id), INTERNAL, "execute_tool", tool, record.time);
    span.set("gen_ai.tool.name", tool)
        .set("gen_ai.tool.call.id", call_id)
        .set("gen_ai.tool.type", "function")
        .set("glas.policy.decision", decision)
        .set("glas.policy.rule", rule);
    span
}

fn update(span: &mut OtlpSpan, record: &Record, body: &RecordBody) {
    let attributes: &[(&str, Value)] = match body {
        RecordBody::ToolFinished(finished) => {
            span.end = Some(record.time);
            span.set("glas.tool.status", finished.status);
            match finished.status {
                CallStatus::Ok => {}
                _ if finished.deferred => _ = span.set("glas.tool.deferred", true),
                CallStatus::Error => span.fail("tool_failed", None),
                other => span.fail(&other.to_string(), None),
            }
            return;
        }
        RecordBody::ToolUnasked(_) => {
            span.end.get_or_insert(record.time);
            &[]
        }
        RecordBody::ApprovalRequested(_) => &[],
        RecordBody::ApprovalSettled(settled) => &[("glas.approval.status", json!(settled.status))],
        RecordBody::RolledBack(rolled_back) => &[("glas.policy.rule", json!(rolled_back.rule))],
        _ => return,
    };
    span.event(&format!("glas.{}", record.kind), record.time, attributes);
}
