//! `routes/`: how a model is reached.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use glas_core::registry::{ConfigFault, Registry};
use glas_core::request::ContractVersion;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::profile::YEAR_SECONDS;
use super::{CatalogDocument, is_name, require};
use crate::paths;

/// A way to a model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Route {
    pub contract_version: ContractVersion,
    pub id: String,
    pub protocol: RouteProtocol,
    /// Up to and including the version segment. Every protocol but `llama-server` needs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
    /// An entry of `credentials/`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credential: Option<String>,
    /// Sent with every request.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// How long a reply may stay silent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stall_timeout_seconds: Option<u64>,
    /// How often a failed request is repeated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_retries: Option<u32>,
    /// For `llama-server` only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<Server>,
}

/// What is spoken on a route.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RouteProtocol {
    OpenaiChat,
    AnthropicMessages,
    OpenaiResponses,
    LlamaServer,
    LlmConnect,
}

impl RouteProtocol {
    /// Whether Glas starts the server itself.
    pub(crate) fn is_managed(self) -> bool {
        match self {
            Self::LlamaServer => true,
            Self::OpenaiChat
            | Self::AnthropicMessages
            | Self::OpenaiResponses
            | Self::LlmConnect => false,
        }
    }

    /// Whether the server takes one prompt, with no list of messages, tools or images.
    pub(crate) fn is_text_only(self) -> bool {
        match self {
            Self::LlmConnect => true,
            Self::OpenaiChat
            | Self::AnthropicMessages
            | Self::OpenaiResponses
            | Self::LlamaServer => false,
        }
    }
}

/// How the managed `llama-server` is started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Server {
    /// A path, or a name to find on `PATH`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<PathBuf>,
    /// Used in place of the model's own chat template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chat_template_file: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threads: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
}

impl CatalogDocument for Route {
    const FOLDER: &str = "routes";
    const NOUN: &str = "route";
    type Built = ();

    fn prepare(&mut self, _: &Registry, folder: Option<&Path>) -> Result<(), ConfigFault> {
        if self.protocol.is_managed() {
            require(
                self.base_url.is_none(),
                "base_url",
                "does not go with `llama-server`, which Glas starts; for a running server use `openai-chat`",
            )?;
        } else {
            require(self.server.is_none(), "server", "goes only with the protocol `llama-server`")?;
            self.base_url
                .as_deref()
                .ok_or("is needed with this protocol")
                .and_then(parse_base_url)
                .map_err(|rule| ConfigFault::at("base_url", format!("`base_url` {rule}")))?;
        }
        require(
            self.stall_timeout_seconds.is_none_or(|seconds| (1..=YEAR_SECONDS).contains(&seconds)),
            "stall_timeout_seconds",
            "must be from one second to a year",
        )?;
        require(
            self.max_retries.is_none_or(|retries| retries <= 100),
            "max_retries",
            "must be at most 100",
        )?;
        check_headers(&self.headers)?;
        let Some(server) = &mut self.server else { return Ok(()) };
        require(server.threads != Some(0), "server.threads", "must be at least 1")?;
        if let Some(program) = &mut server.program {
            *program = paths::program(program, folder, "server.program")?;
        }
        if let Some(file) = &mut server.chat_template_file {
            *file = paths::file(file, folder, "server.chat_template_file")?;
        }
        Ok(())
    }
}

/// A base URL, or the rule that it breaks.
pub(crate) fn parse_base_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .filter(|_| {
            text.contains("://") && !text.contains(|c: char| c.is_whitespace() || c.is_control())
        })
        .ok_or("must be a URL that starts with http:// or https://")?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err("must hold no user or password; name a `credential` instead");
    }
    if url.query().is_some() || url.fragment().is_some() {
        return Err("must have no query or fragment");
    }
    let path = url.path().trim_end_matches('/');
    if ["/chat/completions", "/messages", "/responses"]
        .iter()
        .any(|endpoint| path.ends_with(endpoint))
    {
        return Err("must end at the version segment, such as /v1, without the endpoint");
    }
    Ok(url)
}

fn check_headers(headers: &BTreeMap<String, String>) -> Result<(), ConfigFault> {
    let mut seen = BTreeSet::new();
    for (name, value) in headers {
        let cause = if !is_name(name, "._-") {
            "a header's name has only ASCII letters, digits, `.`, `_` and `-`"
        } else if value.contains(char::is_control) {
            "a header's value must be one line of text"
        } else if !seen.insert(name.to_ascii_lowercase()) {
            "duplicate key: letter case does not tell headers apart"
        } else {
            continue;
        };
        return Err(ConfigFault::Value {
            path: vec!["headers".into(), name.clone()],
            cause: cause.into(),
        });
    }
    Ok(())
}
