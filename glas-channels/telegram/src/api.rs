//! Calls to the Bot API. The token is in every URL, so no error here shows one.

use std::time::Duration;

use glas_core::{Code, Error, ExposeSecret as _, Result, SecretString, text};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

/// How long Telegram may hold a poll open, and so less than any call is given.
pub(crate) const POLL: Duration = Duration::from_secs(30);
const TIMEOUT: Duration = Duration::from_secs(45);
/// Far more than the hundred updates of one poll.
const MAX_REPLY_BYTES: usize = 32 << 20;

pub(crate) struct BotApi {
    client: Client,
    base: String,
    token: SecretString,
}

#[derive(Debug)]
pub(crate) struct TelegramFailure {
    /// The code of the API's own refusal; `None` when something else went wrong on the way.
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
    pub error: Error,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BotResponse {
    ok: bool,
    result: Value,
    error_code: Option<u16>,
    description: String,
    parameters: Value,
}

impl From<Error> for TelegramFailure {
    fn from(error: Error) -> Self {
        Self { status: None, retry_after: None, error }
    }
}

impl From<TelegramFailure> for Error {
    fn from(failure: TelegramFailure) -> Self {
        failure.error
    }
}

impl BotApi {
    pub(crate) fn new(url: &Url, token: &SecretString) -> Result<Self> {
        let token = text::without_bom(token.expose_secret()).trim();
        let plain = |c: char| c.is_ascii_alphanumeric() || "_-:".contains(c);
        if !token.contains(':') || !token.chars().all(plain) {
            return Err(Error::new(
                Code::CREDENTIAL_UNAVAILABLE,
                "the credential is not a bot token",
            )
            .hint("give it the token from @BotFather, which looks like 123456:ABC-def"));
        }
        let base = url.as_str().trim_end_matches('/').to_owned();
        Ok(Self { client: glas_http::client(url)?, base, token: token.into() })
    }

    pub(crate) async fn call(
        &self,
        method: &str,
        parameters: &Value,
    ) -> Result<Value, TelegramFailure> {
        let url = format!("{}/bot{}/{method}", self.base, self.token.expose_secret());
        let request = self.client.post(url).header(CONTENT_TYPE, "application/json");
        let (status, body) =
            self.read(request.body(parameters.to_string()), MAX_REPLY_BYTES).await?;
        let reply = serde_json::from_slice::<BotResponse>(&body).unwrap_or_default();
        if reply.ok {
            return Ok(reply.result);
        }
        let said = text::preview(&self.masked(&reply.description), 300);
        let cause =
            format!("Telegram answered {method} with {status} {}", text::visible_line(&said));
        let error = Error::new(Code::IO, cause.trim_end());
        let error = match reply.error_code {
            Some(401 | 404) => error
                .recode(Code::CREDENTIAL_UNAVAILABLE)
                .hint("check the bot's token with @BotFather, and `api_url` if it is set"),
            Some(409) => {
                error.hint("stop any other program that uses this bot, and delete its webhook")
            }
            Some(400) => error.recode(Code::BAD_REQUEST),
            _ => error,
        };
        let retry_after = reply.parameters.get("retry_after").and_then(Value::as_u64);
        Err(TelegramFailure {
            status: reply.error_code,
            retry_after: retry_after.map(Duration::from_secs),
            error,
        })
    }

    /// The start of a file, which is all of it unless that is more than `limit` bytes.
    pub(crate) async fn download(&self, path: &str, limit: usize) -> Result<Vec<u8>> {
        let url = format!("{}/file/bot{}/{path}", self.base, self.token.expose_secret());
        match self.read(self.client.get(url), limit).await? {
            (200, bytes) => Ok(bytes),
            (status, _) => Err(Error::new(Code::IO, format!("Telegram answered with {status}"))),
        }
    }

    /// Stops reading once the body is past `limit`.
    async fn read(&self, request: RequestBuilder, limit: usize) -> Result<(u16, Vec<u8>)> {
        let unreached = |error| {
            let cause = self.masked(&glas_http::root_cause(error));
            Error::new(Code::IO, format!("cannot reach Telegram: {cause}"))
                .hint("check the network, and `api_url` if it is set")
        };
        let mut response = request.timeout(TIMEOUT).send().await.map_err(unreached)?;
        let mut body = Vec::new();
        while body.len() <= limit
            && let Some(chunk) = response.chunk().await.map_err(unreached)?
        {
            body.extend_from_slice(&chunk);
        }
        Ok((response.status().as_u16(), body))
    }

    /// A proxy may quote the path, with its colon escaped or not. The part before it is public.
    fn masked(&self, words: &str) -> String {
        match self.token.expose_secret().rsplit(':').next() {
            Some(secret) if !secret.is_empty() => words.replace(secret, "[token]"),
            _ => words.to_owned(),
        }
    }
}
