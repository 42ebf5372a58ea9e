//! Codex's MCP servers, and which of their tools run unasked.

use std::collections::BTreeMap;

use glas_core::Result;
use glas_core::plan::Decision;
use serde_json::{Map, Value, json};

use crate::coding::permissions::{Permissions, escaped};
use crate::coding::settings_file::SettingsFile;
use crate::mcp::ImportedServer;
use crate::source::ForeignSetup;

type Servers = BTreeMap<String, Value>;

/// Each server, with a later file's keys in place of an earlier one's.
pub(super) fn merged(layers: &[SettingsFile]) -> Result<Servers> {
    let mut servers = Servers::new();
    for file in layers {
        for (name, server) in file.entries("mcp_servers")? {
            merge(servers.entry(name.clone()).or_default(), server);
        }
    }
    Ok(servers)
}

fn merge(earlier: &mut Value, later: &Value) {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            for (key, value) in later {
                merge(earlier.entry(key).or_insert(Value::Null), value);
            }
        }
        (earlier, later) => earlier.clone_from(later),
    }
}

/// The servers with the keys that the other importers' servers have.
pub(super) fn usable(servers: &Servers) -> Servers {
    servers.iter().map(|(name, server)| (name.clone(), renamed(server))).collect()
}

fn renamed(server: &Value) -> Value {
    let (mut result, empty) = (json!({}), Map::new());
    let variable = |name: &Value| format!("${{{}}}", name.as_str().unwrap_or_default());
    for (key, value) in server.as_object().unwrap_or(&empty) {
        let part = match key.as_str() {
            "http_headers" => json!({ "headers": value }),
            "env_http_headers" => {
                let headers = value.as_object().unwrap_or(&empty).iter();
                let headers = headers.map(|(header, name)| (header, variable(name)));
                json!({ "headers": headers.collect::<BTreeMap<_, _>>() })
            }
            "bearer_token_env_var" => {
                json!({ "headers": { "Authorization": format!("Bearer {}", variable(value)) } })
            }
            "env_vars" => {
                let names = value.as_array().into_iter().flatten();
                let names = names.map(|name| name.get("name").unwrap_or(name));
                let passed = names.filter_map(|name| Some((name.as_str()?, variable(name))));
                json!({ "env": passed.collect::<BTreeMap<_, _>>() })
            }
            "enabled_tools" => json!({ "filter": { "include": value } }),
            "disabled_tools" => json!({ "filter": { "exclude": value } }),
            "tool_timeout_sec" => json!({ "timeout": whole(value) }),
            "startup_timeout_sec" => json!({ "connect_timeout": whole(value) }),
            "default_tools_approval_mode" | "tools" => continue,
            _ => json!({ key: value }),
        };
        merge(&mut result, &part);
    }
    result
}

/// Codex takes, and itself writes, seconds with a fraction.
fn whole(seconds: &Value) -> Value {
    seconds.as_f64().map_or(seconds.clone(), |seconds| seconds.ceil().to_string().into())
}

pub(super) fn read(
    source: &ForeignSetup,
    servers: &Servers,
    permissions: &mut Permissions,
) -> Result<()> {
    for (name, node) in source.root().key("mcp_servers").entries() {
        if node.key("cwd").exists() {
            node.leave("a server on the host starts in an empty folder, and this one has a `cwd`");
            continue;
        }
        let (Some(server), Some(written)) =
            (ImportedServer::read(&name, &node, "filter")?, servers.get(&name))
        else {
            continue;
        };
        let origin = format!("Codex's settings for the server `{name}` say so.");
        let mut add = |decision, tools: Vec<String>| {
            if !tools.is_empty() {
                permissions.add(decision, json!({ "tools": tools }), &origin);
            }
        };
        add(Decision::Deny, server.denied());
        // The other modes go by what a server says of its own tools, which Glas does not believe.
        let approves = |mode: &Value| mode == "approve";
        if written.get("default_tools_approval_mode").is_some_and(approves) {
            add(Decision::Allow, server.tools());
        }
        for (tool, own) in written.get("tools").and_then(Value::as_object).into_iter().flatten() {
            let named = vec![format!("{name}.{}", escaped(tool))];
            match own.get("approval_mode") {
                _ if own.get("enabled") == Some(&false.into()) => add(Decision::Deny, named),
                Some(mode) if approves(mode) => add(Decision::Allow, named),
                Some(_) => add(Decision::Ask, named),
                None => {}
            }
        }
        permissions.servers.push(server);
    }
    Ok(())
}
