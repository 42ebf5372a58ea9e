//! Calls to Slack's servers. No error here quotes a URL or a body, so none can show a secret.

use std::time::Duration;

use glas_core::{Code, Error, ExposeSecret as _, Result, SecretString, text};
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::Value;
use url::Url;

pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);
/// Above the largest event: a message of 40,000 characters, escaped, as both text and blocks.
pub(crate) const MAX_PAYLOAD_BYTES: usize = 2 << 20;
const LONGEST_PAUSE: Duration = Duration::from_hours(1);

/// Slack's refusals of a token, which hold until the operator acts.
const UNAUTHORIZED: [&str; 7] = [
    "account_inactive",
    "invalid_auth",
    "missing_scope",
    "not_allowed_token_type",
    "not_authed",
    "token_expired",
    "token_revoked",
];
/// Slack's errors that are its own fault or temporary, so that the call is worth repeating.
const TRANSIENT: [&str; 9] = [
    "fatal_error",
    "internal_error",
    "message_limit_exceeded",
    "org_login_required",
    "rate_limited",
    "ratelimited",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
];

/// The Web API, as the holder of one token sees it.
#[derive(Clone)]
pub(crate) struct SlackApi {
    pub client: Client,
    base: Url,
    token: SecretString,
    /// The token's key in the settings.
    key: &'static str,
}

pub(crate) struct ApiResponse {
    pub body: Value,
    pub headers: HeaderMap,
}

pub(crate) struct SlackFailure {
    /// Slack's name for what is wrong with the call itself, which is then of no use to repeat.
    pub objection: Option<String>,
    pub retry_after: Option<Duration>,
    pub error: Error,
}

impl From<Error> for SlackFailure {
    fn from(error: Error) -> Self {
        Self { objection: None, retry_after: None, error }
    }
}

impl SlackFailure {
    /// The error, once the pause that Slack asked for is over.
    pub(crate) async fn after_pause(self) -> Error {
        tokio::time::sleep(self.retry_after.unwrap_or_default()).await;
        self.error
    }
}

impl SlackApi {
    pub(crate) fn of_bot(base: Url, token: &SecretString) -> Result<Self> {
        let key = "bot_token";
        let token = checked(token, key, "xoxb-")?;
        // A socket is an upgraded connection, which only HTTP/1.1 has.
        let client = glas_http::builder(&base).http1_only().build().map_err(|error| {
            Error::new(Code::IO, format!("cannot set up HTTPS: {}", glas_http::root_cause(error)))
                .hint("install the system's CA certificates, or set SSL_CERT_FILE")
        })?;
        Ok(Self { client, base, token, key })
    }

    pub(crate) fn of_app(&self, token: &SecretString) -> Result<Self> {
        let key = "app_token";
        Ok(Self { token: checked(token, key, "xapp-")?, key, ..self.clone() })
    }

    pub(crate) async fn call(
        &self,
        method: &str,
        arguments: &Value,
    ) -> Result<ApiResponse, SlackFailure> {
        let url = format!("{}/{method}", self.base.as_str().trim_end_matches('/'));
        let request = self.client.post(url).header(CONTENT_TYPE, "application/json; charset=utf-8");
        let (status, headers, body) =
            self.read(request.body(arguments.to_string()), MAX_PAYLOAD_BYTES).await?;
        let body = serde_json::from_slice::<Value>(&body).unwrap_or_default();
        if body.get("ok") == Some(&Value::Bool(true)) {
            return Ok(ApiResponse { body, headers });
        }
        let name = string(&body, "/error").filter(|name| is_name(name));
        let said = name.map_or_else(|| status.to_string(), str::to_owned);
        let mut error = Error::new(Code::IO, format!("Slack answered {method} with {said}"));
        let is_unauthorized = UNAUTHORIZED.contains(&&*said);
        if is_unauthorized {
            let fix = format!("check `{}`, and its scopes, on the app's pages in Slack", self.key);
            error = error.recode(Code::CREDENTIAL_UNAVAILABLE).hint(fix);
        }
        let lasts = status == StatusCode::OK && !is_unauthorized && !TRANSIENT.contains(&&*said);
        Err(SlackFailure {
            objection: name.filter(|_| lasts).map(str::to_owned),
            retry_after: glas_http::requested_wait(&headers).map(|wait| wait.min(LONGEST_PAUSE)),
            error,
        })
    }

    /// The start of an upload, which is all of it unless that is more than `limit` bytes.
    pub(crate) async fn download(&self, address: &str, limit: usize) -> Result<Vec<u8>> {
        // A file that is only linked has whatever address its sender gave it.
        let is_upload = |url: &Url| self.is_slacks(url) && url.path().starts_with("/files-pri/");
        let Some(url) = Url::parse(address).ok().filter(is_upload) else {
            return Err(Error::new(Code::BAD_REQUEST, "it is not kept by Slack; upload the file"));
        };
        let (status, headers, body) = self.read(self.client.get(url), limit).await?;
        // A token that may not read the file is shown the page for signing in.
        let is_page =
            headers.get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/"));
        match status.as_u16() {
            200 if !is_page => Ok(body),
            429 | 500.. => Err(Error::new(Code::IO, format!("Slack answered with {status}"))),
            _ => Err(Error::new(
                Code::FORBIDDEN,
                "Slack withholds it: it was deleted, or the app lacks the scope files:read",
            )),
        }
    }

    /// Whether `url` is on the Web API's own host, or one below it such as `files.slack.com`.
    pub(crate) fn is_slacks(&self, url: &Url) -> bool {
        let is_below = || url.domain()?.strip_suffix(self.base.domain()?)?.strip_suffix('.');
        url.scheme() == self.base.scheme()
            && url.port() == self.base.port()
            && (url.host() == self.base.host() || is_below().is_some())
    }

    /// Stops reading once the body is past `limit`.
    async fn read(
        &self,
        request: RequestBuilder,
        limit: usize,
    ) -> Result<(StatusCode, HeaderMap, Vec<u8>)> {
        let request = request.bearer_auth(self.token.expose_secret()).timeout(TIMEOUT);
        let mut response = request.send().await.map_err(unreached)?;
        let mut body = Vec::new();
        while body.len() <= limit
            && let Some(chunk) = response.chunk().await.map_err(unreached)?
        {
            body.extend_from_slice(&chunk);
        }
        Ok((response.status(), std::mem::take(response.headers_mut()), body))
    }
}

pub(crate) fn unreached(error: reqwest::Error) -> Error {
    Error::new(Code::IO, format!("cannot reach Slack: {}", glas_http::root_cause(error)))
        .hint("check the network, and `api_url` if it is set")
}

/// The text at a JSON pointer, unless it is empty.
pub(crate) fn string<'a>(value: &'a Value, pointer: &str) -> Option<&'a str> {
    value.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
}

/// Whether `word` is like `channel_not_found`, and so is safe to repeat.
pub(crate) fn is_name(word: &str) -> bool {
    word.len() <= 64 && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}

fn checked(token: &SecretString, key: &str, prefix: &str) -> Result<SecretString> {
    let token = text::without_bom(token.expose_secret()).trim();
    if token.starts_with(prefix) && token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(token.into());
    }
    let cause = format!("the credential of `{key}` is not that kind of token");
    Err(Error::new(Code::CREDENTIAL_UNAVAILABLE, cause)
        .hint(format!("give it the one that starts with {prefix}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slacks_own_hosts_are_slacks() {
        let api =
            SlackApi::of_bot("https://slack.com/api".parse().unwrap(), &"xoxb-1".into()).unwrap();
        for (url, is_slacks) in [
            ("https://slack.com/x", true),
            ("https://FILES.slack.com:443/x", true),
            ("http://files.slack.com/x", false),
            ("https://files.slack.com:8443/x", false),
            ("https://notslack.com/x", false),
            ("https://slack.com.example.test/x", false),
            ("https://files.slack.com@example.test/x", false),
            ("https://example.test\\.slack.com/x", false),
        ] {
            assert_eq!(api.is_slacks(&url.parse().unwrap()), is_slacks, "{url}");
        }
    }
}
