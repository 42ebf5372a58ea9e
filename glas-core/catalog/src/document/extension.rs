//! `reins/`, `sandboxes/` and `backends/`: an extension and its config, under an id.

use std::path::Path;
use std::sync::Arc;

use glas_core::registry::{ConfigFault, Instance, Kind, Registry};
use glas_core::rein::{Capability, Rein};
use glas_core::request::ContractVersion;
use glas_core::sandbox::SandboxProvider;
use glas_core::tool::ToolBackend;
use glas_core::{Code, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CatalogDocument, is_name, require};

/// An entry of the rein registry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReinEntry {
    pub contract_version: ContractVersion,
    pub id: String,
    /// A rein extension, such as `native`.
    pub extension: String,
    /// Any subset of what the extension declares.
    pub capabilities: Vec<Capability>,
    /// Its type belongs to the extension.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<Value>,
}

/// A sandbox profile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SandboxEntry {
    pub contract_version: ContractVersion,
    pub id: String,
    /// A sandbox extension, such as `bwrap`.
    pub provider: String,
    /// Its type belongs to the provider.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<Value>,
}

/// A configured tool backend.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BackendEntry {
    pub contract_version: ContractVersion,
    pub id: String,
    /// A tool extension, such as `command`.
    pub extension: String,
    /// The credentials that its tools are given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub credential_routes: Vec<String>,
    /// Its type belongs to the extension.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<Value>,
}

/// An extension that is not compiled in is no fault of the file: it is the `Err` in `Built`.
macro_rules! configures {
    ($entry:ty, $folder:literal, $noun:literal, $field:ident, $kind:ident, $built:ident) => {
        impl CatalogDocument for $entry {
            const FOLDER: &str = $folder;
            const NOUN: &str = $noun;
            type Built = Result<Arc<dyn $built>>;

            fn prepare(
                &mut self,
                registry: &Registry,
                _: Option<&Path>,
            ) -> Result<Self::Built, ConfigFault> {
                require(
                    is_name(&self.$field, "._-"),
                    stringify!($field),
                    "must be an extension's id",
                )?;
                self.config.take_if(|config| config.is_null());
                Ok(match registry.get(Kind::$kind, &self.$field) {
                    Err(missing) => Err(missing),
                    Ok(extension) => {
                        match extension
                            .build(self.config.as_ref())
                            .map_err(|fault| under(&["config"], fault))?
                        {
                            Instance::$kind(built) => Ok(built),
                            _ => Err(Error::new(
                                Code::INTERNAL,
                                "an extension built another kind than its own",
                            )),
                        }
                    }
                })
            }
        }
    };
}

configures!(ReinEntry, "reins", "rein", extension, Rein, Rein);
configures!(SandboxEntry, "sandboxes", "sandbox profile", provider, Sandbox, SandboxProvider);
configures!(BackendEntry, "backends", "backend", extension, Tool, ToolBackend);

pub(super) fn under(keys: &[&str], mut fault: ConfigFault) -> ConfigFault {
    let (ConfigFault::Shape { path, .. } | ConfigFault::Value { path, .. }) = &mut fault;
    path.splice(..0, keys.iter().map(|key| (*key).to_owned()));
    fault
}
