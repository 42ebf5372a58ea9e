//! Programs from conda-forge, each in a folder of its own.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::clear;
use crate::run;

/// The first package manager for conda-forge on `PATH`.
pub(super) fn manager() -> Option<&'static str> {
    ["micromamba", "mamba", "conda"].into_iter().find(|name| which::which(name).is_ok())
}

pub(super) fn create(manager: &str, prefix: &Path, package: &str) -> Result<()> {
    clear(prefix)?;
    run(create_command(manager, prefix).arg(package))
}

/// The command that makes an environment of the packages that are added to it.
pub(super) fn create_command(manager: &str, prefix: &Path) -> Command {
    let mut create = Command::new(manager);
    create.args(["create", "--yes", "--override-channels", "--channel", "conda-forge"]);
    create.arg("--prefix").arg(prefix);
    create
}
