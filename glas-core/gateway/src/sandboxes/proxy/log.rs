//! What the proxy records, and the limits that keep a flood from filling the journal.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use glas_core::Error;
use glas_core::journal::{Body, NetworkConnected, NetworkFailed, NetworkFlooded, NetworkRefused};
use glas_core::sandbox::Endpoint;
use hyper::StatusCode;
use tokio::sync::mpsc;

use glas_journal::{Recorder, lock};

use super::upstream::Hop;

const MAX_REQUESTS: usize = 20_000;
const MAX_RECORDED_REFUSALS: usize = 1_000;
const MAX_NOTICES: usize = 20;

pub(super) struct ConnectionLog {
    recorder: Arc<Recorder>,
    failures: mpsc::Sender<Error>,
    requests: AtomicUsize,
    refusals: AtomicUsize,
    noticed: Mutex<HashSet<String>>,
    /// The telemetry hosts whose refusal has been recorded.
    telemetry: Mutex<HashSet<String>>,
}

/// What a program is told instead of getting its connection.
pub(super) struct ProxyError {
    pub(super) status: StatusCode,
    pub(super) text: String,
}

impl ConnectionLog {
    /// The receiver hears of a record that could not be written.
    pub(super) fn new(recorder: Arc<Recorder>) -> (Self, mpsc::Receiver<Error>) {
        let (failures, receiver) = mpsc::channel(1);
        let (requests, refusals, noticed, telemetry) = Default::default();
        (Self { recorder, failures, requests, refusals, noticed, telemetry }, receiver)
    }

    /// Counts a request for a host that may be reached. The error is the reason to refuse it.
    pub(super) fn count_request(&self) -> Result<(), String> {
        if self.requests.fetch_add(1, Ordering::Relaxed) < MAX_REQUESTS {
            return Ok(());
        }
        Err(format!("a run may make {MAX_REQUESTS} connections; continue in a new run"))
    }

    pub(super) async fn connecting(&self, record: NetworkConnected) -> Result<(), ProxyError> {
        self.commit(record).await
    }

    /// Few clients show why a tunnel failed, and only the user can mend this, so it is a notice too.
    pub(super) async fn fail_upstream(
        &self,
        host: &Endpoint,
        hop: &Hop,
        why: String,
    ) -> ProxyError {
        let error = std::io::Error::other(format!("the upstream proxy {}: {why}", hop.name()));
        self.notice(format!("cannot reach {host}: {error}"));
        self.fail(host, None, &error).await
    }

    /// An agent tries these again and again, so each is recorded once, and never shown.
    pub(super) async fn refuse_quietly(&self, host: &Endpoint) -> ProxyError {
        let reason = format!(
            "the agent uses it for updates or telemetry; \
             to allow it, add `{host}` to `network` in the sandbox profile"
        );
        let text = format!("Glas refused a connection to {host}: {reason}");
        let is_new = {
            let mut seen = lock(&self.telemetry);
            seen.len() < MAX_RECORDED_REFUSALS && seen.insert(host.to_string())
        };
        let recorded = if is_new {
            self.record_refusal(Some(host.to_string()), None, reason).await
        } else {
            Ok(())
        };
        recorded.err().unwrap_or(ProxyError { status: StatusCode::FORBIDDEN, text })
    }

    pub(super) async fn fail(
        &self,
        host: &Endpoint,
        address: Option<SocketAddr>,
        error: &std::io::Error,
    ) -> ProxyError {
        let text = format!("Glas cannot reach {host}: {error}");
        let address = address.as_ref().map(SocketAddr::to_string);
        let failed = NetworkFailed { host: host.to_string(), address, reason: error.to_string() };
        self.commit(failed)
            .await
            .err()
            .unwrap_or(ProxyError { status: StatusCode::BAD_GATEWAY, text })
    }

    pub(super) async fn refuse(
        &self,
        host: Option<String>,
        address: Option<SocketAddr>,
        reason: String,
    ) -> ProxyError {
        let to = host.as_ref().map(|host| format!(" to {host}")).unwrap_or_default();
        let refusal = format!("refused a connection{to}: {reason}");
        let recorded = self.record_refusal(host, address, reason).await;
        let text = format!("Glas {refusal}");
        self.notice(refusal);
        recorded.err().unwrap_or(ProxyError { status: StatusCode::FORBIDDEN, text })
    }

    async fn record_refusal(
        &self,
        host: Option<String>,
        address: Option<SocketAddr>,
        reason: String,
    ) -> Result<(), ProxyError> {
        let address = address.as_ref().map(SocketAddr::to_string);
        match self.refusals.fetch_add(1, Ordering::Relaxed) {
            ..MAX_RECORDED_REFUSALS => self.commit(NetworkRefused { host, address, reason }).await,
            MAX_RECORDED_REFUSALS => {
                self.commit(NetworkFlooded { recorded_refusals: MAX_RECORDED_REFUSALS }).await
            }
            _ => Ok(()),
        }
    }

    fn notice(&self, text: String) {
        let mut noticed = lock(&self.noticed);
        if noticed.len() < MAX_NOTICES && !noticed.contains(&text) {
            self.recorder.notice(&text);
            noticed.insert(text);
        }
    }

    async fn commit(&self, body: impl Body + Send + 'static) -> Result<(), ProxyError> {
        self.recorder.commit(move |writer| writer.record(&body)).await.map_err(|error| {
            // One failure ends the run, so a second need not be heard.
            let _ = self.failures.try_send(error);
            let text = "Glas cannot write its journal".to_owned();
            ProxyError { status: StatusCode::SERVICE_UNAVAILABLE, text }
        })
    }
}
