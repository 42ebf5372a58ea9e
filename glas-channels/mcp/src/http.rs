//! Streamable HTTP: one message in a POST, and its response as JSON. There are no streams.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use glas_core::channel::{WebRequest, WebResponse};
use glas_core::id::new_id;
use glas_core::jsonrpc::{INVALID_REQUEST, METHOD_NOT_FOUND, RpcError, RpcRequest};
use serde_json::Value;

use crate::protocol::{self, Era};
use crate::rpc::{self, HEADER_MISMATCH};
use crate::tools::Tools;

const REVISION_HEADER: &str = "mcp-protocol-version";

pub(crate) async fn respond(tools: &Tools, web: &WebRequest) -> WebResponse {
    let refuse = |status, fault| reply(status, &Value::Null, Err(fault));
    if web.method != "POST" {
        let why = "send each message in a POST; this server has no streams, and no session to end";
        let mut response = refuse(405, RpcError::new(INVALID_REQUEST, why));
        response.headers.push(("allow".into(), "POST".into()));
        return response;
    }
    let media_type = web.header("content-type").and_then(|value| value.split(';').next());
    if !media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case("application/json")) {
        return refuse(
            415,
            RpcError::new(INVALID_REQUEST, "send `Content-Type: application/json`"),
        );
    }
    let mut request = match rpc::parse(&web.body) {
        Ok(Some(request)) => request,
        Ok(None) => return WebResponse { status: 202, headers: Vec::new(), body: Vec::new() },
        Err(fault) if web.body.len() > rpc::MAX_MESSAGE_BYTES => return refuse(413, fault),
        Err(fault) => return refuse(400, fault),
    };
    let era = Era::of(&request, web.header(REVISION_HEADER));
    if era == Era::Stateless
        && let Err(fault) = check_stateless(web, &request)
    {
        return reply(400, &request.id, Err(fault));
    }
    let outcome = protocol::answer(tools, &mut request, era).await;
    // To a client with a handshake, 404 would say that its session is gone.
    let unknown = outcome.as_ref().is_err_and(|fault| fault.code == METHOD_NOT_FOUND);
    let opens = request.method == "initialize" && outcome.is_ok();
    let status = if unknown && era == Era::Stateless { 404 } else { 200 };
    let mut response = reply(status, &request.id, outcome);
    // The conformance suite tries parallel requests only with an id. Nothing is kept under it.
    let session = opens.then(|| new_id("mcp").ok()).flatten();
    response.headers.extend(session.map(|id| ("mcp-session-id".into(), id)));
    response
}

/// A proxy may have routed the request by these headers, so they must say what its body says.
fn check_stateless(web: &WebRequest, request: &RpcRequest) -> Result<(), RpcError> {
    let revision = protocol::claimed_revision(request)?;
    let tool = request.params.get("name").filter(|_| request.method == "tools/call");
    let repeated = [
        (REVISION_HEADER, Some(revision)),
        ("mcp-method", Some(request.method.as_str())),
        ("mcp-name", tool.and_then(Value::as_str)),
    ];
    for (name, expected) in repeated {
        let Some(expected) = expected else { continue };
        let sent = web.headers.iter().filter(|(found, _)| found == name);
        if !sent.map(|(_, value)| decoded(value)).eq([expected.as_bytes()]) {
            let why = format!("the header `{name}` must be sent once, and agree with the body");
            return Err(RpcError::new(HEADER_MISMATCH, why));
        }
    }
    protocol::check_revision(revision)
}

fn decoded(value: &str) -> Vec<u8> {
    let encoded = value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?="));
    encoded.and_then(|encoded| STANDARD.decode(encoded).ok()).unwrap_or_else(|| value.into())
}

fn reply(status: u16, id: &Value, outcome: Result<Value, RpcError>) -> WebResponse {
    WebResponse {
        status,
        headers: vec![("content-type".into(), "application/json".into())],
        body: rpc::response(id, outcome).to_string().into_bytes(),
    }
}
