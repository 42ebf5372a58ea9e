//! `instructions/`: versioned text that a profile gives its agent.

use std::path::{Path, PathBuf};

use glas_core::digest::Digest;
use glas_core::registry::{ConfigFault, Registry};
use glas_core::request::ContractVersion;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CatalogDocument, require};
use crate::{files, paths};

/// An instruction document.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Instruction {
    pub contract_version: ContractVersion,
    pub id: String,
    pub version: String,
    /// What the agent is told, unless `file` holds it.
    #[serde(default)]
    pub text: String,
    /// A text file, such as `SOUL.md`, that is read into `text` when the catalog loads.
    #[serde(default, skip_serializing)]
    pub file: Option<PathBuf>,
}

impl Instruction {
    /// `ID@VERSION`.
    pub fn reference(&self) -> String {
        format!("{}@{}", self.id, self.version)
    }

    /// The digest of the text alone.
    pub fn digest(&self) -> Digest {
        Digest::of(&self.text)
    }
}

impl CatalogDocument for Instruction {
    const FOLDER: &str = "instructions";
    const NOUN: &str = "instruction document";
    type Built = ();

    fn prepare(&mut self, _: &Registry, folder: Option<&Path>) -> Result<(), ConfigFault> {
        if let Some(file) = self.file.take() {
            require(self.text.is_empty(), "file", "must not stand beside `text`")?;
            let text = files::read(&paths::file(&file, folder, "file")?).map_err(|_| {
                ConfigFault::at(
                    "file",
                    "`file` must name a readable text file in UTF-8, no larger than a catalog file",
                )
            })?;
            self.text = glas_core::text::without_bom(&text).replace("\r\n", "\n");
        }
        require(!self.text.trim().is_empty(), "text", "must not be empty")
    }
}
