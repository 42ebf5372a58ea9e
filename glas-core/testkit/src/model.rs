//! An HTTP server that plays a model from a script.

mod chat;
mod messages;
mod reply;
mod request;
mod responses;

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use bytes::Bytes;
use futures_util::{StreamExt as _, stream};
use glas_core::model::Protocol;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt as _, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::sync::oneshot;

pub use reply::Reply;
use reply::ReplyKind;
pub use request::Request;

/// A model server on a free loopback port, which stops when this is dropped.
///
/// It answers `/v1/chat/completions`, `/v1/messages` and `/v1/responses`, streamed or not as each
/// request asks. Any other path gets 404 and uses up no reply. It has a thread of its own, so it
/// serves synchronous and asynchronous tests alike.
pub struct ScriptedModel {
    address: SocketAddr,
    shared: Arc<ServerState>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

type ReplyScript = Box<dyn FnMut(&Request) -> Reply + Send>;
type ResponseBody = UnsyncBoxBody<Bytes, Infallible>;

struct ServerState {
    script: Mutex<ReplyScript>,
    requests: Mutex<Vec<Request>>,
}

impl ScriptedModel {
    /// The model that every reply says it came from.
    pub const NAME: &str = "scripted-model";

    /// Plays `replies` in order. A request after the last gets HTTP 400, which says so.
    pub fn start(replies: impl IntoIterator<Item = Reply>) -> Self {
        let mut replies = Vec::from_iter(replies).into_iter();
        let message = format!("the script is over: all {} replies were played", replies.len());
        Self::answering(move |_| {
            replies.next().unwrap_or_else(|| Reply::status(400, error_body(&message)))
        })
    }

    /// Answers each request with what `script` returns for it.
    ///
    /// # Panics
    ///
    /// If the system has no port or thread to give.
    #[expect(clippy::expect_used, reason = "a test cannot go on without its server")]
    pub fn answering(script: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        Self::listen(Box::new(script)).expect("the scripted model could not start")
    }

    /// What a route's `base_url` should be. It ends in `/v1`.
    pub fn base_url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.shared.requests).clone()
    }

    fn listen(script: ReplyScript) -> std::io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let shared =
            Arc::new(ServerState { script: Mutex::new(script), requests: Mutex::default() });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.spawn(accept(listener, shared.clone()));
        let (stop, stopped) = oneshot::channel();
        let thread =
            std::thread::Builder::new().name("scripted-model".into()).spawn(move || {
                let _ = runtime.block_on(stopped);
            })?;
        Ok(Self { address, shared, running: Some((stop, thread)) })
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

async fn accept(listener: TcpListener, shared: Arc<ServerState>) -> std::io::Result<()> {
    let listener = tokio::net::TcpListener::from_std(listener)?;
    for connection in 0.. {
        let (socket, _) = listener.accept().await?;
        let _ = socket.set_nodelay(true);
        let shared = shared.clone();
        let service = service_fn(move |request| answer(shared.clone(), connection, request));
        tokio::spawn(
            hyper::server::conn::http1::Builder::new()
                .serve_connection(TokioIo::new(socket), service),
        );
    }
    Ok(())
}

async fn answer(
    shared: Arc<ServerState>,
    connection: usize,
    request: hyper::Request<Incoming>,
) -> Result<hyper::Response<ResponseBody>, Box<dyn std::error::Error + Send + Sync>> {
    let (head, body) = request.into_parts();
    let request = Request::new(&head, body.collect().await?.to_bytes(), connection);
    let number = {
        let mut requests = lock(&shared.requests);
        requests.push(request.clone());
        requests.len()
    };
    let Some(protocol) = request.protocol() else {
        let body = error_body("the scripted model has no such path");
        let response = hyper::Response::builder().status(404).header("content-type", JSON);
        return Ok(response.body(Full::from(body).boxed_unsync())?);
    };
    let reply = lock(&shared.script)(&request);
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    let (status, content_type, bytes) = match &reply.kind {
        ReplyKind::Hang => std::future::pending().await,
        ReplyKind::Status(status, body) => (*status, JSON, body.clone()),
        ReplyKind::Raw(bytes) => (200, EVENTS, bytes.clone()),
        ReplyKind::Overflow => overflow(protocol, &request),
        ReplyKind::Message => {
            let turn = reply.turn(number);
            let streamed = request.is_streamed();
            let body = match (protocol, streamed) {
                (Protocol::OpenaiChat, true) => chat::streamed(&turn),
                (Protocol::OpenaiChat, false) => chat::whole(&turn).to_string(),
                (Protocol::AnthropicMessages, true) => messages::streamed(&turn),
                (Protocol::AnthropicMessages, false) => messages::whole(&turn).to_string(),
                (Protocol::OpenaiResponses, true) => responses::streamed(&turn),
                (Protocol::OpenaiResponses, false) => responses::whole(&turn).to_string(),
            };
            let body = if reply.stalled { through_first_delta(&body, turn.text) } else { body };
            (200, if streamed { EVENTS } else { JSON }, body.into())
        }
    };
    let mut response = hyper::Response::builder().status(status);
    if !reply.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
        response = response.header("content-type", content_type);
    }
    for (name, value) in &reply.headers {
        response = response.header(name, value);
    }
    Ok(response.body(if reply.left_open {
        let frames = stream::iter([Ok(Frame::data(bytes))]).chain(stream::pending());
        StreamBody::new(frames).boxed_unsync()
    } else {
        Full::new(bytes).boxed_unsync()
    })?)
}

const JSON: &str = "application/json";
const EVENTS: &str = "text/event-stream";

fn through_first_delta(events: &str, text: &str) -> String {
    let delta = json!(reply::deltas(text).next()).to_string();
    let events: Vec<_> = events.split_inclusive("\n\n").collect();
    let last = events.iter().position(|event| event.contains(&delta));
    events.into_iter().take(last.map_or(0, |last| last + 1)).collect()
}

fn overflow(protocol: Protocol, request: &Request) -> (u16, &'static str, Bytes) {
    let error = match protocol {
        Protocol::AnthropicMessages => json!({
            "type": "invalid_request_error",
            "message": "prompt is too long: 200100 tokens > 200000 maximum",
        }),
        Protocol::OpenaiChat | Protocol::OpenaiResponses => json!({
            "type": "invalid_request_error",
            "code": "context_length_exceeded",
            "message": "Your input exceeds the context window of this model.",
        }),
    };
    match protocol {
        Protocol::OpenaiResponses if request.is_streamed() => {
            (200, EVENTS, responses::failed(&error).into())
        }
        Protocol::OpenaiChat | Protocol::AnthropicMessages | Protocol::OpenaiResponses => {
            (400, JSON, json!({"type": "error", "error": error}).to_string().into())
        }
    }
}

/// An error in a shape that the clients of all three formats read.
fn error_body(message: &str) -> String {
    let error = json!({"type": "invalid_request_error", "message": message});
    json!({"type": "error", "error": error}).to_string()
}

/// A script that panicked fails its own request, not the ones after it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
