//! A journal chain, one record a line.

use glas_core::journal::{Record, RolledBack, ToolDecided, ToolFinished};
use glas_core::text;
use serde_json::Value;

use super::approval::Settlement;
use super::table::table;
use super::{DIM, PLAIN, RED, call, count, paint};

const VALUE_BYTES: usize = 80;

pub(crate) fn chain(records: &[Record]) -> String {
    let rows = records.iter().map(|record| {
        [
            paint(DIM, record.seq),
            paint(DIM, format!("{:.3}", record.time)),
            paint(PLAIN, &record.kind),
            detail(record),
        ]
    });
    table(["SEQ", "TIME", "TYPE", "DETAIL"], rows)
}

fn detail(record: &Record) -> String {
    if let Some(call) = record.body_as::<ToolDecided>() {
        let reason = call.reason.as_ref().map(|reason| format!(" {reason}")).unwrap_or_default();
        let id = paint(DIM, &call.call_id);
        let own = call.agent_call.as_ref().map(|own| text::preview(&own.name, VALUE_BYTES));
        let own = own.map(|name| paint(DIM, format!(" (the agent's {name})"))).unwrap_or_default();
        format!("{id} {}{}{own}", call::decided(&call), paint(PLAIN, reason))
    } else if let Some(call) = record.body_as::<ToolFinished>() {
        let mut parts = vec![call.status.to_string()];
        parts.extend(call.latency_ms.map(|latency| format!("{latency:.0}ms")));
        parts.extend(call.approval_id.map(|id| format!("approval {id}")));
        parts.extend(call.reported_by_agent.then(|| "reported by the agent".into()));
        if !call.files.is_empty() {
            parts.push(format!("{} changed", count(call.files.len(), "file")));
        }
        format!("{} {}", paint(DIM, &call.call_id), paint(PLAIN, parts.join(", ")))
    } else if let Some(rolled_back) = record.body_as::<RolledBack>() {
        let id = rolled_back.call_id.as_deref().unwrap_or("at the end");
        format!("{} {}", paint(DIM, id), call::rolled_back(&rolled_back))
    } else if let Some(settled) = Settlement::of_record(record) {
        format!(
            "{} {} {}",
            paint(DIM, &settled.call_id),
            settled.line(),
            paint(DIM, &settled.approval_id)
        )
    } else if let Some(line) = unasked(record) {
        line
    } else if let Some(sentence) = sentence(&record.kind, &record.body.clone().into()) {
        paint(PLAIN, sentence)
    } else {
        let fields = record.body.iter().filter(|(_, value)| !value.is_null());
        fields.map(|(name, value)| field(name, value)).collect::<Vec<_>>().join(" ")
    }
}

/// A call that an observed agent ran without leave, and what policy would have said.
fn unasked(record: &Record) -> Option<String> {
    let body = (record.kind == "tool.unasked").then_some(&record.body)?;
    let at = |name| body.get(name)?.as_str();
    Some(format!(
        "{} {} {}  {}",
        paint(DIM, at("call_id")?),
        paint(RED.bold(), "! unasked"),
        call::brief(at("tool")?, body.get("arguments")?),
        paint(DIM, format!("[{}: {}]", at("rule")?, at("decision")?)),
    ))
}

/// The gateway's own records in words. Any other type, or shape, gives none.
fn sentence(kind: &str, body: &Value) -> Option<String> {
    let at = |pointer: &str| match body.pointer(pointer)? {
        Value::Null => None,
        Value::String(text) => Some(text::preview(text, VALUE_BYTES)),
        other => Some(other.to_string()),
    };
    let after = |lead: &str, pointer| at(pointer).map(|value| format!("{lead}{value}"));
    let optional = |lead, pointer| after(lead, pointer).unwrap_or_default();
    let files = || Some(count(body.get("files")?.as_array()?.len(), "file"));
    let tokens = || {
        let mark = if at("/estimated").is_some_and(|flag| flag == "true") { "about " } else { "" };
        let cost = body.get("cost_usd").and_then(Value::as_f64).map(|cost| format!(", ${cost:.4}"));
        let (input, output) = (count(at("/usage/input")?, "token"), at("/usage/output")?);
        Some(format!("{mark}{input} in, {output} out{}", cost.unwrap_or_default()))
    };
    let act = || {
        let target = at("/name").or_else(|| at("/call_id")).map(|target| format!(" {target}"));
        let target = target.or_else(|| after(" to checkpoint ", "/to")).unwrap_or_default();
        Some(at("/act")?.replace('_', " ") + &target)
    };
    Some(match kind {
        "run.started" => format!(
            "\"{}\" from {}:{} ({}), approvals: {}",
            at("/request/title")?,
            at("/caller/type")?,
            at("/caller/id")?,
            at("/channel")?,
            at("/approvals")?,
        ),
        "profile.resolved" => at("/profile/ref")? + &after(" with ", "/tool_profile/ref")?,
        "run.finished" => {
            at("/outcome")? + &optional(", ", "/error/code") + &optional(": ", "/error/message")
        }
        "sandbox.created" => {
            let isolated = if at("/isolated")? == "true" { "isolated" } else { "NOT isolated" };
            let shared = if at("/shared").is_some() { ", its parent's" } else { "" };
            let (id, profile, provider) = (at("/sandbox_id")?, at("/profile")?, at("/provider")?);
            format!("{id} {profile} ({provider}, {isolated}{shared})")
        }
        "sandbox.destroyed" => at("/sandbox_id")?,
        "request.masked" => format!("\"{}\"", at("/request/title")?),
        "proof.started" => {
            count(body.get("added_rules")?.as_array()?.len(), "rule") + " added for this proof"
        }
        "agent.started" => after("version ", "/version")?,
        "relay.amended" => format!("{} the model is told \"{}\"", at("/call_id")?, at("/text")?),
        "network.connected" => at("/host")? + &after(" at ", "/address")?,
        "network.failed" | "network.refused" => {
            let host = at("/host").unwrap_or_else(|| "no host".into());
            host + &optional(" at ", "/address") + &after(": ", "/reason")?
        }
        "network.flooded" => at("/recorded_refusals")? + " refusals; later ones are not recorded",
        "tool.reached" => {
            format!("{} {} {}  [{}]", at("/call_id")?, at("/decision")?, at("/host")?, at("/rule")?)
        }
        "plan.mode" => if body.get("on")?.as_bool()? { "on" } else { "off" }.into(),
        "subagent.started" => at("/call_id")? + &after(" started ", "/child_run_id")?,
        "subagent.finished" => {
            format!("{} {}, {} changed", at("/child_run_id")?, at("/outcome")?, files()?)
        }
        "model.loaded" => at("/model_hash")?,
        "model.requested" => after("turn ", "/turn")?,
        "model.retried" => at("/cause")?,
        "model.wasted" => tokens()?,
        "model.replied" => {
            let stop = at("/stop").filter(|stop| stop != "finished");
            let stop = stop.map(|stop| format!(", stopped: {stop}")).unwrap_or_default();
            let said = at("/text").filter(|text| !text.is_empty());
            let said = said.map(|text| format!(": \"{text}\"")).unwrap_or_default();
            format!("{}, {:.0}ms{stop}{said}", tokens()?, body.get("latency_ms")?.as_f64()?)
        }
        "approval.requested" => {
            format!(
                "{} [{}] {}",
                at("/approval/call_id")?,
                at("/approval/rule")?,
                at("/approval/id")?
            )
        }
        "workspace.checkpointed" => {
            format!("checkpoint {}, {} changed outside any call", at("/checkpoint")?, files()?)
        }
        "workspace.synced" => {
            let commit = at("/commit").map(|id| format!(", at {id:.12}")).unwrap_or_default();
            let paths = body.get("conflicts").and_then(Value::as_array).into_iter().flatten();
            let paths = paths.filter_map(Value::as_str).collect::<Vec<_>>().join(", ");
            let conflicts =
                if paths.is_empty() { paths } else { format!("; in conflict: {paths}") };
            let (checkpoint, files) = (at("/checkpoint")?, files()?);
            format!("checkpoint {checkpoint}, the user's changes to {files}{commit}{conflicts}")
        }
        "act.started" => format!("{}, {} ({})", act()?, files()?, at("/channel")?),
        "act.finished" => format!("{}: {}{}", act()?, at("/status")?, optional(", ", "/detail")),
        "session.ended" => at("/session_id")? + &after(": ", "/cause")?,
        _ => return None,
    })
}

fn field(name: &str, value: &Value) -> String {
    paint(DIM, format!("{name}=")) + &paint(PLAIN, text::preview(&value.to_string(), VALUE_BYTES))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::fixtures::{decided, finished, plain, record, rolled_back};

    #[test]
    fn known_and_unknown_records() {
        let records = [
            record("moon.rose\u{7}", json!({ "none": null, "phase": "full\u{9b}", "z": [1] })),
            decided("c1", "deny", "git push"),
            finished("c1", "denied"),
            rolled_back(),
        ];
        insta::assert_snapshot!(plain(&super::chain(&records)));
    }

    #[test]
    fn records_in_words() {
        let unasked = json!({ "call_id": "c1", "tool": "read_file", "arguments": { "path": ".env" },
            "decision": "deny", "rule": "secrets" });
        for (kind, body, line) in [
            ("tool.unasked", unasked, "c1 ! unasked read_file .env  [secrets: deny]"),
            ("plan.mode", json!({ "on": true }), "on"),
            (
                "tool.reached",
                json!({ "call_id": "c1", "host": "a:1", "decision": "deny", "rule": "r" }),
                "c1 deny a:1  [r]",
            ),
            ("subagent.started", json!({ "call_id": "c1", "child_run_id": "r" }), "c1 started r"),
            (
                "subagent.finished",
                json!({ "child_run_id": "r", "outcome": "failed", "files": [] }),
                "r failed, 0 files changed",
            ),
            (
                "workspace.synced",
                json!({ "checkpoint": 4, "commit": "4b825dc", "files": [{}], "conflicts": ["a"] }),
                "checkpoint 4, the user's changes to 1 file, at 4b825dc; in conflict: a",
            ),
            ("agent.started", json!({ "version": "1.2" }), "version 1.2"),
            (
                "relay.amended",
                json!({ "call_id": "c1", "text": "No" }),
                "c1 the model is told \"No\"",
            ),
            ("network.connected", json!({ "host": "a:1", "address": "[::1]:1" }), "a:1 at [::1]:1"),
            ("network.refused", json!({ "host": "a:1", "reason": "unlisted" }), "a:1: unlisted"),
        ] {
            assert_eq!(plain(&super::detail(&record(kind, body))), line);
        }
    }
}
