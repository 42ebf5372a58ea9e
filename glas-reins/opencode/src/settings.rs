//! OpenCode's configuration and variables, the same in every mode.

use std::path::{Path, PathBuf};

use glas_core::Result;
use glas_core::model::Protocol;
use glas_core::outside::Relay;
use glas_core::rein::ReinContext;
use serde_json::{Value, json};

use crate::install::Install;

pub(crate) const GUARD: &str = include_str!("guard.js");
/// Tells OpenCode that the package which it would download for plugins is there.
pub(crate) const PACKAGE_LOCK: &str =
    r#"{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}"#;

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
/// These tools are off because they change OpenCode's mode, or reach what policy does not see.
const TOOLS_OFF: [&str; 5] = ["plan_enter", "plan_exit", "skill", "websearch", "lsp"];

pub(crate) struct AgentSettings<'a> {
    pub relay: &'a Relay,
    /// Made afresh for one start, so that nothing which a command left behind is loaded.
    pub folder: &'a Path,
    pub database: PathBuf,
    pub has_ripgrep: bool,
    pub has_vision: bool,
}

impl<'a> AgentSettings<'a> {
    pub(crate) fn new(
        context: &'a dyn ReinContext,
        install: &Install,
        folder: &'a Path,
    ) -> Result<Self> {
        let outside = context.outside()?;
        Ok(Self {
            relay: outside.relay()?,
            folder,
            database: outside.state_folder().join("opencode.db"),
            has_ripgrep: install.ripgrep.is_some(),
            has_vision: context.task().has_vision,
        })
    }

    pub(crate) fn environment(&self) -> Vec<(String, String)> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let values = [
            ("OPENCODE_AUTH_CONTENT", "{}".to_owned()),
            ("OPENCODE_DB", text(&self.database)),
            // An empty list of models, in place of the thousands that it would prepare at each start.
            ("OPENCODE_MODELS_PATH", text(&self.folder.join("models.json"))),
            // Where it looks for `~/.opencode`.
            ("OPENCODE_TEST_HOME", text(self.folder)),
            ("XDG_CONFIG_HOME", text(self.folder)),
        ];
        let switches = SWITCHES.map(|name| (format!("OPENCODE_{name}"), "1".to_owned()));
        values.map(|(name, value)| (name.to_owned(), value)).into_iter().chain(switches).collect()
    }

    /// Only with `has_person` is anybody there to answer its questions.
    pub(crate) fn config(&self, has_person: bool) -> Value {
        let relay = self.relay;
        let (package, version) = match relay.protocol {
            Protocol::OpenaiChat => ("@ai-sdk/openai-compatible", "v1"),
            Protocol::AnthropicMessages => ("@ai-sdk/anthropic", "v1"),
            Protocol::OpenaiResponses => ("@ai-sdk/openai", "v1"),
        };
        let searches = if self.has_ripgrep { [].as_slice() } else { &["grep", "glob"] };
        let questions = if has_person { [].as_slice() } else { &["question"] };
        let denied = TOOLS_OFF.iter().chain(searches).chain(questions).map(|tool| (*tool, "deny"));
        // The last match wins, so `*` comes first.
        let permission: Value = [("*", "allow")].into_iter().chain(denied).collect();
        // Zero is OpenCode's word for a limit that is not known.
        let context = relay.context_window.unwrap_or(0);
        let output = relay.max_output_tokens.unwrap_or((context / 4).min(32_000));
        let model = format!("glas/{}", relay.model);
        let input = if self.has_vision { ["text", "image"].as_slice() } else { &["text"] };
        json!({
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
                "models": { &relay.model: {
                    "limit": { "context": context, "output": output },
                    "modalities": { "input": input, "output": ["text"] },
                } },
            }},
            "permission": permission,
            "shell": "bash",
            "autoupdate": false,
            "share": "disabled",
            "snapshot": false,
            "lsp": false,
            "formatter": false,
        })
    }
}

/// OpenCode expands `{env:…}` and `{file:…}` in the text before it parses it.
pub(crate) fn to_text(config: &Value) -> String {
    config.to_string().replace("{env:", r"\u007benv:").replace("{file:", r"\u007bfile:")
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
            let (database, has_vision) = (folder.into(), false);
            let settings =
                AgentSettings { relay: &relay, folder, database, has_ripgrep, has_vision };
            let text = to_text(&settings.config(false));
            assert!(!text.contains("{env:") && !text.contains("{file:"), "{text}");
            let config: Value = serde_json::from_str(&text).unwrap();
            assert_eq!(config["model"], "glas/{env:HOME}/{file:a}");
            assert_eq!(config["permission"]["grep"], grep);
        }
    }
}
