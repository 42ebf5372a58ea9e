//! What an operator declares, and the checks on it.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use glas_core::registry::ConfigFault;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

const MAX_TIMEOUT_SECONDS: u64 = 3600;

/// Tools that are programs beside the gateway.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Config {
    /// At least one.
    pub(crate) tools: Vec<CommandTool>,
}

/// One tool.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CommandTool {
    /// Up to 64 letters, digits, `_` and `-`.
    pub(crate) name: String,
    /// What the model is told of it.
    pub(crate) description: String,
    /// The JSON Schema of its arguments, with `type: object`.
    pub(crate) parameters: Value,
    /// What policy takes a call to do.
    pub(crate) effect: DeclaredEffect,
    /// The `NAME:PORT` that it reaches, for `hosts` rules.
    pub(crate) host: Option<String>,
    /// An absolute path and its arguments. It gets the call's arguments as JSON on stdin.
    pub(crate) program: Vec<String>,
    /// The program that reverses a call. It gets `{"arguments": …, "result": …}` on stdin.
    pub(crate) undo: Option<Vec<String>>,
    /// Variables for both programs.
    #[serde(default)]
    pub(crate) env: BTreeMap<String, String>,
    /// Variables that hold secrets, each with its credential route.
    #[serde(default)]
    pub(crate) credentials: BTreeMap<String, String>,
    /// How long either program may take.
    #[serde(default = "default_timeout")]
    pub(crate) timeout_seconds: u64,
}

/// What a tool does.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DeclaredEffect {
    /// It changes something outside the workspace.
    External,
    /// It looks something up on this machine, and changes nothing.
    Read,
    /// It looks something up at `host`, and changes nothing.
    Network,
}

fn default_timeout() -> u64 {
    60
}

impl Config {
    pub(crate) fn check(&self) -> Result<(), ConfigFault> {
        if self.tools.is_empty() {
            return Err(ConfigFault::at("tools", "declare at least one tool"));
        }
        let mut names = HashSet::new();
        for (index, tool) in self.tools.iter().enumerate() {
            let repeated =
                (!names.insert(&tool.name)).then_some(("name", "an earlier tool has this name"));
            if let Some((field, cause)) = repeated.or_else(|| tool.fault()) {
                return Err(ConfigFault::at(&format!("tools.{index}.{field}"), cause));
            }
        }
        Ok(())
    }
}

impl CommandTool {
    /// The first field that is wrong, and why.
    fn fault(&self) -> Option<(&'static str, &'static str)> {
        const ARGV: &str = "start the list with the program's absolute path, and use no NUL in it";
        const VARIABLE: &str = "name each variable with letters, digits and `_`, and use no NUL";
        let effect = self.effect;
        let checks = [
            (
                is_word(&self.name, "_-") && self.name.len() <= 64,
                "name",
                "use 1 to 64 letters, digits, `_` and `-`",
            ),
            (!self.description.trim().is_empty(), "description", "say what the tool does"),
            (
                self.parameters.get("type").is_some_and(|kind| kind == "object"),
                "parameters",
                "give a JSON Schema with `type: object`",
            ),
            (
                jsonschema::validator_for(&self.parameters).is_ok(),
                "parameters",
                "this is not a valid JSON Schema, or it refers to another document",
            ),
            (is_argv(&self.program), "program", ARGV),
            (self.undo.as_deref().is_none_or(is_argv), "undo", ARGV),
            (
                self.undo.is_none() || effect == DeclaredEffect::External,
                "undo",
                "a tool that changes something has `effect: external`",
            ),
            (
                self.host.is_some() || effect != DeclaredEffect::Network,
                "effect",
                "`effect: network` needs a `host`",
            ),
            (
                self.host.is_none() || effect != DeclaredEffect::Read,
                "host",
                "a look-up at a host has `effect: network`",
            ),
            (self.host.as_deref().is_none_or(is_host), "host", "write it as NAME:PORT"),
            (
                self.env.iter().all(|(name, value)| is_word(name, "_") && !value.contains('\0')),
                "env",
                VARIABLE,
            ),
            (self.credentials.keys().all(|name| is_word(name, "_")), "credentials", VARIABLE),
            (
                self.credentials.keys().all(|name| !self.env.contains_key(name)),
                "credentials",
                "one of these variables is also under `env`",
            ),
            (
                (1..=MAX_TIMEOUT_SECONDS).contains(&self.timeout_seconds),
                "timeout_seconds",
                "use 1 to 3600",
            ),
        ];
        checks.into_iter().find(|(holds, ..)| !holds).map(|(_, field, cause)| (field, cause))
    }
}

fn is_word(text: &str, also: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || also.contains(c))
}

fn is_argv(argv: &[String]) -> bool {
    argv.first().is_some_and(|program| Path::new(program).is_absolute())
        && !argv.iter().any(|word| word.contains('\0'))
}

fn is_host(host: &str) -> bool {
    host.rsplit_once(':')
        .is_some_and(|(name, port)| is_word(name, ".-_[]:") && port.parse::<u16>().is_ok())
}
