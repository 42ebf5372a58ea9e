//! The Events API and interactivity: signed requests, on an address of their own.

use std::convert::Infallible;
use std::io::Write as _;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use futures_util::StreamExt as _;
use futures_util::stream::FuturesUnordered;
use glas_core::{Code, Error, Result};
use http_body_util::{BodyExt as _, LengthLimitError, Limited};
use hyper::body::{Body as _, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use crate::api::{MAX_PAYLOAD_BYTES, string};
use crate::intake::PayloadHandler;
use crate::signature::SigningKey;

pub(crate) const PATH: &str = "/slack/events";
const MAX_CONNECTIONS: usize = 128;
const MAX_HEADER_BYTES: usize = 32 << 10;
const BUSY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\ncontent-length: 0\r\n\r\n";
/// Anyone can send a bad signature, so the log hears of one only this often.
const WARNING_INTERVAL: Duration = Duration::from_mins(1);

type RequestRefusal = (StatusCode, &'static str);

const TOO_LARGE: RequestRefusal = (StatusCode::PAYLOAD_TOO_LARGE, "its body is larger than 2 MiB");

struct EventsListener<'a> {
    key: &'a SigningKey,
    intake: PayloadHandler,
    timeout: Duration,
    complained: Mutex<Option<Instant>>,
}

/// Returns only if it cannot listen.
pub(crate) async fn receive(
    address: &str,
    key: &SigningKey,
    intake: PayloadHandler,
    timeout: Duration,
) -> Result<()> {
    let port = TcpListener::bind(address).await.map_err(|error| unbound(address, &error))?;
    tracing::info!("Slack's requests are taken at http://{}{PATH}", port.local_addr()?);
    let listener = EventsListener { key, intake, timeout, complained: Mutex::default() };
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            biased;
            Some(()) = connections.next() => {}
            accepted = port.accept() => match accepted {
                Ok((stream, _)) if connections.len() < MAX_CONNECTIONS => {
                    connections.push(listener.serve_connection(stream));
                }
                Ok((stream, _)) => drop(stream.into_std().and_then(|mut it| it.write(BUSY))),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection for Slack");
                    sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
}

pub(crate) fn unbound(address: &str, error: &std::io::Error) -> Error {
    Error::new(Code::BAD_REQUEST, format!("cannot listen on {address}: {error}"))
        .hint("set `listen` in [channels.slack] to a free address of this machine")
}

impl EventsListener<'_> {
    /// One request and no more, so that no connection outlasts its time limits.
    async fn serve_connection(&self, stream: TcpStream) {
        let service = service_fn(|request| async move {
            let (status, text) = match self.answer(request).await {
                Ok(text) => (StatusCode::OK, text),
                Err((status, cause)) => (status, format!("The request was not taken: {cause}.\n")),
            };
            let mut response = Response::new(text);
            *response.status_mut() = status;
            response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
            Ok::<_, Infallible>(response)
        });
        let _ = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.timeout)
            .max_header_size(MAX_HEADER_BYTES)
            .keep_alive(false)
            // A message is stored even if Slack has timed out and closed its side.
            .half_close(true)
            .serve_connection(TokioIo::new(stream), service)
            .await;
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<String, RequestRefusal> {
        let (head, body) = request.into_parts();
        if head.method != Method::POST || head.uri.path() != PATH {
            return Err((StatusCode::NOT_FOUND, "only POST /slack/events is served here"));
        }
        // The body is read in any case: closing with input unread would lose the refusal.
        let claim = self.key.claim(&head.headers, SystemTime::now());
        let body = self.body(body).await?;
        claim.and_then(|claim| claim.verify(&body)).map_err(|cause| self.unauthorized(cause))?;

        let payload = payload(&body).ok_or((StatusCode::BAD_REQUEST, "it has no JSON payload"))?;
        if string(&payload, "/type") == Some("url_verification") {
            return Ok(string(&payload, "/challenge").unwrap_or_default().to_owned());
        }
        self.intake.take(&payload).await.map(|()| String::new()).map_err(|error| {
            tracing::warn!(%error, "cannot take a message, which Slack will send again");
            (StatusCode::SERVICE_UNAVAILABLE, "it cannot be stored now")
        })
    }

    async fn body(&self, body: Incoming) -> Result<Vec<u8>, RequestRefusal> {
        if body.size_hint().lower() > MAX_PAYLOAD_BYTES as u64 {
            return Err(TOO_LARGE);
        }
        let (mut body, mut bytes) = (Limited::new(body, MAX_PAYLOAD_BYTES), Vec::new());
        let read = async {
            while let Some(frame) = body.frame().await {
                match frame {
                    Ok(frame) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
                    Err(error) if error.is::<LengthLimitError>() => return Err(TOO_LARGE),
                    Err(_) => return Err((StatusCode::BAD_REQUEST, "its body is cut short")),
                }
            }
            Ok(bytes)
        };
        let late = Err((StatusCode::REQUEST_TIMEOUT, "its body came too slowly"));
        timeout(self.timeout, read).await.unwrap_or(late)
    }

    fn unauthorized(&self, cause: &'static str) -> RequestRefusal {
        if let Ok(mut last) = self.complained.lock()
            && last.is_none_or(|last| last.elapsed() > WARNING_INTERVAL)
        {
            *last = Some(Instant::now());
            tracing::warn!("a request to the address for Slack was refused: {cause}");
        }
        (StatusCode::UNAUTHORIZED, cause)
    }
}

/// An event is JSON, and a press is a form with JSON in one field.
fn payload(body: &[u8]) -> Option<Value> {
    serde_json::from_slice(body).ok().or_else(|| {
        let (_, json) = url::form_urlencoded::parse(body).find(|(name, _)| name == "payload")?;
        serde_json::from_str(&json).ok()
    })
}
