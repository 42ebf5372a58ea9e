//! The methods of MCP, in the revisions that have a handshake and in the one that has none. The
//! server remembers nothing from one request to the next.

use glas_core::jsonrpc::{INVALID_PARAMS, METHOD_NOT_FOUND, RpcError, RpcRequest};
use serde_json::{Value, json};

use crate::rpc::UNSUPPORTED_REVISION;
use crate::tools::{self, Tools};

const STATELESS: &str = "2026-07-28";
/// Newest first.
const WITH_HANDSHAKE: [&str; 2] = ["2025-11-25", "2025-06-18"];
/// Never agreed on, as it demands batches. Clients name it when they know no better.
const ASSUMED: &str = "2025-03-26";

const REVISION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
const SERVER_KEY: &str = "io.modelcontextprotocol/serverInfo";
const CACHE_MILLISECONDS: u32 = 3_600_000;

const INSTRUCTIONS: &str = "You propose actions here, and Glas decides and records each one. Call \
    list_actions first. A read runs at once. A change needs an undo path and waits for a person: tell the \
    user its approval id, and follow it with get_invocation. You cannot approve anything. Do not \
    work around a refusal. Changes go into a copy of the repo, which a person applies.";

/// Which kind of revision a request is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Era {
    Handshake,
    Stateless,
}

impl Era {
    /// `announced` is the revision that the transport was told, if it has a place for one.
    pub(crate) fn of(request: &RpcRequest, announced: Option<&str>) -> Self {
        let has_handshake = |revision| revision == ASSUMED || WITH_HANDSHAKE.contains(&revision);
        let stateless = request.method == "server/discover"
            || meta(request, REVISION_KEY).is_some()
            || (request.method != "initialize" && !announced.is_none_or(has_handshake));
        if stateless { Self::Stateless } else { Self::Handshake }
    }
}

/// The revision that a stateless request says it is in.
pub(crate) fn claimed_revision(request: &RpcRequest) -> Result<&str, RpcError> {
    let revision = meta(request, REVISION_KEY).and_then(Value::as_str);
    revision.filter(|_| meta(request, CAPABILITIES_KEY).is_some()).ok_or_else(|| {
        let earlier = WITH_HANDSHAKE.join(" or ");
        let why = format!(
            "`params._meta` needs `{REVISION_KEY}` and `{CAPABILITIES_KEY}`, unless the request is in {earlier}"
        );
        RpcError::new(INVALID_PARAMS, why)
    })
}

pub(crate) fn check_revision(revision: &str) -> Result<(), RpcError> {
    if revision == STATELESS {
        return Ok(());
    }
    Err(RpcError {
        data: Some(json!({ "supported": [STATELESS], "requested": revision })),
        ..RpcError::new(UNSUPPORTED_REVISION, "this revision of the protocol is not supported")
    })
}

pub(crate) async fn answer(
    tools: &Tools,
    request: &mut RpcRequest,
    era: Era,
) -> Result<Value, RpcError> {
    let server = json!({ "name": "glas-harness", "version": env!("CARGO_PKG_VERSION") });
    let mut result = match (request.method.as_str(), era) {
        ("initialize", Era::Handshake) => {
            let asked = request.params.get("protocolVersion").and_then(Value::as_str);
            let agreed = asked.filter(|asked| WITH_HANDSHAKE.contains(asked));
            json!({
                "protocolVersion": agreed.unwrap_or(WITH_HANDSHAKE[0]),
                "capabilities": { "tools": {} },
                "serverInfo": server,
                "instructions": INSTRUCTIONS,
            })
        }
        ("ping", Era::Handshake) => json!({}),
        ("server/discover", Era::Stateless) => json!({
            "supportedVersions": [STATELESS],
            "capabilities": { "tools": {} },
            "instructions": INSTRUCTIONS,
        }),
        ("tools/list", _) => json!({ "tools": tools::definitions() }),
        ("tools/call", _) => {
            let arguments = request
                .params
                .get_mut("arguments")
                .map(Value::take)
                .filter(|given| !given.is_null());
            let name = request.params.get("name").and_then(Value::as_str).unwrap_or_default();
            tools.call(name, arguments.unwrap_or_else(|| json!({}))).await?
        }
        (method, _) => {
            return Err(RpcError::new(METHOD_NOT_FOUND, format!("there is no method `{method}`")));
        }
    };
    if let (Era::Stateless, Some(fields)) = (era, result.as_object_mut()) {
        fields.insert("resultType".into(), "complete".into());
        fields.insert("_meta".into(), json!({ SERVER_KEY: server }));
        if request.method != "tools/call" {
            fields.insert("ttlMs".into(), CACHE_MILLISECONDS.into());
            fields.insert("cacheScope".into(), "private".into());
        }
    }
    Ok(result)
}

fn meta<'a>(request: &'a RpcRequest, key: &str) -> Option<&'a Value> {
    request.params.get("_meta")?.get(key)
}
