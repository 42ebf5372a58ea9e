//! The kinds of catalog file, and what they have in common.

pub(crate) mod credential;
pub(crate) mod extension;
pub(crate) mod instruction;
pub(crate) mod prices;
pub(crate) mod profile;
pub(crate) mod route;
pub(crate) mod sandbox;

use std::path::Path;
use std::sync::Arc;

use glas_core::registry::{ConfigFault, Registry};
use glas_policy::{Policy, ToolProfile};
use schemars::{Schema, schema_for};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The content of one catalog file.
pub(crate) trait CatalogDocument: DeserializeOwned + Serialize {
    const FOLDER: &str;
    /// What messages call it.
    const NOUN: &str;
    /// What checking it yields, kept so that a run does not make it again.
    type Built;

    /// Checks what the type cannot, and makes paths absolute. `folder` holds the file, if on disk.
    fn prepare(
        &mut self,
        registry: &Registry,
        folder: Option<&Path>,
    ) -> Result<Self::Built, ConfigFault>;
}

impl CatalogDocument for ToolProfile {
    const FOLDER: &str = "tools";
    const NOUN: &str = "tool profile";
    type Built = Arc<Policy>;

    fn prepare(&mut self, _: &Registry, _: Option<&Path>) -> Result<Arc<Policy>, ConfigFault> {
        Policy::compile(self).map(Arc::new)
    }
}

/// The JSON Schema of each kind of catalog file, by a name fit for a file.
pub fn schemas() -> Vec<(&'static str, Schema)> {
    vec![
        ("backend", schema_for!(extension::BackendEntry)),
        ("credential", schema_for!(credential::Credential)),
        ("instruction", schema_for!(instruction::Instruction)),
        ("profile", schema_for!(profile::Profile)),
        ("rein", schema_for!(extension::ReinEntry)),
        ("route", schema_for!(route::Route)),
        ("sandbox", schema_for!(extension::SandboxEntry)),
        ("tool-profile", schema_for!(ToolProfile)),
    ]
}

/// Checks the `id` of an entry that is not built in. An id is safe as a file name.
pub(crate) fn check_id(id: &str) -> Result<(), &'static str> {
    if !is_name(id, "._-") {
        return Err(
            "an id has up to 128 ASCII letters, digits, `.`, `_` and `-`, and starts with a letter or digit",
        );
    }
    if id.to_ascii_lowercase().starts_with(crate::names::RESERVED_PREFIX) {
        return Err("ids that start with `glas.` are reserved for built-in entries");
    }
    Ok(())
}

pub(crate) fn is_name(text: &str, punctuation: &str) -> bool {
    text.len() <= 128
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

/// Fails with "`path` `rule`" unless the rule holds.
pub(crate) fn require(holds: bool, path: &str, rule: &str) -> Result<(), ConfigFault> {
    if holds { Ok(()) } else { Err(ConfigFault::at(path, format!("`{path}` {rule}"))) }
}
