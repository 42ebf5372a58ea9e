//! A run's events, as server-sent events.

use std::convert::Infallible;
use std::fmt::Write as _;
use std::time::Duration;

use axum::body::Body;
use futures_util::stream::{self, BoxStream, StreamExt as _};
use glas_core::event::Event;
use glas_core::{Code, Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use super::reply::EventStream;
use super::route::ApiCall;
use crate::failure;

/// How often a quiet stream's token is checked. It is also checked before anything is sent.
const RECHECK: Duration = Duration::from_secs(1);
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const BATCH: usize = 64;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Start {
    /// The `seq` of the last record already seen. A `Last-Event-ID` header takes its place.
    after: Option<u32>,
}

struct RunEventReader {
    call: ApiCall,
    batches: BoxStream<'static, Vec<Event>>,
    _place: OwnedSemaphorePermit,
}

pub(super) async fn follow(call: ApiCall, query: Start) -> Result<EventStream> {
    let after = match call.headers.get("last-event-id").filter(|id| !id.is_empty()) {
        None => query.after.unwrap_or(0),
        Some(id) => id.to_str().ok().and_then(|id| id.parse().ok()).ok_or_else(|| {
            Error::new(Code::BAD_REQUEST, "`Last-Event-ID` is not an event's id")
                .hint("send the number in the last `id:` line, or leave the header out")
        })?,
    };
    let place = call.server.streams.clone().try_acquire_owned().map_err(|_| {
        Error::new(Code::BUSY, "the server has as many event streams as it takes")
            .hint("try again soon, or raise `max_streams` under [channels.http]")
    })?;
    let follower = call.server.harness.follow(&call.caller, &call.id, after.into()).await?;
    let events = stream::unfold(follower, async |mut from| Some((from.next().await?, from)));
    let reader =
        RunEventReader { call, batches: events.ready_chunks(BATCH).boxed(), _place: place };
    let chunks = stream::unfold(Some(reader), async |reader| {
        let mut reader = reader?;
        match reader.next().await {
            Ok(chunk) => Some((chunk?, Some(reader))),
            Err(error) => Some((format!("event: closed\ndata: {}\n\n", json!(error)), None)),
        }
    });
    // Some proxies pass the headers on only with the first bytes of the body.
    let chunks = stream::iter([":\n\n".to_owned()]).chain(chunks);
    Ok(EventStream(Body::from_stream(chunks.map(Ok::<_, Infallible>))))
}

impl RunEventReader {
    /// The next text to send; `None` after the run's last event.
    async fn next(&mut self) -> Result<Option<String>> {
        let (ApiCall { server, bearer, .. }, began) = (&self.call, Instant::now());
        loop {
            let events = tokio::select! {
                biased;
                batch = self.batches.next() => match batch {
                    Some(events) => events,
                    None => return Ok(None),
                },
                () = tokio::time::sleep(RECHECK) => Vec::new(),
                () = async {
                    server.closing().await;
                    // A run that has just drained still has its last event to give.
                    tokio::time::sleep(RECHECK / 2).await;
                } => return Err(failure::stopping()),
            };
            bearer.recheck(&*server.context).await?;
            if !events.is_empty() {
                return events.iter().map(frame).collect::<Result<_>>().map(Some);
            }
            if began.elapsed() >= KEEP_ALIVE {
                return Ok(Some(":\n\n".into()));
            }
        }
    }
}

/// JSON has no raw line break, so nothing in an event can start another.
fn frame(event: &Event) -> Result<String> {
    let tagged = serde_json::to_value(event)?;
    let name = tagged.get("event").and_then(|name| name.as_str()).unwrap_or_default();
    let mut frame = format!("event: {name}\n");
    if let Event::Record(record) = event {
        let _ = writeln!(frame, "id: {}", record.seq);
    }
    let _ = writeln!(frame, "data: {}\n", tagged.get("data").unwrap_or_default());
    Ok(frame)
}
