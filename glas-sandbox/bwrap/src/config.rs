//! The `config` of a sandbox profile.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use glas_core::registry::ConfigFault;
use glas_core::sandbox::{Endpoint, UnlistedHosts};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::ecosystem::Toolchain;
use crate::limits::ResourceLimits;

/// What a bubblewrap sandbox offers beyond the system and the session's files.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Host paths to offer read-only under the same names. Each is absolute, or starts with `~/`.
    pub(crate) read_only: Vec<PathBuf>,
    /// What programs may reach through the gateway: `NAME:PORT`, `*.NAME:PORT` or `ADDRESS:PORT`.
    pub(crate) network: Vec<String>,
    /// What becomes of a connection to any other host. It is refused by default.
    pub(crate) unlisted_hosts: UnlistedHosts,
    /// Toolchains to lend where they are installed, with dependencies and caches, and no credentials.
    pub(crate) toolchains: Vec<Toolchain>,
    /// Ignored paths to copy into the workspace all the same, as `.gitignore` patterns.
    pub(crate) include_ignored: Vec<String>,
    /// Variables for every program. They replace the sandbox's own.
    pub(crate) env: BTreeMap<String, String>,
    /// Limits on memory, processes, scratch space and the disk, in place of the defaults.
    pub(crate) limits: ResourceLimits,
}

impl Config {
    pub(crate) fn validate(&self) -> Result<(), ConfigFault> {
        if let Some(index) = self.read_only.iter().position(|path| !is_mountable(path)) {
            let cause = "write a path below `/` or `~/`, without `..`";
            return Err(ConfigFault::at(&format!("read_only.{index}"), cause));
        }
        if let Some(index) = self.network.iter().position(|entry| Endpoint::parse(entry).is_none())
        {
            let cause = "write a host and a port, such as `github.com:443`, `*.example.com:443` or `10.0.0.5:80`";
            return Err(ConfigFault::at(&format!("network.{index}"), cause));
        }
        self.limits.validate()?;
        glas_workspace::check_config(&self.env, &self.include_ignored)
    }

    pub(crate) fn endpoints(&self) -> impl Iterator<Item = Endpoint> {
        self.network.iter().filter_map(|entry| Endpoint::parse(entry))
    }
}

fn is_mountable(path: &Path) -> bool {
    (path.is_absolute() || path.starts_with("~"))
        && path.components().count() > 1
        && path.components().all(|part| part != Component::ParentDir)
        && !path.as_os_str().as_encoded_bytes().contains(&0)
}
