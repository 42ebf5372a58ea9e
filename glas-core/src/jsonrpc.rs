//! JSON-RPC 2.0 messages, one at a time and over any transport.
//!
//! `glas_workspace::agent::RpcConnection` carries them to and from a program.

use serde_json::{Map, Value, json};

use crate::text;

/// The message is not JSON.
pub const PARSE_ERROR: i64 = -32700;
/// The message is JSON, but no request.
pub const INVALID_REQUEST: i64 = -32600;
/// The receiver has no such method.
pub const METHOD_NOT_FOUND: i64 = -32601;
/// The parameters do not fit the method.
pub const INVALID_PARAMS: i64 = -32602;

const VERSION: &str = "2.0";
/// An error's message may quote what the peer sent.
const MAX_ERROR_BYTES: usize = 500;

/// What one side sends the other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RpcMessage {
    /// It wants a response.
    Request(RpcRequest),
    /// It gets none.
    Notification(RpcNotification),
    /// It answers a request.
    Response(RpcResponse),
}

/// A call of a method that wants a response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RpcRequest {
    /// A string or a number, which the response repeats.
    pub id: Value,
    /// What is asked for.
    pub method: String,
    /// Null when there are none.
    pub params: Value,
}

/// A call of a method that gets no response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RpcNotification {
    /// What is told.
    pub method: String,
    /// Null when there are none.
    pub params: Value,
}

/// The answer to a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RpcResponse {
    /// The request's id, or null when that could not be read.
    pub id: Value,
    /// The result, or why there is none.
    pub outcome: RpcResult,
}

/// A request's result, or why the peer turned it down.
pub type RpcResult = Result<Value, RpcError>;

/// The error in a response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RpcError {
    /// One of this module's constants, or a code of the protocol that is built on it.
    pub code: i64,
    /// The cause, in words.
    pub message: String,
    /// Details for a program.
    pub data: Option<Value>,
}

impl RpcMessage {
    /// A notification. Give null for no parameters.
    pub fn notification(method: &str, params: Value) -> Self {
        Self::Notification(RpcNotification { method: method.to_owned(), params })
    }

    /// The response to the request `id`.
    pub fn response(id: Value, outcome: RpcResult) -> Self {
        Self::Response(RpcResponse { id, outcome })
    }

    /// Reads a message strictly, as a server should. The error is the one to respond with.
    pub fn parse(bytes: &[u8]) -> Result<Self, RpcError> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let message: Value = serde_json::from_slice(bytes).map_err(|error| {
            let why = format!("the message is not JSON of fewer than 128 levels: {error}");
            RpcError::new(PARSE_ERROR, why)
        })?;
        if let Some(fields) = message.as_object() {
            if fields.get("jsonrpc").is_none_or(|version| version != VERSION) {
                return Err(invalid("`jsonrpc` must be \"2.0\""));
            }
            if !["method", "result", "error"].into_iter().any(|name| fields.contains_key(name)) {
                return Err(invalid("`method` must be a string"));
            }
        }
        Self::from_json(message)
    }

    /// Reads a message leniently, as a client must, since some servers leave `jsonrpc` out. Whatever
    /// has no method is a response, so that a malformed one still ends the wait for it.
    pub fn from_json(message: Value) -> Result<Self, RpcError> {
        let Value::Object(mut fields) = message else {
            return Err(invalid("a message is one JSON object; batches are not supported"));
        };
        let (id, params) = (fields.remove("id"), fields.remove("params").unwrap_or_default());
        match (fields.remove("method"), id) {
            (None, id) => Ok(Self::response(id.unwrap_or_default(), outcome(fields))),
            (Some(Value::String(method)), None) => {
                Ok(Self::Notification(RpcNotification { method, params }))
            }
            (Some(Value::String(method)), Some(id @ (Value::String(_) | Value::Number(_)))) => {
                Ok(Self::Request(RpcRequest { id, method, params }))
            }
            (Some(Value::String(_)), _) => Err(invalid("`id` must be a string or a number")),
            (Some(_), _) => Err(invalid("`method` must be a string")),
        }
    }

    /// The message as it is sent.
    pub fn into_json(self) -> Value {
        let given = |params: Value| (!params.is_null()).then_some(("params", params));
        let fields = match self {
            Self::Request(RpcRequest { id, method, params }) => {
                [Some(("id", id)), Some(("method", method.into())), given(params)]
            }
            Self::Notification(RpcNotification { method, params }) => {
                [None, Some(("method", method.into())), given(params)]
            }
            Self::Response(RpcResponse { id, outcome: Ok(result) }) => {
                [Some(("id", id)), Some(("result", result)), None]
            }
            Self::Response(RpcResponse { id, outcome: Err(error) }) => {
                [Some(("id", id)), Some(("error", error.into_json())), None]
            }
        };
        [("jsonrpc", VERSION.into())].into_iter().chain(fields.into_iter().flatten()).collect()
    }
}

impl RpcRequest {
    /// A request of ours. A client numbers them from 1.
    pub fn new(id: u64, method: &str, params: Value) -> Self {
        Self { id: id.into(), method: method.to_owned(), params }
    }

    /// The response to it: `result`, or else that there is no such method.
    pub fn answer(self, result: Option<Value>) -> RpcMessage {
        let outcome = result.ok_or_else(|| RpcError::new(METHOD_NOT_FOUND, "Method not found"));
        RpcMessage::response(self.id, outcome)
    }
}

impl RpcError {
    /// An error with the start of `message`'s first line.
    pub fn new(code: i64, message: impl AsRef<str>) -> Self {
        Self { code, message: text::preview(message.as_ref(), MAX_ERROR_BYTES), data: None }
    }

    fn into_json(self) -> Value {
        let Self { code, message, data } = self;
        match data {
            Some(data) => json!({ "code": code, "message": message, "data": data }),
            None => json!({ "code": code, "message": message }),
        }
    }
}

impl std::fmt::Display for RpcError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)?;
        self.data.as_ref().map_or(Ok(()), |data| write!(f, " {data}"))
    }
}

fn outcome(mut response: Map<String, Value>) -> RpcResult {
    let Some(error) = response.remove("error").filter(|error| !error.is_null()) else {
        return Ok(response.remove("result").unwrap_or_default());
    };
    Err(RpcError {
        code: error.get("code").and_then(Value::as_i64).unwrap_or_default(),
        message: error.get("message").and_then(Value::as_str).unwrap_or_default().to_owned(),
        data: error.get("data").cloned(),
    })
}

fn invalid(why: &str) -> RpcError {
    RpcError::new(INVALID_REQUEST, why)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_written_as_it_was_read() {
        for mut message in [
            json!({ "id": "a", "method": "m", "params": { "x": 1 } }),
            json!({ "id": 1, "method": "m" }),
            json!({ "method": "m", "params": [1] }),
            json!({ "id": 1, "result": null }),
            json!({ "id": null, "error": { "code": -1, "message": "No.", "data": [] } }),
        ] {
            let lenient = RpcMessage::from_json(message.clone()).unwrap();
            message["jsonrpc"] = "2.0".into();
            assert_eq!(RpcMessage::parse(message.to_string().as_bytes()).as_ref(), Ok(&lenient));
            assert_eq!(lenient.into_json(), message);
        }
    }

    #[test]
    fn a_server_is_told_which_error_to_respond_with() {
        for (message, code) in [
            ("{", PARSE_ERROR),
            ("[]", INVALID_REQUEST),
            (r#"{"id":1,"method":"m"}"#, INVALID_REQUEST),
            (r#"{"jsonrpc":"2.0","id":1}"#, INVALID_REQUEST),
            (r#"{"jsonrpc":"2.0","id":1,"method":2}"#, INVALID_REQUEST),
            (r#"{"jsonrpc":"2.0","id":null,"method":"m"}"#, INVALID_REQUEST),
        ] {
            assert_eq!(RpcMessage::parse(message.as_bytes()).unwrap_err().code, code, "{message}");
        }
    }

    #[test]
    fn a_malformed_response_still_answers_its_request() {
        let read = |message| RpcMessage::from_json(message).unwrap();
        assert_eq!(read(json!({ "id": 1 })), RpcMessage::response(1.into(), Ok(Value::Null)));
        let failed = RpcMessage::response(1.into(), Err(RpcError::new(0, "")));
        assert_eq!(read(json!({ "id": 1, "result": {}, "error": "no" })), failed);
    }
}
