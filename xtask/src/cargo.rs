//! Calls cargo so that each dependency is built once.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context as _, Result};
use serde_json::Value;

use crate::{features, heading, output, root, run};

/// Names the binary to the end-to-end tests, which otherwise build it themselves.
pub const BINARY_VARIABLE: &str = "GLAS_TEST_BINARY";

/// The one feature that the quick build lacks. Its dependencies take minutes to compile, and all
/// of its tests need a Temporal server.
pub const SLOW_FEATURE: &str = "channel-temporal";

/// Which features are on, and whether the code is optimised.
#[derive(Clone, Copy)]
pub enum Build {
    Dev,
    /// With every feature but [`SLOW_FEATURE`], as the quick tests are.
    Quick,
    /// With every feature, as the large tests are.
    Complete,
    Release,
    /// Optimised, with every feature, as the packages are.
    Shipped,
}

/// A program that cargo built.
pub(crate) struct Executable {
    pub path: PathBuf,
    /// The folder of its crate.
    pub package: PathBuf,
    /// The name of its cargo target.
    pub target: String,
    pub is_test: bool,
}

/// A subcommand that selects every crate of the workspace.
///
/// Cargo takes a dependency's features from all selected crates, even from one that it does not
/// compile. So the quick and the complete build share their dependencies, and the quick one skips
/// the slow crate as long as no selected target needs it.
pub(crate) fn on_workspace(subcommand: &str, build: Build) -> Result<Command> {
    let mut command = cargo(subcommand);
    command.args(["--workspace", "--locked"]);
    match build {
        Build::Dev => &mut command,
        Build::Quick => {
            let quick = features::all()?.into_iter().filter(|(name, _)| name != SLOW_FEATURE);
            command.args(quick.map(|(name, _)| format!("--features=glas-cli/{name}")))
        }
        Build::Complete => command.arg("--all-features"),
        Build::Release => command.arg("--release"),
        Build::Shipped => command.args(["--release", "--all-features"]),
    };
    Ok(command)
}

/// Brings `glas-harness` up to date, and returns its path.
pub fn build_binary(build: Build) -> Result<PathBuf> {
    find(&build_with_example("empty", build)?, "glas-harness")
}

/// Builds `glas-harness` and a program of `xtask/tasks/`, and runs the latter with the former's
/// path and `arguments`. The tasks are cargo examples, which keeps their dependencies out of
/// `cargo xtask` itself.
pub fn run_task(task: &str, build: Build, arguments: &[&str]) -> Result<()> {
    heading(&format!("Building glas-harness and the {task} task"));
    let programs = build_with_example(task, build)?;
    run(Command::new(find(&programs, task)?).arg(find(&programs, "glas-harness")?).args(arguments))
}

/// Selecting an example makes cargo count the features of dev-dependencies, as `cargo test` does.
/// Without one, it would compile many dependencies a second time with fewer features.
fn build_with_example(example: &str, build: Build) -> Result<Vec<Executable>> {
    let mut command = on_workspace("build", build)?;
    executables(command.args(["--bin", "glas-harness", "--example", example]))
}

/// The path of the program, other than a test, that was built from `target`.
pub(crate) fn find(built: &[Executable], target: &str) -> Result<PathBuf> {
    let found = built.iter().find(|built| built.target == target && !built.is_test);
    Ok(found.with_context(|| format!("cargo did not build {target}"))?.path.clone())
}

/// A subcommand of the cargo that started us, in the checkout.
pub fn cargo(subcommand: &str) -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(root()).arg(subcommand);
    // `cargo run` and `cargo test` set these, and build scripts that watch them would run again.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_")
            || text.starts_with("CARGO_MANIFEST_")
            || text == "OUT_DIR"
        {
            cargo.env_remove(&name);
        }
    }
    cargo
}

/// What cargo says of the workspace's own crates.
pub(crate) fn metadata() -> Result<Value> {
    Ok(serde_json::from_str(&output(cargo("metadata").args(["--no-deps", "--format-version=1"]))?)?)
}

/// Runs a build, and lists the programs that it made.
pub(crate) fn executables(command: &mut Command) -> Result<Vec<Executable>> {
    let messages = output(command.arg("--message-format=json-render-diagnostics"))?;
    let built = messages.lines().filter_map(|line| {
        let message: Value = serde_json::from_str(line).ok()?;
        let path = |key| message.get(key)?.as_str().map(PathBuf::from);
        Some(Executable {
            path: path("executable")?,
            package: path("manifest_path")?.parent()?.to_owned(),
            target: message.pointer("/target/name")?.as_str()?.to_owned(),
            is_test: message.pointer("/profile/test")?.as_bool()?,
        })
    });
    Ok(built.collect())
}
