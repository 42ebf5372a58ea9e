//! The real relay, under a governor that withholds every call and amends every result.

use std::borrow::Cow;
use std::sync::Arc;

use glas_core::model::{ModelReply, TokenUsage};
use glas_core::plan::Effect;
use glas_core::tool::{ToolResult, ToolSpec};
use glas_core::workspace::{Connection, Listener};
use glas_core::{Error, Result, async_trait};
use glas_model::ModelEndpoint;
use glas_model::relay::{self, Amendment, Fault, Governor, RelayedRequest, Release, Turn};
use tokio::net::TcpListener;

/// Gives its base URL.
pub(super) async fn start(endpoint: ModelEndpoint, key: &'static str) -> String {
    let port = Box::new(Port(TcpListener::bind("127.0.0.1:0").await.unwrap()));
    let url = format!("http://127.0.0.1:{}/v1", port.port());
    tokio::spawn(relay::serve(port, endpoint, key, &Refuser));
    url
}

struct Port(TcpListener);

#[async_trait]
impl Listener for Port {
    fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    async fn accept(&self) -> Result<Box<dyn Connection>> {
        let (socket, _) = self.0.accept().await?;
        socket.set_nodelay(true)?;
        Ok(Box::new(socket))
    }
}

struct Refuser;

#[async_trait]
impl Governor for Refuser {
    fn awaits(&self, _: &str) -> bool {
        true
    }

    async fn report(&self, _: Vec<ToolResult>, _offers_tools: bool) -> Result<()> {
        Ok(())
    }

    async fn begin(&self, _: RelayedRequest) -> Result<Box<dyn Turn + '_>> {
        Ok(Box::new(Self))
    }

    fn refused(&self, _: &str) -> Result<()> {
        Ok(())
    }

    fn amendment(&self, call_id: &str) -> Option<Arc<Amendment>> {
        let is_error = call_id.len().is_multiple_of(2);
        Some(Arc::new(Amendment { original: None, text: "Rolled back.".into(), is_error }))
    }

    fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        text.replace("Read", "[masked]").into()
    }

    fn allows_hosted(&self, _: &str, effect: Effect) -> bool {
        effect == Effect::Network
    }

    fn added_tools(&self) -> &[ToolSpec] {
        &[]
    }
}

#[async_trait]
impl Turn for Refuser {
    fn allowance(&self) -> u64 {
        1000
    }

    fn text(&self, _: &str) {}

    async fn decide(self: Box<Self>, reply: ModelReply, _: Vec<String>) -> Result<Vec<Release>> {
        let release = |number| Release {
            id: format!("id{number}"),
            withheld: true,
            arguments: None,
            remark: None,
        };
        Ok((0..reply.message.calls.len()).map(release).collect())
    }

    fn fail(self: Box<Self>, _: Error, _: Fault, _: Option<TokenUsage>) -> Result<()> {
        Ok(())
    }
}
