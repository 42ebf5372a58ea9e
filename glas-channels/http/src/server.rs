//! The server: what its requests share, and its life from binding to draining.

pub(crate) mod body;
mod connection;
mod feed;
mod guard;
mod origin;
mod stall;
mod store_check;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::middleware::from_fn_with_state;
use glas_core::channel::ChannelContext;
use glas_core::harness::Harness;
use glas_core::{Code, Error, Result};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::sync::watch::Sender;

use self::body::BodyReader;
use self::origin::OriginCheck;
use self::store_check::StoreCheck;
use crate::metrics::Metrics;
use crate::settings::Settings;
use crate::{api, console, tell};

/// How long answers that are under way get, once the last run has ended.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

pub(crate) struct ApiServer {
    pub context: Arc<dyn ChannelContext>,
    pub harness: Arc<dyn Harness>,
    pub settings: Settings,
    pub metrics: Metrics,
    pub bodies: BodyReader,
    /// One permit for each further event stream that may be opened.
    pub streams: Arc<Semaphore>,
    /// One permit for each further connection that may be accepted.
    pub connections: Arc<Semaphore>,
    origin_check: OriginCheck,
    store_check: StoreCheck,
    stopping: AtomicBool,
    closing: Sender<bool>,
}

impl ApiServer {
    pub(crate) fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    /// Fails unless the store answers soon.
    pub(crate) async fn check_store(&self) -> Result<()> {
        self.store_check.run(&self.context).await
    }

    /// Returns once the runs have drained, and whatever is still open should end.
    pub(crate) async fn closing(&self) {
        let _ = self.closing.subscribe().wait_for(|closing| *closing).await;
    }
}

pub(crate) async fn serve(settings: Settings, context: Arc<dyn ChannelContext>) -> Result<()> {
    let listener = TcpListener::bind(settings.listen.trim()).await.map_err(|error| {
        Error::new(Code::BAD_REQUEST, format!("cannot listen on {}: {error}", settings.listen))
            .hint("give --listen a free address of this machine, such as 127.0.0.1:8080")
    })?;
    let address = listener.local_addr()?;
    let server = Arc::new(ApiServer {
        harness: context.harness(),
        context,
        metrics: Metrics::new(),
        bodies: BodyReader::new(settings.timeout()),
        streams: Arc::new(Semaphore::new(settings.max_streams.get().into())),
        connections: Arc::new(Semaphore::new(settings.max_connections.get().into())),
        origin_check: OriginCheck::new(&settings, address.ip()),
        settings,
        store_check: StoreCheck::default(),
        stopping: AtomicBool::new(false),
        closing: Sender::new(false),
    });
    let (open, guarded) = api::routers(&server);
    let router = guarded
        .layer(from_fn_with_state(server.clone(), guard::authenticate))
        .merge(open)
        .merge(console::router())
        .layer(from_fn_with_state(server.clone(), guard::admit_and_log));
    let watching = feed::follow(&server).await?;

    tell(&format!("listening on http://{address}"));
    if !address.ip().is_loopback() {
        tell("warning: this is plain HTTP beyond loopback; put a proxy with TLS in front of it");
    }
    let life = async {
        server.context.stopping().await;
        server.stopping.store(true, Ordering::Relaxed);
        server.context.drained().await;
    };
    tokio::select! {
        () = connection::accept(listener, &server, router) => {}
        () = watching => {}
        () = life => {}
    }
    server.closing.send_replace(true);
    let all_closed = server.connections.acquire_many(server.settings.max_connections.get().into());
    let _ = tokio::time::timeout(SHUTDOWN_GRACE, all_closed).await;
    Ok(())
}
