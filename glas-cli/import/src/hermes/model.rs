//! Hermes Agent's model and providers.

use glas_core::Result;
use glas_core::model::Protocol::{AnthropicMessages, OpenaiChat, OpenaiResponses};
use serde_json::{Map, json};

use crate::model::{ImportedModel, ProviderSettings};
use crate::node::Setting;
use crate::secret::{self, ImportedCredential};

/// `chosen` has the keys of `model` or, in older settings, is the model's name.
pub(super) fn read(root: &Setting<'_>, chosen: &Setting<'_>) -> Result<ImportedModel> {
    for key in ["fallback_model", "fallback_providers"] {
        root.key(key).leave("a profile names one model, and never falls back");
    }
    let id = if chosen.value.is_object() {
        chosen.key("default").or(chosen.key("model"))
    } else {
        chosen.clone()
    };
    let Some(mut id) = id.text()? else { return Ok(ImportedModel::unnamed()) };
    let name = chosen.key("provider").text()?.unwrap_or_else(|| "auto".into()).to_ascii_lowercase();
    let name = name.trim_start_matches("custom:");
    let mut older = root.key("custom_providers").entries().into_iter().map(|(_, entry)| entry);
    let older = older.find(|entry| {
        entry.key("name").value.as_str().map(secret::slug) == Some(secret::slug(name))
    });
    let entry = older.unwrap_or_else(|| root.key("providers").key(name));
    entry.key("name").accept();

    let get = |key: &str| if entry.key(key).exists() { entry.key(key) } else { chosen.key(key) };
    let provider = match name {
        "auto" if get("base_url").text()?.is_none_or(|url| url.contains("//openrouter.ai/")) => {
            "openrouter"
        }
        "auto" => "custom",
        _ => name,
    };
    if provider == "anthropic" {
        // Hermes takes OpenRouter's spelling there too.
        id = id.trim_start_matches("anthropic/").replace('.', "-");
    }
    let mode =
        get("api_mode").choice(&["chat_completions", "codex_responses", "anthropic_messages"])?;
    let protocol = mode.map(|mode| match mode {
        "codex_responses" => OpenaiResponses,
        "anthropic_messages" => AnthropicMessages,
        _ => OpenaiChat,
    });
    let route = if ["nous", "openai-codex", "copilot"].contains(&provider) {
        Err("this provider signs in by OAuth, which Glas does not")
    } else {
        let (base_url, key) = (get("base_url"), get("api_key"));
        let headers = entry.key("extra_headers").or(chosen.key("default_headers"));
        let credential = key_route(provider, &get("key_env"), &get("key_cmd"))?;
        ProviderSettings { name: provider, protocol, base_url, key, credential, headers }.route()?
    };
    let details = [("context_window", "context_length"), ("max_output_tokens", "max_tokens")];
    let details = details
        .into_iter()
        .map(|(ours, theirs)| Ok((ours.to_owned(), json!(chosen.key(theirs).count()?))));
    Ok(ImportedModel {
        provider: provider.to_owned(),
        id,
        route,
        details: details.collect::<Result<Map<_, _>>>()?,
    })
}

fn key_route(
    provider: &str,
    variable: &Setting<'_>,
    command: &Setting<'_>,
) -> Result<Option<ImportedCredential>> {
    let source = variable.source;
    if let Some(name) = variable.raw()? {
        if !secret::is_variable(&name) || secret::may_be_secret(source, &name) {
            return Err(variable.wrong("a variable's name"));
        }
        return Ok(Some(ImportedCredential::from_variable(source, &name)));
    }
    match command.raw()? {
        Some(line)
            if line.contains("echo")
                || line.contains("printf")
                || !crate::harmless::is_lookup(&line)
                || secret::may_be_secret(source, &line) =>
        {
            ImportedCredential::from_node(command, &format!("{provider} api key"))
        }
        line => Ok(line.map(|line| {
            ImportedCredential::new(source, provider, json!({ "command": ["sh", "-c", line] }))
        })),
    }
}
