//! Socket Mode: events over a WebSocket that Glas opens.

use std::time::Duration;

use futures_util::{SinkExt as _, StreamExt as _};
use glas_core::{Code, Error, Result};
use reqwest::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE,
};
use reqwest::{StatusCode, Upgraded};
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::{client::generate_key, derive_accept_key};
use tokio_tungstenite::tungstenite::protocol::{Message, Role, WebSocketConfig};
use url::Url;

use crate::api::{self, MAX_PAYLOAD_BYTES, SlackApi, SlackFailure, TIMEOUT, string};
use crate::intake::PayloadHandler;

/// Slack closes a socket about ten seconds after its warning, and may use it until then.
const CLOSING_GRACE: Duration = Duration::from_secs(30);

struct Socket {
    stream: WebSocketStream<Upgraded>,
    intake: PayloadHandler,
    timeout: Duration,
}

/// Reads one socket, and returns `Ok` when Slack asks for a fresh one.
pub(crate) async fn receive(
    app: &SlackApi,
    intake: PayloadHandler,
    timeout: Duration,
) -> Result<()> {
    let url = match address(app).await {
        Ok(url) => url,
        Err(failure) => return Err(failure.after_pause().await),
    };
    let stream = tokio::time::timeout(TIMEOUT, connect(app, url))
        .await
        .map_err(|_| broken("it did not open"))??;
    let mut socket = Socket { stream, intake, timeout };
    socket.read().await?;
    tokio::spawn(tokio::time::timeout(CLOSING_GRACE, async move {
        while socket.read().await.is_ok() {}
    }));
    Ok(())
}

/// Where to open a socket, as an HTTP URL. Its query is a ticket, and so a secret.
pub(crate) async fn address(app: &SlackApi) -> Result<Url, SlackFailure> {
    let answer = app.call("apps.connections.open", &json!({})).await?;
    let rest = string(&answer.body, "/url").and_then(|url| url.strip_prefix("ws"));
    let url = rest.and_then(|rest| Url::parse(&format!("http{rest}")).ok());
    Ok(url.filter(|url| app.is_slacks(url)).ok_or_else(|| broken("its address is not Slack's"))?)
}

/// The HTTP client makes the connection, so that it has the same TLS and proxy as every call.
async fn connect(app: &SlackApi, url: Url) -> Result<WebSocketStream<Upgraded>> {
    let key = generate_key();
    let request = app.client.get(url).header(CONNECTION, "Upgrade").header(UPGRADE, "websocket");
    let request = request.header(SEC_WEBSOCKET_VERSION, "13").header(SEC_WEBSOCKET_KEY, &key);
    let response = request.send().await.map_err(api::unreached)?;
    let (status, proof) = (response.status(), response.headers().get(SEC_WEBSOCKET_ACCEPT));
    if status != StatusCode::SWITCHING_PROTOCOLS
        || proof.is_none_or(|proof| *proof != derive_accept_key(key.as_bytes()))
    {
        return Err(broken(format!("opening it was answered with {status}")));
    }
    let limit = Some(MAX_PAYLOAD_BYTES);
    let limits = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
    let connection = response.upgrade().await.map_err(api::unreached)?;
    Ok(WebSocketStream::from_raw_socket(connection, Role::Client, Some(limits)).await)
}

impl Socket {
    /// Takes envelopes up to the next notice that the socket is about to end.
    async fn read(&mut self) -> Result<()> {
        loop {
            let text = match self.next().await? {
                Message::Text(text) => text,
                // Slack leaves the connection open after this, so its end is not waited for.
                Message::Close(_) => return Err(broken("it was closed")),
                _ => continue,
            };
            let envelope = serde_json::from_str::<Value>(&text).unwrap_or_default();
            match (string(&envelope, "/type"), string(&envelope, "/envelope_id")) {
                (_, Some(id)) => {
                    self.intake.take(envelope.get("payload").unwrap_or_default()).await?;
                    self.send(Message::text(json!({ "envelope_id": id }).to_string())).await?;
                }
                (Some("hello"), _) => tracing::info!("connected to Slack"),
                (Some("disconnect"), _) => return disconnect(string(&envelope, "/reason")),
                _ => tracing::warn!("passed over a message from Slack that is malformed"),
            }
        }
    }

    /// Only a ping tells a quiet socket from one whose network has gone.
    async fn next(&mut self) -> Result<Message> {
        let next = if let Ok(next) = timeout(self.timeout, self.stream.next()).await {
            next
        } else {
            self.send(Message::Ping(Vec::new().into())).await?;
            let next = timeout(self.timeout, self.stream.next()).await;
            next.map_err(|_| broken("it does not answer a ping"))?
        };
        next.ok_or_else(|| broken("it was closed"))?.map_err(broken)
    }

    async fn send(&mut self, message: Message) -> Result<()> {
        let sent = timeout(self.timeout, self.stream.send(message)).await;
        sent.map_err(|_| broken("it takes nothing more"))?.map_err(broken)
    }
}

fn disconnect(reason: Option<&str>) -> Result<()> {
    match reason.filter(|reason| api::is_name(reason)) {
        Some("warning" | "refresh_requested") => Ok(()),
        Some("link_disabled") => Err(broken("Socket Mode is turned off in the app's settings")),
        reason => Err(broken(format!("Slack ended it ({})", reason.unwrap_or("no reason given")))),
    }
}

fn broken(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::IO, format!("the socket failed: {cause}"))
}
