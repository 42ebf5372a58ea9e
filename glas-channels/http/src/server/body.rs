//! Reads a request's body within limits of size, time and nesting.

use std::fmt::Display;
use std::time::Duration;

use axum::body::{Body, HttpBody as _};
use glas_core::{Code, Error, Result, text};
use http_body_util::BodyExt as _;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

use crate::failure::{TOO_LARGE, TOO_SLOW};

const MAX_DEPTH: usize = 64;
/// The slowest rate, after the first timeout, at which a client may send a body.
const BYTES_A_SECOND: u64 = 128 << 10;
/// Bodies above this size each need one of a few permits, which bounds the memory that they hold
/// together.
const LARGE_BYTES: usize = 256 << 10;
const LARGE_AT_ONCE: usize = 4;

pub(crate) struct BodyReader {
    timeout: Duration,
    turns: Semaphore,
}

/// A whole body. A large one holds its permit until this is dropped.
#[derive(Default)]
pub(crate) struct ReceivedBody<'a> {
    pub bytes: Vec<u8>,
    turn: Option<SemaphorePermit<'a>>,
}

impl BodyReader {
    pub(super) fn new(timeout: Duration) -> Self {
        Self { timeout, turns: Semaphore::new(LARGE_AT_ONCE) }
    }

    pub(crate) async fn read(&self, mut body: Body, limit: usize) -> Result<ReceivedBody<'_>> {
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large(limit));
        }
        let (mut received, mut began) = (ReceivedBody::default(), Instant::now());
        loop {
            let earned = Duration::from_secs(received.bytes.len() as u64 / BYTES_A_SECOND);
            let deadline = (began + earned).min(Instant::now()) + self.timeout;
            let frame = timeout_at(deadline, body.frame()).await.map_err(|_| {
                Error::new(TOO_SLOW, "the body came too slowly").hint("send all of it at once")
            })?;
            let Some(frame) = frame else { break };
            let data = frame.map_err(|error| invalid(&error))?.into_data().unwrap_or_default();
            let length = received.bytes.len() + data.len();
            if length > limit {
                return Err(too_large(limit));
            }
            if length > LARGE_BYTES && received.turn.is_none() {
                received.turn = Some(self.take_turn().await?);
                began = Instant::now();
            }
            received.bytes.extend_from_slice(&data);
        }
        if nests_too_deeply(&received.bytes) {
            return Err(invalid(&format!("it nests more than {MAX_DEPTH} levels deep")));
        }
        Ok(received)
    }

    async fn take_turn(&self) -> Result<SemaphorePermit<'_>> {
        let turn = tokio::time::timeout(self.timeout, self.turns.acquire()).await;
        turn.ok().and_then(Result::ok).ok_or_else(|| {
            Error::new(Code::BUSY, "too many large requests are arriving").hint("try again soon")
        })
    }
}

impl ReceivedBody<'_> {
    /// The JSON object in the body, whatever its `Content-Type` says. No body is an empty object.
    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let json = str::from_utf8(&self.bytes).map_err(|_| invalid(&"it is not in UTF-8"))?;
        let json = match text::without_bom(json) {
            json if json.trim().is_empty() => "{}",
            json if json.trim_start().starts_with('{') => json,
            _ => return Err(invalid(&"it is not a JSON object")),
        };
        let mut reader = serde_json::Deserializer::from_str(json);
        let parsed = serde_path_to_error::deserialize(&mut reader).map_err(|error| invalid(&error));
        parsed.and_then(|value| reader.end().map(|()| value).map_err(|error| invalid(&error)))
    }
}

fn nests_too_deeply(json: &[u8]) -> bool {
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    json.iter().any(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_DEPTH
    })
}

fn invalid(cause: &dyn Display) -> Error {
    // A parser's message quotes the input, which may be megabytes.
    let cause = text::preview(&cause.to_string(), 600);
    Error::new(Code::BAD_REQUEST, format!("the body is not valid: {cause}"))
        .hint("/v1/openapi.json describes each route's body")
}

fn too_large(limit: usize) -> Error {
    Error::new(TOO_LARGE, format!("the body is larger than this route's {} KiB", limit >> 10))
        .hint("put long material in a file in the repo, and name it")
}
