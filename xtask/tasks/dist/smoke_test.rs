//! The main job, done by a binary that was unpacked somewhere else.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use glas_testkit::{Reply, ScriptedModel};
use xtask::scratch::{PROFILE, Scratch};
use xtask::{is_root, output, run};

use crate::NAME;

/// `unpack` fills a folder, where the installation is then below `prefix`.
pub(crate) fn run_from(prefix: &Path, unpack: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let folder = tempfile::tempdir()?;
    unpack(folder.path())?;
    let prefix = folder.path().join(prefix);
    let binary = prefix.join("bin").join(NAME);
    let scratch = Scratch::new(&binary, folder.path())?;
    let model =
        ScriptedModel::start([Reply::shell("echo $((6*7)) > answer"), Reply::text("Done.")]);
    scratch.use_scripted_model(&model.base_url())?;
    let mut as_user = Vec::new();
    if is_root()? {
        run(Command::new("chmod").arg("755").arg(folder.path()))?;
        run(Command::new("chown").args(["-R", "65534:65534"]).arg(scratch.path("")))?;
        as_user.extend(["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]);
    }
    let glas = |line: &[&str]| {
        let mut glas = scratch.command("env".as_ref());
        output(glas.env("HOME", scratch.path("")).args(&as_user).arg(&binary).args(line))
    };
    glas(&["run", "-p", PROFILE, "--repo", ".", "Answer"])?;
    glas(&["apply", "last"])?;
    glas(&["export", "last", "--output", "../run.json"])?;
    scratch.write("key.pem", &glas(&["key"])?)?;
    run(Command::new("chmod").arg("644").arg(scratch.path("key.pem")))?;
    glas(&["verify", "--key", "../key.pem", "../run.json"])?;
    ensure!(fs_err::read(scratch.path("repo/answer"))? == b"42\n", "the call's work is missing");
    let page = prefix.join("share/man/man1/glas-harness-run.1.gz");
    ensure!(output(Command::new("zcat").arg(page))?.contains("repo"), "the manual lacks `run`");
    Ok(())
}
