//! What MCP adds to JSON-RPC: a size limit, named parameters and two error codes.

use glas_core::jsonrpc::{INVALID_REQUEST, RpcError, RpcMessage, RpcRequest, RpcResult};
use serde_json::Value;

pub(crate) const MAX_MESSAGE_BYTES: usize = 1 << 20;

pub(crate) const HEADER_MISMATCH: i64 = -32020;
pub(crate) const UNSUPPORTED_REVISION: i64 = -32022;

/// `None` for a notification or a response, neither of which this server acts on.
pub(crate) fn parse(message: &[u8]) -> Result<Option<RpcRequest>, RpcError> {
    let invalid = |why| Err(RpcError::new(INVALID_REQUEST, why));
    if message.len() > MAX_MESSAGE_BYTES {
        return invalid("the message is larger than 1 MiB; send less in one call");
    }
    let is_named = |params: &Value| params.is_object() || params.is_null();
    match RpcMessage::parse(message)? {
        RpcMessage::Request(request) if is_named(&request.params) => Ok(Some(request)),
        RpcMessage::Notification(notification) if is_named(&notification.params) => Ok(None),
        RpcMessage::Response(_) => Ok(None),
        _ => invalid("`params` must be an object"),
    }
}

/// Only a fault of the protocol is an error. What a tool turns down is a result, so that the model
/// reads it.
pub(crate) fn response(id: &Value, outcome: RpcResult) -> Value {
    RpcMessage::response(id.clone(), outcome).into_json()
}
