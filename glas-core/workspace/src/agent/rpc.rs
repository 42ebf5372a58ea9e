//! The client's side of JSON-RPC with a program, one message to a line.

use glas_core::jsonrpc::{RpcMessage, RpcNotification, RpcRequest, RpcResult};
use glas_core::workspace::{Command, Workspace};
use glas_core::{Result, async_trait};
use serde_json::Value;

use super::{JsonLines, failure};

/// Takes what a program sends of its own accord while its response is awaited.
#[async_trait]
pub trait RpcHandler: Send {
    /// Takes note of a notification.
    async fn notification(&mut self, _notification: RpcNotification) -> Result<()> {
        Ok(())
    }

    /// The result for one of the program's requests. With `None` it is told that there is no such
    /// method.
    async fn request(&mut self, _request: &RpcRequest) -> Result<Option<Value>> {
        Ok(None)
    }
}

/// A running program that speaks JSON-RPC on its standard streams. Dropping it kills the program.
pub struct RpcConnection {
    name: &'static str,
    lines: JsonLines,
    last_id: u64,
}

impl RpcConnection {
    /// Starts `command` in the sandbox. `name` is the program as errors call it.
    pub async fn start(
        workspace: &dyn Workspace,
        name: &'static str,
        command: Command,
    ) -> Result<Self> {
        Ok(Self { name, lines: JsonLines::start(workspace, name, command).await?, last_id: 0 })
    }

    /// Sends a request and waits for its response. The outer error means that the program is gone.
    pub async fn request(
        &mut self,
        method: &str,
        params: Value,
        handler: &mut dyn RpcHandler,
    ) -> Result<RpcResult> {
        self.last_id += 1;
        self.send(RpcMessage::Request(RpcRequest::new(self.last_id, method, params))).await?;
        loop {
            match self.receive().await? {
                RpcMessage::Response(response) if response.id == self.last_id => {
                    return Ok(response.outcome);
                }
                RpcMessage::Response(_) => {}
                RpcMessage::Notification(notification) => {
                    handler.notification(notification).await?;
                }
                RpcMessage::Request(request) => {
                    let result = handler.request(&request).await?;
                    self.send(request.answer(result)).await?;
                }
            }
        }
    }

    /// As [`request`](Self::request), for one that must succeed.
    pub async fn call(
        &mut self,
        method: &str,
        params: Value,
        handler: &mut dyn RpcHandler,
    ) -> Result<Value> {
        let outcome = self.request(method, params, handler).await?;
        outcome.map_err(|why| failure(self.name, format_args!("refused `{method}`: {why}")))
    }

    /// Waits for the next notification, and turns the program's requests down meanwhile.
    pub async fn notification(&mut self) -> Result<RpcNotification> {
        loop {
            match self.receive().await? {
                RpcMessage::Notification(notification) => return Ok(notification),
                RpcMessage::Request(request) => self.send(request.answer(None)).await?,
                RpcMessage::Response(_) => {}
            }
        }
    }

    /// Writes one message.
    pub async fn send(&mut self, message: RpcMessage) -> Result<()> {
        self.lines.send(&message.into_json()).await
    }

    /// The next message, or `None` once the program has ended. It is for a caller with several
    /// requests open at once, and may be dropped and called again.
    pub async fn next(&mut self) -> Result<Option<RpcMessage>> {
        while let Some(line) = self.lines.next().await? {
            if let Ok(message) = RpcMessage::from_json(line) {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    /// As [`JsonLines::ended_early`].
    pub async fn ended_early(&mut self) -> glas_core::Error {
        self.lines.ended_early().await
    }

    /// Ends the program's input, and gives it time to save its state and exit.
    pub async fn finish(&mut self) -> Result<()> {
        self.lines.finish().await.map(drop)
    }

    async fn receive(&mut self) -> Result<RpcMessage> {
        match self.next().await? {
            Some(message) => Ok(message),
            None => Err(self.ended_early().await),
        }
    }
}

/// The string at a JSON pointer, such as `/thread/id`, or an empty one.
pub fn text_at<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}
