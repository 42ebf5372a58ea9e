//! The HTTP server: connections, paths, the placeholder key and the limits.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, FuturesUnordered};
use futures_util::{FutureExt as _, StreamExt as _};
use glas_core::Error;
use glas_core::model::Protocol;
use glas_core::workspace::{Connection, Listener};
use http_body_util::{BodyExt as _, LengthLimitError, Limited};
use hyper::body::{Body as _, Incoming};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use tokio::io::AsyncWriteExt as _;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};

use super::exchange::Exchange;
use super::responder::Responder;
use crate::formats;
use crate::wire::{ErrorResponse, Operation, WireFormat};

const MAX_BODY_BYTES: usize = 32 << 20;
const MAX_CONNECTIONS: usize = 256;
/// A request whose client has left counts too, because it still runs.
const MAX_OPEN_REQUESTS: usize = 64;
const BODY_TIMEOUT: Duration = Duration::from_mins(1);

/// Accepts connections until the listener gives an error. A connection only reads a request that
/// presents `key`, and sends it to `admit`, whose receiver answers it.
pub async fn accept(
    listener: Box<dyn Listener>,
    protocol: Protocol,
    key: &str,
    admit: mpsc::UnboundedSender<Exchange>,
) -> Error {
    let permits = Arc::new(Semaphore::new(MAX_OPEN_REQUESTS));
    let handler = ConnectionHandler { format: formats::of(protocol), key, permits, admit };
    let mut accepted = pin!(stream::repeat(()).then(|()| listener.accept()));
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(connection) = accepted.next() => match connection {
                Ok(connection) if connections.len() < MAX_CONNECTIONS => {
                    connections.push(handler.serve(connection));
                }
                Ok(connection) => reject(connection, handler.format),
                Err(error) => return error,
            },
            Some(()) = connections.next() => {}
        }
    }
}

struct ConnectionHandler<'a> {
    format: &'static dyn WireFormat,
    /// The placeholder that the agent has for a key.
    key: &'a str,
    permits: Arc<Semaphore>,
    admit: mpsc::UnboundedSender<Exchange>,
}

impl ConnectionHandler<'_> {
    async fn serve(&self, connection: Box<dyn Connection>) {
        let open = &watch::Sender::new(());
        let service = service_fn(|request: Request<Incoming>| async move {
            let (head, body) = request.into_parts();
            let (respond, response) = oneshot::channel();
            let mut responder = Responder::new(self.format, respond, open.subscribe());
            match self.receive(&head, body).await {
                Ok((operation, body, permit)) => {
                    let _ =
                        self.admit.send(Exchange::new(head, body, operation, responder, permit));
                }
                Err(error) => responder.error(&error),
            }
            response.await
        });
        // A broken connection does not end the run, as the agent can connect again.
        let _ = http1::Builder::new().serve_connection(TokioIo::new(connection), service).await;
    }

    /// Checks a request's head and reads its body. The permit counts it among the open requests.
    async fn receive(
        &self,
        head: &Parts,
        body: Incoming,
    ) -> Result<(Operation, Bytes, OwnedSemaphorePermit), ErrorResponse> {
        let format = self.format;
        let operation = format.operation(head.uri.path()).filter(|_| head.method == Method::POST);
        let operation = operation.ok_or_else(|| {
            ErrorResponse::new(404, format!("this run's model is at POST {}", format.agent_path()))
        })?;
        if !format.has_key(head, self.key) {
            return Err(ErrorResponse::new(
                401,
                "the key is not the one that this run gave its agent",
            ));
        }
        if head.headers.get_all("content-encoding").iter().any(|coding| coding != "identity") {
            return Err(ErrorResponse::new(
                415,
                "the request is compressed; turn that off in the agent",
            ));
        }
        let too_large = || {
            ErrorResponse::new(
                413,
                format!("the request is over the limit of {} MiB", MAX_BODY_BYTES >> 20),
            )
        };
        if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
            return Err(too_large());
        }
        let permit = Arc::clone(&self.permits).try_acquire_owned().map_err(|_| {
            ErrorResponse::new(
                429,
                format!("{MAX_OPEN_REQUESTS} requests are open already, which is the limit"),
            )
        })?;
        match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect()).await
        {
            Ok(Ok(body)) => Ok((operation, body.to_bytes(), permit)),
            Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
            Ok(Err(_)) => Err(ErrorResponse::new(400, "the request's body was cut off")),
            Err(_) => {
                Err(ErrorResponse::new(408, "the request's body took over a minute to arrive"))
            }
        }
    }
}

/// Answers a connection that is over the limit. It writes only what the socket takes at once, since
/// waiting would keep the connection open.
fn reject(mut connection: Box<dyn Connection>, format: &dyn WireFormat) {
    let cause = format!("{MAX_CONNECTIONS} connections are open already, which is the limit");
    let body = format.error_body(&ErrorResponse::new(429, cause)).to_string();
    let response = format!(
        "HTTP/1.1 429 Too Many Requests\r\nconnection: close\r\ncontent-type: application/json\r\n\
         content-length: {}\r\n\r\n{body}",
        body.len()
    );
    let _ = connection.write_all(response.as_bytes()).now_or_never();
}
