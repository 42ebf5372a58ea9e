//! The least that a sandbox, and a journalled shell call, can cost on this machine.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use rusqlite::Connection;
use xtask::run;
use xtask::scratch::Scratch;

use crate::timed;

const BARE_BWRAP: &str = "--unshare-all --die-with-parent --new-session --clearenv \
    --setenv PATH /usr/bin --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib \
    --symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp --bind . /ws --chdir /ws";

/// The time of `true` in a minimal sandbox on the repo.
pub(crate) fn bare_bwrap(scratch: &Scratch) -> Result<Duration> {
    let mut bwrap = minimal_sandbox(scratch)?;
    bwrap.arg("true");
    Ok(timed(|| run(&mut bwrap))?.1)
}

/// That sandbox, without a program.
pub(crate) fn minimal_sandbox(scratch: &Scratch) -> Result<Command> {
    let mut bwrap = Command::new(which::which("bwrap")?);
    bwrap.args(BARE_BWRAP.split(' ')).current_dir(scratch.path("repo")).env_clear();
    Ok(bwrap)
}

/// A shell between two durable commits, on the disk that the store is on.
pub(crate) struct Baseline {
    bash: PathBuf,
    journal: Connection,
}

impl Baseline {
    pub(crate) fn new(scratch: &Scratch) -> Result<Self> {
        let journal = Connection::open(scratch.path("floor.sqlite"))?;
        journal.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE records (body)",
        )?;
        Ok(Self { bash: which::which("bash")?, journal })
    }

    /// The time of that many calls.
    pub(crate) fn time(&self, calls: u32) -> Result<Duration> {
        let mut commit = self.journal.prepare("INSERT INTO records VALUES (zeroblob(500))")?;
        let call = |_| {
            commit.execute(())?;
            // With no PATH or SHELL, bash would spend time on looking them up.
            let known = [("PATH", "/usr/bin"), ("SHELL", "/bin/bash"), ("HOME", "/")];
            run(Command::new(&self.bash).args(["-c", "true"]).env_clear().envs(known))?;
            commit.execute(())?;
            Ok(())
        };
        Ok(timed(|| (0..calls).try_for_each(call))?.1)
    }
}
