//! What an entry may declare, and the effects that follow.
#![cfg(test)]

mod servers;
mod support;

use std::sync::Arc;

use glas_core::plan::{Effect, Part, Plan};
use glas_core::registry::{ConfigFault, Instance, Kind, Registry};
use glas_core::tool::{ToolBackend, ToolCall};
use glas_tool_mcp as _;
use serde_json::{Value, json};

fn build(mut config: Value) -> Result<Arc<dyn ToolBackend>, ConfigFault> {
    config.as_object_mut().unwrap().entry("name").or_insert("s".into());
    let built = Registry::linked().unwrap().get(Kind::Tool, "mcp").unwrap().build(Some(&config))?;
    let Instance::Tool(backend) = built else { panic!("not a backend") };
    Ok(backend)
}

fn parts(config: &Value, tool: &str) -> Vec<Part> {
    let call = ToolCall { id: "call".into(), name: format!("s.{tool}"), arguments: json!({}) };
    match build(config.clone()).unwrap().plan(&call).unwrap() {
        Plan::Parts { parts, undoable: false } => parts,
        plan => panic!("{plan:?}"),
    }
}

#[test]
fn effects_follow_from_the_entry_and_the_strictest_wins() {
    let [read, external] = [Effect::Read, Effect::External].map(|effect| vec![Part::new(effect)]);
    let run = vec![Part::execute(vec![Some("server".into())])];
    let effects = json!({ "get-*": "read", "get-key": "external", "format": "execute" });
    let sandboxed = json!({ "command": ["server"], "effects": effects });
    assert_eq!(parts(&sandboxed, "get-sum"), read);
    assert_eq!(parts(&sandboxed, "format"), run);
    for tool in ["get-key", "format-disk", "get"] {
        assert_eq!(parts(&sandboxed, tool), [&external[..], &run].concat());
    }
    assert_eq!(parts(&json!({ "command": ["/server"], "run_in": "gateway" }), "any"), external);
    let remote = json!({ "url": "https://MCP.example/mcp", "effects": { "get-*": "read" } });
    let reach = [Part::network("mcp.example:443")];
    assert_eq!(parts(&remote, "get-sum"), [&read[..], &reach].concat());
    assert_eq!(parts(&remote, "put"), [&external[..], &reach].concat());
}

#[test]
fn a_wrong_entry_is_refused_with_the_fix() {
    let url = "https://mcp.example";
    for (config, fix) in [
        (json!({}), "either a `command` or a `url`"),
        (json!({ "command": ["x"], "url": url }), "either a `command` or a `url`"),
        (json!({ "command": ["x"], "name": "a.b" }), "1 to 32 letters"),
        (json!({ "command": ["./x"] }), "a name on the PATH"),
        (json!({ "command": ["x"], "run_in": "gateway" }), "needs an absolute path"),
        (json!({ "command": ["x"], "credentials": { "KEY": "c" } }), "no secret enters a sandbox"),
        (json!({ "command": ["x"], "bearer": "c" }), "through `credentials`"),
        (json!({ "command": ["x"], "read_only": ["lib"] }), "must be absolute"),
        (json!({ "command": ["x"], "effects": { "*-get": "read" } }), "only close a name"),
        (json!({ "command": ["x"], "timeout_seconds": 0 }), "1 to 3600"),
        (json!({ "url": url, "effects": { "*": "execute" } }), "a server in the sandbox"),
        (json!({ "url": "https://me:key@mcp.example" }), "no user or password"),
        (json!({ "url": url, "headers": { "a": "b\nc" } }), "no line break"),
        (json!({ "url": url, "bearer": "c", "headers": { "Authorization": "x" } }), "twice"),
    ] {
        let fault = format!("{:?}", build(config).err());
        assert!(fault.contains(fix), "{fault} lacks {fix}");
    }
}
