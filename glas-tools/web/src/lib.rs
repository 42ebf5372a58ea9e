//! Fetching and searching the web. Requests leave from the gateway, outside the sandbox.

mod address;
mod config;
mod fetch;
mod html;
mod page;
mod response;
mod search;

use glas_core::common::{CommonCall, CommonTool};
use glas_core::plan::{Part, Plan};
use glas_core::registry::{ConfigFault, Extension};
use glas_core::tool::{ToolBackend, ToolCall, ToolContext, ToolOutput, ToolSpec};
use glas_core::{Code, Error, Result, async_trait};
use serde_json::json;

use crate::config::Config;
use crate::fetch::Fetcher;
use crate::search::SearchEngine;

glas_core::register_extension!(
    Extension::tool("web", "Fetches web pages, and searches with SearXNG or Brave", WebTools::new)
        .tools(const { &[CommonTool::WebFetch.name()] })
);

struct WebTools {
    fetcher: Fetcher,
    engine: Option<SearchEngine>,
}

impl WebTools {
    fn new(config: Config) -> Result<Self, ConfigFault> {
        let timeout = config.timeout()?;
        Ok(Self {
            fetcher: Fetcher { private_hosts: config.private_hosts()?, timeout },
            engine: config.search.map(|search| SearchEngine::new(search, timeout)).transpose()?,
        })
    }

    fn engine(&self) -> Result<&SearchEngine> {
        self.engine.as_ref().ok_or_else(|| failure("the backend entry names no search engine"))
    }
}

#[async_trait]
impl ToolBackend for WebTools {
    fn tools(&self) -> Vec<ToolSpec> {
        let fetch = ToolSpec {
            name: CommonTool::WebFetch.into(),
            description: "Get a web page as text. A long one comes in parts; a closing note gives the next offset.".into(),
            parameters: json!({
                "type": "object",
                "properties": {
                    "url": { "type": "string" },
                    "offset": { "type": ["integer", "null"], "minimum": 0 },
                },
                "required": ["url"],
                "additionalProperties": false,
            }),
        };
        let search = self.engine.as_ref().map(|_| ToolSpec {
            name: CommonTool::WebSearch.into(),
            description: "Search the web. Gives titles, URLs and excerpts.".into(),
            parameters: json!({
                "type": "object",
                "properties": { "query": { "type": "string", "minLength": 1, "maxLength": 400 } },
                "required": ["query"],
                "additionalProperties": false,
            }),
        });
        [fetch].into_iter().chain(search).collect()
    }

    fn plan(&self, call: &ToolCall) -> Result<Plan> {
        let host = match CommonCall::of(call)? {
            CommonCall::WebSearch(_) => self.engine()?.host(),
            CommonCall::WebFetch(fetch) => address::host_of(&address::parse(&fetch.url, None)?),
            _ => return Err(unknown(call)),
        };
        Ok(Plan::one(Part::network(host)))
    }

    async fn execute(&self, call: &ToolCall, context: &dyn ToolContext) -> Result<ToolOutput> {
        let fetch = match CommonCall::of(call)? {
            CommonCall::WebSearch(search) => {
                return self.engine()?.search(&search.query, context).await.map(ToolOutput::ok);
            }
            CommonCall::WebFetch(fetch) => fetch,
            _ => return Err(unknown(call)),
        };
        let run = context.run()?;
        let page = self.fetcher.get(address::parse(&fetch.url, None)?, run).await?;
        let offset = usize::try_from(fetch.offset.unwrap_or(0)).unwrap_or(usize::MAX);
        let has_vision = run.has_vision();
        tokio::task::spawn_blocking(move || page.present(offset, has_vision))
            .await
            .map_err(|_| failure("the page could not be turned into text"))?
    }
}

fn unknown(call: &ToolCall) -> Error {
    failure(format!("`{}` is not a web tool", call.name))
}

fn failure(cause: impl Into<String>) -> Error {
    Error::new(Code::TOOL_FAILED, cause)
}
