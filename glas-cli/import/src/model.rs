//! A model, and the way to it.

use std::collections::BTreeMap;

use glas_core::Result;
use glas_core::model::Protocol::{self, AnthropicMessages, OpenaiChat, OpenaiResponses};
use serde_json::{Map, Value};

use crate::node::Setting;
use crate::secret::{self, ImportedCredential};

/// Providers that neither program needs an address for: the protocol, the URL and the key's variable.
const KNOWN: [(&str, Protocol, &str, &str); 11] = [
    ("anthropic", AnthropicMessages, "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    ("deepseek", OpenaiChat, "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    ("gemini", OpenaiChat, GEMINI, "GEMINI_API_KEY"),
    ("google", OpenaiChat, GEMINI, "GEMINI_API_KEY"),
    ("groq", OpenaiChat, "https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    ("lmstudio", OpenaiChat, "http://127.0.0.1:1234/v1", ""),
    ("mistral", OpenaiChat, "https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    ("ollama", OpenaiChat, "http://127.0.0.1:11434/v1", ""),
    ("openai", OpenaiResponses, "https://api.openai.com/v1", "OPENAI_API_KEY"),
    ("openrouter", OpenaiChat, "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    ("xai", OpenaiChat, "https://api.x.ai/v1", "XAI_API_KEY"),
];
const GEMINI: &str = "https://generativelanguage.googleapis.com/v1beta/openai";

#[derive(Clone)]
pub(crate) struct ImportedModel {
    pub provider: String,
    pub id: String,
    /// The route to the model, or why Glas cannot reach it.
    pub route: Result<ImportedRoute, &'static str>,
    /// Further fields of the profile's `model`.
    pub details: Map<String, Value>,
}

#[derive(Clone)]
pub(crate) struct ImportedRoute {
    pub protocol: Protocol,
    pub base_url: String,
    pub credential: Option<ImportedCredential>,
    pub headers: BTreeMap<String, String>,
}

/// What the settings say of a provider.
pub(crate) struct ProviderSettings<'a> {
    pub name: &'a str,
    pub protocol: Option<Protocol>,
    pub base_url: Setting<'a>,
    pub key: Setting<'a>,
    /// A route to the key that the settings give in another way.
    pub credential: Option<ImportedCredential>,
    pub headers: Setting<'a>,
}

impl ImportedModel {
    pub(crate) fn unnamed() -> Self {
        let route = Err("the settings name no model");
        Self { provider: "unknown".into(), id: "unknown".into(), route, details: Map::new() }
    }
}

impl ProviderSettings<'_> {
    pub(crate) fn route(self) -> Result<Result<ImportedRoute, &'static str>> {
        let given = self.base_url.text()?.map(|url| url.trim_end_matches('/').to_owned());
        let known =
            KNOWN.iter().find(|known| known.0 == self.name || Some(known.2) == given.as_deref());
        let Some(mut base_url) = given.or(known.map(|known| known.2.to_owned())) else {
            return Ok(Err("Glas knows no address or no way to sign in for this provider"));
        };
        // What is no address at all stops the import later, with an error that quotes nothing.
        let is_address = base_url.contains("://") || base_url.contains(['?', '@']);
        if is_address && crate::harmless::address(&base_url).is_none()
            || self.key.source.holds_secret(&base_url)
        {
            self.base_url.leave("it may hold a secret");
            return Ok(Err("the provider's address may hold a secret"));
        }
        let protocol = self.protocol.or(known.map(|known| known.1)).unwrap_or(OpenaiChat);
        // The other programs' clients add the API's version to these URLs, and ours does not.
        let omits_version = match protocol {
            AnthropicMessages => true,
            OpenaiChat | OpenaiResponses => self.name == "ollama",
        };
        if omits_version && !base_url.ends_with("/v1") {
            base_url += "/v1";
        }
        let usual = known.map(|known| known.3).filter(|variable| !variable.is_empty());
        let credential = if secret::is_placeholder(self.key.value) {
            self.key.accept();
            None
        } else {
            let written =
                ImportedCredential::from_node(&self.key, &format!("{} api key", self.name))?;
            let usual = || {
                usual.map(|variable| ImportedCredential::from_variable(self.key.source, variable))
            };
            written.or(self.credential).or_else(usual)
        };
        let mut headers = BTreeMap::new();
        for (name, header) in self.headers.entries() {
            match secret::plain(&name, &header) {
                Some(value) => drop(headers.insert(name, value)),
                None => header.leave("it may be a secret, and a route's headers cannot hold one"),
            }
        }
        Ok(Ok(ImportedRoute { protocol, base_url, credential, headers }))
    }
}
