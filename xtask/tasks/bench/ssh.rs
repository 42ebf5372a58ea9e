//! What work on another machine costs: each call, and sending the files.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use glas_core::sandbox::SandboxProvider as _;
use glas_counterparts::sshd::Sshd;
use glas_sandbox_ssh::{Config, Ssh};
use glas_testkit::sandbox::{SandboxFixture, output};
use glas_testkit::{Reply, ScriptedModel};
use serde_json::json;
use xtask::run;
use xtask::scratch::Scratch;

use crate::table::{Row, Target};
use crate::{Effort, harness, milliseconds, timed};

const CALL_ROUNDS: u32 = 11;
const SEED_ROUNDS: u32 = 7;
const FURTHER_CALLS: u32 = 50;
const FILES: u32 = 10_000;
const ROOT: &str = "/home/worker/sandboxes";

pub(crate) fn measure(scratch: &Scratch, effort: Effort) -> Result<Vec<Row>> {
    let sshd = Sshd::start();
    let open = OpenConnection::new(&sshd)?;
    let sandbox = json!({
        "contract_version": "1.0", "id": "profile.remote", "provider": "ssh",
        "config": { "destination": Sshd::HOST, "root": ROOT, "ssh_config": sshd.config(), "disposable": true },
    });
    fs_err::create_dir_all(scratch.path("glas/catalog/sandboxes"))?;
    fs_err::write(scratch.path("glas/catalog/sandboxes/remote.yaml"), sandbox.to_string())?;

    let calls = effort.count(FURTHER_CALLS);
    let each = |time| milliseconds(time / calls);
    let call_rounds = effort.rounds(CALL_ROUNDS, || {
        let bare = timed(|| (0..calls).try_for_each(|_| run(open.ssh().arg("true"))))?.1;
        let (short, long) = (time_run(scratch, 1)?, time_run(scratch, 1 + calls)?);
        Ok((each(long.saturating_sub(short)), each(bare)))
    })?;

    let (fixture, files) = (SandboxFixture::within(&scratch.path("")), effort.count(FILES));
    for file in 0..files {
        fixture
            .put(&format!("files/{}/{file}.txt", file / 50), &format!("Line {file}\n").repeat(100));
    }
    let seed_rounds = effort.rounds(SEED_ROUNDS, || {
        let tar = open.time_tar(&fixture.request.files)?;
        Ok((milliseconds(time_seeding(&sshd, &fixture, files)?), milliseconds(tar)))
    })?;

    let row = |name, most, baseline, rounds: Vec<(f64, f64)>| {
        let (samples, baselines) = rounds.into_iter().unzip();
        Row { name, unit: "ms", samples, target: Target::Times(most, baseline, baselines) }
    };
    Ok(vec![
        row("A remote call that changes a file", 3.0, "ssh true", call_rounds),
        row("Seeding 10,000 files", 2.0, "tar through ssh", seed_rounds),
    ])
}

/// Every call changes a file, so every checkpoint has something to bring back.
fn time_run(scratch: &Scratch, calls: u32) -> Result<Duration> {
    let call = |call| Reply::shell(format!("{0} >last; {0}", harness::sum(call)));
    let model = ScriptedModel::start((1..=calls).map(call).chain([Reply::text("Done.")]));
    scratch.use_scripted_model(&model.base_url())?;
    harness::edit_profile(scratch, [("/sandbox/profile", json!("profile.remote"))])?;
    let (ended, time) = timed(|| Ok(harness::command(scratch).output()?))?;
    harness::check(&ended, &model, calls)?;
    Ok(time)
}

fn time_seeding(sshd: &Sshd, fixture: &SandboxFixture, files: u32) -> Result<Duration> {
    let (destination, ssh_config) = (Sshd::HOST.into(), Some(sshd.config()));
    let config = Config { destination, root: ROOT.into(), ssh_config, ..Config::default() };
    let provider = Ssh::new(config).ok().context("the provider refuses its config")?;
    let runtime = tokio::runtime::Runtime::new()?;
    let workspace = runtime.block_on(provider.create(fixture.request.clone()))?;
    let time = timed(|| Ok(runtime.block_on(workspace.push(None))?))?.1;
    let arrived = runtime.block_on(output(&*workspace, "find . -type f | wc -l"));
    ensure!(arrived.trim() == files.to_string(), "{arrived} of {files} files arrived");
    runtime.block_on(workspace.destroy())?;
    Ok(time)
}

/// A master that lasts until its input ends.
struct OpenConnection<'a> {
    sshd: &'a Sshd,
    folder: tempfile::TempDir,
    master: Option<Child>,
}

impl<'a> OpenConnection<'a> {
    fn new(sshd: &'a Sshd) -> Result<Self> {
        let mut open = Self { sshd, folder: tempfile::tempdir_in("/tmp")?, master: None };
        let mut master = open.ssh();
        master.args(["-M", "echo; cat"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let greeting = open.master.insert(master.spawn()?).stdout.as_mut();
        std::io::Read::read_exact(greeting.context("ssh has no output")?, &mut [0])?;
        Ok(open)
    }

    fn ssh(&self) -> Command {
        let mut ssh = Command::new("ssh");
        ssh.arg("-F").arg(self.sshd.config()).arg("-S").arg(self.folder.path().join("socket"));
        ssh.arg(Sshd::HOST).stdin(Stdio::null());
        ssh
    }

    fn time_tar(&self, folder: &Path) -> Result<Duration> {
        run(self.ssh().arg("mkdir unpacked"))?;
        let ((), time) = timed(|| {
            let mut tar = Command::new("tar");
            let mut tar =
                tar.args(["-cf", "-", "."]).current_dir(folder).stdout(Stdio::piped()).spawn()?;
            let archive = tar.stdout.take().context("tar has no output")?;
            run(self.ssh().arg("tar -xf - -C unpacked").stdin(archive))?;
            ensure!(tar.wait()?.success(), "tar failed");
            Ok(())
        })?;
        run(self.ssh().arg("rm -r unpacked"))?;
        Ok(time)
    }
}

impl Drop for OpenConnection<'_> {
    fn drop(&mut self) {
        if let Some(master) = &mut self.master {
            let _ = master.wait();
        }
    }
}
