//! OpenCode's configuration and variables, the same in every mode.

use std::path::Path;

use glas_core::model::Protocol;
use glas_core::outside::Relay;
use serde_json::json;

/// What follows `OPENCODE_`, for each switch that is set.
const SWITCHES: [&str; 11] = [
    "DISABLE_AUTOUPDATE",
    "DISABLE_CLAUDE_CODE",
    "DISABLE_DEFAULT_PLUGINS",
    "DISABLE_EMBEDDED_WEB_UI",
    "DISABLE_EXTERNAL_SKILLS",
    "DISABLE_FFF",
    "DISABLE_LSP_DOWNLOAD",
    "DISABLE_MODELS_FETCH",
    "DISABLE_PROJECT_CONFIG",
    "DISABLE_PRUNE",
    "EXPERIMENTAL_DISABLE_FILEWATCHER",
];
/// These tools are off because they wait for a person, or reach what policy does not see.
const TOOLS_OFF: [&str; 6] = ["question", "plan_enter", "plan_exit", "skill", "websearch", "lsp"];

pub(crate) struct AgentSettings<'a> {
    pub relay: &'a Relay,
    /// Made afresh for one start, so that nothing which a command left behind is loaded.
    pub folder: &'a Path,
    pub database: &'a Path,
    pub has_ripgrep: bool,
}

impl AgentSettings<'_> {
    pub(crate) fn environment(&self) -> Vec<(String, String)> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let values = [
            ("OPENCODE_CONFIG_CONTENT", self.config()),
            ("OPENCODE_AUTH_CONTENT", "{}".to_owned()),
            ("OPENCODE_DB", text(self.database)),
            // An empty list of models, in place of the thousands that it would prepare at each start.
            ("OPENCODE_MODELS_PATH", text(&self.folder.join("models.json"))),
            // Where it looks for `~/.opencode`.
            ("OPENCODE_TEST_HOME", text(self.folder)),
            ("XDG_CONFIG_HOME", text(self.folder)),
        ];
        let switches = SWITCHES.map(|name| (format!("OPENCODE_{name}"), "1".to_owned()));
        values.map(|(name, value)| (name.to_owned(), value)).into_iter().chain(switches).collect()
    }

    fn config(&self) -> String {
        let relay = self.relay;
        let (package, version) = match relay.protocol {
            Protocol::OpenaiChat => ("@ai-sdk/openai-compatible", "v1"),
            Protocol::AnthropicMessages => ("@ai-sdk/anthropic", "v1"),
            Protocol::OpenaiResponses => ("@ai-sdk/openai", "v1"),
        };
        let searches = if self.has_ripgrep { [].as_slice() } else { &["grep", "glob"] };
        let denied = TOOLS_OFF.iter().chain(searches).map(|tool| (*tool, "deny"));
        // The last match wins, so `*` comes first.
        let permission: serde_json::Value = [("*", "allow")].into_iter().chain(denied).collect();
        // Zero is OpenCode's word for a limit that is not known.
        let context = relay.context_window.unwrap_or(0);
        let output = relay.max_output_tokens.unwrap_or((context / 4).min(32_000));
        let model = format!("glas/{}", relay.model);
        let config = json!({
            "model": model,
            "small_model": model,
            "enabled_providers": ["glas"],
            "provider": { "glas": {
                "name": "Glas",
                "npm": package,
                "options": {
                    "baseURL": format!("{}/{version}", relay.origin),
                    "apiKey": relay.key,
                    // A reply can wait for an approval; the run's own limit ends it.
                    "headerTimeout": false,
                    "chunkTimeout": false,
                },
                "models": { &relay.model: { "limit": { "context": context, "output": output } } },
            }},
            "permission": permission,
            "shell": "bash",
            "autoupdate": false,
            "share": "disabled",
            "snapshot": false,
            "lsp": false,
            "formatter": false,
        });
        // OpenCode expands these in the text before it parses it.
        config.to_string().replace("{env:", r"\u007benv:").replace("{file:", r"\u007bfile:")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_id_stays_text_and_searches_need_ripgrep() {
        let relay = Relay {
            origin: "http://127.0.0.1:1".into(),
            key: "placeholder".into(),
            subscription: false,
            protocol: Protocol::OpenaiChat,
            model: "{env:HOME}/{file:a}".into(),
            context_window: None,
            max_output_tokens: None,
        };
        for (has_ripgrep, grep) in [(true, json!(null)), (false, json!("deny"))] {
            let folder = Path::new("/state");
            let text =
                AgentSettings { relay: &relay, folder, database: folder, has_ripgrep }.config();
            assert!(!text.contains("{env:") && !text.contains("{file:"), "{text}");
            let config: serde_json::Value = serde_json::from_str(&text).unwrap();
            assert_eq!(config["model"], "glas/{env:HOME}/{file:a}");
            assert_eq!(config["permission"]["grep"], grep);
        }
    }
}
