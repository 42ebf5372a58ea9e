//! A client of the HTTP API of an `opencode serve` in the sandbox.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use glas_core::workspace::{Listener, Workspace};
use glas_core::{Result, id, text};
use glas_workspace::agent::failure;
use http_body_util::{BodyExt as _, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::task::JoinSet;

use crate::NAME;

const MAX_ANSWER_BYTES: usize = 32 << 20;
const MAX_READERS: usize = 64;
/// A server that has only just bound its port may never answer.
const PROBE_WAIT: Duration = Duration::from_secs(2);
const PROBE_PAUSE: Duration = Duration::from_millis(50);

type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub(crate) struct ServerApi {
    workspace: Arc<dyn Workspace>,
    pub port: u16,
    password: String,
}

impl ServerApi {
    /// Picks a free port and a password, for a server that is yet to start.
    pub(crate) async fn reserve(workspace: Arc<dyn Workspace>) -> Result<Self> {
        let port = workspace.listen().await?.port();
        Ok(Self { workspace, port, password: BASE64_STANDARD.encode(id::random_bytes::<24>()?) })
    }

    /// The variable that gives the server its password.
    pub(crate) fn password_variable(&self) -> (String, String) {
        ("OPENCODE_SERVER_PASSWORD".into(), self.password.clone())
    }

    /// Waits, without a limit, until the server answers.
    pub(crate) async fn ready(&self) {
        while !matches!(
            tokio::time::timeout(PROBE_WAIT, self.get("/global/health")).await,
            Ok(Ok(_))
        ) {
            tokio::time::sleep(PROBE_PAUSE).await;
        }
    }

    /// `None` when there is no such thing.
    pub(crate) async fn get(&self, path: &str) -> Result<Option<Value>> {
        self.call(Method::GET, path, String::new()).await
    }

    pub(crate) async fn post(&self, path: &str, body: &Value) -> Result<Value> {
        let answer = self.call(Method::POST, path, body.to_string()).await?;
        answer.ok_or_else(|| failure(NAME, format_args!("does not know {path}")))
    }

    async fn call(&self, method: Method, path: &str, body: String) -> Result<Option<Value>> {
        let (status, answer) = self
            .exchange(method, path, body)
            .await
            .map_err(|error| failure(NAME, format_args!("did not answer {path}: {error}")))?;
        match serde_json::from_slice(&answer) {
            _ if status == StatusCode::NOT_FOUND => Ok(None),
            Ok(value) if status.is_success() => Ok(Some(value)),
            _ => {
                let answer = String::from_utf8_lossy(&answer);
                let answer = text::visible(text::head(&answer, 1000));
                Err(failure(NAME, format_args!("answered {path} with {status}: {answer}")))
            }
        }
    }

    async fn exchange(
        &self,
        method: Method,
        path: &str,
        body: String,
    ) -> Result<(StatusCode, Bytes), BoxError> {
        let (head, answer) = self.send(method, path, body).await?.into_parts();
        Ok((head.status, Limited::new(answer, MAX_ANSWER_BYTES).collect().await?.to_bytes()))
    }

    /// Passes on the `GET` requests that arrive at `listener`, and drops the connection of any
    /// other. So a client can look without the password, which commands could read from it.
    pub(crate) async fn lend_for_reading(&self, listener: &dyn Listener) -> Result<()> {
        let mut clients = JoinSet::new();
        loop {
            let client = TokioIo::new(listener.accept().await?);
            while clients.try_join_next().is_some() {}
            let api = self.clone();
            let service = service_fn(move |request: Request<Incoming>| {
                let (api, (head, _)) = (api.clone(), request.into_parts());
                async move {
                    let path = head.uri.path_and_query().filter(|_| head.method == Method::GET);
                    let path = path.ok_or(io::ErrorKind::PermissionDenied)?.as_str();
                    api.send(Method::GET, path, String::new())
                        .await
                        .map_err(|error| io::Error::other(error.to_string()))
                }
            });
            if clients.len() < MAX_READERS {
                clients.spawn(async move {
                    let _ = hyper::server::conn::http1::Builder::new()
                        .serve_connection(client, service)
                        .await;
                });
            }
        }
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: String,
    ) -> Result<Response<Incoming>, BoxError> {
        let login = BASE64_STANDARD.encode(format!("opencode:{}", self.password));
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::HOST, format!("127.0.0.1:{}", self.port))
            .header(header::AUTHORIZATION, format!("Basic {login}"))
            .header(header::CONTENT_TYPE, "application/json")
            .body(body)?;
        let stream = TokioIo::new(self.workspace.connect(self.port).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        // It ends when the sender or the answer is dropped.
        tokio::spawn(connection);
        Ok(sender.send_request(request).await?)
    }
}
