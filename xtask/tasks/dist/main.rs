//! `cargo xtask dist`: an archive and a Debian package, each tried before it is called done.

#![expect(clippy::print_stderr, reason = "progress is this command's output")]

mod contents;
mod debian;
mod notices;
mod smoke_test;

use std::env::consts::ARCH;
use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result};
use xtask::{clear, heading, output, run, scratch};

const NAME: &str = "glas-harness";
const VERSION: &str = env!("CARGO_PKG_VERSION");

fn main() -> std::process::ExitCode {
    xtask::exit(dist())
}

fn dist() -> Result<()> {
    let binary = scratch::binary()?;
    let out = binary.parent().context("the binary has no folder")?.join("dist");
    clear(&out)?;
    let (stage, name) = (tempfile::tempdir()?, format!("{NAME}-{VERSION}-{ARCH}-linux"));
    let prefix = stage.path().join(&name);
    heading("Packing");
    contents::write(&binary, &prefix)?;
    fs_err::create_dir_all(&out)?;
    let archive = format!("{name}.tar.gz");
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--numeric-owner"]);
    run(tar.arg("--file").arg(out.join(&archive)).arg(&name).current_dir(stage.path()))?;
    let package = debian::pack(&prefix, &out)?;
    let sums = output(Command::new("sha256sum").args([&archive, &package]).current_dir(&out))?;
    fs_err::write(out.join("SHA256SUMS"), &sums)?;

    heading("Trying each, away from the checkout and as an ordinary user");
    smoke_test::run_from(Path::new(&name), |into| {
        run(Command::new("tar").arg("-xf").arg(out.join(&archive)).current_dir(into))
    })?;
    smoke_test::run_from(Path::new("usr"), |into| {
        run(Command::new("dpkg-deb").arg("--extract").arg(out.join(&package)).arg(into))
    })?;
    eprint!("In {}:\n{sums}", out.display());
    Ok(())
}
