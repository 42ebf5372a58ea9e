//! `credentials/`: where a secret is, never the secret.

use std::path::{Path, PathBuf};

use glas_core::registry::{ConfigFault, Registry};
use glas_core::request::ContractVersion;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CatalogDocument, require};
use crate::paths;

/// A way to a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Credential {
    pub contract_version: ContractVersion,
    pub id: String,
    pub source: CredentialSource,
    /// Marks a subscription token of this vendor, such as `anthropic`. Only that vendor's own agent may use it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subscription: Option<String>,
    /// How to get the secret, for the message when it is missing.
    // It changes nothing about a run, so it is kept out of the digest.
    #[serde(default, skip_serializing)]
    pub hint: Option<String>,
}

/// Where a secret is read. Once loaded, paths are absolute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CredentialSource {
    /// The name of an environment variable.
    Env(String),
    /// A file that holds it.
    File(PathBuf),
    /// A program that prints it, and the program's arguments.
    Command(Vec<String>),
}

impl CatalogDocument for Credential {
    const FOLDER: &str = "credentials";
    const NOUN: &str = "credential";
    type Built = ();

    fn prepare(&mut self, _: &Registry, folder: Option<&Path>) -> Result<(), ConfigFault> {
        match &mut self.source {
            CredentialSource::Env(name) => require(
                is_variable(name),
                "source.env",
                "must be a variable's name, without `$`, and never the secret itself",
            ),
            CredentialSource::File(file) => {
                *file = paths::file(file, folder, "source.file")?;
                Ok(())
            }
            CredentialSource::Command(words) => {
                require(!words.is_empty(), "source.command", "must name a program")?;
                for (position, word) in words.iter_mut().enumerate() {
                    let is_path = ["~/", "./", "../"].iter().any(|start| word.starts_with(start));
                    if position == 0 || is_path {
                        *word = paths::program(Path::new(word), folder, "source.command")?
                            .into_os_string()
                            .into_string()
                            .map_err(|_| {
                                ConfigFault::at("source.command", "a folder's name is not UTF-8")
                            })?;
                    }
                }
                Ok(())
            }
        }
    }
}

pub(super) fn is_variable(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
