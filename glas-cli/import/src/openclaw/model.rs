//! OpenClaw's `provider/model` names, aliases and providers.

use glas_core::Result;
use glas_core::model::Protocol::{AnthropicMessages, OpenaiChat, OpenaiResponses};
use serde_json::{Map, Value, json};

use super::AgentSettings;
use crate::model::{ImportedModel, ProviderSettings};
use crate::node::Setting;

/// `chosen` is a name, or has one under `primary`.
pub(super) fn read(settings: &AgentSettings<'_>, chosen: &Setting<'_>) -> Result<ImportedModel> {
    chosen.key("fallbacks").leave("a profile names one model, and never falls back");
    let primary = if chosen.value.is_object() { chosen.key("primary") } else { chosen.clone() };
    let Some(mut name) = primary.text()? else { return Ok(ImportedModel::unnamed()) };
    for (full, entry) in settings.shared("models").entries() {
        if entry.key("alias").value.as_str().is_some_and(|alias| alias.eq_ignore_ascii_case(&name))
        {
            entry.key("alias").accept();
            name = full;
            break;
        }
    }
    // Older settings leave out the provider where it is Anthropic.
    let (provider, id) = name.split_once('/').unwrap_or(("anthropic", &name));
    let provider = provider.to_ascii_lowercase();
    let entry = settings.root.at("models.providers").key(&provider);
    let listed = entry.key("models").entries().into_iter().map(|(_, model)| model);
    let listed = listed
        .into_iter()
        .find(|model| model.key("id").value == id)
        .unwrap_or_else(|| entry.at("models.none"));
    listed.key("id").accept();

    let api = listed.key("api").or(entry.key("api"));
    let protocol = match api.text()?.map(|api| api.to_ascii_lowercase()).as_deref() {
        None => Some(None),
        Some("openai-completions" | "ollama") => Some(Some(OpenaiChat)),
        Some("openai-responses") => Some(Some(OpenaiResponses)),
        Some("anthropic-messages") => Some(Some(AnthropicMessages)),
        Some(_) => None,
    };
    let route = if let Some(protocol) = protocol {
        let (base_url, key, headers) =
            (entry.key("baseUrl"), entry.key("apiKey"), entry.key("headers"));
        ProviderSettings { name: &provider, protocol, base_url, key, credential: None, headers }
            .route()?
    } else {
        entry.leave("Glas does not speak this provider's API");
        Err("Glas does not speak this provider's API")
    };
    Ok(ImportedModel { id: id.to_owned(), route, details: details(&listed)?, provider })
}

fn details(model: &Setting<'_>) -> Result<Map<String, Value>> {
    let price = |key: &str| {
        let node = model.key("cost").key(key);
        node.accept();
        node.value.as_f64()
    };
    let prices = price("input").zip(price("output")).map(|(input, output)| {
        json!({ "input": input, "output": output, "cache_read": price("cacheRead"), "cache_write": price("cacheWrite") })
    });
    let sees = model.key("input").list()?.iter().any(|kind| kind == "image");
    let details = [
        ("context_window", json!(model.key("contextWindow").count()?)),
        ("max_output_tokens", json!(model.key("maxTokens").count()?)),
        ("vision", json!(sees.then_some(true))),
        ("prices", json!(prices)),
    ];
    Ok(details.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
}
