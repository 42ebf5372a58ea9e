//! The Streamable HTTP transport: each message is a POST, answered with JSON or with events.

use std::sync::{Mutex, MutexGuard, PoisonError};

use glas_core::jsonrpc::{RpcMessage, RpcRequest, RpcResult};
use glas_core::tool::OpenContext;
use glas_core::{Error, ExposeSecret, Result, async_trait};
use glas_http::{EventSplitter, MAX_EVENT_BYTES, root_cause};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::Value;
use url::Url;

use crate::client::{McpTransport, SESSION_EXPIRED, in_background, response_to};
use crate::config::Config;
use crate::{UNCERTAIN, failure};

const SESSION_ID: &str = "mcp-session-id";
const REVISION: &str = "mcp-protocol-version";

pub(crate) struct HttpTransport {
    client: reqwest::Client,
    url: Url,
    headers: HeaderMap,
    /// The headers that the handshake settled.
    session: Mutex<HeaderMap>,
}

impl HttpTransport {
    pub(crate) fn new(config: &Config, context: &dyn OpenContext) -> Result<Self> {
        let url = config.endpoint().ok_or_else(|| failure("it has no `url`"))?;
        let mut headers = HeaderMap::new();
        let mut add = |name: &str, value: &str| {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, mut value) = header.ok_or_else(|| {
                failure(format!("the secret for `{name}` holds a control character"))
                    .hint("its source must give the key and nothing else")
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
            Ok::<_, Error>(())
        };
        for (name, value) in &config.headers {
            add(name, value)?;
        }
        for (name, route) in &config.credentials {
            add(name, context.credential(route)?.expose_secret().trim())?;
        }
        if let Some(route) = &config.bearer {
            let token = context.credential(route)?;
            add("authorization", &format!("Bearer {}", token.expose_secret().trim()))?;
        }
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        Ok(Self { client: glas_http::client(&url)?, url, headers, session: Mutex::default() })
    }

    /// Any status but a success is an error. The body of one is not repeated: it may hold anything.
    async fn post(&self, message: RpcMessage, session: HeaderMap) -> Result<Response> {
        let in_session = session.contains_key(SESSION_ID);
        let sent =
            self.request(Method::POST, session).body(message.into_json().to_string()).send().await;
        let response = sent.map_err(|error| self.broken(error))?;
        let error = failure(format!("it answered with HTTP status {}", response.status()));
        Err(match response.status().as_u16() {
            200..300 => return Ok(response),
            300..400 => error.hint("redirects are not followed: put the final address in `url`"),
            401 | 403 => error.hint("check the entry's `bearer` or `credentials`"),
            404 if in_session => error.recode(SESSION_EXPIRED),
            400 | 404 | 405 if !in_session => error.hint(
                "check that `url` is a Streamable HTTP endpoint, of revision 2025-11-25 or earlier",
            ),
            _ => error,
        })
    }

    /// The response to the request `id`, from a JSON body or from among events.
    async fn read(&self, mut reply: Response, id: &Value) -> Result<RpcResult> {
        let kind = reply.headers().get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
        let is_stream = kind.to_ascii_lowercase().starts_with(b"text/event-stream");
        let too_large = || failure(format!("a message is over {} MiB", MAX_EVENT_BYTES >> 20));
        let (mut events, mut body) = (EventSplitter::default(), Vec::new());
        loop {
            let chunk = reply.chunk().await.map_err(|error| self.broken(error))?;
            let messages = match &chunk {
                Some(chunk) if is_stream => events.push(chunk).map_err(|_| too_large())?,
                Some(chunk) if body.len() + chunk.len() > MAX_EVENT_BYTES => {
                    return Err(too_large());
                }
                Some(chunk) => {
                    body.extend_from_slice(chunk);
                    continue;
                }
                None => vec![events.rest().unwrap_or(std::mem::take(&mut body))],
            };
            for message in messages {
                let message = serde_json::from_slice(&message).unwrap_or(Value::Null);
                match RpcMessage::from_json(message) {
                    Ok(RpcMessage::Request(request)) => {
                        self.send(response_to(request))
                            .await
                            .map_err(|error| failure(error.message))?;
                    }
                    Ok(RpcMessage::Response(response)) if response.id == *id => {
                        return Ok(response.outcome);
                    }
                    _ => {}
                }
            }
            if chunk.is_none() {
                return Err(failure("its reply ended without an MCP response").hint(UNCERTAIN));
            }
        }
    }

    fn request(&self, method: Method, session: HeaderMap) -> RequestBuilder {
        self.client.request(method, self.url.clone()).headers(self.headers.clone()).headers(session)
    }

    fn session(&self) -> MutexGuard<'_, HeaderMap> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Names only the origin, as a path or a query may hold a key.
    fn broken(&self, error: reqwest::Error) -> Error {
        let origin = self.url.origin().ascii_serialization();
        let (what, hint) = if error.is_connect() {
            ("cannot connect to", "start the server, or correct `url`")
        } else {
            ("lost the connection to", UNCERTAIN)
        };
        failure(format!("{what} {origin}: {}", root_cause(error))).hint(hint)
    }
}

#[async_trait]
impl McpTransport for HttpTransport {
    async fn exchange(&self, request: RpcRequest) -> Result<RpcResult> {
        let (id, opens_session) = (&request.id.clone(), request.method == "initialize");
        let request = RpcMessage::Request(request);
        if !opens_session {
            let session = self.session().clone();
            return self.read(self.post(request, session).await?, id).await;
        }
        let reply = self.post(request, HeaderMap::new()).await?;
        let given = reply.headers().get(SESSION_ID).cloned();
        *self.session() =
            given.map(|id| (HeaderName::from_static(SESSION_ID), id)).into_iter().collect();
        let response = self.read(reply, id).await?;
        let revision =
            response.as_ref().ok().and_then(|result| result.get("protocolVersion")?.as_str());
        if let Some(revision) = revision.and_then(|revision| HeaderValue::try_from(revision).ok()) {
            self.session().insert(REVISION, revision);
        }
        Ok(response)
    }

    async fn send(&self, message: RpcMessage) -> Result<()> {
        let session = self.session().clone();
        self.post(message, session).await.map(drop)
    }
}

impl Drop for HttpTransport {
    fn drop(&mut self) {
        let session = self.session().clone();
        if session.contains_key(SESSION_ID) {
            let end_session = self.request(Method::DELETE, session);
            in_background(async { drop(end_session.send().await) });
        }
    }
}
