//! Asking a search engine.

use std::time::Duration;

use glas_core::registry::ConfigFault;
use glas_core::text::{preview, visible_line};
use glas_core::tool::ToolContext;
use glas_core::{Error, ExposeSecret as _, Result};
use reqwest::StatusCode;
use reqwest::header::{ACCEPT, HeaderValue};
use serde::Deserialize;
use url::Url;

use crate::config::{SearchApi, SearchConfig};
use crate::response::{self, in_time};
use crate::{address, failure};

const BRAVE: &str = "https://api.search.brave.com/res/v1";
const MAX_HITS: usize = 10;

pub(crate) struct SearchEngine {
    api: SearchApi,
    /// The address, with every parameter but the query.
    endpoint: Url,
    credential: Option<String>,
    timeout: Duration,
}

#[derive(Default, Deserialize)]
struct Hits {
    results: Vec<Hit>,
}

/// Brave leaves `web` out when it finds nothing.
#[derive(Deserialize)]
struct BraveAnswer {
    web: Option<Hits>,
}

#[derive(Deserialize)]
struct Hit {
    url: Option<String>,
    title: Option<String>,
    #[serde(alias = "description")]
    content: Option<String>,
}

impl SearchEngine {
    pub(crate) fn new(search: SearchConfig, timeout: Duration) -> Result<Self, ConfigFault> {
        let SearchConfig { engine: api, base_url, credential } = search;
        let (default, path, parameters) = match api {
            SearchApi::Searxng => (None, "search", "format=json"),
            SearchApi::Brave => (Some(BRAVE), "web/search", "text_decorations=false"),
        };
        let base_url = base_url.as_deref().or(default);
        let base_url =
            base_url.ok_or_else(|| ConfigFault::at("search", "SearXNG needs `base_url`"))?;
        let mut endpoint = address::parse(base_url, None)
            .map_err(|error| ConfigFault::at("search.base_url", error.message))?;
        endpoint.set_path(&format!("{}/{path}", endpoint.path().trim_end_matches('/')));
        endpoint.set_query(Some(parameters));
        if credential.is_some() != (api == SearchApi::Brave) {
            return Err(ConfigFault::at(
                "search",
                "Brave needs `credential`, and SearXNG takes none",
            ));
        }
        Ok(Self { api, endpoint, credential, timeout })
    }

    pub(crate) fn host(&self) -> String {
        address::host_of(&self.endpoint)
    }

    pub(crate) async fn search(&self, query: &str, context: &dyn ToolContext) -> Result<String> {
        let body = in_time(self.timeout, self.ask(query, context)).await?;
        let hits = match self.api {
            SearchApi::Searxng => serde_json::from_slice(&body),
            SearchApi::Brave => serde_json::from_slice(&body)
                .map(|answer: BraveAnswer| answer.web.unwrap_or_default()),
        };
        let Hits { results } = hits.map_err(|_| {
            failure(format!("{} did not answer with search results", self.host()))
                .hint("an operator should check `engine` and `base_url` in the web backend's entry")
        })?;
        let shown: Vec<_> = results.iter().filter_map(Hit::lines).take(MAX_HITS).collect();
        Ok(if shown.is_empty() { "Nothing was found.".into() } else { shown.join("\n\n") })
    }

    async fn ask(&self, query: &str, context: &dyn ToolContext) -> Result<Vec<u8>> {
        let mut url = self.endpoint.clone();
        url.query_pairs_mut().append_pair("q", query);
        let mut request = glas_http::client(&url)?.get(url).header(ACCEPT, "application/json");
        if let Some(route) = &self.credential {
            let mut key = HeaderValue::from_str(context.credential(route)?.expose_secret())
                .map_err(|_| {
                    failure(format!("the secret of {route} cannot be sent in a header"))
                })?;
            key.set_sensitive(true);
            request = request.header("x-subscription-token", key);
        }
        let response = request.send().await;
        let response = response.map_err(|error| response::unreachable(&self.endpoint, error))?;
        if !response.status().is_success() {
            return Err(self.refusal(response.status()));
        }
        response::body(response).await
    }

    fn refusal(&self, status: StatusCode) -> Error {
        failure(format!("{} answered {status}", self.host())).hint(
            match (self.api, status.as_u16()) {
                (_, 429 | 500..) => "try again later",
                (SearchApi::Searxng, 403) => {
                    "an operator must add `json` to `search.formats` in SearXNG's settings.yml"
                }
                (SearchApi::Brave, 401 | 403) => "an operator should check the key",
                (SearchApi::Brave, 422) => {
                    "use at most 50 words; if you did, an operator should check the key"
                }
                _ => "an operator should check `base_url` in the web backend's entry",
            },
        )
    }
}

impl Hit {
    /// Each field keeps to its line, so that one hit cannot pass for several.
    fn lines(&self) -> Option<String> {
        self.url.as_ref()?;
        let fields = [(&self.title, 200), (&self.url, 1024), (&self.content, 500)];
        let lines = fields.into_iter().filter_map(|(field, max)| {
            let line = preview(&visible_line(field.as_ref()?), max);
            (!line.is_empty()).then_some(line)
        });
        Some(lines.collect::<Vec<_>>().join("\n"))
    }
}
