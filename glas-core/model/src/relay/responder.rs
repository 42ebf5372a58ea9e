//! Sends the HTTP response to one request. Its status can be chosen until the first byte goes out.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::stream;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt as _, Full, StreamBody};
use hyper::body::Frame;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, Response, StatusCode};
use tokio::sync::{mpsc, oneshot, watch};

use crate::wire::{ErrorResponse, WireFormat};

pub(super) const JSON: HeaderValue = HeaderValue::from_static("application/json");
pub(super) const EVENTS: HeaderValue = HeaderValue::from_static("text/event-stream");

type ResponseBody = UnsyncBoxBody<Bytes, Infallible>;

/// Writing never waits and never fails. If the client has left, what is written is dropped.
pub(super) struct Responder {
    format: &'static dyn WireFormat,
    respond: Option<oneshot::Sender<Response<ResponseBody>>>,
    chunks: Option<mpsc::UnboundedSender<Bytes>>,
    /// Its sender lives as long as the connection.
    connection: watch::Receiver<()>,
}

impl Responder {
    pub(super) fn new(
        format: &'static dyn WireFormat,
        respond: oneshot::Sender<Response<ResponseBody>>,
        connection: watch::Receiver<()>,
    ) -> Self {
        Self { format, respond: Some(respond), chunks: None, connection }
    }

    pub(super) fn format(&self) -> &'static dyn WireFormat {
        self.format
    }

    /// Completes when the client hangs up.
    pub(super) fn hang_up(&self) -> impl Future<Output = ()> + use<> {
        let mut connection = self.connection.clone();
        async move { _ = connection.changed().await }
    }

    /// Sends more of a response with status 200.
    pub(super) fn chunk(&mut self, content_type: HeaderValue, chunk: impl Into<Bytes>) {
        if self.chunks.is_none() {
            let (chunks, mut queue) = mpsc::unbounded_channel();
            let frames = stream::poll_fn(move |context| {
                queue.poll_recv(context).map(|chunk| chunk.map(|chunk| Ok(Frame::data(chunk))))
            });
            let headers = HeaderMap::from_iter([(CONTENT_TYPE, content_type)]);
            self.open(200, headers, StreamBody::new(frames).boxed_unsync());
            self.chunks = Some(chunks);
        }
        if let Some(chunks) = &self.chunks {
            let _ = chunks.send(chunk.into());
        }
    }

    /// Sends a whole response, which is JSON unless `headers` say otherwise.
    pub(super) fn whole(&mut self, status: u16, mut headers: HeaderMap, body: String) {
        headers.entry(CONTENT_TYPE).or_insert(JSON);
        self.open(status, headers, Full::from(body).boxed_unsync());
    }

    pub(super) fn error(&mut self, error: &ErrorResponse) {
        self.whole(error.status(), HeaderMap::new(), self.format.error_body(error).to_string());
    }

    fn open(&mut self, status: u16, headers: HeaderMap, body: ResponseBody) {
        let mut response = Response::new(body);
        *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
        *response.headers_mut() = headers;
        if let Some(respond) = self.respond.take() {
            let _ = respond.send(response);
        }
    }
}
