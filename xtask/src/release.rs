//! Whether the checkout can be handed out: its dependencies' terms, its crates and its packages.

use std::process::Command;

use anyhow::Result;

use crate::cargo::{self, Build, cargo};
use crate::provision::Tools;
use crate::{root, run};

/// The packages are made from the tests' binary, which saves a second build.
pub(crate) fn check(tools: &Tools) -> Result<()> {
    let mut deny = Command::new(tools.folder().join("cargo-deny/bin/cargo-deny"));
    deny.args(["--locked", "--all-features", "--workspace", "check"]);
    // Temporal's crates name their licence in a file, which is read instead.
    deny.args(["licenses", "sources", "bans", "--allow=no-license-field"]);
    run(deny.args(["--config", ".cargo/deny.toml"]).current_dir(root()))?;
    let mut package = cargo("package");
    package.args(["--workspace", "--exclude=xtask", "--exclude=glas-counterparts"]);
    package.arg("--exclude=glas-testbed");
    run(package.args(["--locked", "--no-verify", "--allow-dirty", "--quiet"]))?;
    cargo::run_task("dist", Build::Complete, &[])
}
