//! The connection to `codex app-server`.

use std::collections::VecDeque;

use glas_core::jsonrpc::{RpcMessage, RpcNotification, RpcResult};
use glas_core::workspace::{Command, Workspace};
use glas_core::{Result, async_trait};
use glas_workspace::agent::{RpcConnection, RpcHandler};
use serde_json::Value;

use crate::NAME;

/// Codex's own requests are all turned down, since nobody is there to answer them.
pub(crate) struct AppServer {
    connection: RpcConnection,
    backlog: Backlog,
}

/// Keeps the news of finished items and turns that arrives ahead of a response.
#[derive(Default)]
struct Backlog(VecDeque<RpcNotification>);

#[async_trait]
impl RpcHandler for Backlog {
    async fn notification(&mut self, notification: RpcNotification) -> Result<()> {
        if matches!(notification.method.as_str(), "item/completed" | "turn/completed") {
            self.0.push_back(notification);
        }
        Ok(())
    }
}

impl AppServer {
    pub(crate) async fn start(workspace: &dyn Workspace, command: Command) -> Result<Self> {
        let connection = RpcConnection::start(workspace, NAME, command).await?;
        Ok(Self { connection, backlog: Backlog::default() })
    }

    /// A request that must succeed.
    pub(crate) async fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.connection.call(method, params, &mut self.backlog).await
    }

    pub(crate) async fn request(&mut self, method: &str, params: Value) -> Result<RpcResult> {
        self.connection.request(method, params, &mut self.backlog).await
    }

    pub(crate) async fn notify(&mut self, method: &str) -> Result<()> {
        self.connection.send(RpcMessage::notification(method, Value::Null)).await
    }

    pub(crate) async fn notification(&mut self) -> Result<RpcNotification> {
        match self.backlog.0.pop_front() {
            Some(notification) => Ok(notification),
            None => self.connection.notification().await,
        }
    }

    /// Lets Codex save the conversation and end.
    pub(crate) async fn finish(&mut self) -> Result<()> {
        self.connection.finish().await
    }
}
