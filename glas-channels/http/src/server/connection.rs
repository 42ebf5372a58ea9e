//! Accepts connections, and keeps each within the limits of size and time.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::Router;
use futures_util::TryFutureExt as _;
use glas_core::{Code, Error};
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

use super::ApiServer;
use super::stall::StallLimited;
use crate::failure::Failure;
use crate::token::Bearer;

const MAX_HEADER_BYTES: usize = 32 << 10;
const MAX_BUFFER_BYTES: usize = 64 << 10;
/// How many connections past the limit are told so at once. Further ones are just closed.
const MAX_TURNED_AWAY: usize = 64;
const LINGER: Duration = Duration::from_secs(2);
/// How much of a refused request is thrown away before closing, without a token and with one.
const DISCARDED_BYTES: (u64, u64) = (1 << 20, 256 << 20);

/// Accepts connections for as long as it is polled.
pub(super) async fn accept(listener: TcpListener, server: &Arc<ApiServer>, router: Router) {
    let turned_away = Arc::new(Semaphore::new(MAX_TURNED_AWAY));
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        if let Ok(place) = server.connections.clone().try_acquire_owned() {
            let (server, router) = (server.clone(), router.clone());
            tokio::spawn(async move {
                converse(stream, &server, router).await;
                drop(place);
            });
        } else if let Ok(place) = turned_away.clone().try_acquire_owned() {
            tokio::spawn(async move {
                turn_away(stream).await;
                drop(place);
            });
        }
    }
}

async fn converse(mut stream: TcpStream, server: &ApiServer, router: Router) {
    let _ = stream.set_nodelay(true);
    let timeout = server.settings.timeout();
    let discarded = AtomicU64::new(DISCARDED_BYTES.0);
    let router = TowerToHyperService::new(router);
    let service = service_fn(|request| {
        router.call(request).inspect_ok(|response| {
            if response.extensions().get::<Bearer>().is_some() {
                discarded.store(DISCARDED_BYTES.1, Ordering::Relaxed);
            }
        })
    });
    {
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(timeout)
            .max_header_size(MAX_HEADER_BYTES)
            .max_buf_size(MAX_BUFFER_BYTES)
            .serve_connection(TokioIo::new(StallLimited::new(&mut stream, timeout)), service);
        let mut connection = std::pin::pin!(connection);
        tokio::select! {
            _ = connection.as_mut() => {}
            () = server.closing() => {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
                return;
            }
        }
    }
    linger(stream, discarded.load(Ordering::Relaxed)).await;
}

async fn turn_away(mut stream: TcpStream) {
    let error = Error::new(Code::BUSY, "the server has as many connections as it takes")
        .hint("try again soon, or raise `max_connections` under [channels.http]");
    let body = serde_json::to_string(&Failure::from(error)).unwrap_or_default();
    let answer = format!(
        "HTTP/1.1 429 Too Many Requests\r\nretry-after: 5\r\nconnection: close\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let _ = stream.write_all(answer.as_bytes()).await;
    linger(stream, DISCARDED_BYTES.0).await;
}

/// Closing with input unread resets the connection, and the client would never see its refusal.
async fn linger(mut stream: TcpStream, most: u64) {
    let _ = stream.shutdown().await;
    let (mut rest, mut nowhere) = (stream.take(most), tokio::io::sink());
    let _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut rest, &mut nowhere)).await;
}
