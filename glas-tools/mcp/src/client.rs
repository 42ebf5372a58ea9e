//! The client's side of the protocol, over any transport: the handshake, requests and cancellation.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use glas_core::jsonrpc::{RpcMessage, RpcRequest, RpcResult};
use glas_core::{Code, Error, Result, async_trait};
use serde_json::{Value, json};

use crate::failure;

/// The revisions that are spoken, newest first.
const REVISIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// The server has forgotten the session, and so did not act on the request.
pub(crate) const SESSION_EXPIRED: Code = Code::new("mcp_session_expired");

#[async_trait]
pub(crate) trait McpTransport: Send + Sync + 'static {
    /// Sends a request and gives the response to it, answering the server's own requests meanwhile.
    async fn exchange(&self, request: RpcRequest) -> Result<RpcResult>;

    /// Sends a message that has no response.
    async fn send(&self, message: RpcMessage) -> Result<()>;
}

pub(crate) struct McpClient {
    transport: Arc<dyn McpTransport>,
    next_id: AtomicU64,
}

impl McpClient {
    pub(crate) fn new(transport: impl McpTransport) -> Self {
        Self { transport: Arc::new(transport), next_id: 1.into() }
    }

    /// Starts a session, and says whether the server has tools.
    pub(crate) async fn initialize(&self) -> Result<bool> {
        let params = json!({
            "protocolVersion": REVISIONS[0],
            "capabilities": {},
            "clientInfo": { "name": "glas-harness", "version": env!("CARGO_PKG_VERSION") },
        });
        let unsupported = |error: Error| {
            error.hint(format!("it must speak one of the revisions {}", REVISIONS.join(", ")))
        };
        // The protocol forbids cancelling this request, so it does not go through `attempt`.
        let response =
            self.transport.exchange(RpcRequest::new(self.id(), "initialize", params)).await?;
        let result = result_of(response).map_err(unsupported)?;
        let revision = result.get("protocolVersion").unwrap_or(&Value::Null);
        if !REVISIONS.iter().any(|known| revision == known) {
            return Err(unsupported(failure(format!("it speaks the MCP revision {revision}"))));
        }
        let ready = RpcMessage::notification("notifications/initialized", Value::Null);
        self.transport.send(ready).await?;
        Ok(result.pointer("/capabilities/tools").is_some())
    }

    /// The result of a request. When this is dropped early, the server is told to stop.
    pub(crate) async fn request(&self, method: &str, params: Value) -> Result<Value> {
        match self.attempt(method, &params).await {
            Err(error) if error.code == SESSION_EXPIRED => {
                self.initialize().await?;
                self.attempt(method, &params).await
            }
            outcome => outcome,
        }
    }

    async fn attempt(&self, method: &str, params: &Value) -> Result<Value> {
        let id = self.id();
        let mut pending = CancelOnDrop { id, transport: Some(Arc::clone(&self.transport)) };
        let response = self.transport.exchange(RpcRequest::new(id, method, params.clone())).await;
        pending.transport = None;
        result_of(response?)
    }

    fn id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }
}

/// Cancels a request that nobody waits for any more.
struct CancelOnDrop {
    id: u64,
    transport: Option<Arc<dyn McpTransport>>,
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        let Some(transport) = self.transport.take() else { return };
        let params = json!({ "requestId": self.id });
        let message = RpcMessage::notification("notifications/cancelled", params);
        in_background(async move { drop(transport.send(message).await) });
    }
}

/// Sends a message in the background, where a `Drop` cannot wait for it. A failure goes unnoticed.
pub(crate) fn in_background(sending: impl Future<Output = ()> + Send + 'static) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(async { tokio::time::timeout(Duration::from_secs(10), sending).await });
    }
}

/// The response to a request of the server's. Only `ping` is answered, so a server cannot list
/// roots, use the model or ask the user anything.
pub(crate) fn response_to(request: RpcRequest) -> RpcMessage {
    let result = (request.method == "ping").then(|| json!({}));
    request.answer(result)
}

fn result_of(outcome: RpcResult) -> Result<Value> {
    match outcome {
        Ok(result) if result.is_object() => Ok(result),
        Ok(_) => Err(failure("its response has neither a result nor an error")),
        Err(error) => Err(failure(format!("it refused the request: {}", error.message))),
    }
}
