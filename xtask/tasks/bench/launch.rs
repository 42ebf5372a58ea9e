//! What `launch` adds to an agent's start and to a keystroke's echo, with a script as the agent.

use std::fs::File;
use std::io::{Read as _, Write as _};
use std::os::unix::fs::PermissionsExt as _;
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use glas_testkit::ScriptedModel;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use xtask::scratch::{PROFILE, Scratch};

use crate::table::{self, Row, Target};
use crate::{Effort, claude, milliseconds, timed};

const ROUNDS: u32 = 21;
const KEYS: u32 = 50;
const READY: &str = "@ready@";
const KEY: &str = "%";

pub(crate) fn measure(scratch: &Scratch, effort: Effort) -> Result<Vec<Row>> {
    let keys = effort.count(KEYS);
    let script = format!(
        "#!/bin/sh\nstty raw -echo\nprintf '\\033[?2004h{READY}'\nexec dd bs=1 count={keys} status=none\n"
    );
    let program = scratch.path("agent");
    fs_err::write(&program, script)?;
    fs_err::set_permissions(&program, std::fs::Permissions::from_mode(0o755))?;
    let model = ScriptedModel::start([]);
    claude::write_entries(scratch, &fs_err::canonicalize(&program)?)?;
    claude::write_profile(scratch, &model.base_url())?;
    let round = || {
        let governed = on_terminal(scratch.glas(&["launch", PROFILE, "--repo", "."]), keys)?;
        let bare = on_terminal(scratch.command(&program), keys)?;
        Ok((governed.0 - bare.0, governed.1 - bare.1))
    };
    let (starts, echoes) = effort.rounds(ROUNDS, round)?.into_iter().unzip();
    let row =
        |name, samples, limit| Row { name, unit: "ms", samples, target: Target::Under(limit) };
    Ok(vec![
        row("`launch`, added to the agent's start", starts, 150.0),
        row("`launch`, added to a keystroke's echo", echoes, 5.0),
    ])
}

/// The milliseconds until `program` is ready, and the median of those until a key's echo.
fn on_terminal(mut program: Command, keys: u32) -> Result<(f64, f64)> {
    let person = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
    grantpt(&person).and_then(|()| unlockpt(&person))?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let end = rustix::fs::open(ptsname(&person, Vec::new())?, flags, Mode::empty())?;
    program.env("TERM", "xterm").stdin(end.try_clone()?).stdout(end.try_clone()?).stderr(end);
    let mut person = File::from(person);
    let (mut child, start) = timed(|| {
        let child = program.spawn()?;
        // A read then fails once the program has ended.
        drop(program);
        read_until(&mut person, READY).map(|()| child)
    })?;
    let mut echoes = Vec::new();
    for _ in 0..keys {
        let echo = || person.write_all(KEY.as_bytes()).map(|()| read_until(&mut person, KEY))?;
        echoes.push(milliseconds(timed(echo)?.1));
    }
    let mut rest = Vec::new();
    let _ = person.read_to_end(&mut rest);
    ensure!(child.wait()?.success(), "it failed: {}", rest.escape_ascii());
    Ok((milliseconds(start), table::median(&echoes)))
}

fn read_until(person: &mut File, text: &str) -> Result<()> {
    let (mut seen, mut buffer) = (Vec::new(), [0; 4096]);
    while !seen.windows(text.len()).any(|window| window == text.as_bytes()) {
        let length = person.read(&mut buffer).ok().filter(|length| *length > 0);
        let length = length.with_context(|| format!("it ended after: {}", seen.escape_ascii()))?;
        seen.extend(buffer.iter().take(length));
    }
    Ok(())
}
