//! The test catalog: one `test.yaml` in each folder of the user's catalog, written as JSON.

use serde_json::{Value, json};

use crate::World;

/// The native rein in bubblewrap, talking to the scripted model. Its tool profile, `tools.test`,
/// offers the six workspace tools and allows them all by the rule `work`.
pub const PROFILE: &str = "harness.test@1.0.0";

impl World {
    /// Sets one value of the test entry in `folder`: `world.set("profiles", "limits.max_turns", 2)`,
    /// `world.set("routes", "protocol", "anthropic-messages")`, `world.set("sandboxes", "provider", "host")`.
    pub fn set(&self, folder: &str, path: &str, value: impl Into<Value>) -> &Self {
        self.edit(folder, |entry| {
            *path.split('.').fold(entry, |parent, key| &mut parent[key]) = value.into();
        })
    }

    /// Adds a rule to the tool profile.
    pub fn rule(&self, rule: Value) -> &Self {
        self.edit("tools", |tools| tools["rules"].as_array_mut().unwrap().push(rule))
    }

    pub fn edit(&self, folder: &str, change: impl FnOnce(&mut Value)) -> &Self {
        let file = format!("glas/catalog/{folder}/test.yaml");
        let mut entry = serde_json::from_str(&self.read(&file)).unwrap();
        change(&mut entry);
        self.write(&file, format!("{entry:#}\n"));
        self
    }

    pub(crate) fn write_catalog(&self) {
        let write = |folder: &str, mut entry: Value| {
            entry["contract_version"] = json!("1.0");
            self.write(&format!("glas/catalog/{folder}/test.yaml"), format!("{entry:#}\n"));
        };
        write(
            "profiles",
            json!({
                "id": "harness.test",
                "version": "1.0.0",
                "description": "A scripted model in a local sandbox.",
                "enabled": true,
                "readiness": { "state": "ready" },
                "rein": { "id": "rein-openweights", "requires": [], "enforcement": "mediated" },
                "model": { "provider": "test", "route": "route.test", "class": "test", "id": "test-model" },
                "sandbox": { "profile": "profile.test", "mode": "all", "scope": "session", "workspace_access": "rw" },
                "tool_profile": "tools.test@1.0.0",
                "limits": { "max_tokens": 1_000_000, "max_turns": 100, "timeout_seconds": 100 },
                "credential_routes": ["credential.test"],
            }),
        );
        write(
            "routes",
            json!({
                "id": "route.test",
                "protocol": "openai-chat",
                "base_url": self.model.base_url(),
                "credential": "credential.test",
            }),
        );
        write(
            "credentials",
            json!({ "id": "credential.test", "source": { "env": "TEST_MODEL_KEY" } }),
        );
        write("sandboxes", json!({ "id": "profile.test", "provider": "bwrap" }));
        write(
            "tools",
            json!({
                "id": "tools.test",
                "version": "1.0.0",
                "tools": ["read_file", "write_file", "search_replace", "grep", "list_dir", "run_terminal_cmd"],
                "default": "deny",
                "require_undo": true,
                "rules": [{ "id": "work", "decision": "allow", "effects": ["read", "write", "execute"] }],
            }),
        );
    }
}
