//! HTTP to one endpoint: the credential, time-outs, and errors that hold no secret.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytes::Bytes;
use glas_core::{Code, Error, ExposeSecret as _, Result, text};
use glas_http::{MAX_EVENT_BYTES, is_local, root_cause};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response};
use tokio::time::timeout;
use url::Url;

use crate::failure::{ModelFailure, Retry};
use crate::secrets::EndpointSecrets;
use crate::wire::{Decoder, ReplyStage, url_under};
use crate::{ModelEndpoint, billing, llm_connect};

/// Long, because reasoning models and prompts on a CPU are silent for minutes.
const DEFAULT_STALL_TIMEOUT: Duration = Duration::from_mins(5);
/// How long to wait for the usage after a reply has stopped, or for the body of an error.
const TRAILER_TIMEOUT: Duration = Duration::from_secs(5);
/// How long to wait for the end of the body, without which the connection cannot be used again.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(50);
/// A kept connection that breaks later than this was not stale: the server had the request.
const STALE_WINDOW: Duration = Duration::from_secs(5);
const MAX_ERROR_BODY: usize = 64 << 10;
const MAX_ERROR_MESSAGE: usize = 600;

pub(crate) struct ModelTransport {
    http: Client,
    base_url: Url,
    /// Where Glas's own client asks for a reply.
    url: Url,
    headers: HeaderMap,
    stall_timeout: Duration,
    secrets: EndpointSecrets,
    text_only: bool,
    has_answered: AtomicBool,
}

impl ModelTransport {
    pub(crate) fn new(endpoint: &ModelEndpoint) -> Result<Self> {
        let base_url = Url::parse(&endpoint.base_url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| {
                Error::new(Code::PROFILE_INCOMPATIBLE, "the route's `base_url` is not an HTTP URL")
                    .hint("write it as https://HOST/v1 or http://HOST:PORT/v1")
            })?;
        let url = if endpoint.text_only {
            url_under(&base_url, llm_connect::PATH)
        } else {
            endpoint.format().reply_url(&base_url, &endpoint.model, true)
        };
        Ok(Self {
            headers: headers(endpoint)?,
            http: glas_http::client(&url)?,
            stall_timeout: endpoint.stall_timeout.unwrap_or(DEFAULT_STALL_TIMEOUT),
            secrets: EndpointSecrets::of(endpoint, &url),
            text_only: endpoint.text_only,
            has_answered: false.into(),
            base_url,
            url,
        })
    }

    /// Sends `body`. Any status but a success is a failure.
    pub(crate) async fn post(&self, body: Bytes) -> Result<Response, ModelFailure> {
        let sent = self.send(&self.url, &self.headers, body);
        let mut response = self.unless_stalled(self.stall_timeout, sent).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        let body = self.short_body(&mut response).await;
        let wait = glas_http::requested_wait(response.headers());
        let failure = if self.text_only { llm_connect::failure } else { ModelFailure::from_status };
        Err(failure(response.status().as_u16(), &body, wait))
    }

    /// All of a reply that is not streamed.
    pub(crate) async fn whole_body(&self, mut response: Response) -> Result<Vec<u8>, ModelFailure> {
        let mut body = Vec::new();
        while let Some(chunk) = self.unless_stalled(self.stall_timeout, response.chunk()).await? {
            if body.len() + chunk.len() > MAX_EVENT_BYTES {
                return Err(ModelFailure::over_limit(
                    "the reply's JSON",
                    MAX_EVENT_BYTES >> 20,
                    "MiB",
                ));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    pub(crate) fn base_url(&self) -> &Url {
        &self.base_url
    }

    /// Sends an agent's request to `url`, with the agent's `query` added, and gives the response
    /// whatever its status.
    pub(crate) async fn forward(
        &self,
        mut url: Url,
        query: Option<&str>,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response, ModelFailure> {
        if query.is_some() {
            let queries: Vec<_> = url.query().into_iter().chain(query).collect();
            let joined = queries.join("&");
            url.set_query(Some(&joined));
        }
        for (name, value) in &self.headers {
            // The credential and the route's own headers are marked as sensitive. They replace the
            // agent's, while the API's required headers only fill gaps.
            if value.is_sensitive() || !headers.contains_key(name) {
                headers.insert(name, value.clone());
            }
        }
        self.unless_stalled(self.stall_timeout, self.send(&url, &headers, body)).await
    }

    /// As much of an error's explanation, or of another short body, as arrives soon.
    pub(crate) async fn short_body(&self, response: &mut Response) -> Vec<u8> {
        let mut body = Vec::new();
        let explanation = async {
            while body.len() < MAX_ERROR_BODY
                && let Ok(Some(chunk)) = response.chunk().await
            {
                body.extend_from_slice(&chunk);
            }
        };
        let _ = timeout(TRAILER_TIMEOUT.min(self.stall_timeout), explanation).await;
        body
    }

    /// Feeds `decoder` until the reply or the body ends.
    pub(crate) async fn read(
        &self,
        mut response: Response,
        decoder: &mut Decoder<'_>,
    ) -> Result<(), ModelFailure> {
        decoder.note_header_cost(billing::header_cost(response.headers()));
        while decoder.stage() != ReplyStage::Ended {
            let stopped = decoder.stage() == ReplyStage::Stopped;
            let timeout = if stopped { TRAILER_TIMEOUT } else { Duration::MAX };
            match self.unless_stalled(timeout.min(self.stall_timeout), response.chunk()).await {
                Ok(Some(chunk)) => decoder.push(&chunk)?,
                Err(failure) if !stopped => return Err(failure),
                Ok(None) | Err(_) => return Ok(()),
            }
        }
        let drain = async { while let Ok(Some(_)) = response.chunk().await {} };
        let _ = timeout(DRAIN_TIMEOUT, drain).await;
        Ok(())
    }

    /// Whether the server has ever answered, with any status.
    pub(crate) fn has_answered(&self) -> bool {
        self.has_answered.load(Relaxed)
    }

    /// `text` on one line, without the endpoint's secrets.
    pub(crate) fn mask(&self, text: &str) -> String {
        self.secrets.mask(text)
    }

    /// `error` with no secret, on one short line. It is masked first, as a cut could halve a key.
    pub(crate) fn publishable(&self, error: Error) -> Error {
        let message = text::preview(&self.secrets.mask(&error.message), MAX_ERROR_MESSAGE);
        Error { message: text::visible_line(&message).into_owned(), ..error }
    }

    /// A server may close a kept connection just as it is used again, as `llama-server` does after
    /// a stream. That says nothing of its health, so the request goes once more, uncounted.
    async fn send(&self, url: &Url, headers: &HeaderMap, body: Bytes) -> reqwest::Result<Response> {
        let send =
            || self.http.post(url.clone()).headers(headers.clone()).body(body.clone()).send();
        let (kept, started) = (self.has_answered(), Instant::now());
        let response = match send().await {
            Err(error) if kept && !error.is_connect() && started.elapsed() < STALE_WINDOW => {
                send().await
            }
            outcome => outcome,
        }?;
        self.has_answered.store(true, Relaxed);
        Ok(response)
    }

    async fn unless_stalled<T>(
        &self,
        timeout: Duration,
        step: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, ModelFailure> {
        let result = tokio::time::timeout(timeout, step).await.map_err(|_| {
            let message = format!("the model's server sent nothing for {timeout:?}");
            ModelFailure::unavailable(message, Retry::Stalled)
        })?;
        result.map_err(|error| {
            let origin = self.url.origin().ascii_serialization();
            if !error.is_connect() {
                let message = format!("lost the connection to {origin}: {}", root_cause(error));
                return ModelFailure::unavailable(message, Retry::Soon);
            }
            let hint = if is_local(&self.url) {
                "start the model's server (for Ollama, `ollama serve`), or correct the route's `base_url`"
            } else {
                "check the route's `base_url`, the network and HTTPS_PROXY"
            };
            let message = format!("cannot connect to {origin}: {}", root_cause(error));
            let error = Error::new(Code::MODEL_UNAVAILABLE, message).hint(hint);
            ModelFailure::new(error, Retry::Unreachable)
        })
    }
}

fn headers(endpoint: &ModelEndpoint) -> Result<HeaderMap> {
    let format = endpoint.format();
    let mut headers = HeaderMap::new();
    headers.insert("content-type", HeaderValue::from_static("application/json"));
    let accept = if endpoint.text_only { "application/json" } else { "text/event-stream" };
    headers.insert("accept", HeaderValue::from_static(accept));
    for (name, value) in format.required_headers() {
        headers.insert(*name, HeaderValue::from_static(value));
    }
    if let Some(key) = &endpoint.credential {
        let (name, value) =
            format.credential_header(key.expose_secret().trim(), endpoint.subscription);
        let value = sensitive(&value).ok_or_else(|| {
            let message = "the credential holds a line break or another control character";
            Error::new(Code::CREDENTIAL_UNAVAILABLE, message)
                .hint("its source must give the key and nothing else")
        })?;
        headers.insert(name, value);
    }
    for (name, value) in &endpoint.headers {
        let (name, value) =
            HeaderName::try_from(name).ok().zip(sensitive(value)).ok_or_else(|| {
                Error::new(
                    Code::PROFILE_INCOMPATIBLE,
                    "one of the route's `headers` is not valid HTTP",
                )
                .hint("a name has no space or colon, and a value no line break")
            })?;
        headers.insert(name, value);
    }
    Ok(headers)
}

fn sensitive(value: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(value).ok()?;
    value.set_sensitive(true);
    Some(value)
}
