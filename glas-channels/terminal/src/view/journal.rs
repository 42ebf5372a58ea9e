//! A journal chain, one record a line.

use std::fmt::Display;

use glas_core::journal::{
    Act, ActFinished, ActStarted, ModelReplied, NetworkFailed, NetworkRefused, Record, RecordBody,
    RunFinished, RunStarted, SandboxCreated, SubagentFinished, ToolDecided, ToolFinished,
    ToolReached, ToolUnasked, WorkspaceSynced,
};
use glas_core::model::{StopReason, TokenUsage};
use glas_core::text;
use serde_json::Value;

use super::approval::{self, Settlement};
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

/// A record in words. One of a type that Glas does not know is shown as its fields, and so is a
/// damaged one, after what is wrong with it.
fn detail(record: &Record) -> String {
    let fields = || {
        let fields = record.body.iter().filter(|(_, value)| !value.is_null());
        fields.map(|(name, value)| field(name, value)).collect::<Vec<_>>().join(" ")
    };
    match record.parse() {
        Ok(RecordBody::ToolDecided(call)) => decided(&call),
        Ok(RecordBody::ToolFinished(call)) => finished(call),
        Ok(RecordBody::ToolUnasked(call)) => unasked(&call),
        Ok(RecordBody::RolledBack(rolled_back)) => {
            let id = rolled_back.call_id.as_deref().unwrap_or("at the end");
            format!("{} {}", paint(DIM, id), call::rolled_back(&rolled_back))
        }
        Ok(RecordBody::ApprovalSettled(settled)) => settlement(&settled.into()),
        Ok(RecordBody::ApprovalSettledLater(later)) => {
            format!("{} in {}", settlement(&later.settled.into()), paint(DIM, later.settled_in))
        }
        Ok(RecordBody::ApprovalUsed(used)) => settlement(&used.into()),
        Ok(body) => sentence(body).map_or_else(fields, |sentence| paint(PLAIN, sentence)),
        Err(error) => {
            format!("{} {}", paint(RED.bold(), format!("! {};", error.message)), fields())
        }
    }
}

fn decided(call: &ToolDecided) -> String {
    let (id, reason) = (paint(DIM, &call.call_id), call.reason.as_ref());
    let reason = reason.map(|reason| format!(" {reason}")).unwrap_or_default();
    let own = call.agent_call.as_ref().map(|own| short(&own.name));
    let own = own.map(|name| paint(DIM, format!(" (the agent's {name})"))).unwrap_or_default();
    format!("{id} {}{}{own}", call::decided(call), paint(PLAIN, reason))
}

fn finished(call: ToolFinished) -> String {
    let deferred = call.deferred.then(|| "not run, and left to the session's next run".to_owned());
    let mut parts = vec![deferred.unwrap_or_else(|| call.status.to_string())];
    parts.extend(call.exit_status.map(|status| format!("exit {status}")));
    parts.extend(call.latency_ms.map(|latency| format!("{latency:.0}ms")));
    parts.extend(call.approval_id.map(|id| format!("approval {id}")));
    parts.extend(call.reported_by_agent.then(|| "reported by the agent".into()));
    if !call.files.is_empty() {
        parts.push(format!("{} changed", count(call.files.len(), "file")));
    }
    format!("{} {}", paint(DIM, &call.call_id), paint(PLAIN, parts.join(", ")))
}

/// A call that an observed agent ran without permission, and what policy would have said.
fn unasked(ToolUnasked { call_id, tool, arguments, decision, rule, .. }: &ToolUnasked) -> String {
    format!(
        "{} {} {}  {}",
        paint(DIM, call_id),
        paint(RED.bold(), "! unasked"),
        call::brief(tool, arguments),
        paint(DIM, format!("[{rule}: {decision}]")),
    )
}

fn settlement(settled: &Settlement) -> String {
    let [call_id, id] = [&settled.call_id, &settled.approval_id].map(|id| paint(DIM, id));
    format!("{call_id} {} {id}", settled.line())
}

/// The records that need no colour. Any other type gives none.
fn sentence(body: RecordBody) -> Option<String> {
    Some(match body {
        RecordBody::RunStarted(RunStarted { request, caller, channel, approvals, .. }) => {
            let (title, caller) = (short(request.title), short(caller));
            format!("\"{title}\" from {caller} ({channel}), approvals: {approvals}")
        }
        RecordBody::RequestMasked(masked) => format!("\"{}\"", short(masked.request.title)),
        RecordBody::ProfileResolved(resolved) => {
            format!("{} with {}", resolved.profile.reference, resolved.tool_profile.reference)
        }
        RecordBody::ProofStarted(proof) => {
            count(proof.added_rules.len(), "rule") + " added for this proof"
        }
        RecordBody::AgentStarted(agent) => format!("version {}", short(agent.version)),
        RecordBody::AgentSaid(said) => short(said.text),
        RecordBody::PersonSaid(said) => short(said.text),
        RecordBody::PersonAttached(attached) => short(attached.path),
        RecordBody::SessionCleared(cleared) => cleared.session_id,
        RecordBody::SessionSwitched(switched) => format!("{} to {}", switched.from, switched.to),
        RecordBody::SubagentStarted(started) => {
            format!("{} started {}", short(started.call_id), started.child_run_id)
        }
        RecordBody::SubagentFinished(SubagentFinished { child_run_id, outcome, files, .. }) => {
            format!("{child_run_id} {outcome}, {} changed", count(files.len(), "file"))
        }
        RecordBody::RunFinished(RunFinished { outcome, error, .. }) => {
            let error = error.map(|error| format!(", {}: {}", error.code, short(&error.message)));
            format!("{outcome}{}", error.unwrap_or_default())
        }
        RecordBody::SandboxCreated(created) => sandbox(&created),
        RecordBody::SandboxDestroyed(destroyed) => short(destroyed.sandbox_id),
        RecordBody::SandboxKept(kept) => format!("for {}", short(kept.commands.join(", "))),
        RecordBody::PortPublished(published) => super::evidence::port(published.ports),
        RecordBody::NetworkConnected(to) => {
            let through = optional(" through ", to.upstream);
            format!("{}{}{through}", short(to.host), optional(" at ", to.address))
        }
        RecordBody::NetworkGranted(granted) => approval::grant(&granted.grant),
        RecordBody::NetworkRevoked(revoked) => {
            format!("{} ({})", short(revoked.host), revoked.approval_id)
        }
        RecordBody::NetworkFailed(NetworkFailed { host, address, reason }) => {
            format!("{}{}: {}", short(host), optional(" at ", address), short(reason))
        }
        RecordBody::NetworkRefused(NetworkRefused { host, address, reason }) => {
            let host = short(host.as_deref().unwrap_or("no host"));
            format!("{host}{}: {}", optional(" at ", address), short(reason))
        }
        RecordBody::NetworkFlooded(flood) => {
            format!("{} refusals; later ones are not recorded", flood.recorded_refusals)
        }
        RecordBody::ModelLoaded(loaded) => loaded.model_hash.to_string(),
        RecordBody::ModelRequested(requested) => format!("turn {}", requested.turn),
        RecordBody::ModelRetried(retried) => short(retried.cause),
        RecordBody::ModelWasted(wasted) => tokens(wasted.usage, wasted.cost_usd),
        RecordBody::ModelReplied(replied) => reply(&replied),
        RecordBody::ToolReached(ToolReached { call_id, host, decision, rule }) => {
            format!("{} {decision} {}  [{rule}]", short(call_id), short(host))
        }
        RecordBody::SetupLoaded(setup) => {
            let loaded = setup.files.into_iter().map(|file| file.path);
            let skipped = setup.skipped.iter().map(|it| format!("not {} ({})", it.path, it.reason));
            loaded.chain(skipped).collect::<Vec<_>>().join(", ")
        }
        RecordBody::PersonActed(acted) => {
            let commands = acted.commands.iter().map(|it| format!("ran `{}`", short(&it.command)));
            let files = acted.files.iter().map(|file| format!("changed {}", short(&file.path)));
            commands.chain(files).collect::<Vec<_>>().join(", ")
        }
        RecordBody::RelayAmended(amended) if amended.call_id.starts_with("message ") => {
            "the model is told what happened before this turn".into()
        }
        RecordBody::ToolsUnavailable(missing) => missing.to_string(),
        RecordBody::RelayAmended(amended) => {
            let told =
                amended.text.map_or("Glas's result".into(), |text| format!("\"{}\"", short(text)));
            format!("{} the model is told {told}", short(amended.call_id))
        }
        RecordBody::PlanMode(mode) => if mode.on { "on" } else { "off" }.into(),
        RecordBody::ApprovalRequested(requested) => {
            let asked = requested.approval;
            format!("{} [{}] {}", short(asked.call_id), asked.rule, asked.id)
        }
        RecordBody::WorkspaceCheckpointed(found) => {
            let files = count(found.files.len(), "file");
            format!("checkpoint {}, {files} changed outside any call", found.checkpoint)
        }
        RecordBody::WorkspaceSynced(synced) => sync(synced),
        RecordBody::WorkspaceWithheld(withheld) => short(withheld.paths.join(", ")),
        RecordBody::ActStarted(ActStarted { act: started, channel, files }) => {
            format!("{}, {} ({channel})", act(&started), count(files.len(), "file"))
        }
        RecordBody::ActFinished(ActFinished { act: ended, status, detail }) => {
            format!("{}: {status}{}", act(&ended), optional(", ", detail))
        }
        RecordBody::SessionEnded(ended) => format!("{}: {}", ended.session_id, short(ended.cause)),
        _ => return None,
    })
}

fn sandbox(created: &SandboxCreated) -> String {
    let SandboxCreated { sandbox_id, profile, provider, .. } = created;
    let isolated = if created.isolated { "isolated" } else { "NOT isolated" };
    let shared = if created.shared { ", its parent's" } else { "" };
    format!("{} {profile} ({provider}, {isolated}{shared})", short(sandbox_id))
}

fn tokens(usage: TokenUsage, cost_usd: Option<f64>) -> String {
    let cost = cost_usd.map(|cost| format!(", ${cost:.4}")).unwrap_or_default();
    format!("{} in, {} out{cost}", count(usage.input, "token"), usage.output)
}

fn reply(replied: &ModelReplied) -> String {
    let about = if replied.estimated { "about " } else { "" };
    let stop = Some(replied.stop).filter(|stop| *stop != StopReason::Finished);
    let text = short(&replied.text);
    let text = if text.is_empty() { text } else { format!(": \"{text}\"") };
    let (tokens, stop) = (tokens(replied.usage, replied.cost_usd), optional(", stopped: ", stop));
    format!("{about}{tokens}, {:.0}ms{stop}{text}", replied.latency_ms)
}

fn sync(WorkspaceSynced { checkpoint, commit, files, conflicts }: WorkspaceSynced) -> String {
    let commit = commit.map(|id| format!(", at {id:.12}")).unwrap_or_default();
    let lead = if conflicts.is_empty() { "" } else { "; in conflict: " };
    let (files, conflicts) = (count(files.len(), "file"), conflicts.join(", "));
    format!("checkpoint {checkpoint}, the user's changes to {files}{commit}{lead}{conflicts}")
}

fn act(act: &Act) -> String {
    let target = match act {
        Act::Branch { name: target } | Act::UndoCall { call_id: target } => {
            format!(" {}", short(target))
        }
        Act::Apply { to } | Act::Unapply { to } => format!(" to checkpoint {to}"),
        _ => String::new(),
    };
    act.name().replace('_', " ") + &target
}

fn short(value: impl Display) -> String {
    text::preview(&value.to_string(), VALUE_BYTES)
}

/// `value` after `lead`, or nothing.
fn optional(lead: &str, value: Option<impl Display>) -> String {
    value.map(|value| format!("{lead}{}", short(value))).unwrap_or_default()
}

fn field(name: &str, value: &Value) -> String {
    paint(DIM, format!("{name}=")) + &paint(PLAIN, short(value))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::fixtures::{changes, decided, finished, plain, record, rolled_back};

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
            "parts": [], "decision": "deny", "rule": "secrets" });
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
                json!({ "checkpoint": 4, "commit": "4b825dc", "files": changes(1).files, "conflicts": ["a"] }),
                "checkpoint 4, the user's changes to 1 file, at 4b825dc; in conflict: a",
            ),
            (
                "tools.unavailable",
                json!({ "backend": "backend.docs", "cause": "it exited" }),
                "the tools of `backend.docs` are left out: it exited",
            ),
            (
                "plan.mode",
                json!({ "off": 1 }),
                "! record 1 of `run_1` is no valid `plan.mode`: missing field `on`; off=1",
            ),
            (
                "act.finished",
                json!({ "act": "undo_call", "call_id": "c1", "status": "error", "detail": "gone" }),
                "undo call c1: error, gone",
            ),
            ("agent.started", json!({ "version": "1.2" }), "version 1.2"),
            (
                "relay.amended",
                json!({ "call_id": "c1", "text": "No", "is_error": true }),
                "c1 the model is told \"No\"",
            ),
            ("network.connected", json!({ "host": "a:1", "address": "[::1]:1" }), "a:1 at [::1]:1"),
            ("network.refused", json!({ "host": "a:1", "reason": "unlisted" }), "a:1: unlisted"),
        ] {
            assert_eq!(plain(&super::detail(&record(kind, body))), line);
        }
    }
}
