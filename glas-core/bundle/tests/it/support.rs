//! A small run, signed in a scratch folder.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use glas_bundle::{Keys, Verified, verify};
use glas_core::digest::Digest;
use glas_core::evidence::ExecutionEvidence;
use glas_core::journal::Record;
use glas_core::{Code, Result};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const PATCH: &str = "diff --git a/a.txt b/a.txt\n";

pub(crate) struct Signed {
    pub folder: TempDir,
    pub keys: Keys,
    pub bundle: Value,
}

impl Signed {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let keys = Keys::at(&folder.path().join("keys"));
        let (evidence, records) = run();
        let bundle = keys.sign(&evidence, &records).unwrap();
        Self { folder, keys, bundle }
    }

    pub(crate) fn verify(&self, bundle: impl AsRef<[u8]>) -> Result<Verified> {
        verify(bundle.as_ref(), &self.keys.all().unwrap())
    }

    #[track_caller]
    pub(crate) fn fault(&self, bundle: impl AsRef<[u8]>) -> String {
        let error = self.verify(bundle).unwrap_err();
        assert_eq!(error.code, Code::VERIFICATION_FAILED);
        error.message
    }

    #[track_caller]
    pub(crate) fn fault_after(&self, edit: impl FnOnce(&mut Value)) -> String {
        let mut bundle = self.bundle.clone();
        edit(&mut bundle);
        self.fault(bundle.to_string())
    }
}

pub(crate) fn decoded(base64: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(base64.as_str().unwrap()).unwrap()
}

pub(crate) fn statement(bundle: &Value) -> Value {
    serde_json::from_slice(&decoded(&bundle["envelope"]["payload"])).unwrap()
}

/// A run that was cancelled after one reply and one denied call.
pub(crate) fn run() -> (ExecutionEvidence, Vec<Record>) {
    let actor = json!({ "type": "adm", "id": "tester" });
    let request = json!({ "contract_version": "1.0", "title": "A run", "description": "Work", "role_ref": "role.a" });
    let pinned = json!({ "ref": "harness.test@1.0.0", "digest": Digest::of("profile") });
    let error = json!({ "code": "cancelled", "message": "cancelled by adm:tester" });
    let bodies = [
        json!({ "type": "run.started", "request": request, "caller": actor, "channel": "test", "approvals": "deny" }),
        json!({ "type": "profile.resolved", "profile": pinned, "tool_profile": pinned, "instructions": [], "limits": {} }),
        json!({
            "type": "sandbox.created", "sandbox_id": "sbx_1", "profile": "profile.test", "provider": "host",
            "isolated": false, "open_network": true,
        }),
        json!({ "type": "tools.unavailable", "backend": "backend.test", "tool": null, "cause": "it is down" }),
        json!({ "type": "model.requested", "turn": 1 }),
        json!({
            "type": "model.replied", "text": "Hello", "stop": "finished", "reported_id": "model-1", "estimated": false,
            "usage": { "input": 10, "cache_read": 0, "cache_write": 0, "output": 5 }, "cost_usd": 0.75, "latency_ms": 1.5,
        }),
        json!({
            "type": "tool.decided", "call_id": "call_1", "tool": "notify", "parts": [], "decision": "deny", "rule": "default",
            "elevated": false, "undoable": true, "latency_ms": 0.25,
            "arguments": { "text": "größe\n", "n": 9_007_199_254_740_993_u64 },
        }),
        json!({ "type": "run.finished", "outcome": "cancelled", "error": error }),
    ];
    let records = chain(&actor, bodies);
    let evidence = json!({
        "contract_version": "1.0", "run_id": "run_1", "title": "A run", "outcome": "cancelled", "error": error,
        "summary": "Hello", "actor": actor, "profile": pinned,
        "refs": { "role_ref": "role.a", "goal_refs": [], "resource_envelope_refs": [] },
        "rein": { "id": "rein.test", "enforcement": "mediated" },
        "model": { "provider": "test", "route": "route.test", "class": "any", "id": "model", "reported_id": "model-1" },
        "sandbox": {
            "id": "sbx_1", "profile": "profile.test", "provider": "host", "isolated": false, "open_network": true,
            "destroyed": false,
        },
        "usage": {
            "input_tokens": 10, "cached_tokens": 0, "output_tokens": 5, "turns": 1, "estimated_turns": 0, "cost_usd": 0.75,
        },
        "tool_calls": { "total": 1, "allowed": 0, "approved": 0, "denied": 1, "failed": 0, "elevated": 0 },
        "unavailable_tools": [{ "backend": "backend.test", "cause": "it is down" }],
        "started_at": "2026-01-01T00:00:00Z", "finished_at": "2026-01-01T00:00:01Z",
        "changes": { "files": [], "commits": [], "patch_digest": Digest::of(PATCH) },
        "journal": { "records": records.len(), "head": records.last().unwrap().hash },
    });
    (serde_json::from_value(evidence).unwrap(), records)
}

pub(crate) fn chain(actor: &Value, bodies: impl IntoIterator<Item = Value>) -> Vec<Record> {
    let mut records: Vec<Record> = Vec::new();
    for (mut record, seq) in bodies.into_iter().zip(1..) {
        record["seq"] = json!(seq);
        record["time"] = json!("2026-01-01T00:00:00Z");
        record["run_id"] = json!("run_1");
        record["actor"] = actor.clone();
        record["prev"] = json!(records.last().map(|record| &record.hash));
        record["hash"] = json!(Record::hash_json(record.clone()).unwrap());
        records.push(serde_json::from_value(record).unwrap());
    }
    records
}
