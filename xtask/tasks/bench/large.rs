//! What a repo of 50,000 files adds to a run, and to a call.

use anyhow::{Context as _, Result, ensure};
use glas_core::evidence::ExecutionEvidence;
use xtask::run;
use xtask::scratch::{PROFILE, Scratch};

use crate::harness::{self, Gauge, TASK};
use crate::table::{Row, Target};
use crate::{Effort, milliseconds, timed};

const ROUNDS: u32 = 7;
const FILES: u32 = 50_000;
const CALLS: u32 = 200;
/// Makes each call change one file.
const EDIT: &str = "echo more >> README.md; ";

pub(crate) fn measure(scratch: &Scratch, effort: Effort) -> Result<Vec<Row>> {
    make_repo(scratch, "large", effort.count(FILES))?;
    let (calls, mut copies) = (effort.count(CALLS), 0..);
    let baseline = |program: &str, arguments: &[&str]| {
        let mut command = scratch.command(program.as_ref());
        let (_, time) = timed(|| xtask::output(command.args(arguments)))?;
        anyhow::Ok(milliseconds(time))
    };
    let round = || {
        harness::renew_data_folder(scratch)?;
        // Nothing is removed meanwhile: ext4 is slow to hand out inodes that it has just freed.
        baseline("sync", &[])?;
        let copy = format!("../copy-{}", copies.next().unwrap_or(0));
        let copy = baseline("cp", &["-r", "../large", &copy])?;
        baseline("sync", &[])?;
        let (first, large) = start(scratch, "../large", Gauge::Time)?;
        baseline("sync", &[])?;
        let status = baseline("git", &["-C", "../large", "status"])?;
        let (later, small) =
            (go_on(scratch, &large, (Gauge::Time, 1))?, start(scratch, ".", Gauge::Time)?.1);
        let call = |session| harness::further_call(calls, |run| go_on(scratch, session, run));
        let calls = [call(&large)?, call(&small)?];
        baseline("sync", &[])?;
        let (again, _) = start(scratch, "../large", Gauge::Time)?;
        Ok([[first, copy], [later, status], [again, status], calls])
    };
    let rounds = effort.rounds(ROUNDS, round)?;
    let rows = [
        ("A first run with one call, in 50,000 files", 1.0, "`cp -r`"),
        ("A later run of that session", 2.0, "`git status`"),
        ("A new session on that repo, once it has been seen", 4.0, "`git status`"),
        ("A call that changes one of those files", 2.0, "in a small repo"),
    ];
    let row = |(place, (name, most, baseline))| {
        let pairs = rounds.iter().filter_map(|round| round.get::<usize>(place));
        let (samples, others) = pairs.map(|[ours, other]| (*ours, *other)).unzip();
        Row { name, unit: "ms", samples, target: Target::Times(most, baseline, others) }
    };
    Ok(rows.into_iter().enumerate().map(row).collect())
}

/// Files of about 1 kB, 50 to a folder, committed in one pack as a clone has them.
pub(crate) fn make_repo(scratch: &Scratch, name: &str, files: u32) -> Result<()> {
    scratch.write(&format!("{name}/README.md"), "# Many files\n")?;
    scratch.write(&format!("{name}/.gitignore"), "target/\nnode_modules/\n*.log\n")?;
    for file in 1..files {
        let path = format!("{name}/part-{}/module-{}/file-{file}.txt", file / 1000, file / 50);
        scratch.write(&path, &format!("line of file {file}\n").repeat(55))?;
    }
    for line in [
        "init -q",
        "-c core.bigFileThreshold=1 add .",
        "-c gc.auto=0 commit -qm Start",
        "repack -qd",
    ] {
        run(scratch.command("git".as_ref()).current_dir(scratch.path(name)).args(line.split(' ')))?;
    }
    Ok(())
}

/// The figure of a new session with one call, and its id.
pub(crate) fn start(scratch: &Scratch, repo: &str, gauge: Gauge) -> Result<(f64, String)> {
    let (figure, evidence) = edit(scratch, &["-p", PROFILE, "--repo", repo], (gauge, 1))?;
    Ok((figure, evidence.session_id.context("a run has no session")?))
}

fn go_on(scratch: &Scratch, session: &str, run: (Gauge, u32)) -> Result<f64> {
    harness::make_room(scratch, run.1)?;
    Ok(edit(scratch, &["--session", session], run)?.0)
}

fn edit(scratch: &Scratch, place: &[&str], run: (Gauge, u32)) -> Result<(f64, ExecutionEvidence)> {
    let mut glas = scratch.glas(&["run", "--json", TASK]);
    let (figure, evidence) = harness::checked_run(scratch, glas.args(place), run, EDIT)?;
    let changed = evidence.changes.as_ref().map(|changes| changes.files.len());
    ensure!(changed == Some(1), "the evidence shows {changed:?} changed files, not one");
    Ok((figure, evidence))
}
