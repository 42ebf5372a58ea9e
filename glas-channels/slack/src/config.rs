//! Slack's own keys in `[channels.slack]`.

use std::num::NonZeroU16;
use std::time::Duration;

use glas_core::registry::ConfigFault;
use glas_core::{Code, Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Config {
    /// The id of the credential route that holds the bot's token, never the token itself.
    pub bot_token: String,
    /// For Socket Mode: the credential route of an app-level token.
    app_token: Option<String>,
    /// For the Events API: the credential route of the app's signing secret.
    signing_secret: Option<String>,
    /// For the Events API: the address to listen on, as `HOST:PORT`.
    listen: Option<String>,
    /// The Web API's address, if it is not `https://slack.com/api`.
    api_url: Option<String>,
    /// How long a request's head or body may take, or a socket's answer to a ping: 10 unless set.
    patience_seconds: Option<NonZeroU16>,
}

/// How events arrive, with the credential route that it needs.
pub(crate) enum EventDelivery<'a> {
    Socket { app_token: &'a str },
    Requests { signing_secret: &'a str, listen: &'a str },
}

impl Config {
    pub(crate) fn check(&self) -> Result<(), ConfigFault> {
        let routes = [
            ("bot_token", Some(&self.bot_token)),
            ("app_token", self.app_token.as_ref()),
            ("signing_secret", self.signing_secret.as_ref()),
        ];
        // An error about an unknown route would print it.
        if let Some((key, _)) = routes.iter().find(|(_, id)| id.is_some_and(|id| is_secret(id))) {
            let cause = "this looks like the secret itself; put that in a credential route, and name the route here";
            return Err(ConfigFault::at(key, cause));
        }
        self.url().map_err(|error| ConfigFault::at("api_url", error.message))?;
        let key = if self.signing_secret.is_some() { "listen" } else { "app_token" };
        self.delivery().map(drop).map_err(|error| ConfigFault::at(key, error.message))
    }

    pub(crate) fn delivery(&self) -> Result<EventDelivery<'_>> {
        let has_port = |listen: &str| {
            listen.rsplit_once(':').is_some_and(|(host, port)| {
                !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok()
            })
        };
        let cause = match (&self.app_token, &self.signing_secret, self.listen.as_deref()) {
            (Some(app_token), None, None) => return Ok(EventDelivery::Socket { app_token }),
            (None, Some(signing_secret), Some(listen)) if has_port(listen.trim()) => {
                return Ok(EventDelivery::Requests { signing_secret, listen: listen.trim() });
            }
            (None, Some(_), _) => "give the address for Slack's requests, such as 127.0.0.1:4528",
            _ => {
                "set either `app_token`, for Socket Mode, or `signing_secret` and `listen`, for the Events API"
            }
        };
        Err(Error::new(Code::BAD_REQUEST, cause))
    }

    pub(crate) fn url(&self) -> Result<Url> {
        let url = Url::parse(self.api_url.as_deref().unwrap_or("https://slack.com/api")).ok();
        let guards_token = |url: &Url| {
            url.scheme() == "https" || url.scheme() == "http" && glas_http::is_local(url)
        };
        let cause = "give an https URL, or an http one of this machine, with no query";
        url.filter(|url| guards_token(url) && url.query().or(url.fragment()).is_none())
            .ok_or_else(|| Error::new(Code::BAD_REQUEST, cause))
    }

    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_secs(self.patience_seconds.map_or(10, |seconds| seconds.get().into()))
    }
}

/// A token of any kind, or a signing secret.
fn is_secret(id: &str) -> bool {
    ["xoxb-", "xoxp-", "xoxe-", "xapp-"].iter().any(|kind| id.contains(kind))
        || id.split(|c: char| !c.is_ascii_hexdigit()).any(|digits| digits.len() >= 30)
}
