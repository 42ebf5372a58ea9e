//! The table `[channels.http]`.

use std::num::NonZeroU16;
use std::time::Duration;

use axum::http::uri::Authority;
use glas_core::registry::ConfigFault;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// The address to listen on, as `HOST:PORT`.
    pub listen: String,
    /// Further names by which the server is reached, such as a reverse proxy's.
    pub allowed_hosts: Vec<String>,
    /// How long a client may take to send its headers, or stall a body or an answer.
    pub patience_seconds: NonZeroU16,
    /// The most connections at once.
    pub max_connections: NonZeroU16,
    /// The most event streams at once.
    pub max_streams: NonZeroU16,
}

impl Default for Settings {
    fn default() -> Self {
        let count = |count| NonZeroU16::new(count).unwrap_or(NonZeroU16::MIN);
        Self {
            listen: "127.0.0.1:4527".into(),
            allowed_hosts: Vec::new(),
            patience_seconds: count(10),
            max_connections: count(2048),
            max_streams: count(1024),
        }
    }
}

impl Settings {
    pub(crate) fn checked(self) -> Result<Self, ConfigFault> {
        let is_name = |name: &String| {
            !name.contains('*') && name.parse::<Authority>().is_ok_and(|it| it.host() == name)
        };
        match self.allowed_hosts.iter().position(|name| !is_name(name)) {
            Some(index) => Err(ConfigFault::at(
                &format!("allowed_hosts.{index}"),
                "write a host's whole name, with no scheme or port, such as glas.example.org",
            )),
            None => Ok(self),
        }
    }

    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_secs(self.patience_seconds.get().into())
    }
}
