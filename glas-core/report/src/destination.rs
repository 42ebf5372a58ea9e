//! The server that is reported to, and what its answers mean.

use std::time::Duration;

use glas_core::channel::ChannelContext;
use glas_core::registry::ConfigFault;
use glas_core::text::{preview, visible_line};
use glas_core::{Code, Error, ExposeSecret as _, Result, SecretString};
use glas_http::{client, requested_wait, root_cause};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::Value;
use url::Url;

use crate::HealthProbe;

const UNAVAILABLE: Code = Code::new("report_unavailable");
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 64 << 10;
const MAX_QUOTED_BYTES: usize = 300;

/// Where messages go, and with which credentials.
pub struct Destination {
    url: Url,
    /// Each header's name, what comes before its secret, and the secret's route.
    headers: Vec<(HeaderName, &'static str, String)>,
}

impl Destination {
    /// `path` below the settings' `url`, which may already end with it. The secret of the route
    /// `credential` is sent as a bearer token.
    pub fn new(url: &str, path: &str, credential: Option<String>) -> Result<Self, ConfigFault> {
        let parsed = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut url = parsed.ok_or_else(|| {
            ConfigFault::at(
                "url",
                "it must be a whole address that starts with http:// or https://",
            )
        })?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            let cause = "it must have no user, password or query; name a route in `credential`";
            return Err(ConfigFault::at("url", cause));
        }
        let base = url.path().trim_end_matches('/');
        let base = base.strip_suffix(path.trim_end_matches('/')).unwrap_or(base);
        url.set_path(&format!("{base}{path}"));
        let bearer = credential.map(|route| (AUTHORIZATION, "Bearer ", route));
        Ok(Self { url, headers: bearer.into_iter().collect() })
    }

    /// Adds the setting `credential_headers`: names, each with the route whose secret is its value.
    pub fn credential_headers(
        mut self,
        headers: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, ConfigFault> {
        let fault = |cause| ConfigFault::at("credential_headers", cause);
        for (name, route) in headers {
            let name = name.parse().map_err(|_| fault("a key is not the name of a header"))?;
            if self.headers.iter().any(|(taken, ..)| *taken == name) {
                return Err(fault("a header is given twice; `credential` sets Authorization"));
            }
            self.headers.push((name, "", route));
        }
        Ok(self)
    }

    pub(crate) fn server(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub(crate) async fn open(&self, context: &dyn ChannelContext) -> Result<ReportEndpoint> {
        let (mut headers, mut secrets) = (HeaderMap::new(), Vec::new());
        for (name, scheme, route) in &self.headers {
            let secret = context.credential(route).await?;
            let value = HeaderValue::from_str(&format!("{scheme}{}", secret.expose_secret()));
            let mut value = value.map_err(|_| {
                let cause = format!("the secret of {route} cannot be sent in a header");
                Error::new(Code::CREDENTIAL_UNAVAILABLE, cause).hint("it must be one line of text")
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
            secrets.push(secret);
        }
        let (url, server) = (self.url.clone(), self.server());
        Ok(ReportEndpoint { client: client(&url)?, url, server, headers, secrets })
    }
}

/// A destination whose credentials have been read.
pub(crate) struct ReportEndpoint {
    client: Client,
    url: Url,
    server: String,
    headers: HeaderMap,
    secrets: Vec<SecretString>,
}

/// Why a message was not taken.
pub(crate) struct SendFailure {
    pub(crate) error: Error,
    /// The status of the server's answer, if there was one.
    status: Option<StatusCode>,
    /// Whether the attempt took long to fail.
    pub(crate) slow: bool,
    pub(crate) retry_after: Option<Duration>,
}

impl From<Error> for SendFailure {
    fn from(error: Error) -> Self {
        Self { error, status: None, slow: false, retry_after: None }
    }
}

impl SendFailure {
    /// The server objects to this very message.
    pub(crate) fn is_rejection(&self) -> bool {
        self.status.is_some_and(|status| matches!(status.as_u16(), 400 | 409 | 413 | 422))
    }

    /// Either the message or the server may be to blame.
    pub(crate) fn is_crash(&self) -> bool {
        self.status == Some(StatusCode::INTERNAL_SERVER_ERROR)
    }

    pub(crate) fn is_unknown_path(&self) -> bool {
        self.status == Some(StatusCode::NOT_FOUND)
    }

    pub(crate) fn timed_out(server: &str) -> Self {
        let error = Error::new(UNAVAILABLE, format!("{server} did not answer in time"));
        Self { slow: true, ..error.hint("check the server; nothing is lost meanwhile").into() }
    }
}

impl ReportEndpoint {
    /// Returns the start of the answer.
    pub(crate) async fn post(&self, message: &Value) -> Result<Vec<u8>, SendFailure> {
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        self.exchange(request.body(message.to_string())).await
    }

    pub(crate) async fn probe(&self, probe: HealthProbe) -> Result<(), SendFailure> {
        let answer = match probe {
            HealthProbe::Post(message) => self.post(&message).await,
            HealthProbe::Get(reference) => {
                let url = self.url.join(reference);
                let url = url.map_err(|error| Error::new(Code::INTERNAL, error.to_string()))?;
                self.exchange(self.client.get(url)).await
            }
        };
        answer.map(drop)
    }

    /// Text from the server, made safe to show. Secrets are masked, since a server may echo the
    /// request's headers.
    pub(crate) fn quote(&self, words: &str) -> String {
        let secrets = self.secrets.iter().map(SecretString::expose_secret);
        let masked =
            secrets.fold(words.to_owned(), |words, secret| words.replace(secret, "[secret]"));
        visible_line(&preview(&masked, MAX_QUOTED_BYTES)).into_owned()
    }

    async fn exchange(&self, request: RequestBuilder) -> Result<Vec<u8>, SendFailure> {
        let sent = request.headers(self.headers.clone()).timeout(TIMEOUT).send().await;
        let mut response = sent.map_err(|error| {
            if error.is_timeout() {
                return SendFailure::timed_out(&self.server);
            }
            let cause = format!("cannot reach {}: {}", self.server, root_cause(error));
            let hint = "start the server, or correct `url`; nothing is lost meanwhile";
            Error::new(UNAVAILABLE, cause).hint(hint).into()
        })?;
        // The status is the verdict, so a body that breaks off changes nothing.
        let mut answer = Vec::new();
        while answer.len() < MAX_ANSWER_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            answer.extend_from_slice(&chunk);
        }
        let status = response.status();
        if status.is_success() {
            return Ok(answer);
        }
        let said = self.quote(&String::from_utf8_lossy(&answer));
        let cause = format!("{} answered {status}: {said}", self.server);
        let hint = match status.as_u16() {
            401 | 403 | 407 => "check the channel's `credential`",
            300..=399 | 404 | 405 => "check the channel's `url`; no redirect is followed",
            _ => "look at the server's log",
        };
        Err(SendFailure {
            status: Some(status),
            retry_after: requested_wait(response.headers()),
            ..Error::new(UNAVAILABLE, cause.trim_end_matches([':', ' '])).hint(hint).into()
        })
    }
}
