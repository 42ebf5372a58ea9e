//! The stdio transport: a task that owns the server's process, and reads it between calls too.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use glas_core::jsonrpc::{RpcMessage, RpcRequest, RpcResult};
use glas_core::workspace::{Command, Workspace};
use glas_core::{Error, Result, async_trait};
use glas_workspace::agent::RpcConnection;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use crate::client::{McpTransport, response_to};
use crate::failure;

/// A message, and for a request where its response goes.
type QueuedMessage = (RpcMessage, Option<oneshot::Sender<RpcResult>>);

/// Dropping it kills the server.
pub(crate) struct StdioTransport {
    outbox: mpsc::UnboundedSender<QueuedMessage>,
    /// Why the server is gone. It is set before the waiting requests fail, so that they can report it.
    end: Arc<OnceLock<Error>>,
    task: JoinHandle<()>,
}

impl StdioTransport {
    pub(crate) async fn start(workspace: &dyn Workspace, command: Command) -> Result<Self> {
        let mut server = RpcConnection::start(workspace, "it", command).await?;
        let (outbox, mut outgoing) = mpsc::unbounded_channel();
        let end = Arc::new(OnceLock::new());
        let why = Arc::clone(&end);
        let task = tokio::spawn(async move {
            let mut waiting = HashMap::new();
            let error = match carry(&mut server, &mut outgoing, &mut waiting).await {
                Ok(()) => server.ended_early().await,
                Err(error) => error,
            };
            why.get_or_init(|| error);
        });
        Ok(Self { outbox, end, task })
    }

    fn gone(&self) -> Error {
        let error = self.end.get().cloned().unwrap_or_else(|| failure("it was stopped"));
        error.hint("its tools are out of use until the next run starts it again")
    }
}

/// Carries messages both ways until the server ends.
async fn carry(
    server: &mut RpcConnection,
    outgoing: &mut mpsc::UnboundedReceiver<QueuedMessage>,
    waiting: &mut HashMap<u64, oneshot::Sender<RpcResult>>,
) -> Result<()> {
    loop {
        tokio::select! {
            Some((message, waiter)) = outgoing.recv() => {
                waiting.retain(|_, waiter| !waiter.is_closed());
                if let RpcMessage::Request(request) = &message {
                    waiting.extend(request.id.as_u64().zip(waiter));
                }
                server.send(message).await?;
            }
            message = server.next() => match message? {
                None => return Ok(()),
                Some(RpcMessage::Request(request)) => server.send(response_to(request)).await?,
                Some(RpcMessage::Response(response)) => {
                    if let Some(waiter) = response.id.as_u64().and_then(|id| waiting.remove(&id)) {
                        // The call may have been given up just now.
                        let _ = waiter.send(response.outcome);
                    }
                }
                Some(RpcMessage::Notification(_)) => {}
            },
        }
    }
}

#[async_trait]
impl McpTransport for StdioTransport {
    async fn exchange(&self, request: RpcRequest) -> Result<RpcResult> {
        let (waiter, response) = oneshot::channel();
        self.outbox.send((RpcMessage::Request(request), Some(waiter))).map_err(|_| self.gone())?;
        response.await.map_err(|_| self.gone())
    }

    async fn send(&self, message: RpcMessage) -> Result<()> {
        self.outbox.send((message, None)).map_err(|_| self.gone())
    }
}

impl Drop for StdioTransport {
    fn drop(&mut self) {
        self.task.abort();
    }
}
