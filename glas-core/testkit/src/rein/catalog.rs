//! The catalog of a fixture: one entry in each folder.

use std::path::Path;

use glas_core::rein::{Capability, ReinTraits};
use serde_json::{Value, json};

use super::Subject;

pub(crate) const PROFILE: &str = "harness.conformance";

/// Each folder's name and entry.
pub(super) fn entries(
    subject: &Subject,
    traits: &ReinTraits,
    base_url: &str,
    key_file: &Path,
) -> [(&'static str, Value); 6] {
    let mut tools =
        vec!["read_file", "write_file", "search_replace", "grep", "list_dir", "run_terminal_cmd"];
    if traits.capabilities.contains(&Capability::Subagents) {
        tools.push("task");
    }
    let profile = json!({
        "id": PROFILE,
        "version": "1.0.0",
        "description": "A scripted model in a local sandbox.",
        "enabled": true,
        "readiness": { "state": "ready" },
        "rein": { "id": "rein-conformance", "requires": [], "enforcement": traits.enforcement },
        "model": { "provider": "test", "route": "route.conformance", "class": "test", "id": subject.model },
        "sandbox": { "profile": "profile.conformance", "mode": "all", "scope": "session", "workspace_access": "rw" },
        "tool_profile": "tools.conformance@1.0.0",
        "limits": { "max_tokens": 10_000_000, "max_turns": 100, "timeout_seconds": 300 },
        "credential_routes": ["credential.conformance"],
    });
    let rein = json!({
        "id": "rein-conformance",
        "extension": subject.extension,
        "capabilities": traits.capabilities,
        "config": subject.config,
    });
    let route = json!({
        "id": "route.conformance",
        "protocol": subject.protocol.name(),
        "base_url": base_url,
        "credential": "credential.conformance",
    });
    let tools = json!({
        "id": "tools.conformance",
        "version": "1.0.0",
        "tools": tools,
        "default": "deny",
        "require_undo": true,
        "rules": [{ "id": "work", "decision": "allow", "effects": ["read", "write", "execute", "session"] }],
    });
    let sandbox =
        json!({ "id": "profile.conformance", "provider": "bwrap", "config": subject.sandbox });
    let credential = json!({ "id": "credential.conformance", "source": { "file": key_file } });
    [
        ("profiles", profile),
        ("reins", rein),
        ("routes", route),
        ("tools", tools),
        ("sandboxes", sandbox),
        ("credentials", credential),
    ]
    .map(|(folder, mut entry)| {
        let fields = entry.as_object_mut().unwrap();
        fields.retain(|_, value| !value.is_null());
        fields.insert("contract_version".into(), "1.0".into());
        (folder, entry)
    })
}
