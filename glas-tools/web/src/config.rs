//! What a backend entry may say.

use std::time::Duration;

use glas_core::registry::ConfigFault;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::address;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Config {
    /// The hosts, each `NAME:PORT`, that `web_fetch` may reach although their address is not public.
    #[serde(default)]
    private_hosts: Vec<String>,
    /// How long one request may take; 30 by default, at most 600.
    timeout_seconds: Option<u64>,
    /// The engine behind `web_search`, which is not offered without one.
    pub(crate) search: Option<SearchConfig>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SearchConfig {
    /// Whose API to speak.
    pub(crate) engine: SearchApi,
    /// Where the engine is. Brave's own address is the default for Brave.
    pub(crate) base_url: Option<String>,
    /// The credential route of Brave's key, which the entry's `credential_routes` must list.
    pub(crate) credential: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SearchApi {
    Searxng,
    Brave,
}

impl Config {
    pub(crate) fn timeout(&self) -> Result<Duration, ConfigFault> {
        match self.timeout_seconds.unwrap_or(30) {
            seconds @ 1..=600 => Ok(Duration::from_secs(seconds)),
            _ => Err(ConfigFault::at("timeout_seconds", "it must be from 1 to 600")),
        }
    }

    /// Each as [`address::host_of`] writes it.
    pub(crate) fn private_hosts(&self) -> Result<Vec<String>, ConfigFault> {
        let read = |(index, entry): (usize, &String)| {
            address::listed_host(entry).ok_or_else(|| {
                let cause = "it must be one host as NAME:PORT, such as wiki.internal:443";
                ConfigFault::at(&format!("private_hosts.{index}"), cause)
            })
        };
        self.private_hosts.iter().enumerate().map(read).collect()
    }
}
